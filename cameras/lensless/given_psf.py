"""A point-spread function that the user has already: the picture of a point, or an earlier calibration."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from codedlight.calibration import mosaic
from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.bare_sensor.frame_checks import dark_level
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.cameras.lensless.pictures import camera_counts, read_frame, require_sound_psf
from codedlight.drivers.camera import AreaCamera
from codedlight.errors import CalibrationError, ConfigError
from codedlight.findings import Finding
from codedlight.formats import Calibration
from codedlight.readings import Arrays

_OF_THE_OPTICS = ("psf", "psf_dark", "tone_curve", "point_area", "field")
_OF_THE_ROOM = ("room_light", "hot_pixels")


class GivenPsf:
    """Reads the file at `path` at once, so that a wrong one is refused before anything is measured.

    Attributes
    ----------
    arrays, quality, findings
        What an earlier calibration says of the optics. A picture has none of them.
    """

    def __init__(self, path: Path, sensor: AreaCamera, binding: Mapping[str, Any]) -> None:
        if not path.is_file():
            raise ConfigError(f"`calibration.psf`: there is no file {path}", "give it from the bench file's folder")
        self._sensor = sensor
        self._picture = None
        self.arrays: Arrays = {}
        self.quality: dict[str, float] = {}
        self.findings: tuple[Finding, ...] = ()
        if path.suffix.lower() == ".h5":
            earlier = Calibration.open(path)
            earlier.require_bench(binding)
            self.arrays = {name: earlier.arrays[name] for name in _OF_THE_OPTICS if name in earlier.arrays}
            self.quality = {name: value for name, value in earlier.quality.items() if name not in _OF_THE_ROOM}
            self.findings = earlier.findings
        else:
            self._picture = read_frame(path)
            require_sound_psf(self._picture, "The camera's frame", sensor.frame_shape, sensor.bayer)

    def linear(self, measured: Arrays) -> Arrays:
        """Return the calibration's arrays of the optics.

        Whole numbers in a picture have the hot pixels and any tone curve that were `measured`. Floats are linear.
        """
        picture = self._picture
        if picture is None:
            return self.arrays
        psf = picture.values
        black = picture.black
        if "tone_curve" in measured and psf.dtype.kind != "f":
            psf = measured["tone_curve"][camera_counts(picture, self._sensor.full_scale)]
            black = None
        if picture.values.dtype.kind != "f" and psf.shape == self._sensor.frame_shape:
            psf = mosaic.repaired(psf, measured["hot_pixels"])
        arrays = {"psf": psf, "psf_dark": np.array([dark_level(psf)]) if black is None else black}
        if not self._sensor.bayer and not self._sensor.rgb:
            arrays["psf_dark"] = arrays["psf_dark"].mean(keepdims=True)
        metadata = LenslessMetadata(model="convolution", bayer=self._sensor.bayer)
        if (psf_model.light_of_psf(self._sensor.frame_shape, arrays, metadata).mean((0, 1)) <= 0).any():
            raise CalibrationError(f"{picture.path} has no light, or none in one colour", "give that of a white point")
        return arrays
