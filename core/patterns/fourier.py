"""Cosine and sine fringes, and their dithering for mirrors that are only on or off."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.patterns.base import PatternSet, Which, checked_shape, pattern_count

_LEVELS = 16
_NUDGE = 1e-6  # radians; keeps a weight off a tie between levels, where rounding would light both halves of a wave
_PLASTIC_NUMBER = 1.324717957244746


def spread_ranks(shape: tuple[int, int]) -> NDArray[np.int64]:
    """Number the cells of a grid so that the first few, however many, lie evenly over it (the R2 sequence)."""
    down, across = np.indices(shape)
    sequence = (down / _PLASTIC_NUMBER + across / _PLASTIC_NUMBER**2) % 1
    return sequence.argsort(axis=None).argsort().reshape(shape)


def dither_cells(pitch: tuple[int, int]) -> tuple[int, int]:
    """Cut a pixel of `pitch` mirrors into 16 or more equal cells for its grey level, or into single mirrors.

    Rows are cut first, because a DMD is sent runs along its rows, and long runs load faster.
    """
    down = _smallest_divisor(pitch[0], _LEVELS)
    return down, _smallest_divisor(pitch[1], math.ceil(_LEVELS / down))


def dithered_frames(lit: NDArray[np.integer], cells: tuple[int, int]) -> NDArray[np.bool_]:
    """Cut each pixel of `lit` (patterns, height, width) into `cells`, of which so many are on."""
    _, height, width = lit.shape
    ranks = np.tile(spread_ranks(cells).astype(lit.dtype), width)
    return (lit.repeat(cells[1], axis=2)[:, :, None] > ranks).reshape(-1, height * cells[0], width * cells[1])


def _smallest_divisor(side: int, least: int) -> int:
    """The smallest divisor of `side` from `least` up, or else `side` itself."""
    return next((cells for cells in range(least, side) if side % cells == 0), side)


@dataclass(frozen=True, eq=False, repr=False)
class FourierPatterns(PatternSet):
    """``cos t`` or ``sin t``, with ``t = 2 pi (u row / height + v column / width)``, shared by all channels.

    Parameters
    ----------
    shape : (height, width)
    waves : ndarray, shape (count, 3)
        For each pattern u, v from 0 to ``width // 2``, and 1 for the sine or 0 for the cosine.
    cells : (rows, columns), optional
        How each pixel was cut up to show its weight with mirrors. The weights are then rounded to what that many cells
        can give. Without it they are exact, as on a modulator with grey levels.
    """

    kind = "fourier"
    shape: tuple[int, int]
    waves: NDArray[np.int64]
    cells: tuple[int, int] | None = None

    @classmethod
    def make(cls, shape: tuple[int, ...], ratio: float | None = 1.0) -> Self:
        """Make orthogonal patterns for `shape` by rising frequency: `ratio` of them, or all if that is None."""
        height, width = checked_shape(shape)[:2]
        down, v, sine = np.indices((height, width // 2 + 1, 2)).reshape(3, -1)
        u = down - (height - 1) // 2
        # Where v is its own mirror image, u and -u are one wave. Where u is too, the sine is zero.
        repeated = (2 * v % width == 0) & ((u < 0) | ((2 * u % height == 0) & (sine == 1)))
        rank = np.lexsort((sine, v, u, (u * width) ** 2 + (v * height) ** 2))
        waves = np.stack([u, v, sine], axis=1)[rank[~repeated[rank]]]
        return cls((height, width), waves[: pattern_count(ratio, len(waves), len(waves))])

    def __len__(self) -> int:
        return len(self.waves)

    def take(self, which: Which) -> Self:
        return replace(self, waves=self.waves[which])

    def dithered(self, cells: tuple[int, int]) -> Self:
        """Return these patterns as mirrors show them, with each pixel cut into `cells`."""
        return replace(self, cells=cells)

    def as_shown(self, pitch: tuple[int, int], pairs: bool) -> Self:
        return self.dithered(dither_cells(pitch))

    def matrix(self, channel: int = 0) -> NDArray[np.floating]:
        return self.fringes(slice(None)).reshape(len(self), -1)

    @property
    def period(self) -> int:
        """The number of equal steps in a turn, of which every ``t`` is a whole number."""
        return math.lcm(*self.shape)

    def profiles(self) -> NDArray[np.float64]:
        """Return the weight at each step of ``t``, for the cosine and for the sine. The shape is (2, period)."""
        if self.cells is None:
            return np.cos(self._angles())
        return 2 * self._lit_cells(self.cells) / math.prod(self.cells) - 1

    def fringes(self, which: Which) -> NDArray[np.float64]:
        """Return the weights of the patterns `which`, from -1 to 1, with shape (patterns, height, width)."""
        return self._laid_out(self.profiles(), which)

    def frames(self, which: Which, channel: int = 0) -> NDArray[np.bool_]:
        """Return the masks of the patterns `which`, in which the part ``(1 + weight) / 2`` of each pixel is True.

        They are the same in every `channel`. Their shape is (patterns, height * cells[0], width * cells[1]).
        """
        if self.cells is None:
            raise InputError("Mirrors cannot show grey fringes", "call `dithered(cells)` first, or use `fringes`")
        return dithered_frames(self._laid_out(self._lit_cells(self.cells), which), self.cells)

    def _angles(self) -> NDArray[np.float64]:
        """The argument of the cosine at each step of ``t``. The sine is a quarter of a turn behind."""
        return 2 * np.pi * (np.arange(self.period) / self.period - np.array([[0], [0.25]]))

    def _lit_cells(self, cells: tuple[int, int]) -> NDArray[np.int32]:
        """How many cells are on at each step of ``t``, for the cosine and for the sine."""
        return np.rint(math.prod(cells) * (1 + np.cos(self._angles() + _NUDGE)) / 2).astype(np.int32)

    def _laid_out(self, profiles: NDArray[Any], which: Which) -> NDArray[Any]:
        """Give each pixel of each pattern the entry of `profiles` at its ``t``."""
        u, v, sine = self.waves[which].T[..., None]
        height, width = self.shape
        down = u * np.arange(height) % height * (self.period // height)
        across = v * np.arange(width) % width * (self.period // width)
        two_turns = np.tile(profiles, 2)
        return two_turns.take((2 * self.period * sine + down)[:, :, None] + across[:, None])
