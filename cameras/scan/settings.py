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
    """The motor's position at the first pixel, and its travel to the next. Whole numbers give whole positions."""

    start: int | float = 0
    step: Annotated[int | float, AfterValidator(_not_zero)] = 1


class Scan(Settings):
    """`x` runs along the rows, and `y` down the columns. A `serpentine` scan takes every other row backwards."""

    x: Axis = Axis()
    y: Axis = Axis()
    serpentine: bool = True

    def position(self, row: int, column: int) -> tuple[float, float]:
        return self.x.start + column * self.x.step, self.y.start + row * self.y.step


class ScanRegion(Settings):
    size: Size = (32, 32)


class ScanTiming(Timing):
    """By default a scanner waits only as long as its test of the motors shows to be needed."""

    settle_s: float = Field(default=0.0, ge=0, le=60)


class ScanCalibration(Settings):
    """`cap` asks for the detector to be capped. The white target is read at `grid` by `grid` pixels."""

    cap: bool = True
    grid: int = Field(default=7, ge=1, le=64)


class ScanConfig(BenchConfig):
    """Without a `motor`, the detector's own board moves it."""

    motor: DeviceEntry | None = None
    region: ScanRegion = ScanRegion()
    scan: Scan = Scan()
    timing: ScanTiming = ScanTiming()
    colour: Literal["grey", "channels"] = "grey"
    calibration: ScanCalibration = ScanCalibration()


class ScanMetadata(Metadata):
    """`step` is the detector's finest step, once it has been measured."""

    serpentine: bool
    step: NonNegativeFloat = 0.0
