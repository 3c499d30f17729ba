"""The sections of the bench file that the cameras share."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from codedlight.config.base import Settings
from codedlight.patterns import Order
from codedlight.patterns.sets import MAX_SIDE


def _two_numbers(value: Any) -> Any:
    """Let a size be written as 64, 64x48 or [64, 48]."""
    parts = value.lower().replace("\N{MULTIPLICATION SIGN}", "x").split("x") if isinstance(value, str) else value
    parts = parts if isinstance(parts, list | tuple) else [parts]
    return [parts[0], parts[0]] if len(parts) == 1 else parts


Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Size = Annotated[tuple[Side, Side], BeforeValidator(_two_numbers)]
"""Rows, then columns."""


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


class PatternSettings(Settings):
    """Which patterns to show. `file` names a .npy of the user's own masks, and replaces `order`."""

    order: Literal[Order, "fourier", "raster"] = "zigzag"
    ratio: PositiveFloat | None = None
    pairs: bool = True
    seed: NonNegativeInt = 0
    file: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _raster_has_no_pairs(cls, given: Any) -> Any:
        """The complement of one pixel is all the others, whose noise would bury it."""
        scanned = isinstance(given, dict) and given.get("order") == "raster" and not given.get("file")
        return given | {"pairs": False} if scanned else given


class Timing(Settings):
    """How each reading is taken. The dwell follows from the detector unless a longer one is given."""

    settle_s: float = Field(default=500e-6, ge=0, le=10)
    samples: PositiveInt = 16
    dwell_s: PositiveFloat | None = None


class View(Settings):
    """How the image is presented: flipped, then turned anticlockwise, with a gain for each colour."""

    flip_vertical: bool = False
    flip_horizontal: bool = False
    turn_degrees: Literal[0, 90, 180, 270] = 0
    white_balance: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None


class Simulation(Settings):
    """What the virtual bench holds. Real devices ignore it."""

    scene: str = "astronaut"
    seed: NonNegativeInt = 0
    flaws: dict[str, Any] = Field(default_factory=dict)


class BenchConfig(Settings):
    """What every bench file has."""

    camera: str
    sample: str = ""
    detector: DeviceEntry
    view: View = View()
    simulation: Simulation = Simulation()


class PatternedConfig(BenchConfig):
    """A camera that reads a detector behind binary patterns."""

    modulator: DeviceEntry
    region: Region = Region()
    patterns: PatternSettings = PatternSettings()
    timing: Timing = Timing()
    colour: Literal["grey", "leds", "filters", "channels"] = "grey"
