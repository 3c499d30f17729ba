"""Refines a FlatCam's matrices on pictures, and adds separable terms for what one term misses.

Stripes give a first term that is exact but for noise, even where the camera has several: what remains is the Schur
complement, which has one term fewer. So the stripes' result, with its known variance, is the first term's prior, and
further terms start from nothing. All are fitted by alternating least squares.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.separable_terms import Terms
from codedlight.calibration.stripes import Estimate

_SWEEPS = 4
_HOLD_OUT_ONE_IN = 8  # these pictures are not fitted, and judge the fits
_REQUIRED_ERROR_RATIO = 0.9995  # of a better model's squared error to the best so far; both are mostly noise
_FURTHER_TERM = 0.05  # the prior's strength for a further term, against the first


def refined(stripes: Estimate, scenes: NDArray[Any], readings: NDArray[Any], most_terms: int) -> list[Terms]:
    """Return the model of each plane that best predicts pictures which it was not fitted to, stripes included.

    Parameters
    ----------
    scenes : ndarray, shape (planes, count, height, width)
    readings : ndarray, shape (planes, count, rows, columns)
    """
    held_out = max(2, scenes.shape[1] // _HOLD_OUT_ONE_IN)

    def error(models: Sequence[Terms]) -> float:
        pairs = zip(models, scenes[:, :held_out], readings[:, :held_out], strict=True)
        return sum(float(np.sum((terms.predict(x) - y) ** 2, dtype=np.float64)) for terms, x, y in pairs)

    rng = np.random.default_rng(0)
    best = stripes.terms
    least_error = error(stripes.terms)
    models = best
    for count in range(1, most_terms + 1):  # a second term may gain nothing where a third gains much
        models = [
            _fitted(terms if count == 1 else _with_new_term(terms, rng), first, variances, x[held_out:], y[held_out:])
            for terms, first, variances, x, y in zip(models, *stripes[:2], scenes, readings, strict=True)
        ]
        found = error(models)
        if found < _REQUIRED_ERROR_RATIO * least_error:
            best = models
            least_error = found
    return best


def _with_new_term(terms: Terms, rng: np.random.Generator) -> Terms:
    """Add a term that is zero, with a random right matrix from which the fit can start."""
    start = np.sqrt(_FURTHER_TERM) * terms.right[0].std() * rng.standard_normal(terms.right[:1].shape, np.float32)
    return Terms(np.concatenate([terms.left, 0 * terms.left[:1]]), np.concatenate([terms.right, start]))


def _fitted(terms: Terms, first: Terms, variances: NDArray[Any], scenes: NDArray[Any], readings: NDArray[Any]) -> Terms:
    noise = float(np.mean((terms.predict(scenes[:4]) - readings[:4]) ** 2))
    left, right = terms
    for _ in range(1 if len(left) == 1 else _SWEEPS):
        left = _best_left(right, scenes, readings, first.left[0], variances[0], noise)
        right = _best_left(left, scenes.mT, readings.mT, first.right[0], variances[1], noise)
    return Terms(left, right)


def _best_left(
    right: NDArray[Any],
    scenes: NDArray[Any],
    readings: NDArray[Any],
    first: NDArray[Any],
    variance: float,
    noise: float,
) -> NDArray[np.float32]:
    """The most probable left matrices of all terms, given the right ones."""
    count = len(right)
    height, width = scenes.shape[1:]
    wide = _side_by_side(scenes)  # turns each sum over the pictures into one product
    gram = np.zeros((count, height, count, height))
    for s in range(count):
        for t in range(s + 1):
            gram[s, :, t] = (wide.reshape(-1, width) @ (right[s].T @ right[t])).reshape(wide.shape) @ wide.T
            gram[t, :, s] = gram[s, :, t].T
    target = np.concatenate([wide @ _side_by_side(readings @ each).T for each in right], dtype=np.float64)
    damping = np.repeat(noise / np.array([variance] + [_FURTHER_TERM * first.var()] * (count - 1)), height)
    target[:height] += damping[0] * first.T
    found = np.linalg.solve(gram.reshape(len(target), -1) + np.diag(damping), target)
    return np.ascontiguousarray(found.reshape(count, height, -1).mT, np.float32)


def _side_by_side(pictures: NDArray[Any]) -> NDArray[Any]:
    return pictures.swapaxes(0, 1).reshape(pictures.shape[1], -1)
