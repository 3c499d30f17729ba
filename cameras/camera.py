"""The open devices of a bench, and what each kind of camera does with them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Generic, Literal, TypeVar

from numpy.typing import ArrayLike, NDArray

from codedlight.cameras.adaptation import Adaptation
from codedlight.cameras.devices import Devices, Driver, Simulator, Wiring
from codedlight.cameras.prompter import Ask, Prompter
from codedlight.config.base import Model, validated
from codedlight.config.schema import BenchConfig, BenchFile, FilmSettings, Role, Timing
from codedlight.drivers.contracts import Clock
from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Header, Journal, Metadata
from codedlight.formats.header import Film
from codedlight.patterns import PatternSet
from codedlight.patterns.own import as_array
from codedlight.pictures.cubes import MixedCube
from codedlight.progress import Progress
from codedlight.readings import ChannelAxis, ReadingTable, Values

ConfigT = TypeVar("ConfigT", bound=BenchConfig)
VirtualT = TypeVar("VirtualT", bound=Simulator)
_BYTES_BESIDE_A_READING = 20  # its pattern, sign, channel, pass, time and block
_MOST_FINDINGS = 20
_MORE_FINDINGS = Finding(
    "more-findings", "doubtful", "There were more faults than are listed here.", "Run `codedlight check`."
)


@dataclass(frozen=True)
class Plan:
    """What a capture will take: the parts of the run's `Header` that depend on the camera."""

    blocks: int
    metadata: Metadata = field(default_factory=Metadata)
    channels: ChannelAxis = field(default_factory=lambda: ChannelAxis("spatial"))
    patterns: PatternSet | None = None
    scene: NDArray[Any] | MixedCube | None = None
    scene_peak: float = 1.0
    film: Film | None = None


@dataclass(frozen=True)
class Forecast:
    """What a capture will cost if no block has to be taken again.

    Attributes
    ----------
    duration_s : float, optional
        None where the device does not say.
    longest_s : float, optional
        The duration if the bench does not confirm that it can invert, and complements have to be uploaded.
    caveats : tuple of str
        What had to be assumed.
    overhead_s : float
        The part of the duration that is spent before the first block and after the last, where that is known.
    """

    blocks: int
    readings: int
    file_bytes: int
    duration_s: float | None = None
    upload_bytes: int = 0
    longest_s: float | None = None
    caveats: tuple[str, ...] = ()
    overhead_s: float = 0.0

    def facts(self) -> list[tuple[str, str]]:
        facts = [("Readings", f"{self.readings:,} in {self.blocks:,} {'block' if self.blocks == 1 else 'blocks'}")]
        if self.duration_s is not None:
            slower = f", or {_duration(self.longest_s)} if complements must be uploaded" if self.longest_s else ""
            facts.append(("Duration", f"about {_duration(self.duration_s)}{slower}"))
        if self.upload_bytes:
            facts.append(("Upload", f"{self.upload_bytes / 1e6:,.2f} MB"))
        facts.append(("File", f"about {self.file_bytes / 1e6:,.2f} MB, and as much again until it is sealed"))
        return [*facts, *(("Note", caveat) for caveat in self.caveats)]


def bytes_of_a_reading(reading_shape: tuple[int, ...]) -> int:
    """Return what one reading of a detector adds to a run file."""
    return 8 * math.prod(reading_shape) + _BYTES_BESIDE_A_READING


def _duration(seconds: float) -> str:
    if seconds > 7200:
        return f"{seconds / 3600:.3g} h"
    return f"{seconds / 60:.3g} min" if seconds > 120 else f"{seconds:.3g} s"


def with_flaws(config: ConfigT, flaws: Mapping[str, Any]) -> ConfigT:
    """Return a `config` whose virtual bench has these `flaws` too."""
    simulation = config.simulation.model_copy(update={"flaws": {**config.simulation.flaws, **flaws}})
    return config.model_copy(update={"simulation": simulation})


