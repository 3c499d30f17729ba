"""The bench file of a LiSens camera."""

from typing import Literal

from pydantic import Field, field_validator

from codedlight.cameras.patterned.settings import PatternedConfig
from codedlight.config.base import Settings
from codedlight.config.schema import Region, Timing

LEAST_SIZE = (4, 16)
MOST_COLUMNS = 2048


class CalibrationSettings(Settings):
    """How the white target is measured."""

    bands: int = Field(
        default=16,
        ge=2,
        le=64,
        description="The groups of rows on which the light is measured, rounded down to a power of two. Each takes "
        "two frames.",
    )


class LineTiming(Timing):
    """A sample is a whole frame of the sensor, so few are needed."""

    samples: int = Field(
        default=4,
        ge=1,
        le=4096,
        description="The frames averaged in each reading. Unless it is set, an area camera takes 1, and a function 1, "
        "or 4 under a screen.",
    )


class LisensConfig(PatternedConfig):
    """A line sensor behind a modulator. The region has at least 4 rows, and 16 to 2,048 columns."""

    timing: LineTiming = LineTiming()
    colour: Literal["grey", "leds", "filters"] = Field(
        default="grey",
        description="`leds` and `filters` take red, green and blue in turn. Each colour is calibrated apart.",
    )
    second_channel: None = Field(default=None, description="A line sensor has no second channel.")
    photons: None = Field(default=None, description="A line sensor counts no photons.")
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
