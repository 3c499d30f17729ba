"""A modulator and a photodiode."""

from contextlib import ExitStack
from typing import Any, ClassVar

from codedlight.config.load import BenchFile
from codedlight.config.spc import Config
from codedlight.errors import ConfigError
from codedlight.pipeline.calibrations import Calibration
from codedlight.pipeline.camera import Progress
from codedlight.pipeline.devices import MODULATORS, PHOTODIODES
from codedlight.pipeline.hands import Ask
from codedlight.pipeline.journal import Journal
from codedlight.pipeline.patterned import PatternedCamera
from codedlight.pipeline.runs import Header
from codedlight.pipeline.spc import settling
from codedlight.pipeline.spc.calibrate import calibrate


class Camera(PatternedCamera[Config]):
    drivers: ClassVar = {"modulator": MODULATORS, "detector": PHOTODIODES}

    def __init__(self, file: BenchFile, ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(file, ask, stack)
        if self.rig.detector.reading_shape != ((3,) if self.config.colour == "channels" else ()):
            raise ConfigError("`colour: channels` and a detector with `channels: 3` go together; set both or neither.")

    @property
    def pattern_shape(self) -> tuple[int, int]:
        return self.config.region.size

    def make_virtual(self) -> Any:
        return self.virtual_bench("bench:VirtualBench", "flaws:Flaws")

    def quick_test(self, header: Header, channel: int) -> None:
        super().quick_test(header, channel)
        if header.calibration is None:
            settling.memory(self.rig, settling.HARMLESS, channel)

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        return calibrate(self.rig, self.hands, self.config.calibration, journal, progress)