class Camera(ABC, Generic[ConfigT, VirtualT]):
    """The open devices of one bench, and how to calibrate, check and capture with them. `Bench.open` builds it.

    Parameters
    ----------
    file : BenchFile
    ask : callable or None
        Shows a request to the person at the bench.
    stack : ExitStack
        Closes the devices. A `Wiring` also says how to open them.

    Attributes
    ----------
    config : the camera's `config_model`
    devices : Devices
    virtual : the virtual bench, or None on hardware
    clock, prompter
        The bench's time, and the way to have a target placed.
    findings : list of Finding
        What has happened during the present capture or calibration. It is stored with that.
    recovery : Timing
        Its `retries` and `reconnect_s` bound the recovery from a lost device.
    """

    drivers: ClassVar[Mapping[Role, Mapping[str, Driver[Any]]]]
    """For each role in the bench file, the drivers that can fill it."""
    on_demand: ClassVar[frozenset[Role]] = frozenset()
    """The roles that a capture does not need. They stay closed until they are asked for."""
    calibration_fits_mat: ClassVar[bool] = False
    """Whether its calibration can be saved as a .mat file."""
    rehearses: ClassVar[bool] = False
    """Whether it has a `rehearse`, which then gives the duration of a dry run."""
    overhead_s = 0.0
    """What the latest `rehearse` spent outside the blocks."""

    def __init__(self, file: BenchFile[ConfigT], ask: Ask | None, stack: ExitStack) -> None:
        self.file = file
        self.config = file.config
        self.devices = stack.enter_context(Devices(self.config.device_entries, self.drivers))
        self.virtual = self.make_virtual() if self.devices.simulated else None
        wiring = stack if isinstance(stack, Wiring) else Wiring()
        self.devices.wire(wiring.tap, self.virtual)
        self.clock: Clock = self.devices.clock
        self.prompter = Prompter(ask and partial(self._ask_in_view, ask), self.virtual)
        self.findings: list[Finding] = []
        self.recovery = Timing()
        if wiring.every_device:
            self.devices.connect_every_one()
        self.devices.connect(but=self.on_demand)

    def attend(self, ask: Ask) -> None:
        """From now on, give each request to the person at the bench to `ask`."""
        self.prompter.ask = partial(self._ask_in_view, ask)

    def _ask_in_view(self, ask: Ask, request: str) -> None:
        """A full-screen window would hide the question, and take the answer."""
        for device in self.devices.open.values():
            device.step_aside()
        ask(request)

    def reconnect(self) -> None:
        """Close every device as far as it still answers, and open it again."""
        self.devices.reconnect()

    def record(self, finding: Finding) -> None:
        """Keep a `finding` with the run or the calibration. A long night keeps its first few."""
        if len(self.findings) >= _MOST_FINDINGS:
            finding = _MORE_FINDINGS
        if finding not in self.findings:
            self.findings.append(finding)

    def binding(self) -> dict[str, Any]:
        """Return the devices and settings for which a calibration holds, as plain data. Subclasses add theirs."""
        simulation = {"simulation": {"seed": self.config.simulation.seed}} if self.virtual else {}
        return {"camera": self.config.camera, **self.devices.binding(), **simulation}

    def adaptations(self) -> Sequence[Adaptation]:
        """Return the changes of the `binding` that a calibration can follow, in the order in which it does so."""
        return ()

    def simulated_flaws(self, model: type[Model]) -> Model:
        """Return the bench file's flaws, checked against the simulator's `model` of them."""
        return validated(model, self.config.simulation.flaws, "The bench file", "simulation.flaws")

    def simulated_scene(self, shape: tuple[int, int], channels: Literal[1, 3] = 1) -> Values:
        """Return the bench file's scene with this `shape` and so many `channels`."""
        from codedlight.drivers.simulated import load_scene  # importing and reconstructing do without the simulator

        return load_scene(self._scene_source, shape, channels)

    @property
    def _scene_source(self) -> str:
        return self._beside_the_file(self.config.simulation.scene)

    def _beside_the_file(self, name: str) -> str:
        """The file beside the bench file, if it is there, or else its name as written."""
        beside = self.file.folder / name
        return str(beside) if beside.is_file() else name

    @abstractmethod
    def make_virtual(self) -> VirtualT:
        """Build the virtual bench, which has a `clock` and a `target`. No device is open yet."""

    @abstractmethod
    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        """Measure, with each step in `journal` so that an interrupted calibration carries on, and report `progress`."""

    @abstractmethod
    def check(self) -> Iterator[Finding]:
        """Test the bench, and yield what each check finds. An error of the devices or the readings ends it."""

    @abstractmethod
    def plan(self, calibration: Calibration | None) -> Plan:
        """Work out the capture that the bench file asks for under this `calibration`, touching no device."""

    @contextmanager
    def showing(self, patterns: ArrayLike | None) -> Iterator[None]:
        """Within this ``with`` block, plan with these `patterns` in place of the bench file's. None changes nothing."""
        if patterns is not None and not hasattr(self.config, "patterns"):
            raise InputError(f"A {self.config.camera} camera shows no patterns", "leave out `patterns=`")
        file = self.file
        self.file = file if patterns is None else replace(file, patterns=as_array(patterns))
        try:
            yield
        finally:
            self.file = file

    @property
    def film(self) -> FilmSettings | None:
        """The film that a capture takes, if it takes one."""
        return getattr(self.config, "film", None)

    @property
    def can_film(self) -> bool:
        return hasattr(self.config, "film")

    @contextmanager
    def filming(self, film: FilmSettings | None) -> Iterator[None]:
        """Within this ``with`` block a capture takes this `film`, or a still, whatever the bench file says."""
        config = self.config
        if self.can_film:
            self.config = config.model_copy(update={"film": film})
        try:
            yield
        finally:
            self.config = config

    def completed(self, header: Header) -> Header:
        """Return the `header` of a new run with whatever only a measurement can settle. Most cameras have nothing."""
        return header

    def require_same_patterns(self, header: Header) -> None:
        """Refuse to resume the run of `header` with other patterns than it was started with."""

    @abstractmethod
    def forecast(self, plan: Plan) -> Forecast:
        """Predict the duration of a `plan` and the size of its readings, showing no pattern."""

    def shortened(self, forecast: Forecast) -> Forecast:
        """Return the `forecast` of a whole plan, allowing for whatever may end its capture early."""
        return forecast

    @classmethod
    def stand_in(cls, config: ConfigT) -> ConfigT:
        """Change a simulated `config`, which was written for real devices, as far as the virtual bench needs."""
        return config

    def rehearse(self, header: Header) -> tuple[float, float | None]:
        """Time a part of the capture of `header` on the virtual bench. Return a `Forecast`'s two durations."""
        raise NotImplementedError

    @abstractmethod
    def capture(
        self, header: Header, wanted: Sequence[int], taken: Mapping[int, ReadingTable]
    ) -> Iterator[ReadingTable]:
        """Yield each of the blocks that are `wanted` for the run of `header`. Ending early makes a shorter run.

        `taken` has the blocks that are stored so far, those of an earlier attempt too, by their numbers.
        """

    def measured_metadata(self, header: Header) -> Metadata:
        """Return the metadata of `header`, with whatever its capture has measured so far."""
        return header.metadata

    def as_captured(self, header: Header) -> Header:
        """Return `header` with all that its capture has measured or decided so far, or itself if that is nothing."""
        metadata = self.measured_metadata(header)
        return header if metadata == header.metadata else replace(header, metadata=metadata)

    def true_frames(self, header: Header, taken: Mapping[int, ReadingTable]) -> NDArray[Any] | None:
        """Return what a virtual bench showed in each of the frames `taken` for the film of `header`."""
        return None

    def first_displaced(self, header: Header, taken: Mapping[int, ReadingTable]) -> int | None:
        """Return the first of the blocks `taken` for `header` that shows the sample out of place, if it can tell."""
        return None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {self.devices}>"


CameraT = TypeVar("CameraT", bound=Camera[Any, Any])
