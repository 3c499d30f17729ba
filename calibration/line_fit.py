"""Estimates a line sensor's optics from patterns on a white target.

A Gray code gives each pixel of the sensor its column. Combs of every eighth column, on a few bands of rows, then give
the place to a small part of a column, the tilt, and the spread of one column's light. No step depends on the gains.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import make_interp_spline
from scipy.linalg import hadamard
from scipy.ndimage import gaussian_filter1d

from codedlight.calibration import flat_field
from codedlight.calibration.held_out import error_at_best_gain
from codedlight.calibration.line import KNOTS, REACH, LineOptics, even_columns, field_terms, shift_of
from codedlight.errors import CalibrationError
from codedlight.patterns import walsh
from codedlight.readings import Values

Frames = NDArray[np.bool_]
_COMB_BANDS = 5
_CURVE_TERMS = 5
SPREAD_TERMS = 3
_GAIN_SPREAD = 0.05  # expected of the pixels; a gain that is measured worse than this stays near 1
_REMEDY = (
    "check that the sensor runs across the columns, behind the cylindrical lens and in focus, or use fewer columns"
)


def gray_frames(shape: tuple[int, int]) -> Frames:
    """Each bit of the columns' Gray code, the highest first, and then its complement.

    It is shown on the middle quarter of the rows, so that the tilt does not smear it.
    """
    columns = np.arange(shape[1])
    bits = (columns ^ columns >> 1) >> np.arange((shape[1] - 1).bit_length())[::-1, None] & 1
    codes = np.stack([bits == 1, bits == 0], axis=1).reshape(-1, 1, shape[1])
    return codes & (np.abs(shift_of(np.arange(shape[0]), shape[0], 1.0)) <= shape[0] / 8)[:, None]


def comb_bands(height: int) -> NDArray[np.intp]:
    """The rows (bands, rows) of each comb: few enough that the tilt does not smear it."""
    rows = max(1, height // 16)
    return np.unique(np.linspace(0, height - rows, _COMB_BANDS).astype(np.intp))[:, None] + np.arange(rows)


def comb_frames(shape: tuple[int, int], rows: NDArray[np.intp]) -> Frames:
    frames = np.zeros((REACH, *shape), np.bool_)
    frames[:, rows] = (np.arange(shape[1]) % REACH == np.arange(REACH)[:, None])[:, None]
    return frames


def band_frames(shape: tuple[int, int], bands: int) -> Frames:
    """Walsh codes over the most bands of rows that fit, and are a power of two."""
    bands = 1 << (min(bands, shape[0]).bit_length() - 1)
    codes = walsh.positive(np.arange(bands)[:, None], flat_field.cell_of_pixel(shape[0], bands))
    return np.broadcast_to(codes[:, :, None], (bands, *shape))


def held_out_frames(shape: tuple[int, int], count: int) -> Frames:
    """Fixed random chequers, with fine columns and coarse rows: unlike anything that is fitted."""
    rng = np.random.default_rng(0)
    down, across = rng.random((count, 6, 1)) < 0.5, rng.random((count, 6, shape[1])) < 0.5
    return (down ^ across)[:, flat_field.cell_of_pixel(shape[0], 6)]


def fit_optics(shape: tuple[int, int], white: Values, noise: float, gray: Values, combs: Values) -> LineOptics:
    """Estimate the mirror-to-pixel map.

    Parameters
    ----------
    white : ndarray, shape (pixels,)
        All-on less all-off, with the standard deviation `noise`.
    gray : ndarray, shape (frames, pixels)
    combs : ndarray, shape (bands, REACH, pixels)
        Less the dark level.
    """
    lit = white > max(0.1 * np.quantile(white, 0.99), 8 * noise)
    position = _rough_position(gray, lit, shape[1])
    rows = comb_bands(shape[0]).mean(1)
    waves: NDArray[Any] = np.exp(2j * np.pi * np.arange(REACH) / REACH) @ combs
    phase_step = np.angle((waves[1:] * waves[:-1].conj())[:, lit].sum())  # from one band to the next
    tilt = float(phase_step * -REACH / (2 * np.pi) / np.diff(rows).mean())
    for _ in range(2):
        places = position - shift_of(rows[:, None], shape[0], tilt)
        inside = lit & (np.abs(places - (shape[1] - 1) / 2) < shape[1] / 2 - 2)
        position, tilt = _refined(position, tilt, waves * np.exp(-2j * np.pi * places / REACH), inside, shape)
    places = position - shift_of(rows[:, None], shape[0], tilt)
    spread = _spread(combs, white, places, inside, field_terms(position, shape[1], SPREAD_TERMS))
    optics = LineOptics(shape, position, np.ones_like(white), spread, tilt)
    return replace(optics, gain=_gain(optics, white, noise))


def _rough_position(gray: Values, lit: NDArray[np.bool_], width: int) -> Values:
    """Decode each pixel's column, and fit a cubic through those that agree. It runs on straight past the lit ones."""
    contrast = np.abs(gray[0::2] - gray[1::2]).max(0)
    lit = lit & (contrast > 0.1 * np.quantile(contrast, 0.99))  # the tilt lights pixels that the middle rows do not
    bits = np.logical_xor.accumulate(gray[0::2] > gray[1::2])
    decoded = 2 ** np.arange(len(bits))[::-1] @ bits
    pixels = np.arange(len(lit))
    agree = lit & (decoded > 0) & (decoded < width - 1)  # light spills past the ends
    for tolerance in (width / 4, width / 16, 0):
        if len(np.unique(decoded[agree])) < REACH or agree.sum() < 0.4 * lit.sum():
            raise CalibrationError("The sensor's pixels do not follow the columns of the region", _REMEDY)
        curve = np.polynomial.Polynomial.fit(pixels[agree], decoded[agree], 3)
        agree &= np.abs(curve(pixels) - decoded) < max(tolerance, 2)
    bounded = np.clip(pixels, *curve.domain)
    return curve(bounded) + (pixels - bounded) * np.diff(curve(curve.domain)) / np.diff(curve.domain)


