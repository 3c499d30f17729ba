"""The samples that can be put on a virtual bench: built-in scenes, picture files and arrays."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.drivers.simulated.scenes import fitted, load_scene
from codedlight.pictures.reflectances import reflectances

Sample = str | Path | ArrayLike
"""A built-in name, a picture file, or reflectances from 0 to 1 as (height, width) or (height, width, 3)."""


def load_sample(sample: Sample, shape: tuple[int, int], channels: Literal[1, 3] = 1) -> NDArray[np.float64]:
    """Like `load_scene`, but it also takes the middle of an array."""
    if isinstance(sample, str | Path):
        return load_scene(sample, shape, channels)
    image = np.moveaxis(fitted(reflectances(sample), shape), 0, 2).clip(0, 1)
    return image.mean(axis=2) if channels == 1 else image * np.ones(3)
