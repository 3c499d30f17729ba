"""Every driver that ships with the package, by the name that a bench file gives it."""

from collections import UserDict
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from codedlight.cameras.devices import Driver
from codedlight.config.schema import DeviceEntry


@dataclass(frozen=True)
class Listing:
    """Where the parts of a driver are, within `codedlight.drivers`.

    Attributes
    ----------
    device, settings : str
        Each a class, as ``module:Name``. The settings' module also has the function `open_transport`.
    emulator : str
        The module of `simulated` that has the function `emulate`. It is imported only for a virtual bench.
    """

    device: str
    settings: str
    emulator: str

    @property
    def module(self) -> Any:
        """The module that opens the real transport."""
        return resolve_name(f"codedlight.drivers.{self.settings.partition(':')[0]}")

    def load(self) -> Driver[Any]:
        def emulate(bench: Any, settings: Any) -> object:
            return resolve_name(f"codedlight.drivers.simulated.{self.emulator}:emulate")(bench, settings)

        device = resolve_name(f"codedlight.drivers.{self.device}")
        settings = resolve_name(f"codedlight.drivers.{self.settings}")
        return Driver(self.module.open_transport, device, settings, emulate)


class Catalogue(UserDict[str, Any]):
    """Drivers by name. Each is imported when it is first asked for, so a long list costs a capture no time."""

    def __getitem__(self, name: str) -> Driver[Any]:
        if isinstance(self.data[name], Listing):
            self.data[name] = self.data[name].load()
        driver: Driver[Any] = self.data[name]
        return driver


MODULATORS = Catalogue(
    {
        "dlpc900": Listing("dlpc900:Dlpc900", "dlpc900:Dlpc900Settings", "dlpc900"),
        "dlpc900-hid": Listing("dlpc900:Dlpc900", "dlpc900_hid:Dlpc900HidSettings", "hid"),
        "dlpc900-video": Listing("dlpc900_video:Dlpc900Video", "dlpc900_video:Dlpc900VideoSettings", "dlpc900_video"),
        "dlpc350": Listing("dlpc350:Dlpc350", "dlpc350:Dlpc350Settings", "dlpc350"),
        "alp4": Listing("alp:Alp", "alp:AlpSettings", "alp"),
        "screen": Listing("screen:Screen", "screen:ScreenSettings", "projector"),
        "function": Listing("functions:FunctionModulator", "functions:ShowSettings", "functions"),
    }
)
"""They show patterns to a detector."""

SCREENS = Catalogue({"screen": Listing("screen:Screen", "screen:ScreenSettings", "screen_bench")})
"""They show pictures to a lensless camera."""

DETECTORS = Catalogue(
    {
        "serial-photodiode": Listing("photodiode:SerialPhotodiode", "photodiode:PhotodiodeSettings", "photodiode"),
        "keysight-dmm": Listing("keysight:KeysightMeter", "keysight:KeysightSettings", "keysight"),
        "ni-daqmx": Listing("nidaq:NiDaq", "nidaq:NiDaqSettings", "nidaq"),
        "ni-counter": Listing("ni_counter:NiCounter", "ni_counter:NiCounterSettings", "ni_counter"),
        "ocean": Listing("ocean:Ocean", "ocean:OceanSettings", "ocean"),
        "avantes": Listing("avantes:Avantes", "avantes:AvantesSettings", "avantes"),
        "function": Listing("functions:FunctionDetector", "functions:ReadSettings", "functions"),
        "serial-text": Listing("serial_text:SerialText", "serial_text:SerialTextSettings", "text_board"),
        "visa-meter": Listing("visa_meter:VisaMeter", "visa_meter:VisaMeterSettings", "visa_meter"),
        "pm100": Listing("visa_meter:VisaMeter", "visa_meter:Pm100Settings", "visa_meter"),
        "keithley": Listing("visa_meter:VisaMeter", "visa_meter:KeithleySettings", "visa_meter"),
    }
)
"""They gather all the light behind a pattern."""

MOTORS = Catalogue(
    {
        "function": Listing("functions:FunctionMotor", "functions:MoveSettings", "functions"),
        "serial-motor": Listing("serial_motor:SerialMotor", "serial_motor:SerialMotorSettings", "text_board"),
    }
)
"""They point a detector, or move the sample."""

LINE_SENSORS = Catalogue(
    {
        "function": Listing("functions:FunctionDetector", "functions:ReadSettings", "functions"),
        "tcd1304": Listing("tcd1304:Tcd1304", "tcd1304:Tcd1304Settings", "tcd1304"),
        "pylon-line": Listing("pylon_line:PylonLine", "pylon_line:PylonLineSettings", "pylon_line"),
    }
)

AREA_CAMERAS = Catalogue(
    {
        "pylon": Listing("pylon:PylonCamera", "pylon:PylonSettings", "pylon"),
        "webcam": Listing("webcam:Webcam", "webcam:WebcamSettings", "webcam"),
        "genicam": Listing("gentl:GenTlCamera", "gentl:GenTlSettings", "gentl"),
        "micro-manager": Listing(
            "micro_manager:MicroManagerCamera", "micro_manager:MicroManagerSettings", "micro_manager"
        ),
        "pi-camera": Listing("pi_camera:PiCamera", "pi_camera:PiCameraSettings", "pi_camera"),
    }
)


def on_any_sensor(entry: DeviceEntry) -> DeviceEntry:
    """Drop what only the real sensor of an area camera can give, so that its `entry` fits a virtual one."""
    if entry.driver not in AREA_CAMERAS:
        return entry
    return DeviceEntry.model_validate(entry.model_dump(exclude={"size", "gain_db"}))
