"""The bench file of a lensless camera."""

from pydantic import Field, PositiveInt

from codedlight.cameras.bare_sensor.settings import BareSensorConfig
from codedlight.config.base import Settings
from codedlight.config.lensless_options import Crop


class CalibrationSettings(Settings):
    """How the point-spread function is measured."""

    frames: int = Field(
        default=16,
        ge=2,
        le=256,
        description="The frames averaged at each exposure. The dark frame and the background take four times as many.",
    )
    exposures: int = Field(
        default=4, ge=1, le=8, description="The most exposures that are merged, each four times the one before."
    )
    longest_exposure_s: float = Field(default=2.0, gt=0, le=60, description="No exposure is longer.")
    point_px: PositiveInt | None = Field(
        default=None,
        description="The side of the screen's point, in screen pixels. By default one pixel of the image. A larger "
        "one gives more light, and a softer image.",
    )
    background: bool = Field(default=True, description="Measure the room's light, and take it off every capture.")
    psf: str | None = Field(
        default=None, description="A function that you have already: a picture of a point, or an earlier calibration."
    )


class LenslessConfig(BareSensorConfig):
    """Any diffuser or mask on a bare sensor.

    `region` is the part of the screen that becomes the field of view; the sensor sets the image's pixels. Without a
    `modulator`, calibration asks for a lamp.
    """

    binning: PositiveInt | None = Field(
        default=None,
        description="The pixels, or a mosaic's cells, to join each way. By default what is kept is at most 200 pixels "
        "long, and the whole at most 256.",
    )
    crop: Crop | None = Field(
        default=None,
        description="The part of the image to keep, in the sensor's pixels. Without a top and left it is in the "
        "middle. By default the screen's region, or else all.",
    )
    wide_scene: bool = Field(
        default=True,
        description="Also solve for a margin as wide as the pattern reaches, and then cut it off. `false` is quicker, "
        "but light from beyond the image's edges then spoils it.",
    )
    calibration: CalibrationSettings = CalibrationSettings()
