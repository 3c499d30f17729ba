"""Carries a FlatCam's calibration over to a part of its region, or to larger pixels.

Light from all of the calibrated region reaches the sensor. So the matrices stay whole, and the image that they give is
cropped and binned afterwards.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.regridding import Axis, mean_weights
from codedlight.cameras.adaptation import revised
from codedlight.cameras.regions import placed, within
from codedlight.config.schema import Region
from codedlight.errors import CalibrationError
from codedlight.formats import Calibration
from codedlight.readings import Arrays

_WEIGHTS = ("image_rows", "image_columns")
_ANY_SCREEN = (1 << 16, 1 << 16)


def for_region(calibration: Calibration, region: Region, screen: tuple[int, int] | None) -> Calibration:
    """Add the weights that make the `region`'s pixels. `screen` is the size of the one that calibrated, if known."""
    calibrated = Region(**calibration.binding["region"])
    axes = within(placed(calibrated, screen), placed(region, screen)) if screen else _unaided(calibrated, region)
    if min(axis.step for axis in axes) < 1:
        raise CalibrationError(
            "The `region` has smaller pixels than the calibration, whose matrices hold no finer detail",
            "raise `region.pitch`, or calibrate again",
        )
    arrays = {}
    for name, axis, side in zip(_WEIGHTS, axes, calibrated.size, strict=True):
        arrays[name] = mean_weights(axis, side) @ calibration.arrays.get(name, np.eye(side))
    return revised(calibration, arrays)


def _unaided(calibrated: Region, region: Region) -> tuple[Axis, Axis]:
    """Relate two regions on a screen of unknown size, where that does not matter."""
    given = [name for name, value in region if value is not None]
    if given == [name for name, value in calibrated if value is not None]:
        if "pitch" in given:
            return within(placed(calibrated, _ANY_SCREEN), placed(region, _ANY_SCREEN))
        (height, width), (rows, columns) = calibrated.size, region.size
        if height * columns == width * rows:  # each is as large as fits
            return Axis(0, height / rows, rows), Axis(0, width / columns, columns)
    raise CalibrationError(
        "The calibration does not know its screen's size, so the new `region` cannot be found in it",
        "change only values that the calibration's `region` gave, and keep its proportions, or calibrate again",
    )


def image_size(arrays: Arrays) -> tuple[int, int]:
    """Return the rows and columns of the image that a calibration's `arrays` give."""
    if _WEIGHTS[0] in arrays:
        return len(arrays[_WEIGHTS[0]]), len(arrays[_WEIGHTS[1]])
    return arrays["left"].shape[3], arrays["right"].shape[3]


def in_region(arrays: Arrays, image: NDArray[Any]) -> NDArray[Any]:
    """Turn the `image` (height, width, 3) of the matrices into that of the region, if the calibration was adapted."""
    if _WEIGHTS[0] not in arrays:
        return image
    rows, columns = (arrays[name] for name in _WEIGHTS)
    return (columns @ np.tensordot(rows, image, 1)).astype(image.dtype)
