"""Moves the optics of a line sensor to other pixels on the same mirrors.

The sensor has many pixels for each column, so a calibration knows the light of a column at any shift. Summing such
columns gives the light of all mirrors to the left of any edge, and a new column is the difference of two edges.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from codedlight.calibration.line import KNOTS, REACH, LineOptics, field_terms, shift_of
from codedlight.calibration.line_fit import SPREAD_TERMS
from codedlight.calibration.regridding import Axis
from codedlight.readings import Values


def completed(optics: LineOptics, matrix: Values) -> LineOptics:
    """A calibration stores only the first term of the spread. Recover the others from its `matrix`, which has them."""
    margin = (matrix.shape[1] - optics.shape[1]) // 2
    places = optics.position[:, None] + margin - np.arange(matrix.shape[1])
    pixels, columns = np.nonzero(np.abs(places) < REACH / 2)
    knot, beyond = divmod((places[pixels, columns] - KNOTS[0]) / (KNOTS[1] - KNOTS[0]), 1)
    entries = np.tile(np.arange(len(pixels)), 2), np.append(knot, knot + 1).astype(np.intp).clip(max=len(KNOTS) - 1)
    hats = sparse.csr_array((np.append(1 - beyond, beyond), entries), shape=(len(pixels), len(KNOTS)))
    weights = optics.gain[:, None] * field_terms(optics.position, optics.shape[1], SPREAD_TERMS)
    design = sparse.hstack([hats.multiply(weight[:, None]) for weight in weights[pixels, 1:].T])
    lacking = (matrix - optics.matrix(margin=margin).toarray())[pixels, columns]
    others = np.linalg.lstsq((design.T @ design).toarray(), design.T @ lacking)[0]
    return replace(optics, spread=np.vstack([optics.spread[0], others.reshape(-1, len(KNOTS))]))


def regridded_optics(optics: LineOptics, rows: Axis, columns: Axis) -> LineOptics:
    """Return the optics in the new columns, with the one spread of their middle."""
    half = columns.step / 2
    edges = np.array([half, -half])[:, None] - columns.step * KNOTS
    right, left = _left_of(optics, np.full(2, columns.edges.mean() - 0.5), edges)
    return LineOptics(
        (rows.pixels, columns.pixels),
        (optics.position - _first_edge(optics, rows, columns)) / columns.step - 0.5,
        optics.gain,
        (right - left)[None] / columns.step,
        optics.tilt * rows.step / columns.step,
    )


def regridded_matrix(optics: LineOptics, rows: Axis, columns: Axis, margin: int) -> Values:
    """Return the old `optics`' matrix (pixels, columns) for the new columns, with `margin` more on either side."""
    edges = _first_edge(optics, rows, columns) + columns.step * np.arange(-margin, columns.pixels + margin + 1)
    light = _left_of(optics, optics.position, edges - optics.position[:, None])
    return optics.gain[:, None] * np.diff(light) / columns.step


def _first_edge(optics: LineOptics, rows: Axis, columns: Axis) -> float:
    """The place on the sensor of the new left edge, at the new middle row, in old columns."""
    middle_row = rows.edges.mean() - 0.5
    return columns.start - 0.5 + float(shift_of(middle_row, optics.shape[0], optics.tilt))


def _left_of(optics: LineOptics, places: Values, edges: Values) -> Values:
    """The light on `places` of the sensor, of all columns to the left of `edges` (places, count), counted from each."""
    fine = np.linspace(-REACH, REACH, 2 * len(KNOTS) - 1)
    steps = np.arange(-2 * REACH, 2 * REACH)
    each = np.array([np.interp(0.5 - fine[:, None] + steps, KNOTS, term, left=0, right=0) for term in optics.spread])
    terms = field_terms(places, optics.shape[1], len(each))
    whole = terms @ each.sum(2)  # which only the noise of the fit keeps from being the same at every shift
    light = terms @ each[..., steps >= 0].sum(2) / whole * whole.mean(1, keepdims=True)
    return np.array([np.interp(own, fine, curve) for own, curve in zip(edges, light, strict=True)])
