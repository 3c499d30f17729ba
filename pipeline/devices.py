"""Opens the devices that a bench file names, on real wires or on emulated ones."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from codedlight.config.load import suggestion, validated
from codedlight.config.schema import DeviceEntry
from codedlight.errors import ConfigError


@dataclass(frozen=True)
class Driver:
    """Where to find a driver. Nothing is imported until a bench file names it.

    Attributes
    ----------
    module : str
        Holds ``open_transport(settings)`` and the two classes below.
    device, settings : str
        The device, built as ``device(transport, settings, clock=clock)``, and its settings model.
    emulate : callable
        Makes the emulated transport from the virtual bench and the settings.
    """

    module: str
    device: str
    settings: str
    emulate: Callable[[Any, Any], Any]

    def open(self, settings: BaseModel, virtual: Any = None) -> Any:
        """Return the open device, wired to `virtual` if that is given."""
        module = importlib.import_module(self.module)
        build = getattr(module, self.device)
        if virtual is None:
            return build(module.open_transport(settings), settings)
        return build(self.emulate(virtual, settings), settings, clock=virtual.clock)


def emulator(name: str) -> Any:
    """Import ``module:Class`` from the simulator."""
    return pkgutil.resolve_name(f"codedlight.drivers.simulated.{name}")


def resolve(role: str, entry: DeviceEntry, drivers: Mapping[str, Driver]) -> tuple[Driver, BaseModel]:
    """Find the driver that an entry names, and check the entry against that driver's settings."""
    if entry.driver not in drivers:
        raise ConfigError(f"This camera has no {role} driver `{entry.driver}`; {suggestion(entry.driver, [*drivers])}")
    driver = drivers[entry.driver]
    model = getattr(importlib.import_module(driver.module), driver.settings)
    return driver, validated(model, entry.model_dump(), "The bench file", role)


MODULATORS = {
    "dlpc900": Driver(
        "codedlight.drivers.dlpc900",
        "Dlpc900",
        "Dlpc900Settings",
        lambda bench, settings: emulator("dlpc900:Dlpc900Emulator")(bench),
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
}
