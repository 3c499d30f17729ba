"""Finds how far the pattern moves on the sensor when the point moves on the screen."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import point_spread
from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.lensless.exposures import Exposer
from codedlight.cameras.lensless.light import cells, linear
from codedlight.cameras.lensless.sources import ScreenPoint
from codedlight.readings import Arrays, Values

ALIKE = 0.2
"""The `likeness` of one pattern with itself, under noise of twice its RMS. Chance gives half of that in 50 x 50."""
_LONGEST_SIDE = 512  # of the pictures that are matched
_NEAR = 1 / 32  # of the region. The pattern then stays on the sensor, even if the region is many times the field
_FAR = 0.35  # of the region
_LARGEST_SHIFT = 1 / 8  # of the sensor


def matched(first: NDArray[Any], second: NDArray[Any]) -> point_spread.Match:
    """Match two grey or RGB pictures of the pattern. Large ones are binned first, but the result is in their pixels."""
    binning = math.ceil(max(first.shape) / _LONGEST_SIDE)
    found = point_spread.match(*(np.atleast_3d(psf_model.binned(each, binning)).mean(2) for each in (first, second)))
    return found._replace(shift=found.shift * binning, width=found.width * binning)


def measure_geometry(source: ScreenPoint, exposer: Exposer, arrays: Arrays, frames: int) -> Arrays:
    """Move the point a little, and then as far down and as far right as the sensor can follow.

    Returns `motion`, the matrix from a step on the screen to one on the sensor, both in pixels; `reach`, those far
    steps; and the least `likeness` of their matches.
    """
    sensor = exposer.sensor
    source.point()
    exposure_s = exposer.fitting(arrays["hot_pixels"])

    def look() -> NDArray[Any]:
        return cells(linear(exposer.mean(frames, exposure_s), arrays), sensor.bayer)

    middle = look()
    source.off()
    unlit = look()

    def shift_at(offset: Values) -> tuple[Values, float]:
        source.at(offset)
        found = matched(middle - unlit, look() - unlit)
        return found.shift * psf_model.cell_side(sensor.bayer), found.likeness

    near = np.ceil(source.extent * _NEAR)
    scale = float(np.linalg.norm(shift_at(near)[0]) / np.linalg.norm(near))
    reach = np.ceil(np.minimum(_FAR * source.extent, _LARGEST_SHIFT * min(sensor.shape) / max(scale, 1e-9)))
    shifts, likenesses = zip(*(shift_at(offset) for offset in np.diag(reach)), strict=True)
    return {"motion": np.transpose(shifts) / reach, "reach": reach, "likeness": np.array(min(likenesses))}
