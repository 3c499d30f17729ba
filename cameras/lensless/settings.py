"""The bench file of a lensless camera."""

from pydantic import Field, PositiveInt

from codedlight.cameras.bare_sensor.settings import BareSensorConfig
from codedlight.config.base import Settings
from codedlight.config.lensless_options import Crop


class CalibrationSettings(Settings):
    """How the point-spread function is measured, or else the file `psf` that has it."""

    frames: int = Field(default=16, ge=2, le=256, description="Averaged at each exposure.")
    exposures: int = Field(default=4, ge=1, le=8, description="The most that are merged.")
    longest_exposure_s: float = Field(default=2.0, gt=0, le=60)
    point_px: PositiveInt | None = Field(default=None, description="The side of the screen's point, in its pixels.")
    background: bool = Field(default=True, description="Whether the room's light is measured, and taken off captures.")
    psf: str | None = Field(default=None, description="A picture of a point, or an earlier calibration.")


class LenslessConfig(BareSensorConfig):
    """Without a `modulator`, a lamp calibrates it. `binning` and `crop` are those of an import.

    With `wide_scene`, light may come from further out than the image reaches.
    """

    binning: PositiveInt | None = None
    crop: Crop | None = None
    wide_scene: bool = True
    calibration: CalibrationSettings = CalibrationSettings()
