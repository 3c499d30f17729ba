"""What the bench file and the runs of every lensless camera have."""

from typing import Literal

from pydantic import Field

from codedlight.config.lensless_options import Crop
from codedlight.config.schema import BenchConfig, DeviceEntry, Region
from codedlight.formats import Metadata


class BareSensorConfig(BenchConfig):
    """The bench file of a sensor behind a mask or a diffuser."""

    modulator: DeviceEntry | None = Field(default=None, description="A `screen`. Only calibration needs it.")
    region: Region = Region()
    frames: int = Field(
        8, ge=1, le=4096, description="The raw frames in a capture. All are stored, and their mean is reconstructed."
    )


class LenslessMetadata(Metadata):
    """A separable model needs the sensor's `bayer` order and `full_scale`; a convolution its `dark` and `binning`.

    A convolution has `bayer` if its frame is a mosaic, and `crop` if only a part of its image is kept. If it was
    taken on a bench, it also has `full_scale`, `exposure_s` and `wide_scene`.
    """

    model: Literal["separable", "convolution"]
    bayer: str = ""
    full_scale: int = 0
    exposure_s: float = 0.0
    dark: float = 0.0
    binning: int = 1
    crop: Crop | None = None
    wide_scene: bool = False
