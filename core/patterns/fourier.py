"""Cosine and sine fringes, and their dithering for mirrors that are only on or off."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import ConfigError
from codedlight.patterns.sets import WholeImage, checked_shape, pattern_count

_LEVELS = 16
_NUDGE = 1e-6  # radians; keeps a crossing of zero off a threshold, where rounding would light both halves of a wave
_PLASTIC = 1.324717957244746


def spread_ranks(shape: tuple[int, int]) -> NDArray[np.int64]:
    """Number the cells of a grid so that the first few, however many, lie evenly over it (the R2 sequence)."""
    down, across = np.indices(shape)
    return ((down / _PLASTIC + across / _PLASTIC**2) % 1).argsort(axis=None).argsort().reshape(shape)


def dither_cells(pitch: tuple[int, int]) -> tuple[int, int]:
    """Cut a pixel of `pitch` mirrors into enough equal cells for its grey level.

    Rows are cut first, because a DMD is sent runs along its rows, and long runs load faster.
    """
    if math.prod(pitch) < _LEVELS:
        raise ConfigError(
            f"Fourier patterns need {_LEVELS} mirrors in a pixel for their grey levels, and these have {pitch[0]} x "
            f"{pitch[1]}; lower `region.size`, raise `region.pitch`, or choose `patterns.order: zigzag`."
        )
    rows, columns = ([cells for cells in range(1, side + 1) if side % cells == 0] for side in pitch)
    down = next((cells for cells in rows if cells >= _LEVELS), pitch[0])
    return down, next((cells for cells in columns if down * cells >= _LEVELS), pitch[1])


@dataclass(frozen=True, eq=False)
class FourierPatterns(WholeImage):
    """``cos t`` or ``sin t``, with ``t = 2 pi (u row / height + v column / width)``, shared by all channels.

    Attributes
    ----------
    shape : (height, width)
    waves : ndarray, shape (count, 3)
        For each pattern u, v from 0 to ``width // 2``, and 1 for the sine or 0 for the cosine.
    """

    kind: ClassVar[str] = "fourier"
    shape: tuple[int, int]
    waves: NDArray[np.int64]

    @classmethod
    def make(cls, shape: tuple[int, ...], ratio: float | None = 1.0) -> Self:
        """Make ``round(ratio * height * width)`` orthogonal patterns by rising frequency, or all if `ratio` is None."""
        height, width = checked_shape(shape)[:2]
        down, v, sine = np.indices((height, width // 2 + 1, 2)).reshape(3, -1)
        u = down - (height - 1) // 2
        # Where v is its own mirror image, u and -u are one wave. Where u is too, the sine is zero.
        repeated = (2 * v % width == 0) & ((u < 0) | ((2 * u % height == 0) & (sine == 1)))
        rank = np.lexsort((sine, v, u, (u * width) ** 2 + (v * height) ** 2))
        waves = np.stack([u, v, sine], axis=1)[rank[~repeated[rank]]]
        return cls((height, width), waves[: None if ratio is None else pattern_count(ratio, len(waves), len(waves))])

    def __len__(self) -> int:
        return len(self.waves)

    def take(self, which: slice | NDArray[np.integer]) -> Self:
        """Keep some of the patterns."""
        return replace(self, waves=self.waves[which])

    def fringes(self, which: slice | NDArray[np.integer]) -> NDArray[np.float32]:
        """Return the weights, from -1 to 1, with shape (patterns, height, width)."""
        u, v, sine = self.waves[which].T[..., None]
        height, width = self.shape
        down = np.exp(2j * np.pi * (u * np.arange(height) / height - sine / 4) + 1j * _NUDGE).astype(np.complex64)
        across = np.exp(2j * np.pi * v * np.arange(width) / width).astype(np.complex64)
        return (down[:, :, None] * across[:, None]).real

    def frames(
        self, which: slice | NDArray[np.integer], channel: int = 0, cells: tuple[int, int] = (1, 1)
    ) -> NDArray[np.bool_]:
        """Return dithered masks, in which the part ``(1 + weight) / 2`` of each pixel's `cells` is True.

        Their shape is (patterns, height * cells[0], width * cells[1]).
        """
        height, width = self.shape
        tile = ((2 * spread_ranks(cells) + 1) / math.prod(cells) - 1).astype(np.float32)
        fringes = self.fringes(which).repeat(cells[1], axis=2)[:, :, None]
        return (fringes > np.tile(tile, width)).reshape(-1, height * cells[0], width * cells[1])
