"""Lengths in the scene: the size of a pixel, and scale bars."""

import math
from typing import NamedTuple

PixelSize = tuple[float, float]
"""The height and the width of a pixel in the scene, in micrometres."""
MICROMETRES = "\N{MICRO SIGN}m"
_UNITS = ((1e6, "m"), (1e3, "mm"), (1.0, MICROMETRES), (1e-3, "nm"))


class ScaleBar(NamedTuple):
    """A round length, and its `share` of the picture's width."""

    share: float
    label: str


def readable_length(micrometres: float) -> str:
    """Write a length to three digits, in the unit that suits it."""
    rounded = float(f"{micrometres:.3g}")
    size, unit = next((each for each in _UNITS if rounded >= each[0]), _UNITS[-1])
    return f"{rounded / size:g} {unit}"


def readable_pixel(size: PixelSize) -> str:
    height, width = map(readable_length, size)
    return width if height == width else f"{height} high, {width} wide"


def scale_bar(columns: int, size: PixelSize | None) -> ScaleBar | None:
    """Return the longest bar of 1, 2 or 5 times a power of ten that spans at most a third of the picture."""
    if size is None:
        return None
    width = columns * size[1]
    power = 10.0 ** math.floor(math.log10(width / 3))
    length = max([power, *(each * power for each in (2, 5) if each * power <= width / 3)])
    return ScaleBar(length / width, readable_length(length))


def aspect_of(shape: tuple[int, ...], size: PixelSize | None) -> float:
    """Return a picture's width over its height, in the scene."""
    height, width = size or (1, 1)
    return shape[1] * width / (shape[0] * height)
