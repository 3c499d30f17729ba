"""Opens the devices that a bench file names, on real wires or on emulated ones, and places its region on them."""

import importlib
import inspect
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel

from codedlight.config.base import validated
from codedlight.config.schema import ROLES, DeviceEntry, Region, Role, Timing
from codedlight.drivers.binary_sensor import BinarySensor
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import (
    SYSTEM_CLOCK,
    Clock,
    Detector,
    Device,
    Modulator,
    Placement,
    centred,
    square_pitch,
)
from codedlight.drivers.instrument import PHASES
from codedlight.drivers.motor import Motor
from codedlight.drivers.tracing import Tap
from codedlight.drivers.vendor_files import require_installed
from codedlight.errors import CaptureError, ConfigError, DeviceError, InputError, MissingDevicesError, finding_of
from codedlight.formats.calibrations import differences
from codedlight.registry import Registry, suggestion

SettingsT = TypeVar("SettingsT", bound=BaseModel)
DeviceT = TypeVar("DeviceT", bound=Device)
_CONTRACTS: tuple[type[Device], ...] = (Modulator, Detector, AreaCamera, BinarySensor, Motor, Device)
# How a device is reached, and how long it is waited for, say nothing about what it measures.
_WIRING = {"port", "address", "timeout_s", "boot_s", "latency_s", "display", "usb"}
_ANY_DEVICE = (
    "Any instrument can serve as a Python function, as a board that prints numbers (`serial-text`) or as a VISA meter "
    "(`visa-meter`): see docs/rigs/instruments.md. docs/how-to/own-device.md shows how to write a driver."
)


class Simulator(Protocol):
    """What every virtual bench has."""

    target: str

    @property
    def clock(self) -> Clock: ...


class Driver(Generic[SettingsT]):
    """A device class, and the two ways to get its transport.

    Parameters
    ----------
    open_transport : callable
        Is given the settings, and opens the link to real hardware. In its place the name of a module may stand, which
        has a function `open_transport`. The next two may then be names in that module.
    device : class
        Is built as ``device(transport, settings)``, and on a virtual or a traced bench with ``clock=`` too.
    settings : pydantic model
        Checks the device's entry in the bench file.
    emulate : callable, optional
        Is given the virtual bench and the settings, and returns an emulated transport.
    """

    def __init__(
        self,
        open_transport: Callable[[SettingsT], object] | str,
        device: type[Device] | str,
        settings: type[SettingsT] | str,
        emulate: Callable[[Any, SettingsT], object] | None = None,
    ) -> None:
        def named(name: str) -> Any:
            return getattr(importlib.import_module(str(open_transport)), name)

        self.open_transport = named("open_transport") if isinstance(open_transport, str) else open_transport
        self.device: type[Device] = named(device) if isinstance(device, str) else device
        self.settings: type[SettingsT] = named(settings) if isinstance(settings, str) else settings
        self.emulate = emulate

    @property
    def contract(self) -> type[Device] | None:
        """The contract that its device keeps."""
        return next((contract for contract in _CONTRACTS if issubclass(self.device, contract)), None)

    def open(self, settings: SettingsT, virtual: Simulator | None = None) -> Device:
        """Return the device, opened with `settings`, and wired to the `virtual` bench if that is given."""
        return self.build(self.connect(settings, virtual), settings, virtual.clock if virtual else SYSTEM_CLOCK)

    def connect(self, settings: SettingsT, virtual: Simulator | None = None) -> object:
        """Return the transport for these `settings`: a real one, or an emulator on the `virtual` bench."""
        if virtual is None:
            return self.open_transport(settings)
        if self.emulate is None:
            raise ConfigError(
                f"The {self.device.__name__} has no emulator", "set `simulated: false`, or choose another driver"
            )
        return self.emulate(virtual, settings)

    def build(self, transport: object, settings: SettingsT, clock: Clock) -> Device:
        """Return the device on this `transport`, with these `settings`, and with the `clock` if it takes one."""
        build: Callable[..., Device] = self.device
        parameters = inspect.signature(build).parameters.values()
        takes_clock = any(each.name == "clock" or each.kind is each.VAR_KEYWORD for each in parameters)
        if takes_clock and clock is not SYSTEM_CLOCK:
            return build(transport, settings, clock=clock)
        return build(transport, settings)

    def __repr__(self) -> str:
        return f"<Driver of {self.device.__name__}>"


ADDED_DRIVERS = {
    role: Registry[Driver[Any]](
        "driver", f"codedlight.{role}s", lambda item: isinstance(item, Driver), "a `codedlight.Driver`"
    )
    for role in ROLES
}


class Wiring(ExitStack):
    """Closes what a camera opens, and says how to open it.

    Parameters
    ----------
    tap : Tap, optional
        Records the devices' exchanges, or replays them.
    every_device : bool
        Whether to try every device, also those that a capture does not need, and also after one has failed.
    """

    def __init__(self, tap: Tap | None = None, every_device: bool = False) -> None:
        super().__init__()
        self.tap = tap or Tap()
        self.every_device = every_device


