"""What a picture file holds, whatever its format."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError

MAX_PIXELS = 80_000_000
MAX_BYTES = 2 << 30
_UPRIGHT = {2: (True, 0), 3: (False, 2), 4: (True, 2), 5: (True, 1), 6: (False, 3), 7: (True, 3), 8: (False, 1)}
"""For each Exif orientation: whether to swap left and right, and then the quarter turns anticlockwise."""


@dataclass(frozen=True, eq=False)
class Picture:
    """The values of a file, and what the file says about them.

    Attributes
    ----------
    values : ndarray, shape ([pages,] height, width[, channels])
        As stored, but with a palette looked up, and with more light as a higher value.
    paged : bool
        Whether the first axis counts pages.
    has_alpha : bool
        Whether the last channel is opacity.
    white : float, optional
        The value of full scale, if the file states one.
    black : ndarray, shape (1,) or (3,), optional
        The value of an unlit pixel, for all colours or for each, if the file states one.
    bayer : str
        The colours of a raw mosaic's first cell, such as ``RGGB``, if the file states them.
    radiance : bool
        Whether the format is made for linear light of any range.
    orientation : int
        The Exif number that says how to show it. `values` are not turned.
    """

    path: Path
    values: NDArray[Any]
    paged: bool = False
    has_alpha: bool = False
    white: float | None = None
    black: NDArray[np.float64] | None = None
    bayer: str = ""
    radiance: bool = False
    orientation: int = 1

    @property
    def colours(self) -> NDArray[Any]:
        """The values without their opacity."""
        if not self.has_alpha:
            return self.values
        return self.values[..., 0] if self.values.shape[-1] == 2 else self.values[..., :-1]

    def single(self) -> Self:
        """Return it without spare axes of length 1. Refuse anything but one picture of real numbers."""
        values = self.values
        is_plain = values.ndim == 2 or (values.ndim == 3 and 1 not in values.shape[::2])
        if not (is_plain or self.has_alpha or self.paged):
            values = values.squeeze()
        if self.paged:
            raise InputError(f"{self.path} has {len(values)} pages", "give a file with one picture")
        if values.ndim not in (2, 3) or values.dtype.kind not in "biuf" or not values.size:
            raise InputError(
                f"{self.path} holds {values.dtype} {self.values.shape}", "give one picture of real numbers"
            )
        return replace(self, values=values)

    def fractions(self) -> NDArray[np.float64]:
        """Return one grey or RGB picture, upright, with black at 0 and white at 1. Floats keep their values."""
        stored = self.single().colours
        if stored.shape[2:] not in ((), (3,)):
            raise InputError(f"{self.path} has {stored.shape[2]} channels", "give a grey or an RGB picture")
        light = colours_of_mosaic(stored, self.bayer) if self.bayer else stored.astype(np.float64)
        if stored.dtype.kind in "iu":
            black = 0 if self.black is None else self.black
            white = self.white or _full_scale(stored)
            light = np.clip((light - black) / (white - black), 0, 1)
        mirrored, turns = _UPRIGHT.get(self.orientation, (False, 0))
        return np.rot90(light[:, ::-1] if mirrored else light, turns)

    def levels(self) -> NDArray[np.uint8]:
        """Return `fractions` in 8 bits. A deeper picture seldom fills its range, so its brightest value is white."""
        light = np.nan_to_num(self.fractions(), posinf=0).clip(0)
        if self.values.itemsize > 1 and light.any():
            light /= light.max()
        return np.rint(255 * light).astype(np.uint8)


def _full_scale(counts: NDArray[np.integer]) -> int:
    """Integers of over 16 bits are a container: they hold counts of 8 or 16 bits, or else of as many as they use."""
    if counts.itemsize <= 2:
        return int(np.iinfo(counts.dtype).max)
    bits = int(counts.max()).bit_length()
    return 255 if bits <= 8 else 2 ** max(bits, 16) - 1


def colours_of_mosaic(frame: NDArray[Any], bayer: str) -> NDArray[np.float64]:
    """Make one RGB pixel of each 2 x 2 cell, with the mean of its greens. An odd last row or column is dropped."""
    even = frame[: len(frame) // 2 * 2, : frame.shape[1] // 2 * 2]
    colours = np.zeros((len(even) // 2, even.shape[1] // 2, 3))
    for (row, column), colour in zip(np.ndindex(2, 2), bayer, strict=True):
        colours[..., "RGB".index(colour)] += even[row::2, column::2] / bayer.count(colour)
    return colours


def grey_if_equal(colours: NDArray[Any]) -> NDArray[Any]:
    """Drop the last axis if all its channels are alike."""
    return colours[..., 0] if (colours == colours[..., :1]).all() else colours


def require_size(path: Path, height: int, width: int, size_bytes: int = 0) -> None:
    """Refuse the size that a header declares, before any memory is taken for it."""
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{path} declares {height} x {width} pixels, and the limit is {MAX_PIXELS:,}", "crop it or bin it"
        )
    if size_bytes > MAX_BYTES:
        raise InputError(
            f"{path} declares {size_bytes / 2**30:,.1f} GiB of values, and the limit is {MAX_BYTES >> 30} GiB",
            "save fewer or smaller pictures",
        )
