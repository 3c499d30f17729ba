"""Scenes for a virtual bench: photographs, test charts, image files and radiance maps."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.simulated.optics import resample
from codedlight.errors import InputError
from codedlight.pictures import Picture, read_picture

PHOTOGRAPHS = ("astronaut", "brick", "camera", "chelsea", "coffee", "rocket", "text")
"""Public-domain and CC0 pictures that come inside scikit-image."""
SCENES = (*PHOTOGRAPHS, "bars", "points")


def load_scene(name: str | Path, shape: tuple[int, int], channels: Literal[1, 3] = 1) -> NDArray[np.float64]:
    """Reflectance from 0 to 1, of `shape` or ``(*shape, 3)``: one of `SCENES`, or the middle of an image file.

    A radiance map is clipped at zero and stays linear, with the brightest value of the scene at 1.
    """
    if channels not in (1, 3) or min(shape) < 1:
        raise InputError(f"A scene cannot have shape {shape} and {channels} channels", "give a size, and 1 or 3")
    radiance = False
    if name == "bars":
        planes = _bars(shape)[None]
    elif name == "points":
        planes = _points(shape)[None]
    elif name in PHOTOGRAPHS:
        import skimage.data

        planes = fitted(getattr(skimage.data, str(name))() / 255, shape)
    else:
        picture = _read(name)
        radiance = _is_radiance(picture)
        planes = fitted(_light(picture), shape)
    image = np.clip(np.moveaxis(planes, 0, 2), 0, None if radiance else 1)
    scene = image.mean(axis=2) if channels == 1 else image * np.ones(3)
    return scene / scene.max() if radiance and scene.any() else scene


def is_radiance_map(name: str | Path) -> bool:
    """Whether a scene is linear light of any range: an EXR or HDR file, or floats that pass 1."""
    return name not in SCENES and _is_radiance(_read(name))


def _is_radiance(picture: Picture) -> bool:
    return picture.radiance or (picture.values.dtype.kind == "f" and bool((picture.colours > 1).any()))


def _read(name: str | Path) -> Picture:
    if not Path(name).is_file():
        raise InputError(
            f"The scene {str(name)!r} is not a readable image file", f"give one, or choose from {', '.join(SCENES)}"
        )
    return read_picture(name)


def _light(picture: Picture) -> NDArray[np.float64]:
    """Infinity is a highlight that overflowed its type, so it becomes the brightest of the other values."""
    light = picture.fractions()
    if np.isnan(light).any():
        raise InputError(f"The scene {str(picture.path)!r} holds NaN", "give every pixel a value")
    return light.clip(0, light.max(initial=0, where=np.isfinite(light)))


def fitted(pixels: NDArray[np.float64], shape: tuple[int, int]) -> NDArray[np.float64]:
    """The middle of a picture, as (1 or 3, *shape)."""
    return resample(_crop(np.moveaxis(np.atleast_3d(pixels), 2, 0), shape), shape)


def _crop(planes: NDArray[np.float64], shape: tuple[int, int]) -> NDArray[np.float64]:
    """The largest centred part with the proportions of `shape`."""
    scale = min(planes.shape[1] / shape[0], planes.shape[2] / shape[1])
    height, width = (max(1, round(side * scale)) for side in shape)
    top, left = (planes.shape[1] - height) // 2, (planes.shape[2] - width) // 2
    return planes[:, top : top + height, left : left + width]


def _bars(shape: tuple[int, int]) -> NDArray[np.float64]:
    """Four ever finer groups of three bars: upright in the top half, and level in the bottom half."""
    chart = np.full((128, 128), 0.05)
    left = 6
    for bar in (8, 5, 3, 2):
        group = np.where(np.arange(5 * bar) // bar % 2, 0.05, 0.95) * np.ones((5 * bar, 1))
        chart[12 : 12 + 5 * bar, left : left + 5 * bar] = group
        chart[72 : 72 + 5 * bar, left : left + 5 * bar] = group.T
        left += 5 * bar + 8
    return resample(chart, shape)


def _points(shape: tuple[int, int]) -> NDArray[np.float64]:
    """Twelve single pixels of falling brightness on black, spread by a low-discrepancy sequence."""
    scene = np.zeros(shape)
    order = np.arange(12)
    rows, columns = ((0.1 + 0.8 * ((0.5 + order * step) % 1)) for step in (0.7549, 0.5698))
    scene[(rows * shape[0]).astype(int), (columns * shape[1]).astype(int)] = np.linspace(1, 0.3, len(order))
    return scene
