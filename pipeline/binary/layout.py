"""How the frames of a run are to be read: the part of its header that captures and imports share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.patterns.thresholds import checked_geometry, checked_thresholds
from codedlight.pipeline.importing.arrays import read_named
from codedlight.pipeline.storage.images import SUFFIXES, read_image

MAX_SERIES_PIXELS = 1 << 27


@dataclass(frozen=True, eq=False)
class Layout:
    """The sensor's jots and optics, its tile of thresholds by design, and the frames of each image of a series."""

    jots: tuple[int, int]
    oversampling: int
    psf_sigma: float
    thresholds: NDArray[np.int32]
    frames_per_image: int | None

    def __post_init__(self) -> None:
        if self.oversampling > min(self.jots):
            raise InputError(f"An oversampling of {self.oversampling} exceeds the sensor's {self.jots} jots; lower it.")
        checked_geometry(self.shape, self.oversampling, self.psf_sigma)

    @property
    def shape(self) -> tuple[int, int]:
        """The image's pixels. Jots that fill no whole pixel are left out."""
        return self.jots[0] // self.oversampling, self.jots[1] // self.oversampling

    def images(self, frames: int) -> int:
        """Return how many images so many frames make, or refuse a series that would not fit in memory."""
        images, most = -(-frames // (self.frames_per_image or frames)), MAX_SERIES_PIXELS // np.prod(self.shape)
        if images > most:
            raise InputError(
                f"{frames:,} frames make {images:,} images, and the limit at this size is {most:,}; "
                f"take {-(-frames // most):,} frames or more for each image."
            )
        return images

    def settings(self) -> dict[str, Any]:
        return {**vars(self), "thresholds": self.thresholds.tolist()}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        stored = {name: settings[name] for name in cls.__dataclass_fields__}
        stored.update(jots=tuple(stored["jots"]), thresholds=checked_thresholds(stored["thresholds"]))
        return cls(**stored)


def read_thresholds(path: Path) -> NDArray[np.int32]:
    """Read a tile from a text, NPY, MAT, TIFF or PNG file."""
    values = read_image(path) if path.suffix.lower() in SUFFIXES else read_named(path, "--thresholds", "point").values
    try:
        return checked_thresholds(values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
