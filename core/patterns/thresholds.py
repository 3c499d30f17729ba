"""The layout of a binary sensor: its limits, and the tile of thresholds that repeats over its jots."""

import math
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.errors import InputError
from codedlight.patterns.fourier import spread_ranks

MAX_THRESHOLD = 100_000
MAX_PIXELS = 1 << 22
MAX_JOTS = 1 << 25
MAX_BLUR_PIXELS = 8
Spacing = Literal["auto", "linear", "geometric"]


def checked_geometry(shape: tuple[int, int], oversampling: int, psf_sigma: float) -> tuple[int, int]:
    """Return the rows and columns of jots behind an image of `shape`."""
    if np.shape(shape) != (2,) or not all(isinstance(n, Integral) and n >= 1 for n in (*shape, oversampling)):
        raise InputError(
            f"A binary sensor needs (height, width) and an oversampling, all whole numbers from 1 up, not {shape} and "
            f"{oversampling}. Reconstruct colours one at a time."
        )
    if shape[0] * shape[1] > min(MAX_PIXELS, MAX_JOTS / oversampling**2):
        raise InputError(f"The limits of a binary sensor are {MAX_PIXELS:,} pixels and {MAX_JOTS:,} jots", "crop it")
    if not 0 <= psf_sigma <= MAX_BLUR_PIXELS * oversampling:
        raise InputError(f"The blur `psf_sigma` is {psf_sigma}", f"give 0 to {MAX_BLUR_PIXELS * oversampling} jots")
    return int(shape[0] * oversampling), int(shape[1] * oversampling)


def checked_thresholds(thresholds: ArrayLike) -> NDArray[np.int32]:
    """Return a tile of rows and columns. One number is the threshold of every jot."""
    tile = np.atleast_2d(thresholds)
    if tile.ndim != 2 or tile.size == 0 or tile.dtype.kind not in "iuf":
        raise InputError(
            f"The thresholds are {tile.dtype} of shape {np.shape(thresholds)}", "give one number, or rows and columns"
        )
    wrong = ~((tile >= 1) & (tile.astype(np.float64) <= MAX_THRESHOLD) & (tile == np.floor(tile)))
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"The threshold {tile[row, column]:g} at row {row}, column {column} is impossible: a jot fires at a whole "
            f"number of photons. Give thresholds from 1 to {MAX_THRESHOLD:,}."
        )
    return tile.astype(np.int32)


def threshold_tile(low: int, high: int, side: int, spacing: Spacing = "auto") -> NDArray[np.int32]:
    """Design a square tile for light from `low` to `high` photons per jot and frame.

    Linear spacing evens out the absolute error and geometric spacing the relative one. ``auto`` is linear where the
    tile has room for every whole number of the range. Similar thresholds are kept apart, so that every part of the
    tile sees the whole range.
    """
    checked_thresholds([low, high])
    if low > high or side < 1 or (side == 1 and low != high):
        raise InputError(
            f"A tile of side {side} cannot span the thresholds {low} to {high}",
            "give the lower first, and a side of 2 or more for a range",
        )
    if spacing not in ("auto", "linear", "geometric"):
        raise InputError(f"There is no spacing {spacing!r}", "choose auto, linear or geometric")
    linear = spacing == "linear" or (spacing == "auto" and high - low < side * side)
    spaced = np.linspace if linear else np.geomspace
    values = np.rint(spaced(low, high, side * side)).astype(np.int32)
    return values[spread_ranks((side, side))]


def tiled(tile: NDArray[np.int32], shape: tuple[int, int]) -> NDArray[np.int32]:
    """Repeat a tile from the top left corner until it fills `shape`."""
    repeats = [math.ceil(wanted / side) for wanted, side in zip(shape, tile.shape, strict=True)]
    return np.ascontiguousarray(np.tile(tile, repeats)[: shape[0], : shape[1]])
