"""Moves what was measured on one grid of pixels or channels to another."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.readings import Values

_SAME_NM = 1e-6  # far above rounding, and far below the distance between two pixels


class Axis(NamedTuple):
    """Where so many new `pixels` lie along one side of an old grid, in old pixels from its first edge."""

    start: float
    step: float
    pixels: int

    @property
    def edges(self) -> Values:
        return self.start + self.step * np.arange(self.pixels + 1.0)


def regridded(light: Values, rows: Axis, columns: Axis) -> Values:
    """Return the `light` (height, width, channels) of each new pixel. A whole old pixel adds exactly its own.

    Within an old pixel the light is shared out along a spline, because a beam has no steps at the pixels' edges.
    """
    down, across = (
        _shares(axis, old).astype(light.dtype) for axis, old in zip((rows, columns), light.shape[:2], strict=True)
    )
    return across @ np.tensordot(down, light, 1)


def _shares(axis: Axis, old: int) -> Values:
    """The matrix (new, old), from a spline through the running sum of the old pixels."""
    running_sums = np.tri(old + 1, old, -1)
    spline = scipy.interpolate.make_interp_spline(np.arange(old + 1), running_sums, min(3, old))
    return np.diff(spline(axis.edges), axis=0)


def mean_weights(axis: Axis, old: int) -> Values:
    """Return the matrix (new, `old`) that averages a picture over the area of each new pixel."""
    edges = axis.edges[:, None]
    covered: Values = np.diff(np.clip(np.arange(old + 1.0), edges[:-1], edges[1:]))
    return covered / axis.step


def merged_channels(old_nm: Values, new_nm: Values) -> NDArray[np.intp] | None:
    """Return the old channels (new, members) of which each new one is the mean, or None if there are none such.

    The new channels must be neighbouring groups of one size. They are recognised by their mean wavelengths.
    """
    sums = np.append(0, np.cumsum(old_nm))
    fitting = []
    for size in range(1, len(old_nm) // len(new_nm) + 1):
        means_nm = (sums[size:] - sums[:-size]) / size
        firsts = np.abs(means_nm - new_nm[0]).argmin() + size * np.arange(len(new_nm))
        if firsts[-1] < len(means_nm) and np.abs(means_nm[firsts] - new_nm).max() < _SAME_NM:
            fitting.append(firsts[:, None] + np.arange(size))
    return fitting[0] if len(fitting) == 1 else None
