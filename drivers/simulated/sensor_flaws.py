"""What is wrong with the sensor and the screen of any virtual lensless bench."""

from abc import abstractmethod
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from codedlight.config.base import Settings
from codedlight.drivers.simulated.flaws import Defocus

SMALLEST_SIDE = 32
LARGEST_SIDE = 2048
SensorSide = Annotated[int, Field(ge=SMALLEST_SIDE, le=LARGEST_SIDE)]
SENSOR_SPREADS = {
    "light_level": 0.03,
    "offset": 0.2,
    "shot_noise": 0.1,
    "read_noise": 0.1,
    "gamma": 0.1,
    "black_level": 0.2,
    "stray_light": 0.2,
    "latency_s": 0.3,
}


class SensorFlaws(Settings):
    """Levels are fractions of full scale."""

    defocus: Defocus = 0.0
    pixel_gain: float = Field(0.005, ge=0, le=0.1, description="RMS of the gain from pixel to pixel.")
    hot_pixels: float = Field(2e-4, ge=0, le=0.01, description="The share of pixels with a large dark signal.")
    colour_spread: float = Field(0.3, ge=0, lt=1, description="The most by which red and blue respond below green.")
    light_level: float = Field(0.75, ge=0, description="Green's signal from a white screen in 50 ms.")
    offset: float = Field(0.02, ge=0, description="The sensor's output in the dark.")
    shot_noise: float = Field(0.002, ge=0, description="RMS at full-scale light; it goes as the root.")
    read_noise: float = Field(0.0007, ge=0, description="RMS at any light.")
    gamma: float = Field(2.2, ge=0.5, le=4, description="Of the screen; each primary's differs by up to 5 %.")
    black_level: float = Field(0.005, ge=0, description="The screen's black, over its white.")
    cross_talk: float = Field(0.12, ge=0, le=0.4, description="The most that a filter passes of another primary.")
    flicker: float = Field(0.1, ge=0, le=1, description="The depth of the backlight's ripple, at about 220 Hz.")
    stray_light: float = Field(0.02, ge=0, description="Light from around the screen, over that from its white.")
    latency_s: float = Field(0.06, ge=0, description="From a new picture until the screen can show it.")
    late_pictures: tuple[int, ...] = Field((), description="The pictures, from 0, that come a second late.")
    incomplete_frames: tuple[int, ...] = Field((), description="The frames, from 0, that are cut short on the cable.")

    @abstractmethod
    def drawn(self, rng: np.random.Generator) -> Self:
        """The values of one actual bench, scattered around these."""
