"""The bench file of a single-pixel camera."""

from typing import Literal

from pydantic import Field

from codedlight.cameras.patterned.settings import PatternedConfig
from codedlight.config.base import Settings


class CalibrationSettings(Settings):
    """How the white target is measured."""

    cap: bool = Field(
        default=False,
        description="Also measure with the detector capped, which tells the electronic offset from stray light.",
    )
    repeats: int = Field(default=4, ge=1, le=1000, description="How often each block of the flat field is replayed.")


class SinglePixelConfig(PatternedConfig):
    """A single-pixel camera: one detector gathers all the light behind each pattern."""

    free_on_resume = PatternedConfig.free_on_resume | {"complements", "accept_flicker"}
    complements: Literal["auto", "uploaded"] = Field(
        default="auto",
        description="With `auto` the DMD inverts a block to show its complements, where that is sound and faster. "
        "With `uploaded` it never does.",
    )
    accept_flicker: bool = Field(
        default=False, description="Capture under a flickering light, which makes the image noisy."
    )
    calibration: CalibrationSettings = CalibrationSettings()
