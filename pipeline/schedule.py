"""The order in which patterns are shown: blocks that fit the modulator, each between reference patterns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns import HadamardPatterns, walsh

ON, OFF, LEAD_IN = -1, -2, -3
"""Stand in for a pattern's number. The lead-in is dark and is not used: it takes the transient after an upload."""
PROBES = (-4, -5, -6, -7)
"""The left half, the top half, upright stripes and level ones. Their share of the light changes if the sample moves."""
LONGEST_LAG = 2
_HEAD = np.array([LEAD_IN, ON, OFF, OFF, ON, *PROBES], np.int32)
_TAIL = np.array([*_HEAD[1:], *[LEAD_IN] * LONGEST_LAG], np.int32)
REFERENCES = len(_HEAD) + len(_TAIL)

Masks = Callable[[NDArray[np.integer], int], NDArray[np.bool_]]
"""Gives the masks of some pattern numbers, for one channel."""


@dataclass(frozen=True, eq=False)
class Block:
    """One load of the modulator.

    Attributes
    ----------
    pattern : ndarray
        The number of each pattern in its set, or `ON`, `OFF`, `LEAD_IN` or one of the `PROBES`.
    sign : ndarray
        -1 where the complement is shown, else +1.
    channel : int
        The colour, where colours are taken in turn.
    pairs : bool
        Whether each pattern is followed by its complement.
    """

    masks: Masks
    pattern: NDArray[np.int32]
    sign: NDArray[np.int8]
    channel: int
    pairs: bool = False

    def frames(self) -> NDArray[np.bool_]:
        """Make the mirror states."""
        body, each = slice(len(_HEAD), -len(_TAIL)), 2 if self.pairs else 1
        masks = self.masks(self.pattern[body][::each], self.channel)
        frames = np.empty((len(self.pattern), *masks.shape[1:]), np.bool_)
        references = reference_frames(masks.shape[1:])
        frames[: body.start], frames[body.stop :] = references[_HEAD], references[_TAIL]
        for first in range(each):
            np.not_equal(masks, (self.sign[body][first::each] < 0)[:, None, None], out=frames[body][first::each])
        return frames

    def halved(self) -> Self:
        """Keep one of each pair, chosen as `blocks_of` flips them, for a modulator that inverts."""
        numbers = self.pattern[self.pattern >= 0][::2]
        half = between_references(self.masks, numbers, _flips(numbers, int(numbers[0])), self.channel)
        return replace(self, pattern=half.pattern, sign=half.sign, pairs=False)


@lru_cache(maxsize=1)
def reference_frames(shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The frames of the references, each at the negative index that is its number."""
    frames = np.zeros((-PROBES[-1], *shape), np.bool_)
    frames[ON] = True
    for place, axis in zip(np.ix_(*map(np.arange, shape))[::-1], range(2), strict=True):
        frames[PROBES[axis]] = 2 * place < place.size
        frames[PROBES[2 + axis]] = place // max(2, place.size // 16) % 2 == 0
    return frames


def between_references(
    masks: Masks, pattern: NDArray[np.integer], sign: NDArray[np.integer], channel: int, pairs: bool = False
) -> Block:
    """Make a block of these patterns."""
    signs = np.ones(len(sign) + REFERENCES, np.int8)
    signs[len(_HEAD) : -len(_TAIL)] = sign
    return Block(masks, np.concatenate([_HEAD, pattern, _TAIL]).astype(np.int32), signs, channel, pairs)


def blocks_of(
    masks: Masks, numbers: NDArray[np.integer], capacity: int, channel: int = 0, pairs: bool = True, flip: bool = False
) -> list[Block]:
    """Cut patterns into blocks. A pair is never split.

    With `flip`, a fixed random half of the unpaired patterns is shown as complements. An error in the references then
    turns into faint white noise, where it would otherwise pile up in one corner pixel of a Hadamard image.
    """
    sign = np.ones(len(numbers), np.int8)
    if pairs:
        numbers, sign = np.repeat(numbers, 2), np.tile(np.array([1, -1], np.int8), len(numbers))
    elif flip:
        sign = _flips(numbers, channel)
    room = (capacity - REFERENCES) // 2 * 2
    cuts = [slice(start, start + room) for start in range(0, len(numbers), room)]
    return [between_references(masks, numbers[cut], sign[cut], channel, pairs) for cut in cuts]


def _flips(numbers: NDArray[np.integer], key: int) -> NDArray[np.int8]:
    return np.where((walsh.shuffled(len(numbers), key) % 2 == 1) & (numbers > 0), -1, 1).astype(np.int8)


def grouped(patterns: object, count: int) -> NDArray[np.integer]:
    """Order the numbers of a set so that neighbours change at the same rows and columns, and so compress together.

    Walsh patterns go octave by octave from coarse to fine, which keeps an unfinished run a blurred whole.
    """
    if not isinstance(patterns, HadamardPatterns) or patterns.columns is not None or min(patterns.shape) == 1:
        return np.arange(count, dtype=np.int32)
    rows = np.divmod(patterns.rows[0], patterns.grid[1])
    down, across = (np.argsort(walsh.by_sequency(side))[row] for side, row in zip(patterns.grid, rows, strict=True))
    octaves = np.frexp(across)[1], np.frexp(down)[1]
    return np.lexsort((across, down, *octaves, np.maximum(*octaves))).astype(np.int32)
