"""FlatCam, as shared code sees it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from codedlight.cameras import ImportedRun, LiveView
from codedlight.cameras.bare_sensor.kind import BareSensorKind
from codedlight.cameras.flatcam.settings import FlatCamConfig
from codedlight.cameras.flatcam.vocabulary import VOCABULARY
from codedlight.config import PRESETS
from codedlight.config.import_options import ImportOptions
from codedlight.corrections import Corrections
from codedlight.formats import Calibration, Run

if TYPE_CHECKING:
    from codedlight.cameras.flatcam.camera import FlatCamera
    from codedlight.reconstruction.inverse_problem import InverseProblem


class FlatCamKind(BareSensorKind["FlatCamera"]):
    name = "flatcam"
    title = "FlatCam"
    config_model = FlatCamConfig
    preset = PRESETS / "sim-flatcam.yaml"
    vocabulary = VOCABULARY

    def camera_class(self) -> type["FlatCamera"]:
        from codedlight.cameras.flatcam.camera import FlatCamera

        return FlatCamera

    def pose(self, run: Run, ratio: float | None, corrections: Corrections) -> "InverseProblem":
        from codedlight.cameras.flatcam.problem import pose

        return pose(run)

    def live_view(self, camera: "FlatCamera", calibration: Calibration | None) -> LiveView["FlatCamera"]:
        from codedlight.cameras.flatcam.live import FlatCamView

        return FlatCamView(camera, calibration)

    def read_recording(self, path: Path, options: ImportOptions) -> ImportedRun | None:
        if options.selector != "calibration":
            return None
        from codedlight.cameras.flatcam.importing import read_capture

        return read_capture(path, options)

    def calibration_map(self, calibration: Calibration) -> tuple[str, NDArray[Any]] | None:
        return ("Left matrix, red plane", calibration.arrays["left"][0, 0].T) if "left" in calibration.arrays else None
