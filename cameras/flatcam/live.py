"""The live view of a FlatCam."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from codedlight.cameras import AlignmentPattern, LiveUpdate
from codedlight.cameras.bare_sensor.live import BareSensorView
from codedlight.cameras.flatcam.camera import FlatCamera
from codedlight.cameras.flatcam.problem import pose_frame
from codedlight.formats import Calibration
from codedlight.formats.images import for_viewing
from codedlight.reconstruction.inverse_problem import InverseProblem, Operator


class FlatCamView(BareSensorView[FlatCamera]):
    """Aligning shows the mask's shadow. Only a calibration turns that into a preview."""

    _operator: Operator | None = None

    def aligning(self, pattern: AlignmentPattern) -> Iterator[LiveUpdate]:
        self._hold(pattern)
        for frame, meter in self._frames():
            yield LiveUpdate(meter, for_viewing(self._green(frame)), "The shadow of the mask, in green")

    def previewing(self, size: int) -> Iterator[LiveUpdate]:
        self.camera.prompter.place_if_virtual("sample")
        for frame, meter in self._frames():
            if self.calibration is None:
                caption = "The shadow of the mask. For an image, calibrate first"
                yield LiveUpdate(meter, for_viewing(self._green(frame)), caption)
            else:
                yield LiveUpdate(meter, pose=partial(self._pose, frame, self.calibration))

    def _pose(self, frame: NDArray[Any], calibration: Calibration) -> InverseProblem:
        problem = pose_frame(frame / self.camera.sensor.full_scale, self.camera.sensor.bayer, calibration)
        self._operator = self._operator or problem.operator
        return replace(problem, operator=self._operator)
