"""The bench file of a FlatCam."""

from pydantic import Field, field_validator

from codedlight.cameras.bare_sensor.settings import BareSensorConfig
from codedlight.config.base import Settings
from codedlight.config.schema import FieldSimulation, Region

SMALLEST_SIDE, LARGEST_SIDE = 8, 512


class CalibrationSettings(Settings):
    """Stripes on the screen give the mask's matrices, and pictures refine them."""

    frames: int = Field(
        default=2,
        ge=1,
        le=256,
        description="The frames averaged for each stripe pattern. The other steps take multiples of it.",
    )
    pictures: int = Field(
        default=32, ge=0, le=128, description="The pictures for the refinement: at least 8, or 0 for stripes alone."
    )
    picture_folder: str | None = Field(
        default=None, description="Your own pictures. By default, crops of eight that come with scikit-image."
    )
    terms: int = Field(default=3, ge=1, le=4, description="The most separable terms in the model.")

    @field_validator("pictures")
    @classmethod
    def _enough(cls, count: int) -> int:
        if 0 < count < 8:
            raise ValueError("a refinement needs at least 8; give 0 for stripes alone")
        return count


class FlatCamConfig(BareSensorConfig):
    """A separable mask on a bare Bayer sensor. `region` places the image on the screen, with 8 to 512 pixels a side."""

    calibration: CalibrationSettings = CalibrationSettings()
    simulation: FieldSimulation = FieldSimulation()

    @field_validator("region")
    @classmethod
    def _supported(cls, region: Region) -> Region:
        if min(region.size) < SMALLEST_SIDE or max(region.size) > LARGEST_SIDE:
            raise ValueError(f"a FlatCam's `size` is {SMALLEST_SIDE} to {LARGEST_SIDE} pixels on each side")
        return region
