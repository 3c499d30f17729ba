"""Codes that let every tile be lit in every pattern, although some tiles read many functions and others few.

A round has ``K`` patterns and ``K`` slots, and ``K`` is a power of two. A tile that reads ``n`` functions gets ``n``
neighbouring slots. It shows each function for ``K / n`` patterns in turn, with the signs of its first slot's Walsh
code. These are Walsh wavelet packets, so all ``K`` codes are orthogonal. That needs each ``n`` to be a power of two,
and the tiles to be sorted by falling ``n``.
"""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns import walsh
from codedlight.patterns.tiles import FUNCTIONS, SIDE, Tiling

ArrayT = TypeVar("ArrayT", bound=Any)
Step = tuple[Any, Any, Any]
"""One level of a fast transform: the places of two terms for each result, and the weight of the second."""
SPARE = -1
"""A slot that reads no function. The tiles without a slot all share the last one, which is then spare."""
_RESTING = SIDE
"""The function that those tiles show: the top half on. It passes half of their light and is quick to upload."""


class Round:
    """The patterns of one round, from the coefficient that each slot `reads`.

    Attributes
    ----------
    widths : ndarray, shape (K,)
        How many slots the tile of each slot has.
    resting : ndarray
        The coefficient that each tile without a slot shows.
    """

    def __init__(self, reads: NDArray[np.integer], tiles: Tiling) -> None:
        self._reads = reads
        self._tiles = tiles
        used = np.flatnonzero(reads != SPARE)
        owners = reads[used] // FUNCTIONS
        self._counts = np.bincount(owners, minlength=len(tiles))
        self._first = np.full(len(tiles), len(reads) - 1)
        np.minimum.at(self._first, owners, used)
        self.widths = np.ones(len(reads), np.int64)
        self.widths[used] = self._counts[owners]
        idle = np.flatnonzero(self._counts == 0)
        self.resting = idle * FUNCTIONS + _RESTING * tiles.present[idle, _RESTING]

    def __len__(self) -> int:
        return len(self._reads)

    def masks(self, places: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Return the frames at these `places` in the round."""
        places = places[:, None]
        shown = self._reads[self._first + places * self._counts // len(self)]
        shown[:, self._counts == 0] = self.resting
        return self._tiles.masks(shown % FUNCTIONS, walsh.positive(walsh.reversed_bits(self._first, len(self)), places))


class Packets:
    """Several rounds one after another, and the fast transform between their slots and their readings.

    Parameters
    ----------
    reads : ndarray
        The coefficient of each slot, or `SPARE`.
    sizes : ndarray
        Of the rounds.

    Attributes
    ----------
    starts : list of int
        The first slot of each round, and the end of the last.
    shows : ndarray
        In how many patterns each slot is shown.
    encoding, decoding : list of Step
        For `transformed`: from the signed sum of the pixels of each slot to the readings, and the transpose of that.
    """

    def __init__(self, reads: NDArray[np.integer], sizes: NDArray[np.integer], tiles: Tiling) -> None:
        self.starts = list(accumulate(sizes.tolist(), initial=0))
        self.reads = reads[: self.starts[-1]]
        self.rounds = [Round(each, tiles) for each in np.split(reads, self.starts[1:])[:-1]]
        widths = np.concatenate([np.empty(0, np.int64), *(each.widths for each in self.rounds)])
        size = sizes.repeat(sizes)
        self.shows = size // widths
        slot = np.arange(len(size))
        place = slot - np.repeat(self.starts[:-1], sizes).astype(np.int64)
        self.encoding: list[Step] = []
        self.decoding: list[Step] = []
        for level in range(int(sizes.max(initial=1)).bit_length() - 1):
            width = 1 << level  # of the bands of slots that are joined in pairs
            joined = (widths <= width) & (width < size)
            within = place % (2 * width)
            first = np.where(joined, slot - within + within // 2, slot)
            self.encoding.append((first, first + width * joined, joined * (1.0 - 2 * (within % 2))))
            first = np.where(joined, slot - within + 2 * (within % width), slot)
            self.decoding.insert(0, (first, first + joined, joined * (1.0 - 2 * (within // width))))


def transformed(values: ArrayT, steps: Iterable[Step]) -> ArrayT:
    """Apply the `steps` along the last axis of an array, or of a tensor if they hold tensors."""
    for first, second, weight in steps:
        values = values[..., first] + weight * values[..., second]
    return values
