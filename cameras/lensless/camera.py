"""A diffuser or a mask on any area camera, and the screen that may calibrate it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from codedlight.cameras import Plan
from codedlight.cameras.bare_sensor.camera import BareSensorCamera
from codedlight.cameras.bare_sensor.checks import check_sensor
from codedlight.cameras.bare_sensor.psf_model import Shape
from codedlight.cameras.bare_sensor.rig import ScreenRig
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.cameras.camera import with_flaws
from codedlight.cameras.devices import placement_of
from codedlight.cameras.lensless import grid
from codedlight.cameras.lensless.exposures import Exposer, unclipped_screen
from codedlight.cameras.lensless.settings import LenslessConfig
from codedlight.drivers.simulated.lensless import VirtualLensless, field_shape
from codedlight.drivers.simulated.lensless_flaws import LenslessFlaws
from codedlight.drivers.simulated.screen_bench import SCREEN_SHAPE
from codedlight.errors import CalibrationError, InputError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Header, Journal
from codedlight.progress import Progress
from codedlight.readings import ReadingTable


class LenslessCamera(BareSensorCamera[LenslessConfig, VirtualLensless]):
    def make_virtual(self) -> VirtualLensless:
        flaws = self.simulated_flaws(LenslessFlaws)
        region = self.config.region
        scene = self.simulated_scene(field_shape(region.size, flaws), 3)
        return VirtualLensless(
            scene, flaws, self.config.simulation.seed, placement_of(region, SCREEN_SHAPE), region.size
        )

    def binding(self) -> dict[str, Any]:
        """Each sample needs its own exposure, and the calibration holds for any."""
        bound = super().binding()
        bound["detector"].pop("exposure_s", None)
        bound["sensor"] |= {"shape": list(self.sensor.frame_shape), "linear": self.sensor.linear}
        return bound

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        from codedlight.cameras.lensless.calibrate import Calibrator  # slow to import, and a capture does not need it

        self.metadata(None)  # a wrong crop or binning is refused before anybody is asked for anything
        return Calibrator(self).run(journal, progress)

    def check(self) -> Iterator[Finding]:
        if self.config.modulator is None:
            yield from check_sensor(self.sensor, None, self.clock, lit_all_over=False)
            return
        self.prompter.place_if_virtual("white")
        rig = self.screen_rig(ScreenRig)
        with unclipped_screen(rig, Exposer(self.sensor, self.sensor.exposure_s), self.clock):
            yield from check_sensor(self.sensor, rig, self.clock, lit_all_over=False)

    def metadata(self, field: Shape | None) -> LenslessMetadata:
        """Describe the frames of a capture, whose image spans this `field` of the sensor if that is known."""
        sensor = self.sensor
        crop = self.config.crop
        return LenslessMetadata(
            model="convolution",
            bayer=sensor.bayer,
            full_scale=sensor.full_scale,
            exposure_s=sensor.exposure_s,
            binning=grid.chosen_binning(
                "the camera's frame", sensor.shape, sensor.bayer, crop, self.config.binning, field
            ),
            crop=crop,
            wide_scene=self.config.wide_scene,
        )

    def plan(self, calibration: Calibration | None) -> Plan:
        if calibration is not None and "dark_frame" not in calibration.arrays:
            raise CalibrationError(
                "That calibration is not of a lensless bench", "make one with `codedlight calibrate`"
            )
        plan = Plan(self.blocks, self.metadata(grid.field_of(calibration.arrays) if calibration else None))
        return self._with_scene(plan, self.virtual, calibration) if self.virtual else plan

    def _with_scene(self, plan: Plan, virtual: VirtualLensless, calibration: Calibration | None) -> Plan:
        """Add the true image. Its units are those of the calibration, and a given picture has none."""
        if calibration is None:
            field = virtual.scene.shape[:2] if self.config.modulator else None
        elif "point_area" in calibration.arrays:
            field = grid.field_of(calibration.arrays)
        else:
            return plan
        metadata = self.metadata(field)
        shape = self.sensor.shape
        scene = virtual.scene_on(grid.solved_shape(shape, metadata), grid.step_of(metadata))
        scene = scene[grid.kept_part(shape, metadata, field)]
        peak = 1.0 if field else math.prod(shape) / virtual.lamp_area
        in_colour = self.sensor.bayer or self.sensor.rgb
        return replace(plan, scene=peak * (scene if in_colour else scene.mean(2)), scene_peak=peak)

    @classmethod
    def stand_in(cls, config: LenslessConfig) -> LenslessConfig:
        """The virtual sensor may be smaller than the real one. Its light takes long to trace, and changes no time."""
        config = config.model_copy(update={"crop": None, "binning": None})
        return with_flaws(super().stand_in(config), {"light_level": 0})

    def capture(
        self, header: Header, wanted: Sequence[int], taken: Mapping[int, ReadingTable]
    ) -> Iterator[ReadingTable]:
        started_s = LenslessMetadata.of(header).exposure_s
        if self.sensor.exposure_s != started_s:
            raise InputError(f"The run was started with exposures of {started_s:g} s", "restore that, or start anew")
        return super().capture(header, wanted, taken)
