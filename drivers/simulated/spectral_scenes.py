"""Scenes with a spectrum in every pixel: colour pictures that are given one, and cubes from files."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.simulated.scenes import fitted, load_scene
from codedlight.errors import InputError
from codedlight.pictures.cubes import linear_light
from codedlight.readings import Values

LINES_NM = (650.0, 540.0, 450.0)
"""The narrow lines of a picture's spectra. Each absorbs within one disc."""
DISCS = ((0.75, 0.25), (0.25, 0.75), (0.2, 0.2))
"""The middle of each disc, as shares of the height and the width."""
_DISC_RADIUS = 0.15
_LINE_SIGMA_NM = 3.0
_LINE_DEPTH = 0.8
_EDGES_NM = (490.0, 588.0, 720.0)  # between blue, green, red and the infrared
_EDGE_WIDTH_NM = 10.0
_MOST_PLANES = 16
_UNNAMED_NM = (400.0, 700.0)  # of the first and the last band, where a file does not say


@dataclass(frozen=True, eq=False)
class SpectralScene:
    """The reflectance ``planes @ spectra``. The bench then traces a few planes, and not every wavelength.

    Attributes
    ----------
    planes : ndarray, shape (height, width, count)
        From 0 to 1.
    spectra : ndarray, shape (count, wavelengths)
    wavelengths_nm : ndarray
        Rising. Beyond its ends the reflectance stays as it is there.
    """

    planes: Values
    spectra: Values
    wavelengths_nm: Values

    def spectra_at(self, wavelengths_nm: Values) -> Values:
        return np.array([np.interp(wavelengths_nm, self.wavelengths_nm, each) for each in self.spectra])

    @classmethod
    def of_picture(cls, rgb: Values) -> Self:
        """Give each colour a smooth spectrum that looks like it, and add an infrared plateau and three lines."""
        wavelengths_nm = np.arange(300, 1000, 0.5)
        above = [(1 + np.tanh((wavelengths_nm - edge) / (2 * _EDGE_WIDTH_NM))) / 2 for edge in _EDGES_NM]
        blue, green, red, infrared = -np.diff([np.ones_like(wavelengths_nm), *above, 0 * wavelengths_nm], axis=0)
        colours = np.array([red, green, blue])
        lines = np.exp(-(((wavelengths_nm - np.array(LINES_NM)[:, None]) / _LINE_SIGMA_NM) ** 2) / 2)
        light = linear_light(rgb)
        down, across = ((np.arange(side) + 0.5) / side for side in rgb.shape[:2])
        discs = np.dstack([np.hypot(down[:, None] - row, across - column) < _DISC_RADIUS for row, column in DISCS])
        planes = np.dstack([light, 0.3 + 0.6 * light[..., 0], light * discs])  # most dyes are pale in the infrared
        return cls(planes, np.vstack([colours, infrared, -_LINE_DEPTH * lines * colours]), wavelengths_nm)

    @classmethod
    def of_cube(cls, cube: Values, wavelengths_nm: Values) -> Self:
        """Keep a cube of few bands as it is. Of any other, keep the mean spectrum and the strongest components."""
        if cube.shape[2] <= _MOST_PLANES:
            return cls(cube, np.eye(cube.shape[2]), wavelengths_nm)
        mean = cube.mean((0, 1))
        varying = (cube - mean).reshape(-1, len(mean))
        components = np.linalg.svd(varying, full_matrices=False).Vh[: _MOST_PLANES - 1]
        scores = varying @ components.T
        lowest = scores.min(0)
        spans = np.ptp(scores, axis=0) + 1e-12
        planes = np.column_stack([np.ones(len(scores)), (scores - lowest) / spans]).reshape(*cube.shape[:2], -1)
        return cls(planes, np.vstack([mean + lowest @ components, spans[:, None] * components]), wavelengths_nm)


def load_spectral_scene(name: str | Path, shape: tuple[int, int]) -> SpectralScene:
    """Return the middle of a cube's file, or of any scene that `load_scene` takes, with this `shape`."""
    stored = _stored_cube(Path(name))
    if stored is None:
        return SpectralScene.of_picture(load_scene(name, shape, 3))
    cube, wavelengths_nm = stored
    if cube.ndim != 3 or not cube.size or wavelengths_nm.shape != cube.shape[2:]:
        raise InputError(
            f"The scene {str(name)!r} has a cube of {cube.shape} and {wavelengths_nm.size} wavelengths",
            "give (height, width, bands), and one wavelength for each band",
        )
    if wavelengths_nm.dtype.kind not in "fiu" or not np.all(np.diff(wavelengths_nm.astype(float), prepend=0) > 0):
        raise InputError(f"The wavelengths of the scene {str(name)!r} do not rise", "sort its bands")
    if cube.dtype.kind not in "fiub" or not np.all((cube >= 0) & (cube <= 1)):
        raise InputError(f"The scene {str(name)!r} has values outside 0 to 1", "scale it to a reflectance")
    small = np.dstack([fitted(cube[..., band].astype(float), shape)[0] for band in range(cube.shape[2])])
    return SpectralScene.of_cube(small.clip(0, 1), wavelengths_nm.astype(float))


def _stored_cube(path: Path) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Return the cube of a file and its wavelengths, or None for any other scene."""
    if path.suffix.lower() not in (".npy", ".npz") or not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            stored = np.load(file, allow_pickle=False)
            if not isinstance(stored, np.ndarray):
                return stored["cube"], stored["wavelengths_nm"]
    except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The scene {str(path)!r} cannot be read ({error})",
            "save it with `numpy.savez`, as the arrays `cube` and `wavelengths_nm`",
        ) from error
    if stored.ndim != 3 or stored.shape[2] in (1, 3):
        return None
    return stored, np.linspace(*_UNNAMED_NM, stored.shape[2])
