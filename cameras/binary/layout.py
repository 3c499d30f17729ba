"""How the frames of a binary sensor are to be read: the metadata of its runs."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.formats import Metadata
from codedlight.patterns.thresholds import checked_geometry, checked_thresholds
from codedlight.readings import Values

MAX_SERIES_PIXELS = 1 << 27


class SensorLayout(Metadata):
    """The sensor's jots and optics, its tile of thresholds by design, and the frames of each image of a series.

    A capture also has the number of its `frames`, and the path of any `recording` that it plays.
    """

    jots: tuple[int, int]
    oversampling: int
    psf_sigma: float
    thresholds: list[list[int]]
    frames_per_image: int | None
    frames: int = 0
    recording: str | None = None

    def checked(self) -> Self:
        if self.oversampling > min(self.jots):
            raise InputError(
                f"An oversampling of {self.oversampling} exceeds the sensor's {self.jots} jots", "lower it"
            )
        checked_geometry(self.shape, self.oversampling, self.psf_sigma)
        return self

    @property
    def shape(self) -> tuple[int, int]:
        """The image's pixels. Jots that fill no whole pixel are left out."""
        return self.jots[0] // self.oversampling, self.jots[1] // self.oversampling

    @property
    def tile(self) -> NDArray[np.int32]:
        return checked_thresholds(self.thresholds)

    def pixel_means(self, jots: NDArray[Any]) -> Values:
        """Average a value of each jot over each pixel."""
        height, width = self.shape
        side = self.oversampling
        return jots[: height * side, : width * side].reshape(height, side, width, side).mean((1, 3))

    def images(self, frames: int) -> int:
        """Return how many images so many frames make, or refuse a series that would not fit in memory."""
        images = math.ceil(frames / (self.frames_per_image or frames))
        most = MAX_SERIES_PIXELS // math.prod(self.shape)
        if images > most:
            raise InputError(
                f"{frames:,} frames make {images:,} images, and the limit at this size is {most:,}",
                f"take {math.ceil(frames / most):,} frames or more for each image",
            )
        return images
