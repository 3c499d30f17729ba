"""What shared code sees alike in every lensless camera."""

from typing import TYPE_CHECKING

from codedlight.cameras import CameraKind, Fact
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.cameras.camera import CameraT
from codedlight.formats import Run
from codedlight.formats.panels import draw_histogram, draw_map, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class BareSensorKind(CameraKind[CameraT]):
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
