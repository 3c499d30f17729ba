"""Opens the devices that a bench file names, on real wires or on emulated ones."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import BaseModel

from codedlight.config.load import suggestion, validated
from codedlight.config.schema import DeviceEntry
from codedlight.drivers.binary_sensor import BinarySensor
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import Detector, Device, Modulator
from codedlight.drivers.usb_ids import UNSUPPORTED
from codedlight.errors import ConfigError

_KINDS: tuple[type[Device], ...] = (Modulator, Detector, AreaCamera, BinarySensor)


@dataclass(frozen=True)
class Driver:
    """Where to find a driver. Nothing is imported until a bench file names it.

    Attributes
    ----------
    module : str
        Holds ``open_transport(settings)`` and the two classes below.
    device, settings : str
        The device, built as ``device(transport, settings, clock=clock)``, and its settings model.
    emulate : callable, optional
        Makes the emulated transport from the virtual bench and the settings.
    """

    module: str
    device: str
    settings: str
    emulate: Callable[[Any, Any], Any] | None = None

    def part(self, name: str) -> Any:
        """Import one of the module's names."""
        return getattr(importlib.import_module(self.module), name)

    def open(self, settings: BaseModel, virtual: Any = None) -> Any:
        """Return the open device, wired to `virtual` if that is given."""
        build = self.part(self.device)
        if virtual is None:
            return build(self.part("open_transport")(settings), settings)
        if self.emulate is None:
            raise ConfigError(f"The {self.device} has no emulator; set `simulated: false`, or choose another driver.")
        return build(self.emulate(virtual, settings), settings, clock=virtual.clock)


def emulator(name: str) -> Any:
    """Import ``module:Class`` from the simulator."""
    return pkgutil.resolve_name(f"codedlight.drivers.simulated.{name}")


def resolve(role: str, entry: DeviceEntry, drivers: Mapping[str, Driver]) -> tuple[Driver, BaseModel]:
    """Find the driver that an entry names, and check the entry against that driver's settings."""
    driver = drivers.get(entry.driver) or _added_driver(role, entry.driver, drivers)
    return driver, validated(driver.part(driver.settings), entry.model_dump(), "The bench file", role)


def kind_of(device: type[Device]) -> type[Device]:
    """The contract that a class of device fulfils."""
    return next(kind for kind in _KINDS if issubclass(device, kind))


def added_drivers(role: str) -> list[EntryPoint]:
    """The drivers that other installed packages offer for a role. None is imported."""
    return list(entry_points(group=f"codedlight.{role}s"))


def load_added(point: EntryPoint) -> Driver:
    """Import another package's driver, and see that it has all its parts."""
    try:
        driver = point.load()
        for name in (driver.device, driver.settings, "open_transport"):
            driver.part(name)
    except (ImportError, AttributeError) as error:
        raise ConfigError(
            f"The driver `{point.name}` cannot be loaded from {point.value} ({error}); that must be a "
            "`codedlight.Driver` whose module has the device, its settings and `open_transport`."
        ) from error
    return driver


def _added_driver(role: str, name: str, drivers: Mapping[str, Driver]) -> Driver:
    added = added_drivers(role)
    points = [point for point in added if point.name == name]
    if not points:
        for device in UNSUPPORTED.values():
            if name.lower() in device.aliases:
                raise ConfigError(str(device))
        known = [*drivers, *(point.name for point in added)]
        raise ConfigError(f"This camera has no {role} driver `{name}`; {suggestion(name, known)}")
    if len(homes := sorted({point.value for point in points})) > 1:
        raise ConfigError(f"{' and '.join(homes)} both offer the driver `{name}`; uninstall or rename one.")
    driver, ours = load_added(points[0]), next(iter(drivers.values()))
    kind = kind_of(ours.part(ours.device))
    if not issubclass(driver.part(driver.device), kind):
        raise ConfigError(f"The driver `{name}` is no {kind.__name__}, which this camera's {role} must be.")
    return driver


MODULATORS = {
    "dlpc900": Driver(
        "codedlight.drivers.dlpc900",
        "Dlpc900",
        "Dlpc900Settings",
        lambda bench, settings: emulator("dlpc900:Dlpc900Emulator")(bench),
    ),
    "dlpc900-hid": Driver(
        "codedlight.drivers.dlpc900_hid",
        "Dlpc900",
        "Dlpc900HidSettings",
        lambda bench, settings: emulator("hid:transport")(bench, settings),
    ),
    "alp4": Driver(
        "codedlight.drivers.alp",
        "Alp",
        "AlpSettings",
        lambda bench, settings: emulator("alp:AlpEmulator")(
            bench, settings.simulated_faults, settings.trigger_period_s
        ),
    ),
    "screen": Driver(
        "codedlight.drivers.screen",
        "Screen",
        "ScreenSettings",
        lambda bench, settings: emulator("projector:ProjectorEmulator")(bench),
    ),
}

PHOTODIODES = {
    "serial-photodiode": Driver(
        "codedlight.drivers.photodiode",
        "SerialPhotodiode",
        "PhotodiodeSettings",
        lambda bench, settings: emulator("photodiode:PhotodiodeEmulator")(bench, settings.channels, settings.baud),
    ),
    "keysight-dmm": Driver(
        "codedlight.drivers.keysight",
        "KeysightMeter",
        "KeysightSettings",
        lambda bench, settings: emulator("keysight:KeysightEmulator")(
            bench, settings.simulated_faults, settings.limit_v, settings.mains_hz
        ),
    ),
    "ni-daqmx": Driver(
        "codedlight.drivers.nidaq",
        "NiDaq",
        "NiDaqSettings",
        lambda bench, settings: emulator("nidaq:NiDaqEmulator")(
            bench, settings.simulated_faults, settings.limit_v, settings.device
        ),
    ),
}
