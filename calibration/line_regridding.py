"""Moves the optics of a line sensor to other pixels on the same mirrors.

The sensor has many pixels for each column, so a calibration knows the light of a column at any shift. Summing such
columns gives the light of all mirrors to the left of any edge, and a new column is the difference of two edges.
"""

import numpy as np

from codedlight.calibration.line import KNOTS, REACH, LineOptics, shift_of
from codedlight.calibration.regridding import Axis
from codedlight.readings import Values


def regridded_optics(optics: LineOptics, rows: Axis, columns: Axis) -> LineOptics:
    """Return the optics of the middle of the field, in the new columns."""
    half = columns.step / 2
    spread = _left_of(optics, half - columns.step * KNOTS) - _left_of(optics, -half - columns.step * KNOTS)
    return LineOptics(
        (rows.pixels, columns.pixels),
        (optics.position - _first_edge(optics, rows, columns)) / columns.step - 0.5,
        optics.gain,
        spread[None] / columns.step,
        optics.tilt * rows.step / columns.step,
    )


def regridded_matrix(optics: LineOptics, matrix: Values, rows: Axis, columns: Axis, margin: int) -> Values:
    """Return the old `optics`' `matrix` (pixels, columns) for the new columns, with `margin` more on either side.

    How the blur changes across the field is only in the matrix. It is carried over as the difference from the middle's.
    """
    old_margin = (matrix.shape[1] - optics.shape[1]) // 2
    old_edges = np.arange(matrix.shape[1] + 1) - old_margin - 0.5
    edges = _first_edge(optics, rows, columns) + columns.step * np.arange(-margin, columns.pixels + margin + 1)

    def as_in_the_middle(edges: Values) -> Values:
        return np.diff(optics.gain[:, None] * _left_of(optics, edges - optics.position[:, None]))

    covered = np.diff(np.clip(edges, old_edges[:-1, None], old_edges[1:, None]))
    return (as_in_the_middle(edges) + (matrix - as_in_the_middle(old_edges)) @ covered) / columns.step


def _first_edge(optics: LineOptics, rows: Axis, columns: Axis) -> float:
    """The place on the sensor of the new left edge, at the new middle row, in old columns."""
    middle_row = rows.edges.mean() - 0.5
    return columns.start - 0.5 + float(shift_of(middle_row, optics.shape[0], optics.tilt))


def _left_of(optics: LineOptics, edges: Values) -> Values:
    """The light on a place of the sensor, of all the columns to the left of `edges`, which are counted from it."""
    fine = np.linspace(-REACH, REACH, 4 * len(KNOTS) - 3)
    steps = np.arange(-2 * REACH, 2 * REACH)
    each = np.interp(0.5 - fine[:, None] + steps, KNOTS, optics.spread[0], left=0, right=0)
    whole = each.sum(1)  # which only the noise of the fit keeps from being constant
    return np.interp(edges, fine, each[:, steps >= 0].sum(1) / whole * whole.mean())
