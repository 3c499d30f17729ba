"""The order in which patterns are shown: blocks that fit the modulator, each between reference patterns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns import HadamardPatterns, NearHadamardPatterns, walsh

ON, OFF, LEAD_IN = -1, -2, -3
"""Stand in for a pattern's number. The lead-in is dark and is not used: it takes the transient after an upload."""
PROBES = (-4, -5, -6, -7)
"""The left half, the top half, upright stripes and level ones. Their share of the light changes if the sample moves."""
LONGEST_LAG = 2
_HEAD = np.array([LEAD_IN, ON, OFF, OFF, ON, *PROBES], np.int32)
_TAIL = np.array([*_HEAD[1:], *[LEAD_IN] * LONGEST_LAG], np.int32)
_BODY = slice(len(_HEAD), -len(_TAIL))
REFERENCES = len(_HEAD) + len(_TAIL)

Masks = Callable[[NDArray[np.integer], int], NDArray[np.bool_]]
"""Gives the masks of some pattern numbers, for one channel."""


@dataclass(frozen=True, eq=False)
class Block:
    """One load of the modulator.

    Attributes
    ----------
    numbers : ndarray
        The place of each pattern in its set.
    channel : int
        The colour, where colours are taken in turn.
    pairs : bool
        Whether each pattern is followed by its complement.
    flips : ndarray of bool, optional
        Without pairs, where the complement is shown in the pattern's place.
    """

    masks: Masks
    numbers: NDArray[np.integer]
    channel: int
    pairs: bool
    flips: NDArray[np.bool_] | None = None

    @property
    def pattern(self) -> NDArray[np.int32]:
        """For each frame its pattern's number, or `ON`, `OFF`, `LEAD_IN` or one of the `PROBES`."""
        return np.concatenate([_HEAD, self.numbers.repeat(1 + self.pairs), _TAIL], dtype=np.int32)

    @property
    def sign(self) -> NDArray[np.int8]:
        """For each frame -1 where a complement is shown, else +1."""
        sign = np.ones(len(self.pattern), np.int8)
        if self.pairs:
            sign[_BODY][1::2] = -1
        elif self.flips is not None:
            sign[_BODY][self.flips] = -1
        return sign

    def frames(self) -> NDArray[np.bool_]:
        """Make the mirror states."""
        masks, sign, each = self.masks(self.numbers, self.channel), self.sign, 1 + self.pairs
        frames = np.empty((len(sign), *masks.shape[1:]), np.bool_)
        references = reference_frames(masks.shape[1:])
        frames[: _BODY.start], frames[_BODY.stop :] = references[_HEAD], references[_TAIL]
        for first in range(each):
            np.not_equal(masks, sign[_BODY][first::each, None, None] < 0, out=frames[_BODY][first::each])
        return frames

    def halved(self) -> Self:
        """Keep one of each pair, chosen as `blocks_of` flips them, for a modulator that inverts."""
        return replace(self, pairs=False, flips=_flips(self.numbers, int(self.numbers[0])))


@lru_cache(maxsize=1)
def reference_frames(shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The frames of the references, each at the negative index that is its number."""
    frames = np.zeros((-PROBES[-1], *shape), np.bool_)
    frames[ON] = True
    for place, axis in zip(np.ix_(*map(np.arange, shape))[::-1], range(2), strict=True):
        frames[PROBES[axis]] = 2 * place < place.size
        frames[PROBES[2 + axis]] = place // max(2, place.size // 16) % 2 == 0
    return frames


def blocks_of(
    masks: Masks, numbers: NDArray[np.integer], capacity: int, channel: int = 0, pairs: bool = True, flip: bool = False
) -> list[Block]:
    """Cut patterns into blocks. A pair is never split.

    With `flip`, a fixed random half of the unpaired patterns is shown as complements. An error in the references then
    turns into faint white noise, where it would otherwise pile up in one corner pixel of a Hadamard image.
    """
    flips = _flips(numbers, channel) if flip and not pairs else None
    room = (capacity - REFERENCES) // 2 * (1 if pairs else 2)
    cuts = [slice(start, start + room) for start in range(0, len(numbers), room)]
    return [Block(masks, numbers[cut], channel, pairs, None if flips is None else flips[cut]) for cut in cuts]


def _flips(numbers: NDArray[np.integer], key: int) -> NDArray[np.bool_]:
    return (walsh.shuffled(len(numbers), key) % 2 == 1) & (numbers > 0)


def grouped(patterns: object, count: int) -> NDArray[np.integer]:
    """Order the numbers of a set so that neighbours change at the same rows and columns, and so compress together.

    Walsh patterns go octave by octave from coarse to fine, which keeps an unfinished run a blurred whole.
    """
    as_given = np.arange(count, dtype=np.int32)
    if not isinstance(patterns, HadamardPatterns | NearHadamardPatterns):
        return as_given
    if patterns.columns is not None or min(patterns.shape) == 1:
        return as_given
    down, across = (each.astype(np.int16) for each in patterns.sequencies())
    octaves = _octaves(patterns.grid[1])[across], _octaves(patterns.grid[0])[down]
    return np.lexsort((across, down, *octaves, np.maximum(*octaves))).astype(np.int32)


def _octaves(side: int) -> NDArray[np.int8]:
    """Number the octave of each sequency. The finest octave is the upper half of them, and so on."""
    halvings = np.arange(1, (side - 1).bit_length() + 1)
    starts = np.ceil(side / 2**halvings)
    return (np.arange(side)[:, None] >= starts).sum(1, dtype=np.int8)
