"""A modulator and a photodiode."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any, ClassVar

from codedlight.calibration.detector import Memory
from codedlight.cameras import Driver
from codedlight.cameras.patterned import light_checks, settling
from codedlight.cameras.patterned.camera import PatternedCamera
from codedlight.cameras.patterned.modulators import MODULATORS
from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.cameras.prompter import Ask
from codedlight.cameras.spc.settings import SinglePixelConfig
from codedlight.config.schema import BenchFile
from codedlight.drivers import keysight, nidaq, photodiode
from codedlight.drivers.simulated import Flaws, PhotodiodeEmulator, VirtualBench
from codedlight.drivers.simulated.keysight import KeysightEmulator, model_for
from codedlight.drivers.simulated.nidaq import NiDaqEmulator
from codedlight.errors import CaptureError, ConfigError
from codedlight.formats import Calibration, Header, Journal
from codedlight.patterns import PatternSet
from codedlight.progress import Progress

PHOTODIODES: dict[str, Driver[Any]] = {
    "serial-photodiode": Driver(
        photodiode.open_transport,
        photodiode.SerialPhotodiode,
        photodiode.PhotodiodeSettings,
        lambda bench, settings: PhotodiodeEmulator(bench, settings.channels, settings.baud),
    ),
    "keysight-dmm": Driver(
        keysight.open_transport,
        keysight.KeysightMeter,
        keysight.KeysightSettings,
        lambda bench, settings: KeysightEmulator(
            bench, settings.simulated_faults, settings.limit_v, settings.mains_hz, model_for(settings.overhead_s)
        ),
    ),
    "ni-daqmx": Driver(
        nidaq.open_transport,
        nidaq.NiDaq,
        nidaq.NiDaqSettings,
        lambda bench, settings: NiDaqEmulator(bench, settings.simulated_faults, settings.limit_v, settings.device),
    ),
}


class SinglePixelCamera(PatternedCamera[SinglePixelConfig]):
    drivers: ClassVar = {"modulator": MODULATORS, "detector": PHOTODIODES}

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

        return calibrate(self.rig, self.prompter, self.config.calibration, journal, progress)
