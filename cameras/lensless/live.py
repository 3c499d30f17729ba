"""The live view of a lensless camera."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from codedlight.cameras import AlignmentPattern, LiveUpdate
from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.bare_sensor.live import BareSensorView
from codedlight.cameras.lensless import grid
from codedlight.cameras.lensless.camera import LenslessCamera
from codedlight.cameras.lensless.problem import PsfModel
from codedlight.formats import Calibration
from codedlight.formats.images import for_viewing


class LenslessView(BareSensorView[LenslessCamera]):
    """Aligning shows the raw frame, in which a lamp casts the pattern itself. A preview needs a calibration."""

    sizes = (64, 128, 256)

    def __init__(self, camera: LenslessCamera, calibration: Calibration | None) -> None:
        super().__init__(camera, calibration)
        self._models: dict[int, PsfModel] = {}

    def aligning(self, pattern: AlignmentPattern) -> Iterator[LiveUpdate]:
        self._hold(pattern)
        caption = "The raw frame. Each lit point of the screen casts the diffuser's pattern"
        if self.modulator is None:
            caption = "The raw frame. With a small lamp in view, move the diffuser until its lines are sharpest"
            if self.camera.virtual:
                self.camera.virtual.target = "lamp"
        for frame, meter in self._frames():
            yield LiveUpdate(meter, for_viewing(self._green(frame)), caption)

    def previewing(self, size: int) -> Iterator[LiveUpdate]:
        self.camera.prompter.place_if_virtual("sample")
        for frame, meter in self._frames():
            if self.calibration is None:
                yield LiveUpdate(meter, for_viewing(self._green(frame)), "The raw frame. For an image, calibrate first")
            else:
                yield LiveUpdate(meter, pose=partial(self._model(self.calibration, size).pose, frame))

    def _model(self, calibration: Calibration, size: int) -> PsfModel:
        """The model whose sensor is binned to at most `size`. It is kept, so its operator is factorised once."""
        if size not in self._models:
            sensor = self.camera.sensor
            sides = psf_model.unbinned_shape(sensor.shape, sensor.bayer)
            binning = int(np.clip(math.ceil(max(sides) / size), 1, min(sides) // grid.SHORTEST_SIDE))
            metadata = self.camera.metadata(None).model_copy(update={"binning": binning})
            self._models[size] = PsfModel(calibration, metadata, sensor.frame_shape)
        return self._models[size]
