"""The samples that can be put on a virtual bench: built-in scenes, picture files and arrays."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.drivers.simulated.optics import resample
from codedlight.drivers.simulated.scenes import load_scene, middle_part
from codedlight.errors import InputError

Sample = str | Path | ArrayLike
"""A built-in name, a picture file, or reflectances from 0 to 1 as (height, width) or (height, width, 3)."""


def reflectances(sample: ArrayLike) -> NDArray[np.float64]:
    """Return a checked copy of an array."""
    values = np.array(sample, float)
    if values.ndim < 2 or values.shape[2:] not in ((), (3,)) or not values.size:
        raise InputError(f"The scene has shape {values.shape}; give (height, width) or (height, width, 3).")
    if not np.all((values >= 0) & (values <= 1)):
        raise InputError("The scene has values outside 0 to 1; scale it to a reflectance.")
    return values


def load_sample(sample: Sample, shape: tuple[int, int], channels: Literal[1, 3] = 1) -> NDArray[np.float64]:
    """Like `load_scene`, but it also takes the middle of an array."""
    if isinstance(sample, str | Path):
        return load_scene(sample, shape, channels)
    planes = np.moveaxis(np.atleast_3d(reflectances(sample)), 2, 0)
    image = np.moveaxis(resample(middle_part(planes, shape), shape), 0, 2).clip(0, 1)
    return image.mean(axis=2) if channels == 1 else image * np.ones(3)
