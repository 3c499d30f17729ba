"""A modulator and a photodiode."""

from collections import ChainMap
from contextlib import ExitStack
from dataclasses import replace
from typing import ClassVar

from codedlight.calibration.detector import Memory
from codedlight.cameras.catalogue import AREA_CAMERAS, DETECTORS, MODULATORS
from codedlight.cameras.patterned import light_checks, settling
from codedlight.cameras.patterned.camera import PatternedCamera
from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.cameras.prompter import Ask
from codedlight.cameras.spc.settings import SinglePixelConfig
from codedlight.config.schema import BenchFile
from codedlight.drivers.simulated import Flaws, VirtualBench
from codedlight.errors import CaptureError, ConfigError
from codedlight.formats import Calibration, Header, Journal
from codedlight.patterns import PatternSet
from codedlight.progress import Progress


class SinglePixelCamera(PatternedCamera[SinglePixelConfig]):
    drivers: ClassVar = {"modulator": MODULATORS, "detector": ChainMap(AREA_CAMERAS, DETECTORS)}

    def __init__(self, file: BenchFile[SinglePixelConfig], ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(file, ask, stack)
        if bool(self.rig.detector.reading_shape) != (self.config.colour == "channels"):
            raise ConfigError(
                "`colour: channels` and a detector with several channels, such as one with `channels: 3`, go together; "
                "set both or neither."
            )

    @property
    def inverts(self) -> bool:
        return self.config.complements == "auto"

    def patterns(self) -> PatternSet:
        asked = self.config.patterns
        patterns = asked.make(self.rig.shape, self.rig.passes, self.file.folder)
        return patterns.as_shown(self.rig.placement.pitch, asked.pairs)

    def make_virtual(self) -> VirtualBench:
        return self.virtual_bench(VirtualBench, Flaws)

    def quick_test(self, header: Header, channel: int) -> None:
        super().quick_test(header, channel)
        if header.calibration:
            self.rig.memory = Memory(*(header.calibration.arrays[name] for name in Memory._fields))
        else:
            self.rig.memory = settling.bounded_memory(self.rig, settling.HARMLESS, channel)
        if not self.rig.stepped:
            self._require_steady_light(channel)
        if not self.config.patterns.pairs:
            light_checks.require_linear(self.rig, channel, PatternedMetadata.of(header).meaning == "masks")

    def _require_steady_light(self, channel: int) -> None:
        finding = light_checks.flicker(self.rig, channel, briefly=True)
        if finding.sound:
            return
        if not self.config.accept_flicker:
            raise CaptureError(
                f"{finding} It would swamp the image", "`accept_flicker: true` captures regardless", code="flicker"
            )
        self.record(replace(finding, severity="doubtful"))

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        from codedlight.cameras.spc.calibrate import calibrate  # slow to import, and a capture does not need it

        return self.with_tone_curve(
            lambda: calibrate(self.rig, self.prompter, self.config.calibration, journal, progress)
        )
