"""From a raw Bayer frame to the four centred planes on which a FlatCam is separable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Planes = NDArray[np.float32]
COLOUR_OF_PLANE = [0, 1, 1, 2]
"""The planes are red, the green in blue's rows, the green in red's rows, and blue."""
MOST_CLIPPED = 0.002
"""The share of pixels at full scale that hot pixels can explain."""
_PAD = 12
_HOT_SIGMAS = 7


def plane_offsets(bayer: str) -> list[tuple[int, int]]:
    """The first row and column of each plane, for a filter such as ``BGGR``."""
    row, column = divmod(bayer.index("R"), 2)
    return [(row, column), (1 - row, column), (row, 1 - column), (1 - row, 1 - column)]


def split(frame: NDArray[Any], bayer: str) -> Planes:
    """Return (4, rows / 2, columns / 2). An odd last row or column is dropped."""
    even = frame[: len(frame) // 2 * 2, : frame.shape[1] // 2 * 2]
    return np.array([even[row::2, column::2] for row, column in plane_offsets(bayer)], np.float32)


def centred(planes: NDArray[Any]) -> NDArray[Any]:
    """Remove the mean of every row and column, and with them the flat light that a 0/1 mask lets through."""
    planes = planes - planes.mean(-1, keepdims=True)
    return planes - planes.mean(-2, keepdims=True)


def middle(planes: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    top, left = (planes.shape[-2] - shape[0]) // 2, (planes.shape[-1] - shape[1]) // 2
    return planes[..., top : top + shape[0], left : left + shape[1]]


def rotated(planes: Planes, angle_deg: float) -> Planes:
    """Turn anticlockwise about the centre, by three Fourier shears.

    Unlike interpolation this neither blurs nor smooths the noise, so it does not bias a search for the angle.
    """
    shape = planes.shape[-2:]
    spare = [2 * fft.next_fast_len(side // 2 + _PAD, real=True) + side % 2 - side for side in shape]
    planes = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(extra // 2, extra // 2) for extra in spare], "reflect")
    angle = math.radians(angle_deg)
    for slope in (math.tan(angle / 2), -math.sin(angle), math.tan(angle / 2)):
        rows, columns = planes.shape[-2:]
        planes = fft.irfft(fft.rfft(planes) * _shear(rows, columns, slope), columns).swapaxes(-1, -2)
    return middle(planes.swapaxes(-1, -2), shape)


@lru_cache(maxsize=2)
def _shear(rows: int, columns: int, slope: float) -> NDArray[np.complex64]:
    shifts = slope * (np.arange(rows) - (rows - 1) / 2)
    phases = (-2 * np.pi * np.outer(shifts, fft.rfftfreq(columns))).astype(np.float32)
    return np.cos(phases) + 1j * np.sin(phases)


def whole_crop(shape: Sequence[int], angle_deg: float) -> tuple[int, int]:
    """The middle of a plane that a rotation leaves filled."""
    slope = abs(math.sin(math.radians(angle_deg)))
    rows, columns = (side - 2 * math.ceil(2 + slope * other / 2) for side, other in (shape, shape[::-1]))
    return rows, columns


def fine_noise(planes: NDArray[Any]) -> NDArray[Any]:
    """The standard deviation of each plane's white noise, from detail finer than any shadow's."""
    detail = np.diff(np.diff(planes, 4, axis=-1), 4, axis=-2)
    return np.sqrt(np.mean(detail**2, axis=(-2, -1))) / math.comb(8, 4)


def hot_pixels(frame: NDArray[Any]) -> NDArray[np.intp]:
    """The (row, column) of each pixel that stands far above its neighbours of the same colour."""
    padded = np.pad(frame.astype(np.float32), 2, "reflect")
    around = [padded[:-4, 2:-2], padded[4:, 2:-2], padded[2:-2, :-4], padded[2:-2, 4:]]
    excess = frame - np.median(around, axis=0)
    limit = np.zeros_like(excess)
    for row, column in plane_offsets("RGGB"):  # the 90th percentile of |z| is 1.645, and survives coarse ADC steps
        limit[row::2, column::2] = _HOT_SIGMAS * np.percentile(np.abs(excess[row::2, column::2]), 90) / 1.645
    return np.argwhere(excess > np.maximum(limit, 1e-3 * np.abs(frame).max()))


def repaired(frame: NDArray[Any], pixels: NDArray[np.integer]) -> NDArray[np.float32]:
    """Replace these pixels by the median of their four neighbours of the same colour."""
    frame = frame.astype(np.float32)
    around = pixels[:, None] + [(-2, 0), (2, 0), (0, -2), (0, 2)]
    around = np.where((around < 0) | (around >= frame.shape[:2]), 2 * pixels[:, None] - around, around)
    frame[tuple(pixels.T)] = np.median(frame[around[..., 0], around[..., 1]], axis=1)
    return frame


@dataclass(frozen=True, eq=False)
class Alignment:
    """How to turn one camera's frames into planes that are square to its mask.

    Attributes
    ----------
    bayer : str
        The colours of the first two pixels of the first two rows.
    hot : ndarray, shape (count, 2)
    crop : (rows, columns)
    """

    bayer: str
    hot: NDArray[np.integer]
    angle_deg: float
    crop: tuple[int, ...]

    def planes(self, frame: NDArray[Any]) -> tuple[Planes, NDArray[np.float32]]:
        """Return the centred planes, and the mean level of each."""
        planes = split(repaired(frame, self.hot), self.bayer)
        levels = planes.mean((1, 2), keepdims=True)
        return centred(middle(rotated(planes - levels, self.angle_deg), self.crop)), levels.ravel()
