"""A coded mask on a Bayer sensor, and the screen that calibrates it."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from codedlight.cameras import Camera, Forecast, Plan
from codedlight.cameras.camera import with_flaws
from codedlight.cameras.catalogue import AREA_CAMERAS, SCREENS
from codedlight.cameras.devices import placement_of
from codedlight.cameras.flatcam.checks import check_sensor
from codedlight.cameras.flatcam.model import SeparableModel
from codedlight.cameras.flatcam.rig import ScreenRig, unclipped_frame
from codedlight.cameras.flatcam.settings import FlatCamConfig, LenslessMetadata
from codedlight.config.schema import Region
from codedlight.drivers import pylon, screen
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.simulated.flatcam import SCREEN_SHAPE, VirtualFlatCam
from codedlight.drivers.simulated.flatcam_flaws import LARGEST_SIDE, SMALLEST_SIDE, FlatCamFlaws
from codedlight.errors import CalibrationError, ConfigError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Header, Journal
from codedlight.progress import Progress
from codedlight.readings import ReadingTable

_FRAMES_PER_BLOCK = 4


class FlatCamera(Camera[FlatCamConfig, VirtualFlatCam]):
    drivers: ClassVar = {"modulator": SCREENS, "detector": AREA_CAMERAS}
    on_demand = frozenset({"modulator"})
    calibration_fits_mat = True
    rehearses = True

    @property
    def sensor(self) -> AreaCamera:
        return self.devices.get("detector", AreaCamera)

    def _screen_rig(self) -> ScreenRig:
        return ScreenRig(self.devices.get("modulator", screen.Screen), self.sensor, self.config.region, self.clock)

    def make_virtual(self) -> VirtualFlatCam:
        flaws = self.simulated_flaws(FlatCamFlaws)
        scene = self.simulated_scene(self.config.region.size, 3)
        return VirtualFlatCam(scene, flaws, self.config.simulation.seed, placement_of(self.config.region, SCREEN_SHAPE))

    def binding(self) -> dict[str, Any]:
        """The matrices outlast the screen that measured them, so a capture needs none."""
        bound = {role: settings for role, settings in super().binding().items() if role != "modulator"}
        sensor = {"bayer": self.sensor.bayer, "full_scale": self.sensor.full_scale}
        return bound | {"region": self.config.region.model_dump(mode="json"), "sensor": sensor}

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        # These are slow to import, and a capture does not need them.
        from codedlight.cameras.flatcam.calibrate import Calibrator
        from codedlight.cameras.flatcam.pictures import fitting_pictures

        if self.config.modulator is None:
            raise ConfigError("A FlatCam is calibrated with a screen; add `modulator: {driver: screen}`.")
        rig = self._screen_rig()
        settings = self.config.calibration
        folder = None if settings.picture_folder is None else self.file.folder / settings.picture_folder
        pictures = fitting_pictures(rig.shape, settings.pictures, folder)
        if self.prompter.ask and not self.virtual and self.prompter.target != "white":
            self.prompter.request("Put the screen where the sample will be, square to the mask, and darken the room")
            self.prompter.target = "white"
        self.prompter.place("white")
        calibration = Calibrator(rig, settings, pictures, journal).run(progress)
        rig.screen.step_aside()
        return calibration

    def check(self) -> Iterator[Finding]:
        if self.config.modulator is None:
            return check_sensor(self.sensor, None, self.clock)
        self.prompter.place_if_virtual("white")
        return check_sensor(self.sensor, self._screen_rig(), self.clock)

    def plan(self, calibration: Calibration | None) -> Plan:
        if calibration is not None:
            model = SeparableModel.of(calibration)
            model.require_sensor(self.sensor.shape)
            rows, columns = model.left.shape[3], model.right.shape[3]
            if (rows, columns) != self.config.region.size:
                raise CalibrationError(f"The calibration is for {rows} x {columns} pixels; set `region.size` to that.")
        metadata = LenslessMetadata(model="separable", bayer=self.sensor.bayer, full_scale=self.sensor.full_scale)
        scene = self.virtual.scene if self.virtual else None
        return Plan(math.ceil(self.config.frames / _FRAMES_PER_BLOCK), metadata, scene=scene)

    def forecast(self, plan: Plan) -> Forecast:
        frames = self.config.frames
        return Forecast(plan.blocks, frames, frames * 2 * math.prod(self.sensor.shape), frames * self.sensor.exposure_s)

    @classmethod
    def stand_in(cls, config: FlatCamConfig) -> FlatCamConfig:
        """The virtual camera has one order of colours, and gets the size that the bench file asks for, if it can."""
        detector = config.detector
        flaws = {}
        if detector.driver == "pylon":
            size = pylon.PylonSettings(**detector.model_dump()).size
            fits = size is not None and min(size) >= SMALLEST_SIDE and max(size) <= LARGEST_SIDE
            flaws = {"sensor": size} if fits else {}
            changes = {"pixel_format": "BayerBG12", "gain_db": None, "size": size if fits else None}
            detector = detector.model_copy(update=changes)
        region = Region(size=config.region.size)
        return with_flaws(config.model_copy(update={"detector": detector, "region": region}), flaws)

    def rehearse(self, header: Header) -> tuple[float, float | None]:
        started_s = self.clock.now()
        self.sensor.grab()
        return self.config.frames * (self.clock.now() - started_s), None

    def capture(
        self, header: Header, wanted: Sequence[int], taken: Mapping[int, ReadingTable]
    ) -> Iterator[ReadingTable]:
        epoch = time.time() - self.clock.now()
        for block in wanted:
            count = min(_FRAMES_PER_BLOCK, self.config.frames - block * _FRAMES_PER_BLOCK)
            grabbed = [(epoch + self.clock.now(), unclipped_frame(self.sensor)) for _ in range(count)]
            times_s, frames = zip(*grabbed, strict=True)
            yield ReadingTable(np.array(frames), times_s=np.array(times_s))
