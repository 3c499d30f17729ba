"""Whether a whole set of Walsh coefficients was recorded in another order than the one that was stated.

Every order gives an image of the same numbers, with the same energy. So the code lengths of those images compare
fairly. That does not hold for a part of a set, where the orders leave different detail unmeasured.
"""

import math

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.likelihood import MARGIN, TINY
from codedlight.calibration.scenes import scene_length, stripe_basis
from codedlight.patterns import ORDERS, HadamardPatterns, walsh
from codedlight.readings import Values

_FINEST = 0.3
"""The least scale that a code may fit, as a share of the coefficients' RMS."""


def likelier_order(patterns: HadamardPatterns, coefficients: Values) -> str | None:
    """Return the order in which the coefficients make a far more plausible scene than in that of `patterns`.

    Those that were rejected are NaN. The set counts as whole while it lacks less than one line of them.
    """
    grid = patterns.grid
    if patterns.columns is not None or np.isfinite(coefficients).sum() <= math.prod(grid) - min(grid):
        return None
    rows = {order: walsh.ordered_rows(grid, order) for order in ORDERS if order != "scrambled"}
    stated = next((order for order in rows if np.array_equal(rows[order], patterns.rows[0])), None)
    if stated is None or len(patterns) < 4:
        return None
    offset = np.nanmedian(coefficients[1:])  # which would be a bright pixel in every order
    detail = np.nan_to_num(coefficients[1:] - offset)
    needed = MARGIN + math.log(len(rows) - 1)
    lengths = {order: _length(detail, grid, rows[order]) for order in rows}
    best = min(lengths, key=lengths.__getitem__)
    if lengths[stated] - lengths[best] <= needed:
        return None
    # A grating or a plain target is a few strong coefficients, which may well look simpler in another order.
    detail[np.argsort(np.abs(detail))[-max(grid) :]] = 0
    return best if _length(detail, grid, rows[stated]) - _length(detail, grid, rows[best]) > needed else None


def _length(detail: Values, grid: tuple[int, int], rows: NDArray[np.int64]) -> float:
    """The code length of the image that these Sylvester `rows` give. `detail` lacks the all-on pattern."""
    table = np.zeros(math.prod(grid))
    table[rows[1:]] = detail / (np.abs(detail).max() + TINY)
    down, across = map(stripe_basis, grid)
    return scene_length(down @ table.reshape(grid) @ across, _FINEST * table.std() + TINY)
