"""A coded mask on a Bayer sensor, and the screen that calibrates it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from codedlight.cameras import Adaptation, Plan, regions
from codedlight.cameras.bare_sensor.camera import BareSensorCamera
from codedlight.cameras.bare_sensor.checks import check_sensor
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.cameras.devices import placement_of
from codedlight.cameras.flatcam import adapt
from codedlight.cameras.flatcam.model import SeparableModel
from codedlight.cameras.flatcam.rig import StripeRig
from codedlight.cameras.flatcam.settings import FlatCamConfig
from codedlight.cameras.prompter import Ask
from codedlight.config.schema import BenchFile, Region
from codedlight.drivers.simulated.flatcam import VirtualFlatCam
from codedlight.drivers.simulated.flatcam_flaws import FlatCamFlaws
from codedlight.drivers.simulated.screen_bench import SCREEN_SHAPE
from codedlight.errors import CalibrationError, ConfigError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Journal
from codedlight.progress import Progress


class FlatCamera(BareSensorCamera[FlatCamConfig, VirtualFlatCam]):
    calibration_fits_mat = True

    def __init__(self, file: BenchFile[FlatCamConfig], ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(file, ask, stack)
        sensor = self.sensor
        if not (sensor.bayer and sensor.linear and sensor.full_scale > 255):
            raw = "Bayer" if sensor.bayer else "mono"
            layout = "RGB" if sensor.rgb else raw
            raise ConfigError(
                f"A FlatCam needs linear Bayer frames of 10 bits or more, and `{self.config.detector.driver}` "
                f"gives {layout} ones of {sensor.full_scale.bit_length()} bits"
                + ("" if sensor.linear else " with a tone curve"),
                "choose a raw format, or use `camera: lensless`, which takes any camera",
            )

    def make_virtual(self) -> VirtualFlatCam:
        flaws = self.simulated_flaws(FlatCamFlaws)
        field = self.config.simulation.field or self.config.region
        return VirtualFlatCam(
            self._scene_source, flaws, self.config.simulation.seed, placement_of(field, SCREEN_SHAPE), field.size
        )

    def binding(self) -> dict[str, Any]:
        binding = super().binding() | {"region": self.config.region.model_dump(mode="json")}
        if self.virtual is None:
            return binding
        return regions.with_field(binding, _field_of(self.virtual), regions.placed(self.config.region, SCREEN_SHAPE))

    def adaptations(self) -> Sequence[Adaptation]:
        return (Adaptation(regions.REGION_SETTINGS, self._for_region),)

    def _for_region(self, calibration: Calibration) -> Calibration:
        if self.virtual is None:
            screen = calibration.arrays.get("screen_shape")
            return adapt.for_region(calibration, self.config.region, None if screen is None else tuple(screen.tolist()))
        adapted = adapt.for_region(calibration, self.config.region, SCREEN_SHAPE)
        field = regions.calibrated_field(calibration.binding, self.config.simulation.field, SCREEN_SHAPE)
        if field != _field_of(self.virtual):
            self.virtual.focus(placement_of(field, SCREEN_SHAPE), field.size)
            self.reconnect()  # the virtual sensor's size follows the field's
        return adapted

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        # These are slow to import, and a capture does not need them.
        from codedlight.cameras.flatcam.calibrate import Calibrator
        from codedlight.cameras.flatcam.pictures import fitting_pictures

        if self.config.modulator is None:
            raise ConfigError("A FlatCam is calibrated with a screen", "add `modulator: {driver: screen}`")
        rig = self.screen_rig(StripeRig)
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
            return check_sensor(self.sensor, None, self.clock, lit_all_over=True)
        self.prompter.place_if_virtual("white")
        return check_sensor(self.sensor, self.screen_rig(StripeRig), self.clock, lit_all_over=True)

    def plan(self, calibration: Calibration | None) -> Plan:
        if calibration is not None:
            SeparableModel.of(calibration).require_sensor(self.sensor.shape)
            rows, columns = adapt.image_size(calibration.arrays)
            if (rows, columns) != self.config.region.size:
                raise CalibrationError(f"The calibration is for {rows} x {columns} pixels", "set `region.size` to that")
        metadata = LenslessMetadata(model="separable", bayer=self.sensor.bayer, full_scale=self.sensor.full_scale)
        region = self.config.region
        scene = self.virtual.scene_in(placement_of(region, SCREEN_SHAPE), region.size) if self.virtual else None
        return Plan(self.blocks, metadata, scene=scene)


def _field_of(virtual: VirtualFlatCam) -> Region:
    return Region(size=virtual.scene.shape[:2], **vars(virtual.placement))