def _refined(
    position: Values, tilt: float, waves: NDArray[Any], inside: NDArray[np.bool_], shape: tuple[int, int]
) -> tuple[Values, float]:
    """Correct the positions and the tilt by the phase that is left in the combs' waves (bands, pixels)."""
    band, pixel = np.nonzero(inside)
    residual = waves[inside]
    if not residual.real.sum() > 0.3 * np.abs(residual).sum():
        raise CalibrationError("The sensor does not resolve every eighth column", f"add light or samples, {_REMEDY}")
    terms = field_terms(position, shape[1], _CURVE_TERMS)
    shifts = shift_of(comb_bands(shape[0]).mean(1), shape[0], 1 / shape[0])
    design = np.column_stack([terms[pixel], -shifts[band]])
    normal = design.T @ (design * residual.real[:, None])
    damped = normal + 1e-6 * normal[0, 0] * np.eye(len(normal))
    step = np.linalg.solve(damped, design.T @ residual.imag) * REACH / (2 * np.pi)
    return position + terms @ step[:-1], tilt + step[-1] / shape[0]


def _spread(combs: Values, white: Values, places: Values, inside: NDArray[np.bool_], terms: Values) -> Values:
    """Fit the combs' teeth, all laid over one another, by a linear spline that changes slowly across the field."""
    heights = np.zeros_like(places)
    for height, total, use in zip(heights, combs.sum(1), inside, strict=True):
        smooth = terms[use] * white[use, None]  # a band's light follows that of all the rows, which is less noisy
        height[use] = smooth @ np.linalg.lstsq(smooth, total[use])[0]
    band, pixel = np.nonzero(inside)
    count = len(KNOTS) - 1  # the two ends are one knot, midway between teeth
    knot, fraction = np.divmod((places[inside][:, None] - np.arange(REACH) - KNOTS[0]).ravel() * count / REACH, 1)
    weights = (heights[inside][:, None] * terms[pixel]).repeat(REACH, axis=0)
    values = np.stack([1 - fraction, fraction], axis=1)[:, :, None] * weights[:, None]
    columns = (knot.astype(np.intp)[:, None, None] + np.arange(2)[:, None]) % count + count * np.arange(terms.shape[1])
    design = sparse.csr_array((values.ravel(), columns.ravel(), np.arange(len(knot) + 1) * values[0].size))
    design.resize(len(knot), count * terms.shape[1])
    normal = (design.T @ design).toarray()
    # A little stiffness bridges the knots that no pixel falls on, where there are few pixels to a column.
    identity = np.eye(count)
    second_difference = np.roll(identity, 1, 0) + np.roll(identity, -1, 0) - 2 * identity
    bend = np.kron(np.eye(terms.shape[1]), second_difference)
    normal += np.trace(normal) / len(normal) * (0.01 * bend.T @ bend + 1e-5 * np.eye(len(normal)))
    spread = np.linalg.solve(normal, design.T @ combs[band, :, pixel].ravel()).reshape(-1, count)
    return np.column_stack([spread, spread[:, 0]])


