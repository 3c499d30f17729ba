"""What is wrong with a virtual FlatCam and its screen."""

from typing import Self

import numpy as np
from pydantic import Field

from codedlight.drivers.simulated.flaws import scattered
from codedlight.drivers.simulated.sensor_flaws import SENSOR_SPREADS, SensorFlaws, SensorSide

_SPREADS = {
    "rotation_deg": 0.4,
    "fall_off": 0.2,
    "shading": 0.2,
    "diffraction": 0.03,
    **SENSOR_SPREADS,
}


class FlatCamFlaws(SensorFlaws):
    """The nominal flaws; the defaults are those of an ordinary bench. Levels are fractions of full scale."""

    sensor: tuple[SensorSide, SensorSide] | None = Field(
        None, description="By default 6 x 7 pixels for each of the scene's, up to 1024 x 1280."
    )
    rotation_deg: float = Field(0.6, ge=0, le=10, description="Between mask and sensor, either way.")
    fall_off: float = Field(0.3, ge=0, le=0.8, description="The light lost from the scene's corners, as cos^4.")
    shading: float = Field(0.1, ge=0, le=0.8, description="The light lost at the sensor's corners.")
    diffraction: float = Field(0.3, ge=0, le=2, description="sqrt(wavelength x gap) of green light, in mask features.")
    blur_px: float = Field(0.8, ge=0, le=8, description="The sigma of further Gaussian blur, in sensor pixels.")
    ghost: float = Field(0.04, ge=0, le=1, description="A displaced, softer shadow from reflections, over the first.")

    def drawn(self, rng: np.random.Generator) -> Self:
        """The values of one actual bench, scattered around these."""
        actual = scattered(self, _SPREADS, rng)
        actual["rotation_deg"] *= int(rng.choice((-1, 1)))
        return self.model_copy(update=actual)
