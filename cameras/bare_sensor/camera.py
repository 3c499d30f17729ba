"""An area camera that takes whole frames, and the screen that may calibrate it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from codedlight.cameras import Camera, Forecast, Plan
from codedlight.cameras.bare_sensor.rig import ScreenRig, unclipped
from codedlight.cameras.bare_sensor.settings import BareSensorConfig
from codedlight.cameras.camera import VirtualT, with_flaws
from codedlight.cameras.catalogue import AREA_CAMERAS, SCREENS, on_any_sensor
from codedlight.config.base import validated
from codedlight.config.schema import Region
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import epoch_of
from codedlight.drivers.screen import Screen
from codedlight.drivers.simulated.sensor_flaws import LARGEST_SIDE, SMALLEST_SIDE
from codedlight.formats import Header
from codedlight.readings import ReadingTable

ConfigT = TypeVar("ConfigT", bound=BareSensorConfig)
RigT = TypeVar("RigT", bound=ScreenRig)
_FRAMES_PER_BLOCK = 4


class BareSensorCamera(Camera[ConfigT, VirtualT]):
    """A capture is `frames` raw frames, in blocks of a few."""

    drivers: ClassVar = {"modulator": SCREENS, "detector": AREA_CAMERAS}
    on_demand = frozenset({"modulator"})
    rehearses = True

    @property
    def sensor(self) -> AreaCamera:
        return self.devices.get("detector", AreaCamera)

    @property
    def blocks(self) -> int:
        """How many a capture has."""
        return math.ceil(self.config.frames / _FRAMES_PER_BLOCK)

    def screen_rig(self, rig: type[RigT]) -> RigT:
        """Open the screen, and return it with the sensor as this kind of `rig`."""
        return rig(self.devices.get("modulator", Screen), self.sensor, self.config.region, self.clock)

    def binding(self) -> dict[str, Any]:
        """A calibration outlasts the screen that measured it, so a capture needs none."""
        bound = {role: settings for role, settings in super().binding().items() if role != "modulator"}
        return bound | {"sensor": {"bayer": self.sensor.bayer, "full_scale": self.sensor.full_scale}}

    def forecast(self, plan: Plan) -> Forecast:
        frames = self.config.frames
        frame_bytes = 2 * math.prod(self.sensor.frame_shape)
        return Forecast(plan.blocks, frames, frames * frame_bytes, frames * self.sensor.exposure_s)

    @classmethod
    def stand_in(cls, config: ConfigT) -> ConfigT:
        """The virtual camera gets the size that the bench file asks for, if it can."""
        size = None
        if config.detector.driver in AREA_CAMERAS:
            model = AREA_CAMERAS[config.detector.driver].settings
            size = getattr(validated(model, config.detector.model_dump(), "The bench file", "detector"), "size", None)
        fits = size is not None and min(size) >= SMALLEST_SIDE and max(size) <= LARGEST_SIDE
        flaws = {"sensor": size} if fits else {}
        detector = on_any_sensor(config.detector)
        region = Region(size=config.region.size)
        return with_flaws(config.model_copy(update={"detector": detector, "region": region}), flaws)

    def rehearse(self, header: Header) -> tuple[float, float | None]:
        """The first block can take longer than the others, as a webcam then tests its exposure."""
        count = min(_FRAMES_PER_BLOCK, self.config.frames)
        first_s = self._seconds_for(count)
        return first_s + (self.config.frames / count - 1) * self._seconds_for(count), None

    def _seconds_for(self, frames: int) -> float:
        started_s = self.clock.now()
        list(self.sensor.burst(frames))
        return self.clock.now() - started_s

    def capture(
        self, header: Header, wanted: Sequence[int], taken: Mapping[int, ReadingTable]
    ) -> Iterator[ReadingTable]:
        epoch = epoch_of(self.clock)
        for block in wanted:
            count = min(_FRAMES_PER_BLOCK, self.config.frames - block * _FRAMES_PER_BLOCK)
            frames = []
            times_s = [epoch + self.clock.now()]
            for frame in self.sensor.burst(count):
                frames.append(unclipped(frame, self.sensor))
                times_s.append(epoch + self.clock.now())
            yield ReadingTable(np.array(frames), times_s=np.array(times_s[:count]))
