"""A modulator and a photodiode."""

from contextlib import ExitStack
from typing import Any, ClassVar

from codedlight.calibration.detector import Memory
from codedlight.config.load import BenchFile
from codedlight.config.spc import Config
from codedlight.errors import CaptureError, ConfigError
from codedlight.pipeline.camera import Progress
from codedlight.pipeline.checks import light_checks
from codedlight.pipeline.hands import Ask
from codedlight.pipeline.hardware.devices import MODULATORS, PHOTODIODES
from codedlight.pipeline.patterned.camera import PatternedCamera
from codedlight.pipeline.spc import settling
from codedlight.pipeline.spc.calibrate import calibrate
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.journal import Journal
from codedlight.pipeline.storage.runs import Header


class Camera(PatternedCamera[Config]):
    drivers: ClassVar = {"modulator": MODULATORS, "detector": PHOTODIODES}

    def __init__(self, file: BenchFile, ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(file, ask, stack)
        if self.rig.detector.reading_shape != ((3,) if self.config.colour == "channels" else ()):
            raise ConfigError("`colour: channels` and a detector with `channels: 3` go together; set both or neither.")

    @property
    def pattern_shape(self) -> tuple[int, int]:
        return self.config.region.size

    @property
    def inverts(self) -> bool:
        return self.config.complements == "auto"

    def make_virtual(self) -> Any:
        return self.virtual_bench("bench:VirtualBench", "flaws:Flaws")

    def quick_test(self, header: Header, channel: int) -> None:
        super().quick_test(header, channel)
        arrays = header.calibration.arrays if header.calibration else None
        arrays = arrays or settling.memory(self.rig, settling.HARMLESS, channel)
        self.rig.memory = Memory(*(arrays[name] for name in Memory._fields))
        if not self.rig.stepped and not (finding := light_checks.flicker(self.rig, channel, briefly=True)).sound:
            if not self.config.accept_flicker:
                raise CaptureError(f"{finding} It would swamp the image; `accept_flicker: true` captures regardless.")
            self.note(str(finding))
        if not self.config.patterns.pairs:
            light_checks.require_linear(self.rig, channel, header.settings["meaning"] == "masks")

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        return calibrate(self.rig, self.hands, self.config.calibration, journal, progress)
