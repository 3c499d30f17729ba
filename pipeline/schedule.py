"""The order in which patterns are shown: blocks that fit the modulator, each between reference patterns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns import walsh

ON, OFF, LEAD_IN = -1, -2, -3
"""Stand in for a pattern's number. The lead-in is dark and is not used: it takes the transient after an upload."""
_HEAD = np.array([LEAD_IN, ON, OFF, OFF, ON], np.int32)
_TAIL = np.array([OFF, ON, ON, OFF], np.int32)

Masks = Callable[[NDArray[np.integer], int], NDArray[np.bool_]]
"""Gives the masks of some pattern numbers, for one channel."""


@dataclass(frozen=True, eq=False)
class Block:
    """One load of the modulator.

    Attributes
    ----------
    pattern : ndarray
        The number of each pattern in its set, or `ON`, `OFF` or `LEAD_IN`.
    sign : ndarray
        -1 where the complement is shown, else +1.
    channel : int
        The colour, where colours are taken in turn.
    """

    masks: Masks
    pattern: NDArray[np.int32]
    sign: NDArray[np.int8]
    channel: int

    def frames(self) -> NDArray[np.bool_]:
        """Make the mirror states."""
        shown = self.pattern >= 0
        numbers, where = np.unique(self.pattern[shown], return_inverse=True)
        masks = self.masks(numbers, self.channel)
        frames = np.empty((len(self.pattern), *masks.shape[1:]), np.bool_)
        frames[~shown] = (self.pattern[~shown] == ON)[:, None, None]
        frames[shown] = masks[where]
        frames[self.sign < 0] ^= True
        return frames


def between_references(masks: Masks, pattern: NDArray[np.integer], sign: NDArray[np.integer], channel: int) -> Block:
    """Make a block of these patterns."""
    signs = np.pad(sign, (len(_HEAD), len(_TAIL)), constant_values=1).astype(np.int8)
    return Block(masks, np.concatenate([_HEAD, pattern, _TAIL]).astype(np.int32), signs, channel)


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
        sign[(walsh.shuffled(len(numbers), channel) % 2 == 1) & (numbers > 0)] = -1
    room = (capacity - len(_HEAD) - len(_TAIL)) // 2 * 2
    cuts = [slice(start, start + room) for start in range(0, len(numbers), room)]
    return [between_references(masks, numbers[cut], sign[cut], channel) for cut in cuts]
