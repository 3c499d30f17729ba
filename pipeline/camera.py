"""What the pipeline needs of each kind of camera.

A camera is a package `pipeline.<name>` with two modules. `camera` holds a subclass of `Camera` by the same name, and
never imports torch. `problem` holds ``pose(run, ratio) -> Posed``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar

from numpy.typing import NDArray

from codedlight.config.load import BenchFile, validated
from codedlight.config.schema import BenchConfig, Timing
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.errors import CaptureError, ConfigError, DeviceError
from codedlight.patterns import Patterns
from codedlight.pipeline.hands import Ask, Hands
from codedlight.pipeline.hardware import devices
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.journal import Arrays, Journal
from codedlight.pipeline.storage.runs import Header

Config = TypeVar("Config", bound=BenchConfig)
Progress = Callable[[int, int], object]
"""Called with the steps done and the steps in all."""

_MOST_NOTES = 20
# How a device is reached, and how long it is waited for, say nothing about what it measures.
_WIRING = {"port", "address", "timeout_s", "boot_s", "latency_s", "display"}


@dataclass(frozen=True)
class Plan:
    """What a capture will take: the parts of the run's header that depend on the camera."""

    blocks: int
    settings: dict[str, Any] = field(default_factory=dict)
    patterns: Patterns | None = None
    scene: NDArray[Any] | None = None


@dataclass(frozen=True)
class Posed:
    """A run as the solvers take it.

    Attributes
    ----------
    readings : ndarray
    operator : an operator from `codedlight.operators`
    noise : float or ndarray, optional
        The standard deviation of a reading, if the run shows it.
    finish : callable
        Turns the solver's image into the user's.
    notes : tuple of str
    """

    readings: Any
    operator: Any
    noise: Any = None
    finish: Callable[[NDArray[Any]], NDArray[Any]] = lambda image: image
    notes: tuple[str, ...] = ()


class Camera(ABC, Generic[Config]):
    """The open devices of one bench, and how to calibrate and capture with them.

    Attributes
    ----------
    devices : dict
        The open device of each role.
    settings : dict
        The checked settings of each role.
    virtual : the virtual bench, or None on hardware
    notes : list of str
        What happened during the present capture or calibration, and is kept with it.
    patience : Timing
        Its `retries` and `reconnect_s` bound the recovery from a lost device.
    """

    drivers: ClassVar[Mapping[str, Mapping[str, devices.Driver]]]
    """For each role in the bench file, the drivers that can fill it."""
    on_demand: ClassVar[frozenset[str]] = frozenset()
    """The roles that a capture does not need, which stay closed until `connect_all`."""

    def __init__(self, file: BenchFile, ask: Ask | None, stack: ExitStack) -> None:
        self.file = file
        self.config: Config = file.config  # type: ignore[assignment]
        entries = {role: entry for role in self.drivers if (entry := getattr(self.config, role)) is not None}
        found = {role: devices.resolve(role, entry, self.drivers[role]) for role, entry in entries.items()}
        self.settings: dict[str, Any] = {role: settings for role, (_, settings) in found.items()}
        simulated = {entry.simulated for entry in entries.values()}
        if len(simulated) > 1:
            raise ConfigError("A real device cannot see a simulated one; give every device the same `simulated`.")
        self.virtual = self.make_virtual() if simulated.pop() else None
        self.clock: Clock = self.virtual.clock if self.virtual else SYSTEM_CLOCK
        self.hands = Hands(ask and partial(self._ask_in_view, ask), self.virtual)
        self.notes: list[str] = []
        self.patience = Timing()
        self._found, self._open_devices = found, stack.enter_context(ExitStack())
        self.devices: dict[str, Any] = self._connect([role for role in found if role not in self.on_demand])

    def _ask_in_view(self, ask: Ask, request: str) -> None:
        """A full-screen window would hide the question, and take the answer."""
        for device in self.devices.values():
            device.step_aside()
        ask(request)

    def connect_all(self) -> None:
        """Open the devices that are only needed on demand."""
        self.devices |= self._connect([role for role in self._found if role not in self.devices])

    def _connect(self, roles: Sequence[str]) -> dict[str, Any]:
        return {
            role: self._open_devices.enter_context(driver.open(settings, self.virtual))
            for role, (driver, settings) in self._found.items()
            if role in roles
        }

    def reconnect(self) -> None:
        """Close every device as far as it still answers, and open it again."""
        with suppress(DeviceError):
            self._open_devices.close()
        reopened = self._connect(list(self.devices))
        if others := [role for role, device in reopened.items() if device.identity != self.devices[role].identity]:
            raise CaptureError(f"Another {others[0]} answers in place of the one that was lost; plug that one back in.")
        self.devices = reopened

    def note(self, text: str) -> None:
        """Keep a remark with the run. A long night keeps its first few."""
        if len(self.notes) >= _MOST_NOTES:
            text = "There were more faults than are listed here."
        if text not in self.notes:
            self.notes.append(text)

    @classmethod
    def open(cls, file: BenchFile, ask: Ask | None) -> tuple[Self, ExitStack]:
        """Return the camera and what closes it. A failure on the way leaves every device safe."""
        with ExitStack() as stack:
            return cls(file, ask, stack), stack.pop_all()

    def binding(self) -> dict[str, Any]:
        """The devices and settings for which a calibration holds, as plain data. Subclasses add theirs."""
        bound: dict[str, Any] = {"camera": self.config.camera}
        for role, device in self.devices.items():
            bound[role] = {**self.settings[role].model_dump(mode="json", exclude=_WIRING), "identity": device.identity}
        return bound | ({"simulation": {"seed": self.config.simulation.seed}} if self.virtual else {})

    def simulated_flaws(self, model: str) -> Any:
        """The bench file's flaws, checked against the simulator's ``module:Class``."""
        return validated(devices.emulator(model), self.config.simulation.flaws, "The bench file", "simulation.flaws")

    def scene_source(self) -> str:
        """The simulated scene: a file beside the bench file, or else a built-in name."""
        beside = self.file.folder / self.config.simulation.scene
        return str(beside) if beside.is_file() else self.config.simulation.scene

    @abstractmethod
    def make_virtual(self) -> Any:
        """Build the virtual bench, which has a `clock` and a `target`. No device is open yet."""

    @abstractmethod
    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        """Measure, committing each step to `journal` so that an interrupted calibration carries on."""

    @abstractmethod
    def plan(self, calibration: Calibration | None) -> Plan:
        """Work out the capture that the bench file asks for, touching no device."""

    @abstractmethod
    def capture(self, header: Header, wanted: Sequence[int], taken: Callable[[int], Arrays]) -> Iterator[Arrays]:
        """Test the bench quickly, then yield the columns of each wanted block in turn.

        `taken` gives the columns of a block that is not wanted, because an earlier attempt took it.
        """
