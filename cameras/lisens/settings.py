"""The bench file of a LiSens camera."""

from typing import Literal

from pydantic import Field, field_validator

from codedlight.cameras.patterned.settings import PatternedConfig
from codedlight.config.base import Settings
from codedlight.config.schema import Region, Timing

LEAST_SIZE = (4, 16)
MOST_COLUMNS = 2048


class CalibrationSettings(Settings):
    """`bands` is the number of groups of rows on which the light is measured; each takes two frames."""

    bands: int = Field(default=16, ge=2, le=64)


class LineTiming(Timing):
    """A sample is a whole frame of the sensor, so few are needed."""

    samples: int = Field(default=4, ge=1, le=4096)


class LisensConfig(PatternedConfig):
    timing: LineTiming = LineTiming()
    colour: Literal["grey", "leds", "filters"] = "grey"
    second_channel: None = None
    photons: None = None
    calibration: CalibrationSettings = CalibrationSettings()

    @field_validator("region")
    @classmethod
    def _fits_a_line(cls, region: Region) -> Region:
        rows, columns = region.size
        if rows < LEAST_SIZE[0] or not LEAST_SIZE[1] <= columns <= MOST_COLUMNS:
            raise ValueError(
                f"the size is {rows} x {columns}; LiSens needs at least {LEAST_SIZE[0]} rows, and {LEAST_SIZE[1]} to "
                f"{MOST_COLUMNS} columns"
            )
        return region
