"""A lensless camera with a point-spread function, as shared code sees it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras import ImportedRun, LiveView
from codedlight.cameras.bare_sensor.kind import BareSensorKind
from codedlight.cameras.lensless.settings import LenslessConfig
from codedlight.cameras.lensless.vocabulary import VOCABULARY
from codedlight.config import PRESETS
from codedlight.config.import_options import ImportOptions
from codedlight.corrections import Corrections
from codedlight.formats import Calibration, Run, as_calibration
from codedlight.reconstruction.names import LINEAR

if TYPE_CHECKING:
    from codedlight.cameras.lensless.camera import LenslessCamera
    from codedlight.reconstruction.inverse_problem import InverseProblem


class LenslessKind(BareSensorKind["LenslessCamera"]):
    name = "lensless"
    title = "Lensless camera"
    config_model = LenslessConfig
    preset = PRESETS / "sim-lensless.yaml"
    vocabulary = VOCABULARY
    solvers = replace(LINEAR, previews={name: LINEAR.previews[name] for name in ("learned", "tv", "linear")})
    """The preview starts with `learned`, as `linear` leaves much grain behind a diffuser."""

    def camera_class(self) -> type["LenslessCamera"]:
        from codedlight.cameras.lensless.camera import LenslessCamera

        return LenslessCamera

    def pose(self, run: Run, ratio: float | None, corrections: Corrections) -> "InverseProblem":
        from codedlight.cameras.lensless.problem import pose

        return pose(run)

    def live_view(self, camera: "LenslessCamera", calibration: Calibration | None) -> LiveView["LenslessCamera"]:
        from codedlight.cameras.lensless.live import LenslessView

        return LenslessView(camera, calibration)

    def read_recording(self, path: Path, options: ImportOptions) -> ImportedRun | None:
        if options.selector not in ("psf", "calibration"):
            return None
        from codedlight.cameras.lensless.importing import read_with_calibration, read_with_psf

        calibration = as_calibration(options.calibration)
        if calibration is None:
            return read_with_psf(path, options)
        return read_with_calibration(path, calibration, options) if calibration.camera == self.name else None

    def calibration_map(self, calibration: Calibration) -> tuple[str, NDArray[Any]] | None:
        return "Point-spread function", np.atleast_3d(calibration.arrays["psf"]).mean(2)
