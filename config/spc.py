"""The bench file of a single-pixel camera."""

from typing import Literal

from pydantic import PositiveInt

from codedlight.config.base import Settings
from codedlight.config.schema import PatternedConfig


class CalibrationSettings(Settings):
    """`cap` asks for the detector to be capped once, which tells the electronic offset from stray light."""

    cap: bool = False
    repeats: PositiveInt = 4


class Config(PatternedConfig):
    """With `complements: auto` the modulator inverts a block, if that proves sound, and is not sent it twice."""

    complements: Literal["auto", "uploaded"] = "auto"
    accept_flicker: bool = False
    calibration: CalibrationSettings = CalibrationSettings()
