"""Chooses the patterns of each block of a capture."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.readings import ReadingTable


class BlockLimits(NamedTuple):
    """What the bench allows.

    Parameters
    ----------
    patterns : int
        The most in one block.
    passes : int
        How many colours are taken in turn.
    colour_by_colour : bool
        Whether one colour should be finished before the next, because a person has to change a filter.
    may_end_early : bool
        Whether `patterns.until` may end the capture, so that the most useful patterns should come first.
    """

    patterns: int
    passes: int = 1
    colour_by_colour: bool = False
    may_end_early: bool = False


class Selection(NamedTuple):
    """One block: the `numbers` of its patterns in their set, and its colour `channel`."""

    numbers: NDArray[np.integer]
    channel: int = 0


class Strategy(ABC):
    """Decides what to show next from the readings so far. It keeps no state, so that a capture can resume.

    Attributes
    ----------
    block_count : int
        The most blocks that the run will have.
    """

    block_count: int

    @abstractmethod
    def next_blocks(self, taken: Mapping[int, ReadingTable]) -> Sequence[Selection]:
        """Return the blocks that can be chosen now, given those `taken` by their numbers.

        They fill the free numbers in rising order, and then the strategy is asked again. An empty list ends the
        capture. By then every colour must have had the same patterns.
        """


class FixedOrder(Strategy):
    """Shows every pattern once, whatever the readings are. A new block begins at each of the places `breaks`."""

    def __init__(self, order: NDArray[np.integer], limits: BlockLimits, breaks: Sequence[int] = ()) -> None:
        parts = np.split(order, breaks)
        cuts = [part[k : k + limits.patterns] for part in parts for k in range(0, len(part), limits.patterns)]
        # Where colours take turns block by block, an unfinished run has all of them.
        self._blocks = [Selection(numbers, channel) for numbers in cuts for channel in range(limits.passes)]
        if limits.colour_by_colour:
            self._blocks.sort(key=lambda block: block.channel)
        self.block_count = len(self._blocks)

    def next_blocks(self, taken: Mapping[int, ReadingTable]) -> Sequence[Selection]:
        done = set(taken)
        return [block for number, block in enumerate(self._blocks) if number not in done]


def checkpoints(blocks: int) -> list[int]:
    """List the counts up to `blocks` at which a capture is best ended early. Each is a quarter above the last."""
    points = [1]
    while (following := math.ceil(1.25 * points[-1])) <= blocks:
        points.append(following)
    return points
