"""What is wrong with a virtual lensless camera, its screen and its lamp."""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from codedlight.drivers.simulated.flaws import scattered
from codedlight.drivers.simulated.sensor_flaws import SENSOR_SPREADS, SensorFlaws, SensorSide

_SPREADS = {"field_variation": 0.2, "fall_off": 0.2, "lamp_level": 0.3, "room_light": 0.2, **SENSOR_SPREADS}


class LenslessFlaws(SensorFlaws):
    """The nominal flaws; the defaults are those of an ordinary bench. Lengths are in pixels of the sensor."""

    sensor: tuple[SensorSide, SensorSide] = (320, 384)
    optics: Literal["diffuser", "mask"] = Field("diffuser", description="Caustics, or the shadow of random holes.")
    aperture: float = Field(0.6, ge=0.1, le=1, description="The open share of each side of the sensor.")
    field: float = Field(0.6, ge=0.1, le=3, description="The share of the sensor's side that the scene spans.")
    grain_px: float = Field(5.0, ge=1, le=100, description="The size of the diffuser's bumps, or of the mask's holes.")
    blur_px: float = Field(0.8, ge=0, le=8, description="The sigma of the blur by diffraction.")
    gap_error: float = Field(0.0, ge=-0.9, le=4, description="The diffuser is too far from the sensor by this share.")
    depth_error: float = Field(0.0, ge=-0.2, le=0.2, description="The sample's pattern is larger by this share.")
    field_variation: float = Field(0.03, ge=0, le=1, description="How much further rays bend at the field's corners.")
    dispersion: float = Field(0.02, ge=0, le=0.3, description="How much further blue bends than green, and red less.")
    fall_off: float = Field(0.08, ge=0, le=0.8, description="The light lost from the field's corners.")
    lamp_px: float = Field(1.5, gt=0, le=30, description="The diameter of the lamp, as the sensor sees it.")
    lamp_level: float = Field(0.1, gt=0, description="The lamp's light, over that of a white scene.")
    lamp_colour: tuple[float, float, float] = Field((1.0, 1.0, 1.0), description="Its red, green and blue.")
    room_light: float = Field(0.05, ge=0, description="Light from the room during a capture, over a white scene's.")
    stray_light: float = Field(0.0005, ge=0, description="What is left of it in the darkened room.")
    black_level: float = Field(0.0005, ge=0, description="The screen's black, over its white.")
    shot_noise: float = Field(0.005, ge=0, description="RMS at full-scale light; it goes as the root.")
    read_noise: float = Field(0.0003, ge=0, description="RMS at any light.")
    pixel_gain: float = Field(0.002, ge=0, le=0.1, description="RMS of the gain from pixel to pixel.")

    def drawn(self, rng: np.random.Generator) -> Self:
        return self.model_copy(update=scattered(self, _SPREADS, rng))
