"""A coded mask on a Bayer sensor, and the screen that calibrates it."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from codedlight.config.flatcam import Config
from codedlight.errors import CalibrationError, ConfigError
from codedlight.pipeline import camera
from codedlight.pipeline.camera import Plan, Progress
from codedlight.pipeline.flatcam.calibrate import Calibrator
from codedlight.pipeline.flatcam.model import Model
from codedlight.pipeline.flatcam.pictures import fitting_pictures
from codedlight.pipeline.flatcam.stage import Stage, unclipped_frame
from codedlight.pipeline.hardware.devices import MODULATORS, Driver, emulator
from codedlight.pipeline.patterned.rig import placement_of
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.journal import Arrays, Journal
from codedlight.pipeline.storage.runs import Header

_FRAMES_PER_BLOCK = 4
SCREENS = {
    "screen": replace(MODULATORS["screen"], emulate=lambda bench, settings: emulator("flatcam:MonitorEmulator")(bench))
}
DETECTORS = {
    "pylon": Driver(
        "codedlight.drivers.pylon",
        "PylonCamera",
        "PylonSettings",
        lambda bench, settings: emulator("pylon:PylonEmulator")(bench),
    ),
}


class Camera(camera.Camera[Config]):
    drivers: ClassVar = {"modulator": SCREENS, "detector": DETECTORS}
    on_demand = frozenset({"modulator"})

    def make_virtual(self) -> Any:
        simulation, region = self.config.simulation, self.config.region
        flaws = self.simulated_flaws("flatcam_flaws:FlatCamFlaws")
        scene = emulator("scenes:load_scene")(self.scene_source(), region.size, 3)
        placement = placement_of(region, emulator("flatcam:SCREEN_SHAPE"))
        return emulator("flatcam:VirtualFlatCam")(scene, flaws, simulation.seed, placement)

    def binding(self) -> dict[str, Any]:
        """The matrices outlast the screen that measured them, so a capture needs none."""
        bound = {role: settings for role, settings in super().binding().items() if role != "modulator"}
        return bound | {"region": self.config.region.model_dump(mode="json"), "sensor": self._sensor()}

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        self.connect_all()
        if "modulator" not in self.devices:
            raise ConfigError("A FlatCam is calibrated with a screen; add `modulator: {driver: screen}`.")
        stage = Stage(self.devices["modulator"], self.devices["detector"], self.config.region, self.clock)
        settings = self.config.calibration
        folder = None if settings.picture_folder is None else self.file.folder / settings.picture_folder
        pictures = fitting_pictures(stage.shape, settings.pictures, folder)
        if self.hands.ask and not self.virtual and self.hands.target != "white":
            self.hands.request("Put the screen where the sample will be, square to the mask, and darken the room")
            self.hands.target = "white"
        self.hands.place("white")
        calibration = Calibrator(stage, settings, pictures, journal).run(progress)
        stage.screen.step_aside()
        return calibration

    def plan(self, calibration: Calibration | None) -> Plan:
        if calibration is not None:
            model = Model.of(calibration)
            model.require_sensor(self.devices["detector"].shape)
            if (size := (model.left.shape[3], model.right.shape[3])) != self.config.region.size:
                raise CalibrationError(
                    "The calibration is for {} x {} pixels; set `region.size` to that.".format(*size)
                )
        blocks = math.ceil(self.config.frames / _FRAMES_PER_BLOCK)
        return Plan(blocks, {"model": "separable", **self._sensor()}, scene=self.virtual and self.virtual.scene)

    def capture(self, header: Header, wanted: Sequence[int], taken: Callable[[int], Arrays]) -> Iterator[Arrays]:
        epoch = time.time() - self.clock.now()
        for block in wanted:
            count = min(_FRAMES_PER_BLOCK, self.config.frames - block * _FRAMES_PER_BLOCK)
            grabbed = [(epoch + self.clock.now(), unclipped_frame(self.devices["detector"])) for _ in range(count)]
            times_s, frames = zip(*grabbed, strict=True)
            yield {"readings": np.array(frames), "times_s": np.array(times_s)}

    def _sensor(self) -> dict[str, Any]:
        return {"bayer": self.devices["detector"].bayer, "full_scale": self.devices["detector"].full_scale}
