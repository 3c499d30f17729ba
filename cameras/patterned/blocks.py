"""The frames of one load of the modulator: patterns, between reference frames."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns import walsh
from codedlight.readings import LEAD_IN, OFF, ON, PROBES

LONGEST_LAG = 2
_HEAD = np.array([LEAD_IN, ON, OFF, OFF, ON, *PROBES], np.int32)
_TAIL = np.array([*_HEAD[1:], *[LEAD_IN] * LONGEST_LAG], np.int32)
_BODY = slice(len(_HEAD), -len(_TAIL))
REFERENCES = len(_HEAD) + len(_TAIL)

Masks = Callable[[NDArray[np.integer], int], NDArray[Any]]
"""Gives the masks of some pattern numbers, for one channel.

They are booleans (patterns, rows, columns), or else a screen's 8-bit values (patterns, sides, rows, columns), where the
second side is the complement.
"""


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
        return np.concatenate([_HEAD, self.numbers.repeat(2 if self.pairs else 1), _TAIL], dtype=np.int32)

    @property
    def sign(self) -> NDArray[np.int8]:
        """For each frame -1 where a complement is shown, else +1."""
        sign = np.ones(len(self.pattern), np.int8)
        if self.pairs:
            sign[_BODY][1::2] = -1
        elif self.flips is not None:
            sign[_BODY][self.flips] = -1
        return sign

    def frames(self) -> NDArray[Any]:
        """Booleans, or a screen's 8-bit values."""
        masks = self.masks(self.numbers, self.channel)
        sign = self.sign
        each = 2 if self.pairs else 1
        if masks.dtype != np.bool_:
            uniform = np.uint8(255) * reference_frames(masks.shape[2:])
            pictures = masks[np.arange(len(masks)).repeat(each), (sign[_BODY] < 0).astype(np.intp)]
            return np.concatenate([uniform[_HEAD], pictures, uniform[_TAIL]])
        frames = np.empty((len(sign), *masks.shape[1:]), np.bool_)
        references = reference_frames(masks.shape[1:])
        frames[: _BODY.start] = references[_HEAD]
        frames[_BODY.stop :] = references[_TAIL]
        for first in range(each):
            complement = sign[_BODY][first::each, None, None] < 0
            np.not_equal(masks, complement, out=frames[_BODY][first::each])
        return frames

    def halved(self) -> Self:
        """Keep one of each pair, chosen at random, for a modulator that inverts."""
        return replace(self, pairs=False, flips=random_half(self.numbers, int(self.numbers[0])))


@lru_cache(maxsize=1)
def reference_frames(shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The frames of the references, each at the negative index that is its number."""
    frames = np.zeros((-PROBES[-1], *shape), np.bool_)
    frames[ON] = True
    rows, columns = np.ix_(np.arange(shape[0]), np.arange(shape[1]))
    for k, place in enumerate((columns, rows)):
        frames[PROBES[k]] = 2 * place < place.size  # the first half
        frames[PROBES[2 + k]] = place // max(2, place.size // 16) % 2 == 0  # stripes
    return frames


def with_complements(masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Follow each mask with its complement."""
    return np.stack([masks, ~masks], axis=1).reshape(-1, *masks.shape[1:])


def patterns_in_a_block(capacity: int, pairs: bool) -> int:
    """How many patterns fit a modulator that holds `capacity` frames. A pair is never split."""
    room = (capacity - REFERENCES) // 2
    return room if pairs else 2 * room


def random_half(numbers: NDArray[np.integer], key: int) -> NDArray[np.bool_]:
    """Choose which unpaired patterns are shown as complements. Pattern 0, which is all on, never is.

    An error in the references then turns into faint white noise. It would otherwise pile up in one corner pixel of a
    Hadamard image.
    """
    return (walsh.shuffled(len(numbers), key) % 2 == 1) & (numbers > 0)
