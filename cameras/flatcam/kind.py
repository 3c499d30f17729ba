"""FlatCam and other lensless cameras, as shared code sees them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from codedlight.cameras import CameraKind, Fact, ImportedRun, LiveView
from codedlight.cameras.flatcam.settings import FlatCamConfig, LenslessMetadata
from codedlight.cameras.flatcam.vocabulary import VOCABULARY
from codedlight.config.import_options import ImportOptions
from codedlight.config.schema import PRESETS
from codedlight.corrections import Corrections
from codedlight.formats import Calibration, Run
from codedlight.formats.panels import draw_histogram, draw_map, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from codedlight.cameras.flatcam.camera import FlatCamera
    from codedlight.reconstruction.inverse_problem import InverseProblem


class FlatCamKind(CameraKind["FlatCamera"]):
    name = "flatcam"
    title = "Lensless camera"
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
        if options.selector not in ("psf", "calibration"):
            return None
        from codedlight.cameras.flatcam.importing import read_capture

        return read_capture(path, options)

    @staticmethod
    def describe_readings(run: Run) -> Fact:
        frames, rows, columns, *_ = run.shape_of("readings")
        value = f"{frames:,} {'frame' if frames == 1 else 'frames'} of {rows} x {columns} pixels"
        return Fact("Readings", value, "The raw frames of the sensor. The image is made from their mean.")

    def draw_readings(self, run: Run, left: "Axes", right: "Axes") -> None:
        frame = next(run.stream("readings"))[0]
        rows, columns = len(frame) // 2, frame.shape[1] // 2
        draw_map(left, frame[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, -1).mean((1, 3)))
        label(left, "First frame, binned 2 \N{MULTIPLICATION SIGN} 2")
        draw_histogram(right, frame, "Its levels", LenslessMetadata.of(run.header).full_scale)

    def calibration_map(self, calibration: Calibration) -> tuple[str, NDArray[Any]] | None:
        return ("Left matrix, red plane", calibration.arrays["left"][0, 0].T) if "left" in calibration.arrays else None
