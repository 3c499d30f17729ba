"""The devices of a patterned camera, real or virtual, opened as one `Rig`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, ClassVar, Literal, TypeVar

from codedlight.calibration.regridding import Axis
from codedlight.cameras import Camera, regions
from codedlight.cameras.camera import with_flaws
from codedlight.cameras.catalogue import on_any_sensor
from codedlight.cameras.devices import Driver, placement_of
from codedlight.cameras.patterned.camera_detector import CameraDetector
from codedlight.cameras.patterned.checks import check_rig
from codedlight.cameras.patterned.rig import Rig
from codedlight.cameras.patterned.settings import PatternedConfig
from codedlight.cameras.patterned.summing import Form, SummingSettings
from codedlight.cameras.patterned.until import Stopwatch
from codedlight.cameras.prompter import Ask
from codedlight.config.schema import BenchFile, Region
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import Detector, Modulator
from codedlight.drivers.simulated import ARRAY_SHAPE, Flaws, VirtualBench
from codedlight.drivers.simulated.camera_bench import CameraBench, CameraFlaws
from codedlight.errors import ConfigError, InputError
from codedlight.findings import Finding
from codedlight.formats import Calibration

ConfigT = TypeVar("ConfigT", bound=PatternedConfig)
_TIME_CONSTANTS = 8  # after which a detector has settled to 0.03 %


class RigCamera(Camera[ConfigT, VirtualBench]):
    """A modulator, and a detector that takes one reading behind each pattern."""

    reads_a_line: ClassVar[bool] = False
    """Whether an area camera serves as a line sensor, and not as a bucket."""

    def __init__(self, file: BenchFile[ConfigT], ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(file, ask, stack)
        self._camera_detector: CameraDetector | None = None
        self.rig = Rig(*self._devices(), self.config, self.clock, self._insert_filter, self.record)
        self.recovery = self.config.timing
        self._filter: str | None = None
        self._stopwatch = Stopwatch(self.clock)
        if self.virtual:
            self.virtual.scene_source = self._scene_source
            _focus(self.virtual, self.config.simulation.field or self.config.region)
            if clip := self.config.simulation.clip:
                self.virtual.play(self._beside_the_file(clip), self.config.simulation.clip_rate_hz)

    def _devices(self) -> tuple[Modulator, Detector]:
        modulator = self.devices.get("modulator", Modulator)
        if self._has_area_camera:
            return modulator, self._as_detector(self.devices.get("detector", AreaCamera), modulator)
        if self.config.summing != SummingSettings():
            raise ConfigError("`summing` is only for a detector that is a camera", "leave it out")
        return modulator, self.devices.get("detector", Detector)

    @property
    def _has_area_camera(self) -> bool:
        return self.devices.drivers["detector"].contract is AreaCamera

    def _as_detector(self, camera: AreaCamera, modulator: Modulator) -> CameraDetector:
        """What it has measured outlasts a lost connection."""
        if self._camera_detector:
            self._camera_detector.attach(camera, modulator)
        else:
            bucket: Form = "colours" if self.config.colour == "channels" else "bucket"
            form = "line" if self.reads_a_line else bucket
            self._camera_detector = CameraDetector(camera, modulator, self.config, form, self.clock)
        return self._camera_detector

    def with_tone_curve(self, calibrate: Callable[[], Calibration]) -> Calibration:
        """Call `calibrate`. A camera's tone curve is measured anew on its target, and kept with the result."""
        if self._camera_detector is None:
            return calibrate()
        self._camera_detector.adopt(None)
        return self._camera_detector.stored_in(calibrate())

    def _insert_filter(self, colour: str) -> None:
        if self.virtual:
            self.virtual.filter = colour
        elif colour != self._filter:
            with self._stopwatch.paused():
                self.prompter.request(f"Put the {colour} filter in front of the detector")
        self._filter = colour

    def reconnect(self) -> None:
        super().reconnect()
        self.rig.attach(*self._devices())

    def _adopt(self, calibration: Calibration | None) -> None:
        if self._camera_detector:
            self._camera_detector.adopt(calibration)

    def virtual_bench(self, bench: Callable[..., VirtualBench], flaws: type[Flaws]) -> VirtualBench:
        if self._has_area_camera:
            size = getattr(self.devices.settings["detector"], "size", None)
            bench = partial(CameraBench, size=size, resolves_columns=self.reads_a_line)
            flaws = CameraFlaws
        checked = self.simulated_flaws(flaws)
        region = self.config.region
        scene = self.simulated_scene(region.size, self.scene_channels)
        placement = placement_of(region, self.virtual_mirrors)
        seed = self.config.simulation.seed
        return bench(scene, checked, seed, placement, region.size, array_shape=self.virtual_mirrors)

    @property
    def scene_channels(self) -> Literal[1, 3]:
        """Those of the virtual bench's scene."""
        return 1 if self.config.colour == "grey" else 3

    @property
    def virtual_mirrors(self) -> tuple[int, int]:
        """The rows and columns of the virtual bench's mirror array."""
        return _mirrors_of(self.devices.drivers["modulator"])

    def binding(self) -> dict[str, Any]:
        summing = {"summing": self.config.summing.model_dump(mode="json")} if self._has_area_camera else {}
        binding = super().binding() | self.rig.binding() | summing
        if self.virtual is None:
            return binding
        field = Region(size=self.virtual.field_shape, **vars(self.virtual.field_placement))
        return regions.with_field(binding, field, Region(**binding["region"]))

    def locate(self, calibration: Calibration) -> tuple[Axis, Axis]:
        """Return the region's rows and columns in the pixels of a `calibration`. A virtual scene moves back there."""
        axes = regions.within(Region(**calibration.binding["region"]), Region(**self.rig.binding()["region"]))
        if self.virtual:
            given = self.config.simulation.field
            _focus(self.virtual, regions.calibrated_field(calibration.binding, given, self.virtual.array_shape))
        return axes

    def lit_channel(self, calibration: Calibration) -> int:
        """Get ready to measure on the sample, in the units of a `calibration`. Return a colour in which it is lit."""
        self._adopt(calibration)
        self.rig.quick_test(self.rig.at_hand(0))
        return self.rig.response.channel

    def check(self) -> Iterator[Finding]:
        return check_rig(self.rig)

    @classmethod
    def stand_in(cls, config: ConfigT) -> ConfigT:
        """The virtual devices are made as quick as the file takes the real ones to be, and the region is fitted."""
        flaws = {"settling_s": min(Flaws.model_validate({}).settling_s, config.timing.settle_s / _TIME_CONSTANTS)}
        if getattr(config.modulator, "latency_s", None) is not None:
            flaws["screen_latency_s"] = 0.0
        if getattr(config.modulator, "refresh_hz", None) is not None:
            flaws["screen_flicker"] = 0.0
        config = with_flaws(config, flaws)
        config = config.model_copy(update={"detector": on_any_sensor(config.detector)})
        try:
            driver = cls.drivers["modulator"].get(config.modulator.driver)
            placement_of(config.region, _mirrors_of(driver))
        except InputError:
            return config.model_copy(update={"region": Region(size=config.region.size)})
        return config


def _mirrors_of(driver: Driver[Any] | None) -> tuple[int, int]:
    return (driver and getattr(driver.device, "only_shape", None)) or ARRAY_SHAPE


def _focus(virtual: VirtualBench, field: Region) -> None:
    virtual.focus(placement_of(field, virtual.array_shape), field.size)
