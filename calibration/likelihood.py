"""How unlikely some numbers are, in nats. Every correction is judged in this one currency.

A code length is a negative log-likelihood, with the scale fitted to the numbers themselves.
"""

import math

import numpy as np
import scipy

from codedlight.readings import Values

FALSE_ALARM_RATE = 1e-5
"""The chance that one kind of fault is found in a sound recording, where the recording follows the model."""
MARGIN = -math.log(FALSE_ALARM_RATE)
"""The evidence that a fault needs. By Markov's inequality, chance gives this much no more often than that rate."""

TINY = 1e-150
_MEDIAN_OF_GAUSSIAN = 0.6745
_DEGREES = (2.0, 4.0, 8.0, 30.0)  # of Student's t: from the tails of a photograph's edges to nearly Gaussian


def median(values: Values) -> float:
    """The median of finite values. For a few thousand of them, `np.median` takes several times as long."""
    ordered = np.sort(values, axis=None)
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def robust_scale(values: Values) -> float:
    """The standard deviation of the Gaussian core of some values around zero."""
    size = np.abs(values).ravel()
    if not size.size:
        return 0.0
    return float(min(median(size) / _MEDIAN_OF_GAUSSIAN, np.sqrt(np.mean(size**2))))


def spread(values: Values) -> Values:
    """A standard deviation about zero that a few dropouts do not sway, and that ADC steps do not round to zero."""
    size = np.abs(values)
    limit = np.maximum(7.5 * np.median(size, axis=0), np.quantile(size, 0.9, axis=0))
    return np.sqrt(np.mean(np.minimum(size, limit) ** 2, axis=0))


def scatter(series: Values) -> float:
    """The noise of one value of a series, from the steps between neighbours, which leave out any drift."""
    steps = np.diff(series)
    return float(spread(steps - np.median(steps)) / np.sqrt(2))


def excess_variance(values: Values) -> float:
    """The evidence that values, in units of their noise, differ by more than that (Chernoff's bound on chi-square)."""
    degrees = values.size - 1
    ratio = max(float(values.var(ddof=1)), 1.0)
    return degrees / 2 * (ratio - 1 - math.log(ratio))


def outlier_cost(sizes: Values | float, count: int) -> Values:
    """The nats that it takes to name one of `count` places, and a value there of `sizes` standard deviations."""
    return math.log(count) + np.log1p(np.abs(sizes)) + 2


def sparse_cost(sizes: Values) -> float:
    """The code length of a few large values among small ones, over that of zeros. The unit is the noise."""
    return float(np.minimum(sizes**2 / 2, outlier_cost(sizes, sizes.size)).sum())


def student_cost(sizes: Values | float, degrees: float) -> Values:
    """The code length of each value under Student's t of scale 1, over that of zero."""
    return (degrees + 1) / 2 * np.log1p(np.square(sizes) / degrees)


def code_length(values: Values, floor: float = TINY) -> float:
    """The code length of values around zero: as Gaussian with a few outliers, or with heavy tails if that is shorter.

    No scale under `floor` is fitted.
    """
    squares = np.square(values).ravel()
    count = len(squares)
    start = max(median(squares[:: 1 + count // 2048 | 1]) / _MEDIAN_OF_GAUSSIAN**2, floor**2)
    outlying = squares > 2 * (math.log(count) + 4) * start
    energy = float(squares.sum(where=~outlying))
    variance = max(energy / max(1, count - int(outlying.sum())), floor**2)
    gaussian = count / 2 * math.log(2 * math.pi * variance) + energy / variance / 2
    gaussian += outlier_cost(np.sqrt(squares[outlying] / variance), count).sum()

    degrees = _DEGREES[0]
    scale = _student_scale(squares, start * 0.7, degrees, floor)
    heavy = (degrees + 1) / 2 * np.log1p(squares / (degrees * scale**2)).sum() + count * _student_zero(scale, degrees)
    return float(min(gaussian, heavy))


def tail_costs(residuals: Values, floor: float) -> tuple[Values, float]:
    """Fit Student's t to residuals, with tails as heavy as they show apart from a few outliers.

    Returns the code length of each over that of zero, and the scale.
    """
    squares = np.square(residuals)
    start = max(robust_scale(residuals), floor) ** 2
    fits = []
    for degrees in _DEGREES:
        scale = _student_scale(squares, start, degrees, floor)
        costs = student_cost(residuals / scale, degrees)
        total = np.minimum(costs, outlier_cost(residuals / scale, len(residuals))).sum()
        fits.append((total + len(residuals) * _student_zero(scale, degrees), costs, scale))
    return min(fits, key=lambda fit: fit[0])[1:]


def _student_scale(squares: Values, variance: float, degrees: float, floor: float) -> float:
    """Take a few steps of expectation-maximisation from `variance`."""
    for _ in range(3):
        weights = 1 / (degrees * variance + squares)
        variance = max(float(weights @ squares / weights.sum()), floor**2)
    return math.sqrt(variance)


def _student_zero(scale: float, degrees: float) -> float:
    """The code length of zero."""
    return math.log(scale * math.sqrt(degrees)) + float(scipy.special.betaln(0.5, degrees / 2))
