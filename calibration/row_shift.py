"""The shift between the rows of a raster scan that were taken forwards and those that were taken backwards.

Play in the gears and a late detector both cause it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator

from codedlight.calibration.likelihood import TINY
from codedlight.readings import Values

_RESOLUTION = 0.05  # pixels
_FARTHEST = 16
_FEWEST_COLUMNS = 8


class RowShift(NamedTuple):
    """By how many `pixels` the backward rows lie to the right of the others, and the `evidence` for that in nats.

    `misfit` is the difference that is left between the rows, as a share of that without a shift.
    """

    pixels: float
    evidence: float
    misfit: float


def aligned(image: Values, backwards: NDArray[np.bool_], pixels: float) -> Values:
    """Undo a shift by moving both kinds of row half of the way. The image is (rows, columns, ...)."""
    columns = np.arange(image.shape[1])
    result = np.empty_like(image)
    for rows, shift in ((backwards, pixels / 2), (~backwards, -pixels / 2)):
        result[rows] = PchipInterpolator(columns, image[rows], axis=1)(np.clip(columns + shift, 0, columns[-1]))
    return result


def row_shift(image: Values, backwards: NDArray[np.bool_]) -> RowShift:
    """Find the shift at which each row of a grey image is most like the mean of its two neighbours.

    A slanted edge shifts those neighbours in opposite directions, so it is not taken for one.
    """
    rows, columns = image.shape
    if rows < 3 or columns < _FEWEST_COLUMNS:
        return RowShift(0.0, 0.0, 1.0)
    reach = min(columns // 4, _FARTHEST)
    inner = np.arange(reach // 2, columns - reach // 2)
    own = image[1:-1]
    neighbours = (image[:-2] + image[2:]) / 2
    curves = [PchipInterpolator(np.arange(columns), each, axis=1) for each in (own, neighbours)]
    direction = np.where(backwards[1:-1, None], 1, -1)

    def misses(pixels: float) -> Values:
        right, left = (np.clip(inner + half, 0, columns - 1) for half in (pixels / 2, -pixels / 2))
        return np.where(direction > 0, curves[0](right) - curves[1](left), curves[0](left) - curves[1](right))

    def slope(pixels: float) -> Values:
        """For each reading, how much better it fits a pixel farther on than a pixel before. Both smooth alike."""
        return np.abs(misses(pixels - 1)) - np.abs(misses(pixels + 1))

    whole = min(range(-reach, reach + 1), key=lambda pixels: np.abs(misses(pixels)).sum())
    near = whole + np.arange(-1, 1 + _RESOLUTION / 2, _RESOLUTION)
    pixels = float(min(near, key=lambda each: abs(slope(each).sum())))
    # Interpolation smooths, so the shift is compared with the opposite one, which smooths as much.
    gains = np.abs(misses(-pixels)) - np.abs(misses(pixels))
    evidence = max(gains.sum(), 0) ** 2 / (2 * np.sum(gains**2) + TINY)
    misfit = (np.abs(misses(pixels)).sum() + TINY) / (np.abs(misses(0)).sum() + TINY)
    return RowShift(pixels, float(evidence), float(misfit))
