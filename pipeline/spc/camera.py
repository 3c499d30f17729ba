"""A modulator and a photodiode."""

from contextlib import ExitStack
from typing import Any, ClassVar

from codedlight.config.load import BenchFile, validated
from codedlight.config.spc import Config
from codedlight.errors import ConfigError
from codedlight.pipeline.calibrations import Calibration
from codedlight.pipeline.camera import Progress
from codedlight.pipeline.devices import MODULATORS, Driver, emulator
from codedlight.pipeline.hands import Ask
from codedlight.pipeline.journal import Journal
from codedlight.pipeline.patterned import PatternedCamera
from codedlight.pipeline.rig import placement_of
from codedlight.pipeline.runs import Header
from codedlight.pipeline.spc import settling
from codedlight.pipeline.spc.calibrate import calibrate

DETECTORS = {
    "serial-photodiode": Driver(
        "codedlight.drivers.photodiode",
        "SerialPhotodiode",
        "PhotodiodeSettings",
        lambda bench, settings: emulator("photodiode:PhotodiodeEmulator")(bench, settings.channels, settings.baud),
    ),
}


class Camera(PatternedCamera[Config]):
    drivers: ClassVar = {"modulator": MODULATORS, "detector": DETECTORS}

    def __init__(self, file: BenchFile, ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(file, ask, stack)
        if self.rig.detector.reading_shape != ((3,) if self.config.colour == "channels" else ()):
            raise ConfigError("`colour: channels` and a detector with `channels: 3` go together; set both or neither.")

    @property
    def pattern_shape(self) -> tuple[int, int]:
        return self.config.region.size

    def make_virtual(self) -> Any:
        simulation, size = self.config.simulation, self.config.region.size
        flaws = validated(emulator("flaws:Flaws"), simulation.flaws, "The bench file", "simulation.flaws")
        scene = emulator("scenes:load_scene")(self.scene_source(), size, 1 if self.config.colour == "grey" else 3)
        placement = placement_of(self.config.region, emulator("bench:ARRAY_SHAPE"))
        return emulator("bench:VirtualBench")(scene, flaws, simulation.seed, placement, size)

    def quick_test(self, header: Header, channel: int) -> None:
        super().quick_test(header, channel)
        if header.calibration is None:
            settling.memory(self.rig, settling.HARMLESS, channel)

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        return calibrate(self.rig, self.hands, self.config.calibration, journal, progress)
