"""The single-pixel camera, as shared code sees it."""

from pathlib import Path
from typing import TYPE_CHECKING

from codedlight.cameras import ImportedRun, LiveView
from codedlight.cameras.patterned.kind import PatternedKind
from codedlight.cameras.spc.settings import SinglePixelConfig
from codedlight.cameras.spc.vocabulary import VOCABULARY
from codedlight.config import PRESETS
from codedlight.config.import_options import ImportOptions
from codedlight.corrections import Corrections
from codedlight.formats import Calibration, Run

if TYPE_CHECKING:
    from codedlight.cameras.spc.camera import SinglePixelCamera
    from codedlight.reconstruction.inverse_problem import InverseProblem


class SinglePixelKind(PatternedKind["SinglePixelCamera"]):
    name = "spc"
    title = "Single-pixel camera"
    config_model = SinglePixelConfig
    preset = PRESETS / "sim-spc.yaml"
    vocabulary = VOCABULARY

    def camera_class(self) -> type["SinglePixelCamera"]:
        from codedlight.cameras.spc.camera import SinglePixelCamera

        return SinglePixelCamera

    def pose(self, run: Run, ratio: float | None, corrections: Corrections) -> "InverseProblem":
        from codedlight.cameras.spc.problem import pose

        return pose(run, ratio, corrections)

    def live_view(self, camera: "SinglePixelCamera", calibration: Calibration | None) -> LiveView["SinglePixelCamera"]:
        from codedlight.cameras.patterned.live import PatternedView

        return PatternedView(camera, calibration)

    def read_recording(self, path: Path, options: ImportOptions) -> ImportedRun | None:
        from codedlight.cameras.spc.importing import coefficient_table, one_pix, recording, spas

        if options.selector == "table":
            return coefficient_table.read_coefficients(path, options)
        if options.selector in ("patterns", "matrix", "block"):
            return recording.read_recording(path, options)
        if options.format == "spas" or (options.selector is None and spas.is_acquisition(path)):
            return spas.read_acquisition(path, options)
        if options.format == "one-pix" or (options.selector is None and one_pix.is_acquisition(path)):
            return one_pix.read_acquisition(path, options)
        return None
