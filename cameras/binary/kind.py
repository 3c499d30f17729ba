"""The dense binary sensor, as shared code sees it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras import CameraKind, Fact, ImportedRun, LiveView
from codedlight.cameras.binary.layout import SensorLayout
from codedlight.cameras.binary.settings import BinaryConfig
from codedlight.cameras.binary.vocabulary import VOCABULARY
from codedlight.config import PRESETS
from codedlight.config.import_options import ImportOptions
from codedlight.corrections import Corrections
from codedlight.formats import Calibration, Run
from codedlight.formats.panels import MOST_POINTS, PALETTE, label
from codedlight.reconstruction.names import JOTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from codedlight.cameras.binary.camera import BinaryCamera
    from codedlight.reconstruction.inverse_problem import InverseProblem


class BinaryKind(CameraKind["BinaryCamera"]):
    name = "binary"
    title = "Binary sensor"
    config_model = BinaryConfig
    preset = PRESETS / "sim-binary.yaml"
    vocabulary = VOCABULARY
    solvers = JOTS

    def camera_class(self) -> type["BinaryCamera"]:
        from codedlight.cameras.binary.camera import BinaryCamera

        return BinaryCamera

    def pose(self, run: Run, ratio: float | None, corrections: Corrections) -> "InverseProblem":
        from codedlight.cameras.binary.problem import pose

        return pose(run, corrections)

    def live_view(self, camera: "BinaryCamera", calibration: Calibration | None) -> LiveView["BinaryCamera"]:
        from codedlight.cameras.binary.live import BinaryView

        return BinaryView(camera, calibration)

    def read_recording(self, path: Path, options: ImportOptions) -> ImportedRun | None:
        if options.format is None:
            return None
        from codedlight.cameras.binary.importing import read_frames

        return read_frames(path, options.format, options)

    @staticmethod
    def describe_readings(run: Run) -> Fact:
        rows, columns = SensorLayout.of(run.header).jots  # the stored rows are packed, eight jots to a byte
        value = f"{run.shape_of('readings')[0]:,} frames of {rows} x {columns} jots"
        return Fact("Readings", value, "A jot is a pixel of one bit: it fires if enough photons reach it in a frame.")

    def draw_readings(self, run: Run, left: "Axes", right: "Axes") -> None:
        rows, columns = SensorLayout.of(run.header).jots
        left.imshow(np.unpackbits(next(run.stream("readings"))[0], axis=1, count=columns), cmap="gray", vmin=0, vmax=1)
        label(left, "First frame")
        fired = np.concatenate([np.bitwise_count(piece).sum((1, 2)) for piece in run.stream("readings")])
        percent = 100 * fired / (rows * columns)
        frames = np.arange(len(fired))[:: 1 + len(fired) // MOST_POINTS]
        right.plot(frames, percent[frames], ".", color=PALETTE[0], rasterized=True)
        right.set_ylim(0, min(105, 1.3 * percent.max()) or 1)
        right.locator_params("x", integer=True)
        label(right, "Jots that fire", "frame", "%")

    def calibration_map(self, calibration: Calibration) -> tuple[str, NDArray[Any]] | None:
        return "Threshold of each jot, top left", calibration.arrays["thresholds"][:40, :40]
