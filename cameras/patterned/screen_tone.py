"""Measures how a screen's 8-bit values become light, through the bench's own detector and whatever is in view."""

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.cameras.patterned.rig import Rig
from codedlight.errors import CaptureError
from codedlight.readings import mean_levels

_GAMMA = 2.2
USUAL = np.linspace(0, 1, 256, dtype=np.float32) ** np.float32(_GAMMA)
"""The curve that a forecast takes a screen to have."""
_VALUES = np.linspace(0, 255, 18).astype(np.uint8)
_LARGEST_ERROR = 0.02  # of white
_DITHER = "set `patterns.grey: dithered`, which needs only black and white"


def measured(rig: Rig) -> NDArray[np.float32]:
    """Return the light of each value, from 0 for black to 1 for white.

    The values are shown rising and then falling, so that a drift of the lamp cancels.
    """
    rig.quick_test()
    values = np.concatenate([_VALUES, _VALUES[::-1]])
    levels = mean_levels(rig.take(np.broadcast_to(values[:, None, None], (len(values), *rig.shape))).values)
    rising, falling = np.split(levels, 2)
    light = (rising + falling[::-1]) / 2
    light -= light[0]
    steady = np.maximum.accumulate(light)
    error = max(rig.response.noise / np.sqrt(2), float((steady - light).max()))
    if not error < _LARGEST_ERROR * light[-1]:
        raise CaptureError(
            f"The screen's grey levels are uncertain by {error:.2g} counts, where white adds {light[-1]:.3g}",
            f"turn off its dynamic contrast, give more light or more `timing.samples`, or {_DITHER}",
            code="grey-levels",
        )
    # A usual curve is a straight line in these terms, so few values are enough to follow it.
    root = scipy.interpolate.pchip_interpolate(_VALUES, (steady / steady[-1]) ** (1 / _GAMMA), np.arange(256))
    return np.asarray(root.clip(0, 1) ** _GAMMA, np.float32)
