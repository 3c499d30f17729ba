"""Spectral cubes: one that is kept as a few planes, and the colours in which an eye would see any."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

# The CIE 1931 observer as Wyman, Sloan and Shirley (2013) fit it: height, peak, and the widths below and above, in nm.
_LOBES = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
_SRGB_OF_XYZ = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
_VISIBLE_NM = np.arange(380.0, 781.0)
_PRIMARIES_NM = np.array([610.0, 540.0, 450.0])
_NEAR_NM = 30.0  # without a band this near to each primary, a colour would be a guess
_GAMMA = 2.2


@dataclass(frozen=True, eq=False)
class MixedCube:
    """The cube ``planes @ spectra``, which takes little room however many bands it has. NumPy treats it as that array.

    Attributes
    ----------
    planes : ndarray, shape (height, width, count)
    spectra : ndarray, shape (count, bands)
    """

    planes: NDArray[np.float64]
    spectra: NDArray[np.float64]

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.planes.shape[:2], self.spectra.shape[1]

    @property
    def nbytes(self) -> int:
        return self.planes.nbytes + self.spectra.nbytes

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.planes @ self.spectra, dtype)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        return np.asarray(self)[index]


def linear_light(picture: NDArray[np.float64]) -> NDArray[np.float64]:
    """Undo the gamma of a picture in 0..1. `true_colour` applies it again."""
    return picture**_GAMMA


def true_colour(reflectance: NDArray[Any], wavelengths_nm: ArrayLike) -> NDArray[np.float64] | None:
    """Render a cube as sRGB in 0..1, with a reflectance of 1 as white. Returns None unless it spans blue to red.

    Bands that are zero everywhere were not measured, and are filled in from their neighbours.
    """
    measured = np.flatnonzero(reflectance.any((0, 1)))
    measured = measured[np.argsort(np.asarray(wavelengths_nm)[measured])]
    bands_nm = np.asarray(wavelengths_nm)[measured]
    if np.abs(bands_nm[:, None] - _PRIMARIES_NM).min(0, initial=np.inf).max() > _NEAR_NM:
        return None
    visible_nm = np.union1d(_VISIBLE_NM, bands_nm)  # so that every band counts, however narrow
    nearest = np.rint(np.interp(visible_nm, bands_nm, np.arange(len(bands_nm)))).astype(np.intp)
    weights = np.zeros((reflectance.shape[2], 3))
    np.add.at(weights, measured[nearest], _observer(visible_nm) @ _SRGB_OF_XYZ.T * np.gradient(visible_nm)[:, None])
    return np.clip(reflectance @ (weights / weights.sum(0)), 0, 1) ** (1 / _GAMMA)


def colour_of_light(cube: NDArray[Any], wavelengths_nm: ArrayLike) -> NDArray[np.float64] | None:
    """Like `true_colour`, for a cube in any unit. Its brightest colours are scaled to 1."""
    colours = true_colour(cube / (np.abs(cube).max() or 1), wavelengths_nm)
    return None if colours is None else np.minimum(colours / (np.quantile(colours, 0.998) or 1), 1)


def _observer(wavelengths_nm: NDArray[np.float64]) -> NDArray[np.float64]:
    """The colour-matching functions X, Y and Z, as (wavelengths, 3)."""

    def lobe(height: float, peak_nm: float, below_nm: float, above_nm: float) -> NDArray[np.float64]:
        width_nm = np.where(wavelengths_nm < peak_nm, below_nm, above_nm)
        return height * np.exp(-(((wavelengths_nm - peak_nm) / width_nm) ** 2) / 2)

    return np.column_stack([np.sum([lobe(*each) for each in lobes], axis=0) for lobes in _LOBES])
