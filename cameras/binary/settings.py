"""The bench file of a dense binary sensor."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from codedlight.config.base import Settings
from codedlight.config.schema import BenchConfig, Simulation
from codedlight.patterns.thresholds import MAX_THRESHOLD, Spacing

Threshold = Annotated[int, Field(ge=1, le=MAX_THRESHOLD)]
MAX_FRAMES = 10_000_000  # 100 s of the fastest SPAD arrays
MAX_RUN_BYTES = 10**12
MAX_CALIBRATION_FRAMES = 1_000_000
MAX_LEVELS = 256
Frames = Annotated[int, Field(ge=1, le=MAX_FRAMES)]
Photons = Annotated[float, Field(ge=0, le=1e9)]


class Thresholds(Settings):
    """The tile of thresholds that repeats over the jots. Give a range of light to design it for, or a `file`."""

    low: Threshold = Field(default=1, description="The lowest threshold, in photons.")
    high: Threshold | None = Field(default=None, description="The highest threshold. By default `low`.")
    spacing: Spacing = Field(
        default="auto",
        description="`auto` is linear if the tile has room for every whole number of the range, and geometric if not.",
    )
    side: Annotated[int, Field(ge=1, le=256)] | None = Field(
        default=None,
        description="The jots along each side of the tile. By default those of a pixel, but at least 2 for a range.",
    )
    file: str | None = Field(default=None, description="Any other tile, as text, NPY, MAT, TIFF or PNG.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and self.model_fields_set != {"file"}:
            raise ValueError("give either `file` or a range")
        return self


class Sensor(Settings):
    """How jots make pixels."""

    oversampling: int = Field(default=1, ge=1, le=1024, description="The jots along each side of a pixel.")
    psf_sigma: float = Field(default=0.0, ge=0, description="The Gaussian blur of the lens, in jots. At most 8 pixels.")
    thresholds: Thresholds = Thresholds()


class CalibrationSettings(Settings):
    """The exposures in the dark and in even light."""

    frames: int = Field(
        default=1000,
        ge=10,
        le=MAX_CALIBRATION_FRAMES,
        description="The frames of each exposure. A fifth of them are held out, to report the error.",
    )
    levels: Annotated[tuple[Photons, ...], Field(max_length=MAX_LEVELS)] | None = Field(
        default=None,
        description="The light of each flat field, in photons per jot and frame. By default they suit the thresholds.",
    )


class LitSimulation(Simulation):
    """The light on the virtual sensor. Real devices ignore it."""

    photons: tuple[Photons, Annotated[Photons, Field(gt=0)]] = Field(
        default=(0, 10),
        description="The light of the scene's black and of its white, per jot and frame. If black is above 0, grey "
        "levels are decades. A radiance map stays linear, and black is then the least light that it has.",
    )


class BinaryConfig(BenchConfig):
    """A dense binary sensor, whose one-bit pixels are called jots."""

    sensor: Sensor = Sensor()
    frames: Frames | None = Field(
        default=None,
        description="The frames of a capture, at most 1 TB of them. Without it, a recording of any length is played "
        "to its end.",
    )
    frames_per_image: Frames | None = Field(
        default=None, description="Make a time series, with this many frames in each image."
    )
    calibration: CalibrationSettings = CalibrationSettings()
    simulation: LitSimulation = LitSimulation()
