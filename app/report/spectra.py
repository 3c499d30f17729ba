"""The chart of a cube's spectra: those of the few areas that differ the most."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.linalg import qr
from scipy.ndimage import uniform_filter

from codedlight.app.report.charts import Chart
from codedlight.formats.images import viewable
from codedlight.formats.panels import PALETTE, label
from codedlight.reconstruction.result import Result

_AREAS = 4
_SIDE = 3  # pixels
_MOST_BANDS = 64  # by which the areas are chosen


def spectra_chart(result: Result) -> Chart | None:
    """None unless the image has more channels than colours."""
    if result.image.ndim != 3 or result.image.shape[2] <= 3 or not result.image.any():
        return None
    return Chart(2, partial(_draw, result))


def distinct_places(cube: NDArray[Any]) -> list[tuple[int, int]]:
    """Return the brightest area, then the one whose spectrum that explains least, and so on."""
    starts = np.linspace(0, cube.shape[2], min(cube.shape[2], _MOST_BANDS), endpoint=False).astype(np.intp)
    smooth = uniform_filter(np.add.reduceat(cube, starts, axis=2), (_SIDE, _SIDE, 1))
    order = qr(smooth.reshape(-1, len(starts)).T, mode="r", pivoting=True)[1]
    return [divmod(int(each), cube.shape[1]) for each in order[:_AREAS]]


def _draw(result: Result, where: Axes, spectra: Axes) -> None:
    cube = result.image
    bands = np.arange(cube.shape[2]) if result.wavelengths_nm is None else result.wavelengths_nm
    measured = np.where(cube.any((0, 1)), 1, np.nan)
    where.imshow(viewable(result), cmap="gray", vmin=0, vmax=1)
    where.set_axis_off()
    reach = _SIDE // 2
    for number, (row, column) in enumerate(distinct_places(cube)):
        colour = PALETTE[number % len(PALETTE)]
        area = cube[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1]
        spectra.plot(bands, area.mean((0, 1)) * measured, color=colour, linewidth=1, label=str(number + 1))
        mark = {"boxstyle": "circle", "facecolor": colour, "edgecolor": "white"}
        where.text(column, row, str(number + 1), color="white", ha="center", va="center", fontsize=8, bbox=mark)
    spectra.legend(frameon=False, fontsize=9, handlelength=1)
    label(where, "Where the spectra are from")
    label(spectra, "Their spectra", "band" if result.wavelengths_nm is None else "wavelength (nm)", "value")
