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
    driver: str = Field(description="The driver's name.")
    simulated: bool = Field(
        default=False,
        description="Run the driver on its emulator, with nothing attached. All devices of a bench are simulated, or "
        "none.",
    )


class Region(Settings):
    """The pixels of the image, and where they lie on the modulator."""

    size: Size = Field(default=(64, 64), description="The rows and columns of the image, such as `64x48`.")
    pitch: Size | None = Field(
        default=None,
        description="The mirrors, or screen pixels, along each side of a pixel. By default the most that fit.",
    )
    top: NonNegativeInt | None = Field(
        default=None, description="The first row of mirrors, from 0. By default centred."
    )
    left: NonNegativeInt | None = Field(
        default=None, description="The first column of mirrors, from 0. By default centred."
    )


class Timing(Settings):
    """How each reading is taken, and how long to wait after a fault."""

    settle_s: float = Field(default=500e-6, ge=0, le=10, description="The wait after each trigger, before the reading.")
    samples: int = Field(
        default=16,
        ge=1,
        le=1_000_000,
        description="The samples averaged in each reading, at most what the detector can take. Unless it is set, a "
        "camera or a spectrometer takes 1. So does a function, a board or a VISA meter, or 4 under a screen.",
    )
    dwell_s: float | None = Field(
        default=None,
        gt=0,
        le=3600,
        description="The time for each pattern. By default it follows from the detector. One that is too short is "
        "refused.",
    )
    retries: int = Field(
        default=3,
        ge=0,
        le=100,
        description="How often a faulty block is taken again, and a failing device opened again.",
    )
    reconnect_s: float = Field(default=60, ge=0, le=_DAY_S, description="How long to wait for a lost device.")
    warm_up_s: float | None = Field(
        default=None,
        ge=0,
        le=_DAY_S,
        description="The longest wait for a steady light; 0 for none. By default 1800 before a long run, and none "
        "before a short run or a film. A scan does not wait.",
    )

    def of_a_reading(self) -> dict[str, Any]:
        """The settings that change what is measured, and so bind a calibration or an unfinished run."""
        return self.model_dump(include={"settle_s", "samples", "dwell_s"})


class FilmSettings(Settings):
    """With this section, every capture is a film of a sample that may move."""

    frames: int = Field(ge=1, le=MAX_FRAMES, description="How many frames. `record` can be given another number.")
    interval_s: float = Field(
        default=0,
        ge=0,
        le=_DAY_S,
        description="For a time lapse: a frame starts every so many seconds, or as soon as the last is done. "
        "`record` can be given another interval.",
    )
    cycle: int = Field(
        default=32,
        ge=1,
        le=256,
        description="The most frames before the patterns repeat. With 1, every frame shows the same.",
    )
    dark_s: float = Field(default=60, ge=0, description="For how long the film goes on without any light.")


class View(Settings):
    """How the image is presented: flipped first, and then turned."""

    flip_vertical: bool = Field(default=False, description="Swap top and bottom.")
    flip_horizontal: bool = Field(default=False, description="Swap left and right.")
    turn_degrees: Literal[0, 90, 180, 270] = Field(default=0, description="Turn it anticlockwise.")
    white_balance: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = Field(
        default=None, description="The gains for red, green and blue."
    )
    pixel_size_um: PixelSize | None = Field(
        default=None,
        description="The size of a pixel in the scene: one number, or height x width before the turn. It gives scale "
        "bars, and lengths in micrometres.",
    )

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

    scene: str = Field(
        default="astronaut",
        description="A picture file, or `astronaut`, `bars`, `brick`, `camera`, `chelsea`, `coffee`, `points`, "
        "`rocket` or `text`. For a spectrometer also a cube, as .npz or .npy.",
    )
    seed: NonNegativeInt = Field(default=0, description="Draws the flaws and the noise.")
    flaws: dict[str, Any] = Field(
        default_factory=dict, description="The flaws that differ from those of an ordinary bench."
    )


class FieldSimulation(Simulation):
    """What the virtual bench holds, and where. Real devices ignore it."""

    field: Region | None = Field(
        default=None,
        description="Where the scene and the light lie. By default the calibration's region, or else `region`.",
    )
    clip: str | None = Field(
        default=None,
        description="For a camera with patterns: a moving scene in place of `scene`. It is `ball`, `pan`, or a .npy "
        "or TIFF stack.",
    )
    clip_rate_hz: float = Field(default=1, gt=0, le=1e6, description="The clip's pictures in a second.")


class BenchConfig(Settings):
    """What every bench file has. Each camera adds its own sections in a subclass."""

    free_on_resume: ClassVar[set[str]] = {"sample", "view", "calibration", "simulation", *ROLES}
    """The sections that may differ when a run is resumed. The devices are compared by their binding."""

    camera: str = Field(
        description="`spc`, `lisens`, `flatcam`, `lensless`, `binary`, `scan`, or one that a package adds."
    )
    sample: str = Field(default="", description="Free text, which is kept in the run.")
    detector: DeviceEntry = Field(description="The device that reads the light.")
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