class Devices(ExitStack):
    """The devices of a bench file, by their roles. Leaving its ``with`` block closes them.

    Attributes
    ----------
    drivers, settings : dict
        The driver of each role, and its checked entry.
    open : dict
        The devices that are connected.
    virtual : the virtual bench, or None
        Give it to `wire` before connecting, if the devices are `simulated`.
    tap, clock
        What the transports pass through, and the drivers' time.
    """

    def __init__(self, entries: Mapping[Role, DeviceEntry], known: Mapping[Role, Mapping[str, Driver[Any]]]) -> None:
        super().__init__()
        self.drivers = {role: _driver(role, entry.driver, known[role]) for role, entry in entries.items()}
        self.settings = {
            role: validated(driver.settings, entries[role].model_dump(), "The bench file", role)
            for role, driver in self.drivers.items()
        }
        self.simulated = any(entry.simulated for entry in entries.values())
        if any(entry.simulated != self.simulated for entry in entries.values()):
            raise ConfigError("A real device cannot see a simulated one", "give every device the same `simulated`")
        self.open: dict[Role, Device] = {}
        self.virtual: Simulator | None = None
        self.tap = Tap()
        self.clock: Clock = SYSTEM_CLOCK

    def wire(self, tap: Tap, virtual: Simulator | None = None) -> None:
        """Have the devices opened through this `tap`, and on the `virtual` bench if that is given."""
        self.tap = tap
        self.virtual = virtual
        self.clock = tap.clock(virtual.clock if virtual else SYSTEM_CLOCK)

    def get(self, role: Role, contract: type[DeviceT]) -> DeviceT:
        """Return the device of a role, connecting it if need be. Do not keep it, as `reconnect` replaces it."""
        if role not in self.drivers:
            raise ConfigError(f"This bench has no {role}.")
        if role not in self.open:
            self.open[role] = self.opened(role)
        device = self.open[role]
        if not isinstance(device, contract):
            raise ConfigError(f"This camera's {role} must be a {contract.__name__}", "choose another driver")
        return device

    def opened(self, role: Role) -> Device:
        """Open the device of a role anew."""
        driver = self.drivers[role]
        settings = self.settings[role]
        transport = self.tap.transport(role, partial(self._connected, role))
        return self.enter_context(driver.build(transport, settings, self.clock))

    def _connected(self, role: Role) -> object:
        if self.virtual is None:
            require_installed(self.settings[role], role)
        return self.drivers[role].connect(self.settings[role], self.virtual)

    def connect(self, but: frozenset[Role] = frozenset()) -> None:
        for role in self.drivers:
            if role not in but:
                self.get(role, Device)

    def connect_every_one(self) -> None:
        """Try each device, also after one has failed, and name all that fail in one `MissingDevicesError`."""
        findings = []
        for role in self.drivers:
            try:
                self.get(role, Device)
            except (DeviceError, InputError, OSError) as error:
                finding = finding_of(error)
                findings.append(replace(finding, seen=f"{role.capitalize()}: {finding.seen}"))
        if findings:
            raise MissingDevicesError(findings)

    @property
    def can_be_emulated(self) -> bool:
        return all(driver.emulate and driver.device.rehearsable for driver in self.drivers.values())

    def reconnect(self) -> None:
        with suppress(DeviceError):
            self.close()
        reopened = {role: self.opened(role) for role in self.open}
        for role, device in reopened.items():
            if changed := differences(self.open[role].identity, device.identity):
                raise CaptureError(
                    f"Another {role} answers in place of the one that was lost ({changed})", "plug that one back in"
                )
        self.open = reopened

    def binding(self) -> dict[str, Any]:
        return {
            role: {**self.settings[role].model_dump(mode="json", exclude=_WIRING), "identity": device.identity}
            for role, device in self.open.items()
        }

    def __str__(self) -> str:
        names = " and ".join(driver.device.__name__ for driver in self.drivers.values())
        return f"{names}, simulated" if self.simulated else names


def placement_of(region: Region, array_shape: tuple[int, int]) -> Placement:
    """Fill in what the bench file leaves out."""
    room = (array_shape[0] - (region.top or 0), array_shape[1] - (region.left or 0))
    middle = centred(region.size, array_shape, region.pitch or square_pitch(region.size, room, array_shape))
    top = middle.top if region.top is None else region.top
    left = middle.left if region.left is None else region.left
    placement = Placement(top, left, middle.pitch)
    placement.region(region.size, array_shape)
    return placement


def with_usual_samples(timing: Timing, detector: Detector, flickers: bool = False) -> Timing:
    """A self-paced instrument may be slow, and often averages by itself. So by default it is asked least often."""
    usual = detector.usual_samples or (detector.self_paced and (PHASES if flickers else 1))
    if not usual or "samples" in timing.model_fields_set:
        return timing
    return timing.model_copy(update={"samples": usual})


def _driver(role: Role, name: str, own: Mapping[str, Driver[Any]]) -> Driver[Any]:
    """Find one of the camera's own drivers, or else an added one that keeps the same contract."""
    if name in own and name in ADDED_DRIVERS[role].known:
        raise ConfigError(f"The registered driver `{name}` has the name of a built-in one", "rename it")
    if name in own:
        return own[name]
    driver = ADDED_DRIVERS[role].get(name)
    if driver is None:
        known = [*own, *ADDED_DRIVERS[role].names()]
        raise ConfigError(f"This camera has no {role} driver `{name}`; {suggestion(name, known)} {_ANY_DEVICE}")
    contracts = [each for each in _CONTRACTS if each in {known.contract for known in own.values()}]
    if contracts and driver.contract not in contracts:
        wanted = " or ".join(contract.__name__ for contract in contracts)
        raise ConfigError(f"The driver `{name}` is no {wanted}, which this camera's {role} must be.")
    return driver
