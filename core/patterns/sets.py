"""Pattern sets: the one source of both the mirrors and the operator."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.errors import InputError
from codedlight.patterns import walsh

MAX_SIDE = 4096


def checked_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return (height, width) or (height, width, channels) as plain integers, or say why it is no image shape."""
    sides = np.atleast_1d(shape)
    if sides.shape not in ((2,), (3,)) or sides.dtype.kind not in "iu" or sides.min() < 1:
        raise InputError(f"An image shape is (height, width) or (height, width, channels), not {shape!r}.")
    if sides[:2].max() > MAX_SIDE:
        raise InputError(f"{sides[0]} x {sides[1]} pixels is past the limit of {MAX_SIDE} a side.")
    return tuple(sides.tolist())


def pattern_count(ratio: float, pixels: int, available: int) -> int:
    """Return how many patterns make `ratio` of `pixels`."""
    count = round(ratio * pixels) if math.isfinite(ratio) else 0
    if not 1 <= count <= available:
        raise InputError(
            f"A ratio of {ratio:g} asks for {count} patterns, and there are {available}; "
            f"give a ratio from {1 / pixels:.2g} to {available / pixels:.6g}."
        )
    return count


def scrambled(size: int, count: int, seed: int, sets: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Draw, for each set, `count` rows of a square matrix with the all-on row first, and an order of its columns."""
    rows = [np.append(0, 1 + walsh.shuffled(size - 1, seed, k, 0)[: count - 1]) for k in range(sets)]
    columns = [walsh.shuffled(size, seed, k, 1) for k in range(sets)]
    return np.stack(rows), np.stack(columns)


class WholeImage:
    """A set in which each pattern covers all of its `shape`."""

    @property
    def pixels(self: Any) -> int:
        """The number of patterns that counts as a ratio of 1."""
        return math.prod(self.shape)


@dataclass(frozen=True, eq=False)
class HadamardPatterns(WholeImage):
    """Rows of a Sylvester matrix, made on demand.

    Sides that are not powers of two are padded with dark pixels, as in other programs' recordings. Such a set needs
    more patterns than there are pixels, so `hadamard_patterns` chooses another there.

    Attributes
    ----------
    shape : (height, width)
    rows : ndarray, shape (sets, count)
        The Sylvester row of each pattern. There is one set for each channel, or one that all share.
    columns : ndarray, shape (sets, padded pixels), optional
        The Sylvester column of each padded pixel, where the pixels are scrambled.
    """

    kind: ClassVar[str] = "hadamard"
    shape: tuple[int, int]
    rows: NDArray[np.int64]
    columns: NDArray[np.int64] | None = None

    @classmethod
    def make(
        cls,
        shape: tuple[int, ...],
        ratio: float | None = 1.0,
        order: str = "zigzag",
        seed: int = 0,
        shared: bool = False,
    ) -> Self:
        """Make ``round(ratio * height * width)`` patterns for each channel of `shape`, or all if `ratio` is None."""
        height, width, *channels = checked_shape(shape)
        grid = walsh.padded(height), walsh.padded(width)
        size = grid[0] * grid[1]
        count = size if ratio is None else pattern_count(ratio, height * width, size)
        if order != "scrambled":
            return cls((height, width), walsh.ordered_rows(grid, order)[None, :count])
        sets = channels[0] if channels and not shared else 1
        return cls((height, width), *scrambled(size, count, seed, sets))

    @property
    def grid(self) -> tuple[int, int]:
        """The shape after padding."""
        return walsh.padded(self.shape[0]), walsh.padded(self.shape[1])

    def __len__(self) -> int:
        return self.rows.shape[1]

    def take(self, which: slice | NDArray[np.integer]) -> Self:
        """Keep some of the patterns."""
        return replace(self, rows=self.rows[:, which])

    def sequencies(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return how often each unscrambled pattern changes its sign down the grid, and across it."""
        height, width = self.grid
        down, across = np.divmod(self.rows[0], width)
        return np.argsort(walsh.by_sequency(height))[down], np.argsort(walsh.by_sequency(width))[across]

    def frames(self, which: slice | NDArray[np.integer], channel: int = 0) -> NDArray[np.bool_]:
        """Return the masks, True where the pattern is +1, with shape (patterns, height, width)."""
        height, width = self.shape
        rows = self.rows[channel % len(self.rows), which].astype(np.uint32)[:, None, None]
        if self.columns is not None:
            columns = self.columns[channel % len(self.columns)].reshape(self.grid)
            return walsh.positive(rows, columns[:height, :width].astype(np.uint32))
        down, across = np.divmod(rows, self.grid[1])
        return walsh.positive(down, np.arange(height)[:, None]) == walsh.positive(across, np.arange(width))


@dataclass(frozen=True, eq=False)
class StoredPatterns(WholeImage):
    """The user's own patterns, shared by all channels.

    Attributes
    ----------
    weights : ndarray, shape (count, height, width)
        What each pixel counts for in each coefficient. Only +1/-1 patterns can be shown; any can be imported.
    """

    kind: ClassVar[str] = "stored"
    weights: NDArray[np.number]

    @classmethod
    def from_masks(cls, masks: ArrayLike) -> Self:
        """Take two-level masks, given as booleans, 0/1, 0/255 or -1/+1."""
        masks = np.asarray(masks)
        if masks.ndim != 3 or not masks.size or masks.dtype.kind not in "biuf":
            raise InputError(f"Stored patterns are numbers of shape (count, height, width), not {masks.shape}.")
        checked_shape(masks.shape[1:])
        on = masks > 0
        if not any(np.where(on, masks == high, masks == low).all() for low, high in ((0, 1), (0, 255), (-1, 1))):
            raise InputError("Mirrors are on or off: stored patterns must hold only 0 and 1, 0 and 255, or -1 and +1.")
        return cls(np.where(on, np.int8(1), np.int8(-1)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.weights.shape[1], self.weights.shape[2]

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: slice | NDArray[np.integer]) -> Self:
        """Keep some of the patterns."""
        return replace(self, weights=self.weights[which])

    def frames(self, which: slice | NDArray[np.integer], channel: int = 0) -> NDArray[np.bool_]:
        """Return the masks, True where the weight is positive, with shape (patterns, height, width)."""
        return self.weights[which] > 0


@dataclass(frozen=True, eq=False)
class BlockPatterns:
    """Stored patterns that were applied to one block of the image after another.

    Attributes
    ----------
    weights : ndarray, shape (count, block height, block width)
    positions : ndarray, shape (blocks, 2)
        The row and column of each block in the grid, from 0.
    """

    kind: ClassVar[str] = "blocks"
    weights: NDArray[np.number]
    positions: NDArray[np.int64]

    @property
    def shape(self) -> tuple[int, int]:
        height, width = (self.positions.max(0) + 1) * self.weights.shape[1:]
        return int(height), int(width)

    @property
    def pixels(self) -> int:
        """The number of patterns that counts as a ratio of 1."""
        return self.weights[0].size

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: slice | NDArray[np.integer]) -> Self:
        """Keep some of the patterns."""
        return replace(self, weights=self.weights[which])
