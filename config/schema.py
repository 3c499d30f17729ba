"""The sections of the bench file that the cameras share."""

from typing import Annotated, Any, Literal, Self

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
    def _settled(cls, given: Any) -> Any:
        """Take the order in any case. A raster has no pairs: the noise of all other pixels would bury the one."""
        if not isinstance(given, dict) or not isinstance(given.get("order"), str):
            return given
        order = given["order"].lower().replace("_", "-")
        return given | {"order": order} | ({"pairs": False} if order == "raster" and not given.get("file") else {})


class Timing(Settings):
    """How each reading is taken. The dwell follows from the detector unless a longer one is given."""

    settle_s: float = Field(default=500e-6, ge=0, le=10)
    samples: PositiveInt = 16
    dwell_s: PositiveFloat | None = None
    retries: int = Field(default=3, ge=0, le=100, description="How often a faulty block is taken again.")
    reconnect_s: float = Field(default=60, ge=0, description="How long to wait for a lost device.")
    warm_up_s: float | None = Field(default=None, ge=0, description="The longest wait for a steady light.")

    def of_a_reading(self) -> dict[str, Any]:
        """The settings that change what is measured, and so bind a calibration or an unfinished run."""
        return self.model_dump(include={"settle_s", "samples", "dwell_s"})


class View(Settings):
    """How the image is presented: flipped, then turned anticlockwise, with a gain for each colour."""

    flip_vertical: bool = False
    flip_horizontal: bool = False
    turn_degrees: Literal[0, 90, 180, 270] = 0
    white_balance: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None

    @property
    def unbalanced(self) -> Self:
        """The orientation alone, for masks and for pictures that have their colours already."""
        return self.model_copy(update={"white_balance": None})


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
