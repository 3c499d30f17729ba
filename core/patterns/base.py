"""What every pattern set provides."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.patterns.strategy import BlockLimits, FixedOrder, Strategy, checkpoints
from codedlight.readings import Values

MAX_SIDE = 4096
Which = slice | NDArray[np.integer]
"""Chooses some patterns of a set by their numbers."""


class PatternSet(ABC):
    """Patterns that are made on demand. A subclass is a frozen dataclass with a `shape`, (height, width).

    A run file stores its fields and rebuilds it from them, so they are numbers, text, tuples of numbers or arrays.

    Attributes
    ----------
    kind : str
        Its name in run files, and as `patterns.order` in bench files.
    signed : bool
        Whether a mirror that is off has the weight -1. Otherwise it has the weight 0, and the set has no pairs.
    flips_unpaired : bool
        Whether half of the patterns are shown as complements when there are no pairs.
    starts_coarse : bool
        Whether the first patterns cover the whole field, so that they alone give an image of it.
    """

    kind: ClassVar[str]
    signed: ClassVar[bool] = True
    flips_unpaired: ClassVar[bool] = False
    starts_coarse: ClassVar[bool] = True

    if TYPE_CHECKING:  # a subclass has this as a field or as a property

        @property
        def shape(self) -> tuple[int, int]: ...

    @classmethod
    def make(cls, shape: tuple[int, ...], ratio: float | None = 1.0) -> Self:
        """Make ``round(ratio * height * width)`` patterns for an image of `shape`, or all if `ratio` is None.

        A subclass may take further arguments: a `seed`, and whatever the bench file gives as `patterns.options`.
        """
        raise InputError(f"{cls.__name__} cannot be made from a size and a ratio", "give it a class method `make`")

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, which: Which) -> Self:
        """Return the set of the patterns `which`, a slice or an array of their numbers."""

    @abstractmethod
    def frames(self, which: Which, channel: int = 0) -> NDArray[np.bool_]:
        """Return the mirror states of the patterns `which` in the colour `channel`, the same at every call.

        They are booleans, with the shape (patterns, rows, columns).
        """

    @property
    def pixels(self) -> int:
        """The number of patterns that counts as a ratio of 1."""
        return math.prod(self.shape)

    @property
    def pairs_add_up(self) -> bool:
        """Whether every pattern and its complement together pass the same light."""
        return True

    def matrix(self, channel: int = 0) -> NDArray[np.floating]:
        """Return the weight of each pixel in each pattern of the colour `channel`, as (patterns, pixels)."""
        masks = self.frames(slice(None), channel).reshape(len(self), -1).astype(np.float32)
        return 2 * masks - 1 if self.signed else masks

    def areas(self) -> Values:
        """Return the sum of each pattern's weights."""
        return self.matrix().sum(1, dtype=np.float64)

    def as_shown(self, pitch: tuple[int, int], pairs: bool) -> Self:
        """Return the set as mirrors show it, with `pitch` mirrors in a pixel, and with or without `pairs`."""
        return self

    def display_order(self) -> NDArray[np.int32]:
        """Return the patterns' numbers in the order in which to show them."""
        return np.arange(len(self), dtype=np.int32)

    def strategy(self, limits: BlockLimits) -> Strategy:
        """Return what chooses each block of a capture, within `limits`. An adaptive set overrides this."""
        order = self.display_order()
        if limits.may_end_early:  # at each checkpoint, the patterns shown are then the first of the set
            stage = np.searchsorted(checkpoints(len(self)), order // limits.patterns, side="right")
            order = order[np.argsort(stage, kind="stable")]
        return FixedOrder(order, limits)

    def __repr__(self) -> str:
        return f"<{len(self)} {self.kind} patterns of {self.shape[0]} x {self.shape[1]}>"


def checked_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return `shape` as plain integers, or say why it is not (height, width) or (height, width, channels)."""
    sides = np.atleast_1d(shape)
    if sides.shape not in ((2,), (3,)) or sides.dtype.kind not in "iu" or sides.min() < 1:
        raise InputError(f"An image shape is (height, width) or (height, width, channels), not {shape!r}.")
    if sides[:2].max() > MAX_SIDE:
        raise InputError(f"{sides[0]} x {sides[1]} pixels is past the limit of {MAX_SIDE} a side.")
    return tuple(sides.tolist())


def pattern_count(ratio: float | None, pixels: int, available: int) -> int:
    """Return how many of the `available` patterns make `ratio` of `pixels`. Without a ratio, that is all of them."""
    if ratio is None:
        return available
    count = round(ratio * pixels) if math.isfinite(ratio) else 0
    if not 1 <= count <= available:
        raise InputError(
            f"A ratio of {ratio:g} asks for {count} patterns, and there are {available}",
            f"give a ratio from {1 / pixels:.2g} to {available / pixels:.6g}",
        )
    return count
