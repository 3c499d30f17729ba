"""Arrays that stand for a scene."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.errors import InputError


def reflectances(scene: ArrayLike) -> NDArray[np.float64]:
    """Return a checked copy of a grey or a colour `scene`."""
    values = np.array(scene, float)
    if values.ndim < 2 or values.shape[2:] not in ((), (3,)) or not values.size:
        raise InputError(f"The scene has shape {values.shape}", "give (height, width) or (height, width, 3)")
    if not np.all((values >= 0) & (values <= 1)):
        raise InputError("The scene has values outside 0 to 1", "scale it to a reflectance")
    return values
