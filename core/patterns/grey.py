"""The user's own patterns with grey levels: as they are asked for, as mirrors dither them, and as a screen shows them.

In all of them a pair weighs a pixel by the light of the pattern less that of its complement, from -1 to 1. Without
pairs the weight is the pattern's own light, from 0 to 1.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.patterns.base import PatternSet, Which
from codedlight.patterns.fourier import dither_cells, dithered_frames, spread_ranks

_FEWEST_CELLS = 4
_TABLE = 2**16  # shares of the light, between black and white


@dataclass(frozen=True, eq=False, repr=False)
class _Levels(PatternSet):
    signed = False  # the weights say what a dark pixel counts for
    levels: NDArray[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return self.levels.shape[-2], self.levels.shape[-1]

    def __len__(self) -> int:
        return len(self.levels)

    def take(self, which: Which) -> Self:
        return replace(self, levels=self.levels[which])


@dataclass(frozen=True, eq=False, repr=False)
class DitheredPatterns(_Levels):
    """Grey patterns of which each pixel is cut into equal cells, and some of those are on.

    Parameters
    ----------
    levels : ndarray, shape (count, height, width)
        How many cells are on.
    cells : (rows, columns)
    paired : bool
        Whether each is shown with its complement.
    """

    kind = "dithered"
    cells: tuple[int, int]
    paired: bool

    def frames(self, which: Which, channel: int = 0) -> NDArray[np.bool_]:
        return dithered_frames(self.levels[which], self.cells)

    def matrix(self, channel: int = 0) -> NDArray[np.floating]:
        light = np.linspace(-1 if self.paired else 0, 1, math.prod(self.cells) + 1, dtype=np.float32)
        return light[self.levels].reshape(len(self), -1)


@dataclass(frozen=True, eq=False, repr=False)
class ScreenPatterns(_Levels):
    """Grey patterns as the 8-bit values that a screen was given.

    Parameters
    ----------
    levels : ndarray of uint8, shape (count, sides, height, width)
        With pairs, the second side is the complement.
    tone : ndarray, shape (256,)
        The light of each value, from 0 for black to 1 for white.
    """

    kind = "screen-levels"
    tone: NDArray[np.float32]

    def frames(self, which: Which, channel: int = 0) -> NDArray[Any]:
        """Return the 8-bit values of the patterns `which`, shaped like `levels`. They are the same in any `channel`."""
        return self.levels[which]

    def matrix(self, channel: int = 0) -> NDArray[np.floating]:
        weights = self.tone[self.levels[:, 0]]
        if self.levels.shape[1] > 1:
            weights -= self.tone[self.levels[:, 1]]
        return weights.reshape(len(self), -1)


@dataclass(frozen=True, eq=False, repr=False)
class GreyPatterns(_Levels):
    """Grey patterns as they are asked for. No run stores these, as no modulator shows them exactly.

    Parameters
    ----------
    levels : ndarray, shape (count, height, width)
        The share of the light that each pixel is to pass.
    """

    kind = "grey"

    def frames(self, which: Which, channel: int = 0) -> NDArray[np.bool_]:
        raise InputError("Mirrors cannot show grey patterns", "call `as_shown` first")

    def as_shown(self, pitch: tuple[int, int], pairs: bool) -> DitheredPatterns:  # type: ignore[override]
        cells = dither_cells(pitch)
        count = math.prod(cells)
        if count < _FEWEST_CELLS:
            raise InputError(
                f"A pixel of {pitch[0]} x {pitch[1]} mirrors is too small to dither grey levels",
                f"raise `region.pitch` until it has {_FEWEST_CELLS} mirrors or more, or give binary patterns",
            )
        return DitheredPatterns(np.rint(self.levels * count).astype(np.min_scalar_type(count)), cells, pairs)

    def on_screen(self, tone: NDArray[np.float32], pairs: bool) -> ScreenPatterns:
        """Return the values that give this light on a screen of the rising curve `tone`, with or without `pairs`.

        A light between two values is rounded up in some pixels and down in others. So the errors do not add up over
        the field, and each pair passes the same light.
        """
        height, width = self.shape
        exact = np.interp(np.linspace(0, 1, _TABLE), tone, np.arange(256)).astype(np.float32)
        exact[0] = 0  # a curve may be flat at either end, and the references are 0 and 255
        exact[-1] = 255
        thresholds = 0.01 + 0.98 * spread_ranks(self.shape).astype(np.float32) / (height * width)
        values = np.empty((len(self), 1 + pairs, height, width), np.uint8)
        for sides, shares in zip(values, self.levels, strict=True):
            places = np.rint(shares * (_TABLE - 1)).astype(np.intp)
            for side, table in zip(sides, (exact, exact[::-1]), strict=False):
                side[:] = table[places] + thresholds
        return ScreenPatterns(values, tone)
