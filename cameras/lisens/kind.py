"""LiSens, as shared code sees it."""

from typing import TYPE_CHECKING

from codedlight.cameras import LiveView
from codedlight.cameras.lisens.settings import LisensConfig
from codedlight.cameras.lisens.vocabulary import VOCABULARY
from codedlight.cameras.patterned.kind import PatternedKind
from codedlight.config import PRESETS
from codedlight.corrections import Corrections
from codedlight.formats import Calibration, Run

if TYPE_CHECKING:
    from codedlight.cameras.lisens.camera import LisensCamera
    from codedlight.reconstruction.inverse_problem import InverseProblem


class LisensKind(PatternedKind["LisensCamera"]):
    name = "lisens"
    title = "LiSens"
    config_model = LisensConfig
    preset = PRESETS / "sim-lisens.yaml"
    vocabulary = VOCABULARY

    def camera_class(self) -> type["LisensCamera"]:
        from codedlight.cameras.lisens.camera import LisensCamera

        return LisensCamera

    def pose(self, run: Run, ratio: float | None, corrections: Corrections) -> "InverseProblem":
        from codedlight.cameras.lisens.problem import pose

        return pose(run, ratio, corrections)

    def live_view(self, camera: "LisensCamera", calibration: Calibration | None) -> LiveView["LisensCamera"]:
        from codedlight.cameras.lisens.live import LisensView

        return LisensView(camera, calibration)
