"""The bench file and the run metadata of a raster scanner."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat

from codedlight.config.base import Settings
from codedlight.config.schema import BenchConfig, DeviceEntry, Size, Timing
from codedlight.formats import Metadata


def _not_zero(step: float) -> float:
    if not step:
        raise ValueError("a step cannot be zero")
    return step


class Axis(Settings):
    """The positions of one motor, in its own unit. Whole numbers give whole positions."""

    start: int | float = Field(default=0, description="The position of the first pixel.")
    step: Annotated[int | float, AfterValidator(_not_zero)] = Field(
        default=1, description="The travel to the next pixel. It may be negative, but not zero."
    )


class Scan(Settings):
    """Where the motors go. `x` runs along the rows, and `y` down the columns."""

    x: Axis = Axis()
    y: Axis = Axis()
    serpentine: bool = Field(default=True, description="Take every other row backwards.")

    def position(self, row: int, column: int) -> tuple[float, float]:
        return self.x.start + column * self.x.step, self.y.start + row * self.y.step


class ScanRegion(Settings):
    """The pixels that are visited."""

    size: Size = Field(default=(32, 32), description="Their rows and columns, such as `32x48`.")


class ScanTiming(Timing):
    """By default a scanner waits only as long as its test of the motors shows to be needed."""

    settle_s: float = Field(
        default=0.0,
        ge=0,
        le=60,
        description="The least wait after a move of one pixel. A longer move waits in proportion.",
    )


class ScanCalibration(Settings):
    """The offset is measured with the cap on, and the response on a white target."""

    cap: bool = Field(default=True, description="Ask for the detector to be capped.")
    grid: int = Field(default=7, ge=1, le=64, description="How many pixels along each side see the white target.")


class ScanConfig(BenchConfig):
    """Two motors point one detector at one pixel after another, or move the sample under it."""

    motor: DeviceEntry | None = Field(
        default=None, description="The motors. Without it, the detector's own board moves them."
    )
    region: ScanRegion = ScanRegion()
    scan: Scan = Scan()
    timing: ScanTiming = ScanTiming()
    colour: Literal["grey", "channels"] = Field(
        default="grey", description="`channels` gives the virtual bench a coloured scene."
    )
    calibration: ScanCalibration = ScanCalibration()


class ScanMetadata(Metadata):
    """`step` is the detector's finest step, once it has been measured."""

    serpentine: bool
    step: NonNegativeFloat = 0.0
