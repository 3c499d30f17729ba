"""A modulator, a cylindrical lens and a line sensor."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from codedlight.config.lisens import Config
from codedlight.pipeline.camera import Progress
from codedlight.pipeline.hardware.devices import MODULATORS, Driver, emulator
from codedlight.pipeline.lisens.calibrate import calibrate
from codedlight.pipeline.patterned.camera import PatternedCamera
from codedlight.pipeline.patterned.pattern_choice import Shown
from codedlight.pipeline.patterned.schedule import Masks
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.journal import Journal

DETECTORS = {
    "tcd1304": Driver(
        "codedlight.drivers.tcd1304",
        "Tcd1304",
        "Tcd1304Settings",
        lambda bench, settings: emulator("tcd1304:Tcd1304Emulator")(bench, settings.board),
    ),
    "pylon-line": Driver(
        "codedlight.drivers.pylon_line",
        "PylonLine",
        "PylonLineSettings",
        lambda bench, settings: emulator("pylon_line:PylonLineEmulator")(bench),
    ),
}


class Camera(PatternedCamera[Config]):
    """A pattern is a code down the rows, the same in every column."""

    drivers: ClassVar = {"modulator": MODULATORS, "detector": DETECTORS}

    @property
    def pattern_shape(self) -> tuple[int, int]:
        return self.config.region.size[0], 1

    @property
    def dither_pitch(self) -> tuple[int, int]:
        """The sensor resolves the mirrors across a column, so only whole rows of them are dithered."""
        return self.rig.placement.pitch[0], 1

    def masks(self, patterns: Shown) -> Masks:
        def frames(numbers: NDArray[np.integer], channel: int) -> NDArray[np.bool_]:
            codes = patterns.frames(numbers, channel)
            return np.broadcast_to(codes, (*codes.shape[:2], self.config.region.size[1]))

        return frames

    def make_virtual(self) -> Any:
        return self.virtual_bench("line_bench:LineBench", "flaws:LineFlaws")

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        self.hands.place("white")
        return calibrate(self.rig, self.config.calibration, journal, progress)
