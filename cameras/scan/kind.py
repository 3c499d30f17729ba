"""The raster scanner, as shared code sees it."""

from typing import TYPE_CHECKING

from codedlight.cameras import CameraKind, LiveView
from codedlight.cameras.scan.settings import ScanConfig
from codedlight.cameras.scan.vocabulary import VOCABULARY
from codedlight.config import PRESETS
from codedlight.corrections import Corrections
from codedlight.formats import Calibration, Run

if TYPE_CHECKING:
    from codedlight.cameras.scan.camera import ScanCamera
    from codedlight.reconstruction.inverse_problem import InverseProblem


class ScanKind(CameraKind["ScanCamera"]):
    name = "scan"
    title = "Raster scanner"
    config_model = ScanConfig
    preset = PRESETS / "sim-scan.yaml"
    vocabulary = VOCABULARY

    def camera_class(self) -> type["ScanCamera"]:
        from codedlight.cameras.scan.camera import ScanCamera

        return ScanCamera

    def pose(self, run: Run, ratio: float | None, corrections: Corrections) -> "InverseProblem":
        from codedlight.cameras.scan.problem import pose

        return pose(run, ratio, corrections)

    def live_view(self, camera: "ScanCamera", calibration: Calibration | None) -> LiveView["ScanCamera"]:
        from codedlight.cameras.scan.live import ScanView

        return ScanView(camera, calibration)
