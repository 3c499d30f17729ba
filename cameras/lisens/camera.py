"""A modulator, a cylindrical lens and a line sensor."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras import Plan
from codedlight.cameras.adaptation import Adaptation
from codedlight.cameras.camera import with_flaws
from codedlight.cameras.catalogue import AREA_CAMERAS, LINE_SENSORS, MODULATORS
from codedlight.cameras.lisens.settings import LisensConfig
from codedlight.cameras.patterned.blocks import Masks
from codedlight.cameras.patterned.camera import PatternedCamera
from codedlight.cameras.regions import REGION_SETTINGS
from codedlight.config.schema import DeviceEntry
from codedlight.corrections import ALL
from codedlight.drivers.simulated import VirtualBench
from codedlight.drivers.simulated.flaws import LineFlaws
from codedlight.drivers.simulated.line_bench import LineBench
from codedlight.formats import Calibration, Header, Journal
from codedlight.patterns import PatternSet
from codedlight.progress import Progress
from codedlight.readings import ChannelAxis, ReadingTable

if TYPE_CHECKING:
    from codedlight.reconstruction.inverse_problem import InverseProblem

_USUAL_EXPOSURE_S = 0.01  # for which the virtual bench's levels hold


class LisensCamera(PatternedCamera[LisensConfig]):
    """A pattern is a code down the rows, the same in every column."""

    drivers: ClassVar = {"modulator": MODULATORS, "detector": ChainMap(AREA_CAMERAS, LINE_SENSORS)}
    reads_a_line = True

    def patterns(self) -> PatternSet:
        asked = self.config.patterns
        patterns = asked.make((self.rig.shape[0], 1), self.rig.passes, self.file)
        # The sensor resolves the mirrors across a column, so only whole rows of them are dithered.
        return patterns.as_shown((self.rig.placement.pitch[0], 1), asked.pairs)

    def pose(self, header: Header, table: ReadingTable) -> "InverseProblem":
        from codedlight.cameras.lisens.problem import pose_table  # imports torch

        return pose_table(header, table, None, ALL)

    def masks(self, patterns: PatternSet) -> Masks:
        def frames(numbers: NDArray[np.integer], channel: int) -> NDArray[np.bool_]:
            codes = patterns.frames(numbers, channel)
            return np.broadcast_to(codes, (*codes.shape[:2], self.rig.shape[1]))

        return frames

    def make_virtual(self) -> VirtualBench:
        return self.virtual_bench(LineBench, LineFlaws)

    @classmethod
    def stand_in(cls, config: LisensConfig) -> LisensConfig:
        """The light is set to suit the exposure, as at the real bench, and the trigger is on the usual input."""
        if config.detector.driver in AREA_CAMERAS:
            return super().stand_in(config)
        usual = LineFlaws.model_validate({})
        share = _USUAL_EXPOSURE_S / float(getattr(config.detector, "exposure_s", _USUAL_EXPOSURE_S))
        flaws = {"light_level": share * usual.light_level, "ambient": share * usual.ambient}
        detector = DeviceEntry.model_validate(config.detector.model_dump(exclude={"trigger_input"}))
        return with_flaws(super().stand_in(config.model_copy(update={"detector": detector})), flaws)

    def plan(self, calibration: Calibration | None) -> Plan:
        """Whatever the detector is, its channels lie across the columns here."""
        scene = self.virtual.ground_truth(self.scene_channels) if self.virtual else None
        return replace(super().plan(calibration), channels=ChannelAxis("spatial"), scene=None if self.film else scene)

    def adaptations(self) -> Sequence[Adaptation]:
        from codedlight.cameras.lisens import adapt  # slow to import

        return (
            Adaptation(REGION_SETTINGS, lambda given: adapt.for_region(self.rig, given, *self.locate(given))),
            Adaptation(("timing",), measure=lambda given: adapt.sensor_on_sample(self.rig, self.lit_channel(given))),
        )

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        from codedlight.cameras.lisens.calibrate import calibrate  # slow to import, and a capture does not need it

        self.prompter.place("white")
        return self.with_tone_curve(lambda: calibrate(self.rig, self.config.calibration, journal, progress))
