"""A modulator and a photodiode."""

from collections import ChainMap
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from codedlight.calibration.detector import Memory
from codedlight.cameras import Plan
from codedlight.cameras.adaptation import Adaptation
from codedlight.cameras.catalogue import AREA_CAMERAS, DETECTORS, MODULATORS
from codedlight.cameras.patterned import light_checks, screen_tone, settling
from codedlight.cameras.patterned.camera import PatternedCamera
from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.cameras.prompter import Ask
from codedlight.cameras.regions import REGION_SETTINGS
from codedlight.cameras.spc.settings import SinglePixelConfig
from codedlight.config.schema import BenchFile
from codedlight.corrections import ALL
from codedlight.drivers.simulated import Flaws, VirtualBench, two_channels
from codedlight.drivers.spectrometer import Spectrometer
from codedlight.errors import CaptureError, ConfigError
from codedlight.formats import Calibration, Header, Journal
from codedlight.patterns import PatternSet
from codedlight.patterns.grey import GreyPatterns, ScreenPatterns
from codedlight.progress import Progress
from codedlight.readings import Arrays, ReadingTable

if TYPE_CHECKING:
    from codedlight.reconstruction.inverse_problem import InverseProblem


class SinglePixelCamera(PatternedCamera[SinglePixelConfig]):
    drivers: ClassVar = {"modulator": MODULATORS, "detector": ChainMap(AREA_CAMERAS, DETECTORS)}
    _tone = screen_tone.USUAL

    def __init__(self, file: BenchFile[SinglePixelConfig], ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(file, ask, stack)
        detector = self.rig.detector
        declared = isinstance(detector, Spectrometer) and "colour" not in self.config.model_fields_set
        found = detector.self_paced and detector.reading_shape and self.config.colour == "grey"  # only opening it told
        if declared or found:
            self.config = self.config.model_copy(update={"colour": "channels"})
            self.rig.colour = self.config.colour
        if bool(detector.reading_shape) != (self.config.colour == "channels"):
            raise ConfigError(
                "`colour: channels` and a detector with several channels, such as one with `channels: 3`, go together; "
                "set both or neither. A reference photodiode or a balanced pair needs `second_channel` instead."
            )

    @property
    def inverts(self) -> bool:
        return self.config.complements == "auto"

    def patterns(self) -> PatternSet:
        asked = self.config.patterns
        patterns = asked.make(self.rig.shape, self.rig.passes, self.file)
        # Each colour of a screen has a curve of its own, and the colours share their patterns' weights.
        grey = self.rig.modulator.shows_grey and asked.grey is None and self.rig.passes == 1
        if grey and isinstance(patterns, GreyPatterns):
            return patterns.on_screen(self._tone, asked.pairs)
        return patterns.as_shown(self.rig.placement.pitch, asked.pairs)

    def pose(self, header: Header, table: ReadingTable) -> "InverseProblem":
        from codedlight.cameras.spc.problem import pose_table  # imports torch

        return pose_table(header, table, None, ALL)

    def completed(self, header: Header) -> Header:
        """Grey levels were planned for a usual screen. Choose them anew for the curve of this one."""
        if not isinstance(header.patterns, ScreenPatterns):
            return header
        self.prompter.place("sample")
        self._tone = screen_tone.measured(self.rig)
        return replace(header, patterns=self.patterns())

    def make_virtual(self) -> VirtualBench:
        if issubclass(self.devices.drivers["detector"].device, Spectrometer):
            from codedlight.cameras.spc.spectral_simulation import spectral_bench

            return spectral_bench(self, self._scene_source)
        if self.config.second_channel:
            return self.virtual_bench(two_channels.BENCHES[self.config.second_channel], two_channels.TwoChannelFlaws)
        return self.virtual_bench(VirtualBench, Flaws)

    def plan(self, calibration: Calibration | None) -> Plan:
        plan = super().plan(calibration)
        if self.virtual and isinstance(self.rig.detector, Spectrometer) and not plan.film:
            from codedlight.cameras.spc.spectral_simulation import true_cube

            return replace(plan, scene=true_cube(self.virtual, self.rig.detector, calibration))
        return plan

    def quick_test(self, header: Header, channel: int) -> None:
        super().quick_test(header, channel)
        if header.calibration:
            self.rig.memory = Memory.stored_in(header.calibration.arrays)
        else:
            self.rig.memory = settling.bounded_memory(self.rig, settling.HARMLESS, channel)
        filming = header.film is not None
        if not self.rig.stepped:
            self._require_steady_light(channel, moving=filming)
        if filming or not self.config.patterns.pairs:
            light_checks.require_linear(self.rig, channel, PatternedMetadata.of(header).meaning == "masks", filming)

    def _require_steady_light(self, channel: int, moving: bool) -> None:
        finding = light_checks.flicker(self.rig, channel, briefly=True, moving=moving)
        if finding.sound:
            return
        if not self.config.accept_flicker:
            raise CaptureError(
                f"{finding} It would swamp the image", "`accept_flicker: true` captures regardless", code="flicker"
            )
        self.record(replace(finding, severity="doubtful"))

    def adaptations(self) -> Sequence[Adaptation]:
        from codedlight.cameras.spc import adapt  # slow to import

        def measure(given: Calibration) -> Arrays:
            return adapt.detector_on_sample(self.rig, self.lit_channel(given))

        channel_settings = tuple(f"detector.{name}" for name in self.rig.detector.channel_settings)
        return (
            Adaptation(channel_settings, partial(adapt.for_wavelengths, self.rig), measure),
            Adaptation(REGION_SETTINGS, lambda given: adapt.for_region(self.rig, given, *self.locate(given))),
            Adaptation(("timing", "counting.photon"), partial(adapt.for_timing, self.rig), measure),
        )

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        from codedlight.cameras.spc.calibrate import calibrate  # slow to import, and a capture does not need it

        return self.with_tone_curve(
            lambda: calibrate(self.rig, self.prompter, self.config.calibration, journal, progress)
        )