def _gain(optics: LineOptics, white: Values, noise: float) -> Values:
    """Each pixel's light over that of its neighbours. What is smooth along the line belongs to the response."""
    (covered,) = optics.predict(np.full((1, *optics.shape), 1 / optics.shape[0]))
    sigma = max(3 / np.median(np.abs(np.diff(optics.position))), 8)
    expected = covered * _local_ratio(white * covered, covered**2, sigma)
    variance = (noise / _GAIN_SPREAD) ** 2 + (0.02 * expected.max()) ** 2
    return np.maximum(1 + (white - expected) * expected / (expected**2 + variance), 0)


def _local_ratio(top: Values, bottom: Values, sigma: float) -> Values:
    top, bottom = (gaussian_filter1d(part, sigma, mode="constant") for part in (top, bottom))
    return top / (bottom + 1e-6 * bottom.max())


def fit_response(optics: LineOptics, coefficients: Values) -> Values:
    """The counts that each image pixel gives for a scene of 1, from the pair differences of `band_frames`."""
    height, width = optics.shape
    bands = len(coefficients)
    lines = hadamard(bands) @ coefficients / bands
    cells = flat_field.cell_of_pixel(height, bands)
    sizes = np.bincount(cells)
    middles = np.bincount(cells, np.arange(height)) / sizes
    levels = []
    for line, middle, size in zip(lines, middles, sizes, strict=True):
        matrix = optics.matrix(float(optics.shift(middle)))
        level = np.zeros(width)
        for _ in range(2):  # the second pass restores the slopes that smoothing flattens at the edges
            level += _local_ratio((line - matrix @ level) @ matrix, matrix.sum(1) @ matrix, max(1.5, width / 100))
        levels.append(level / size)
    return make_interp_spline(middles, levels, k=min(3, bands - 1))(np.arange(height))


def held_out_errors(
    optics: LineOptics, response: Values, white: Values, frames: Frames, coefficients: Values
) -> tuple[float, float]:
    """The RMS errors in counts, over the lit pixels, of predicting pairs with the calibration and with none.

    Each prediction is given its best gain, and the one without a calibration its better direction too.
    """
    signs = 2.0 * frames - 1
    guess = even_columns(white, optics.shape[1])
    lit = guess.any(1)
    sums = signs.sum(1)[:, flat_field.cell_of_pixel(guess.shape[1], optics.shape[1])]
    calibrated, *directions = (
        float(error_at_best_gain(lines[:, lit].ravel(), coefficients[:, lit].ravel()))
        for lines in (optics.predict(signs * response), sums @ guess.T, sums[:, ::-1] @ guess.T)
    )
    return calibrated, min(directions)
