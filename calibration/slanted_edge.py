"""Finds a straight edge in a picture and measures its blur.

Lengths are in the unit of `pitch`, the height and the width of a pixel. A slanted edge crosses each row at another
phase, so its pixels sample the profile across it more finely than their own pitch.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize, special

from codedlight.errors import InputError
from codedlight.readings import Values

Box = tuple[int, int, int, int]
"""Top, left, bottom and right, as in a slice."""
LEAST_SIDE = 8
_SIDES = (48, 32, 20, 14)  # of the boxes that the search tries
_TRIED = 4  # boxes of each side
_WORST_MISFIT = 0.08  # RMS, of the step
_REACH = 3.0  # standard deviations of the blur that the box must hold on both sides
_WIDEST_GAP = 0.75  # between samples of the profile, in standard deviations of the blur
_BINS = 4  # to a pixel, as in ISO 12233


@dataclass(frozen=True, repr=False)
class Edge:
    """A step, blurred by a Gaussian of `sigma`, as fitted to a `box`.

    Attributes
    ----------
    distances, levels : ndarray
        Of each pixel: how far it is from the edge, and its value from 0 on one side to 1 on the other.
    misfit : float
        The RMS of what the fit leaves over, as a share of the step.
    pixel : float
        The width of a pixel across the edge.
    slant_degrees : float
        From the nearer of the rows and the columns.
    """

    box: Box
    sigma: float
    pixel: float
    slant_degrees: float
    distances: Values
    levels: Values
    misfit: float

    @property
    def fault(self) -> str:
        """Why it cannot be measured, or nothing."""
        if not self.misfit < _WORST_MISFIT:
            return "it holds no single straight edge between two even areas, or too much noise"
        if min(-self.distances.min(), self.distances.max()) < _REACH * self.sigma:
            return "it is too small for the blur"
        near = np.sort(self.distances[np.abs(self.distances) < _REACH * self.sigma])
        if len(near) < 2 or np.diff(near).max() > _WIDEST_GAP * self.sigma:
            return "its edge is not slanted, or is sharper than a pixel can be"
        return ""

    def transfer(self) -> tuple[Values, Values]:
        """Return frequencies up to one cycle a pixel, and the MTF. This does not assume that the blur is Gaussian."""
        pixel = self.pixel
        step = pixel / _BINS
        reach = min(-self.distances.min(), self.distances.max(), max(8 * self.sigma, 4 * pixel))
        bins = np.round(self.distances / step)
        filled = np.unique(bins)
        places, means = (ndimage.mean(each, bins, filled) for each in (self.distances, self.levels))
        grid = step * np.arange(-(reach // step), reach // step + 1)
        middles = grid[1:] - step / 2
        taper = np.clip(2 - 2 * np.abs(middles) / reach, 0, 1)
        spread = np.diff(np.interp(grid, places, means)) * taper
        frequencies = np.linspace(0, 1 / pixel, 201)
        transfer = np.abs(np.exp(-2j * np.pi * frequencies[:, None] * middles) @ spread)
        return frequencies, transfer / transfer[0] / np.sinc(frequencies * step) ** 2  # less the bins and the diff


def fitted_edge(picture: Values, box: Box, pitch: tuple[float, float]) -> Edge:
    """Fit the edge in a box of a grey picture."""
    top, left, bottom, right = box
    values = picture[top:bottom, left:right]
    values = (values - values.mean()) / (np.ptp(values) or 1)
    unit = min(pitch)
    down, across = (each * size / unit for each, size in zip(np.indices(values.shape), pitch, strict=True))
    slope_down, slope_across = np.gradient(ndimage.gaussian_filter(values, 1), *pitch)
    angle = np.angle(np.sum((slope_across + 1j * slope_down) ** 2)) / 2
    weights = (slope_down**2 + slope_across**2) ** 2 + 1e-300
    down -= np.average(down, weights=weights)
    across -= np.average(across, weights=weights)

    def profile(shape: Values) -> tuple[Values, Values, Values]:
        """The distances, the step that they should show, and the best step and level for it."""
        distances = (across * math.cos(shape[0]) + down * math.sin(shape[0]) - shape[1]).ravel()
        rise = special.ndtr(distances / shape[2])
        return distances, rise, np.linalg.lstsq(np.stack([rise, np.ones_like(rise)], 1), values.ravel())[0]

    def residual(shape: Values) -> Values:
        _, rise, (height, level) = profile(shape)
        return np.asarray(height * rise + level - values.ravel())

    bounds = ([-np.inf, -np.inf, 0.05], [np.inf, np.inf, max(values.shape)])
    best = optimize.least_squares(residual, [angle, 0, 1], bounds=bounds, max_nfev=30).x
    distances, rise, (height, level) = profile(best)
    levels = (values.ravel() - level) / (height or 1e-9)
    slant = abs((math.degrees(best[0]) + 45) % 90 - 45)
    misfit = float(np.sqrt(np.mean((levels - rise) ** 2)))
    pixel = math.hypot(pitch[0] * math.sin(best[0]), pitch[1] * math.cos(best[0]))
    return Edge(box, float(best[2] * unit), pixel, slant, distances * unit, levels, misfit)


def found_edge(picture: Values, pitch: tuple[float, float]) -> Edge:
    """Return the edge in the largest box that has one. The boxes tried are those whose slopes share one direction."""
    down, across = np.gradient(ndimage.gaussian_filter(picture, 1))
    slopes = across + 1j * down
    for side in dict.fromkeys(min(each, *picture.shape) for each in _SIDES):
        # The squares of slopes add up along a straight edge. Any other detail counts against a box.
        aligned = np.abs(ndimage.uniform_filter(slopes**2, side))
        central = np.abs(ndimage.gaussian_filter(slopes**2, side / 6))
        score = central * (aligned / (ndimage.uniform_filter(np.abs(slopes) ** 2, side) + 1e-300)) ** 8
        score = score[side // 2 :, side // 2 :][: picture.shape[0] - side + 1, : picture.shape[1] - side + 1]
        for _ in range(_TRIED):
            top, left = map(int, np.unravel_index(score.argmax(), score.shape))
            edge = fitted_edge(picture, (top, left, top + side, left + side), pitch)
            if not edge.fault:
                return edge
            score[max(0, top - side // 3) : top + side // 3, max(0, left - side // 3) : left + side // 3] = -1
    raise InputError(
        "The image has no straight, slanted edge between two even areas",
        "image a blade that is turned by about 5 degrees, or say where it is with `box=`",
    )
