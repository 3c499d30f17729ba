"""Cuts an image into tiles, each with Walsh functions of its own. Together they are an orthonormal basis."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns.near_hadamard import codes
from codedlight.readings import Values

SIDE = 8
"""The pixels along a whole tile. What is left at the image's edge is cut into strips of 4, 2 and 1."""
FUNCTIONS = SIDE * SIDE


class Cuts:
    """The tiles along one side of the image.

    Attributes
    ----------
    lengths : ndarray, shape (tiles,)
    tile : ndarray, shape (pixels,)
        The tile of each pixel.
    signs : ndarray, shape (SIDE, pixels)
        Each function at each pixel. A narrow tile has only every second, fourth or eighth function, so that one
        number means one fineness in all tiles. The others are zero.
    basis : ndarray, shape (tiles * SIDE, pixels)
        The same functions, one row for each tile and function, with length 1.
    """

    def __init__(self, pixels: int) -> None:
        self.lengths = np.array([SIDE] * (pixels // SIDE) + [length for length in (4, 2, 1) if pixels & length])
        self.tile = np.arange(len(self.lengths)).repeat(self.lengths)
        self.signs = np.zeros((SIDE, pixels), np.int8)
        for length, end in zip(self.lengths.tolist(), self.lengths.cumsum(), strict=True):
            self.signs[:: SIDE // length, end - length : end] = codes(length)
        inside = self.tile == np.arange(len(self.lengths))[:, None, None]
        self.basis: Values = (inside * self.signs / np.sqrt(self.lengths[self.tile])).reshape(-1, pixels)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def present(self) -> NDArray[np.bool_]:
        """Which functions each tile has, as (tiles, SIDE)."""
        return np.arange(SIDE) % (SIDE // self.lengths[:, None]) == 0


class Tiling:
    """The tiles of an image, row by row. The coefficient ``tile * FUNCTIONS + down * SIDE + across`` is one function.

    Attributes
    ----------
    down, across : Cuts
    grid : (rows, columns)
        Of tiles.
    areas : ndarray, shape (tiles,)
    present : ndarray of bool, shape (tiles, FUNCTIONS)
        Which functions each tile has. Function 0 is its mean.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self.down = Cuts(shape[0])
        self.across = Cuts(shape[1])
        self.grid = len(self.down), len(self.across)
        self.areas = np.outer(self.down.lengths, self.across.lengths).ravel()
        present = self.down.present[:, None, :, None] & self.across.present[None, :, None, :]
        self.present = present.reshape(len(self), FUNCTIONS)

    def __len__(self) -> int:
        return len(self.areas)

    def masks(self, functions: NDArray[np.integer], upright: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Draw each tile with one of its `functions`, `upright` or negated. Both are shaped (frames, tiles)."""
        down, across = np.divmod(functions.reshape(-1, *self.grid), SIDE)
        signs = np.where(upright, np.int8(1), np.int8(-1)).reshape(down.shape)
        rows = self.down.signs[down[:, self.down.tile], np.arange(len(self.down.tile))[:, None]]
        columns = self.across.signs[across[:, :, self.across.tile], np.arange(len(self.across.tile))]
        rows *= signs[:, self.down.tile]
        return np.equal(rows[:, :, self.across.tile], columns[:, self.down.tile])


@lru_cache(maxsize=4)
def tiling(shape: tuple[int, int]) -> Tiling:
    """Return the tiles of an image of this `shape`."""
    return Tiling(shape)
