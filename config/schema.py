"""The sections of the bench file that the cameras share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar, get_args

from numpy.typing import NDArray
from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat

from codedlight.config.base import Settings, two_numbers
from codedlight.config.changes import ChangedBench
from codedlight.patterns.base import MAX_SIDE

_DAY_S = 86_400
MAX_FRAMES = 100_000
BenchSource = str | Path | ChangedBench | Mapping[str, Any]
"""A bench file or a preset, perhaps with changes, or the sections of a bench file."""
Role = Literal["modulator", "detector", "motor"]
ROLES: tuple[Role, ...] = get_args(Role)
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Size = Annotated[tuple[Side, Side], BeforeValidator(two_numbers)]
"""Rows, then columns."""
_Micrometres = Annotated[float, Field(ge=1e-4, le=1e10)]
PixelSize = Annotated[tuple[_Micrometres, _Micrometres], BeforeValidator(two_numbers)]
"""The height, then the width."""


class DeviceEntry(Settings):
    """Names a driver. The other keys are that driver's settings, which it checks itself."""

    model_config = ConfigDict(extra="allow")
    driver: str
    simulated: bool = False


class Region(Settings):
    """The pixels of the image, and where they lie on the modulator. By default centred, and as large as fits."""

    size: Size = (64, 64)
    pitch: Size | None = None
    top: NonNegativeInt | None = None
    left: NonNegativeInt | None = None


class Timing(Settings):
    """How each reading is taken. The dwell follows from the detector unless a longer one is given."""

    settle_s: float = Field(default=500e-6, ge=0, le=10)
    samples: int = Field(default=16, ge=1, le=1_000_000)
    dwell_s: float | None = Field(default=None, gt=0, le=3600)
    retries: int = Field(default=3, ge=0, le=100, description="How often a faulty block is taken again.")
    reconnect_s: float = Field(default=60, ge=0, le=_DAY_S, description="How long to wait for a lost device.")
    warm_up_s: float | None = Field(default=None, ge=0, le=_DAY_S, description="The longest wait for a steady light.")

    def of_a_reading(self) -> dict[str, Any]:
        """The settings that change what is measured, and so bind a calibration or an unfinished run."""
        return self.model_dump(include={"settle_s", "samples", "dwell_s"})


class FilmSettings(Settings):
    """Makes a capture a film of a sample that may move."""

    frames: int = Field(ge=1, le=MAX_FRAMES)
    interval_s: float = Field(default=0, ge=0, le=_DAY_S, description="The least time from one frame to the next.")
    cycle: int = Field(default=32, ge=1, le=256, description="The most frames before the patterns repeat.")
    dark_s: float = Field(default=60, ge=0, description="For how long the film goes on without any light.")


class View(Settings):
    """How the image is presented: flipped, then turned anticlockwise, with a gain for each colour.

    `pixel_size_um` is the size in the scene of one pixel of the image, before it is turned.
    """

    flip_vertical: bool = False
    flip_horizontal: bool = False
    turn_degrees: Literal[0, 90, 180, 270] = 0
    white_balance: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    pixel_size_um: PixelSize | None = None

    @property
    def swaps_axes(self) -> bool:
        return self.turn_degrees in (90, 270)

    @property
    def turned_pixel_um(self) -> tuple[float, float] | None:
        """The height and the width of a pixel of the image as it is presented."""
        return self.pixel_size_um and (self.pixel_size_um[::-1] if self.swaps_axes else self.pixel_size_um)

    @property
    def unbalanced(self) -> Self:
        """The orientation alone, for masks and for pictures that have their colours already."""
        return self.model_copy(update={"white_balance": None})


class Simulation(Settings):
    """What the virtual bench holds. Real devices ignore it."""

    scene: str = "astronaut"
    seed: NonNegativeInt = 0
    flaws: dict[str, Any] = Field(default_factory=dict)


class FieldSimulation(Simulation):
    """`field` is where the scene and the light lie. By default that is the calibration's region, or else the file's."""

    field: Region | None = None
    clip: str | None = Field(default=None, description="A moving scene, which takes the place of `scene`.")
    clip_rate_hz: float = Field(default=1, gt=0, le=1e6, description="Its pictures in a second.")


class BenchConfig(Settings):
    """What every bench file has. Each camera adds its own sections in a subclass."""

    free_on_resume: ClassVar[set[str]] = {"sample", "view", "calibration", "simulation", *ROLES}
    """The sections that may differ when a run is resumed. The devices are compared by their binding."""

    camera: str
    sample: str = ""
    detector: DeviceEntry
    view: View = View()
    simulation: Simulation = Simulation()

    @property
    def device_entries(self) -> dict[Role, DeviceEntry]:
        """The entry of each device that the file names."""
        return {role: getattr(self, role) for role in ROLES if getattr(self, role, None) is not None}


ConfigT = TypeVar("ConfigT", bound=BenchConfig, covariant=True)


@dataclass(frozen=True)
class BenchFile(Generic[ConfigT]):
    """A checked bench file, its text, and the folder from which its relative paths start.

    `patterns` is an array that a script shows in place of those that the file names.
    """

    config: ConfigT
    text: str
    folder: Path
    patterns: NDArray[Any] | None = field(default=None, repr=False, compare=False)
