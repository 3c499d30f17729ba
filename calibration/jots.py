"""Estimates each jot's threshold and dark rate from how often it fires in the dark and in flat fields.

The levels of the flat fields need not be known: the typical jot of each designed threshold shows them. Each jot then
weighs every candidate pair of threshold and dark rate, under a prior that is learned from the sensor as a whole. So a
jot keeps its designed threshold unless its own counts say otherwise.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from codedlight.calibration.held_out import ERRORS
from codedlight.errors import CalibrationError
from codedlight.patterns.thresholds import MAX_THRESHOLD
from codedlight.readings import Values

MAX_DISTINCT = 1024
_MAX_LEVELS = 30
_OFFSETS = np.arange(-3, 4)
_RELATIVE_STEP = 0.02
_DARK_RATE_STEPS = 24
_MAX_DARK_RATE = 30.0
_SAMPLE_JOTS = 4000
_CHUNK_JOTS = 512
_MIN_PROBABILITY = 1e-7
_ENOUGH_COUNTS = 25  # dark counts from which a jot's rate is read off directly
_MISFIT = 0.3  # a jot is erratic if its share of ones is this far from the best fit, beyond the noise


class Exposures(NamedTuple):
    """`ones` is (exposures, rows, columns), out of `frames` for each. The first exposure is the dark one."""

    ones: NDArray[np.integer]
    frames: NDArray[np.integer]


class Estimate(NamedTuple):
    """The maps of a sensor, and the photons per jot and frame in each exposure. Erratic jots fit no candidate."""

    thresholds: NDArray[np.int32]
    dark: NDArray[np.float32]
    hot: NDArray[np.bool_]
    dead: NDArray[np.bool_]
    erratic: NDArray[np.bool_]
    levels: Values

    @property
    def usable(self) -> NDArray[np.bool_]:
        return ~(self.hot | self.dead | self.erratic)


def distinct(designed: NDArray[np.int32]) -> NDArray[np.int32]:
    values = np.unique(designed)
    if len(values) > MAX_DISTINCT:
        raise CalibrationError(f"The tile has {len(values)} distinct thresholds; calibration takes {MAX_DISTINCT}.")
    return values


def useful_levels(designed: NDArray[np.int32]) -> list[float]:
    """Return flat levels that put every threshold on its slope, with one below and one above them all."""
    remaining = distinct(designed).astype(float)
    lowest = 0.3 * remaining[0]
    highest = 1.3 * remaining[-1] + 2
    levels = []
    while len(remaining):
        near = remaining <= 1.04 * remaining[0] + 1.4 * np.sqrt(remaining[0])
        levels.append(remaining[near].mean())
        remaining = remaining[~near]
    kept = np.unique(np.linspace(0, len(levels) - 1, _MAX_LEVELS).round().astype(int))
    return [float(f"{level:.3g}") for level in (lowest, *np.array(levels)[kept], highest)]


def _firing_probability(thresholds: NDArray[np.integer], rates: Values) -> Values:
    return np.clip(special.gammainc(thresholds, rates), _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)


def _level(thresholds: NDArray[np.integer], shares: Values, weights: NDArray[np.integer]) -> float:
    """The rate that best explains the share of frames in which jots of each threshold fired."""
    low, high = 1e-8, 10.0 * MAX_THRESHOLD
    for _ in range(4):
        rates = np.geomspace(low, high, 81)
        chances = _firing_probability(thresholds, rates[:, None])
        best = int(np.argmax((shares * np.log(chances) + (1 - shares) * np.log1p(-chances)) @ weights))
        low, high = rates[max(best - 1, 0)], rates[min(best + 1, 80)]
    return float(rates[best])


class _Candidates:
    """Every pair of threshold and dark rate that a jot of one designed threshold may have."""

    def __init__(self, designed: int, darks: Values, levels: Values, frames: NDArray[np.integer]) -> None:
        thresholds = designed + _OFFSETS * max(1, round(_RELATIVE_STEP * designed))
        self.thresholds = np.clip(thresholds, 1, MAX_THRESHOLD)
        # Without a flat field, a lower threshold cannot be told from more dark counts.
        possible = (thresholds == self.thresholds) & ((_OFFSETS == 0) | (len(levels) > 1))
        self.chances = _firing_probability(self.thresholds[:, None], levels[:, None, None] + darks)
        self._logits = special.logit(self.chances).reshape(len(levels), -1)
        self._base = np.tensordot(frames, np.log1p(-self.chances), 1) + np.where(possible, 0, -np.inf)[:, None]

    def likelihoods(self, ones: NDArray[np.integer]) -> NDArray[np.float32]:
        """For counts of (exposures, jots), return (jots, thresholds, dark rates), each jot's best being 1."""
        logs = ones.T.astype(float) @ self._logits
        logs += self._base.ravel()
        logs -= logs.max(1, keepdims=True)
        return np.exp(logs.astype(np.float32).clip(-50, 0)).reshape(-1, *self._base.shape)


def _prior(likelihoods: NDArray[np.float32]) -> NDArray[np.float32]:
    """Learn how common each offset and each dark rate is, by expectation-maximisation."""
    prior = np.outer(0.1 ** np.abs(_OFFSETS), 0.7 ** np.arange(likelihoods.shape[2])).astype(np.float32)
    flat = likelihoods.reshape(len(likelihoods), -1)
    for _ in range(40):
        shares = prior * ((1 / (flat @ prior.ravel())) @ flat).reshape(prior.shape) / len(flat)
        prior = np.outer(shares.sum(1) + 1e-4, shares.sum(0) + 1e-5)
    return prior


def estimate(designed: NDArray[np.int32], exposures: Exposures) -> Estimate:
    """Fit every jot. `designed` has the sensor's shape."""
    ones = exposures.ones.reshape(len(exposures.frames), -1)
    frames = exposures.frames
    values = distinct(designed)
    groups = [np.flatnonzero(designed == value) for value in values]
    typical = np.stack([np.median(ones[:, group], 1) for group in groups], 1) / frames[:, None]
    sizes = np.array([len(group) for group in groups])
    rates = np.array([_level(values, shares, sizes) for shares in typical])
    dark_rate = rates[0] if typical[0].any() else 0.0
    levels = np.maximum(rates - dark_rate, 0)
    levels[0] = 0
    _check_exposures(typical)

    darks = np.append(0, np.geomspace(0.3 / frames[0], _MAX_DARK_RATE, _DARK_RATE_STEPS))
    tables = [_Candidates(int(value), darks, levels, frames) for value in values]
    every = max(1, designed.size // _SAMPLE_JOTS)
    sample = [table.likelihoods(ones[:, group[::every]]) for table, group in zip(tables, groups, strict=True)]
    prior = _prior(np.concatenate(sample))

    thresholds = np.empty(designed.size, np.int32)
    dark = np.empty(designed.size, np.float32)
    misfits = np.empty(designed.size, np.bool_)
    for table, group in zip(tables, groups, strict=True):
        for jots in np.array_split(group, math.ceil(len(group) / _CHUNK_JOTS)):
            likelihoods = table.likelihoods(ones[:, jots])
            best = np.einsum("jtd,td->jt", likelihoods, prior).argmax(1)
            given = likelihoods[np.arange(len(jots)), best] * prior[best]
            thresholds[jots] = table.thresholds[best]
            dark[jots] = given @ darks / given.sum(1)
            errors = np.abs(ones[:, jots] / frames[:, None] - table.chances[:, best, given.argmax(1)])
            misfits[jots] = (errors > _MISFIT + 2 / np.sqrt(frames[:, None])).any(0)

    hot = ones[0] > frames[0] / 2
    counted = (ones[0] >= _ENOUGH_COUNTS) & ~hot
    dark[counted] = special.gammaincinv(thresholds[counted], ones[0, counted] / frames[0])
    should_fire = values[frames @ _firing_probability(values, levels[:, None]) > _ENOUGH_COUNTS]
    dead = ~ones.any(0) & np.isin(designed.ravel(), should_fire)
    maps: list[Any] = [thresholds, dark, hot, dead, misfits & ~hot & ~dead]
    return Estimate._make([*(each.reshape(designed.shape) for each in maps), levels])


def _check_exposures(typical: Values) -> None:
    """`typical` is the median share of ones, for each exposure and designed threshold."""
    if typical[0].mean() > 0.25:
        raise CalibrationError(f"{typical[0].mean():.0%} of the jots fire in the dark exposure", "cap the sensor")
    if len(typical) > 1 and typical[1:].mean(1).max() < 2 * typical[0].mean() + 0.01:
        raise CalibrationError("The flat fields are as dark as the dark exposure", "uncap the sensor and light it")
    if len(typical) > 1 and typical[1:].min() > 0.99:
        raise CalibrationError("Every flat field saturates the sensor", "lower the light")


def held_out_errors(designed: NDArray[np.int32], found: Estimate, exposures: Exposures) -> dict[str, float]:
    """Return the RMS error in the share of ones of the usable jots, on frames that the fit has not seen."""
    jots = np.flatnonzero(found.usable)
    if not len(jots):
        raise CalibrationError("No jot behaves as its threshold says", "check `sensor.thresholds` and the exposures")
    jots = np.random.default_rng(0).choice(jots, min(len(jots), 10 * _SAMPLE_JOTS), replace=False)
    frames = exposures.frames[:, None]
    levels = found.levels[:, None]
    shares = exposures.ones.reshape(len(frames), -1)[:, jots] / frames
    fitted = _firing_probability(found.thresholds.ravel()[jots], levels + found.dark.ravel()[jots])
    uncalibrated = _firing_probability(designed.ravel()[jots], levels)
    squares = (shares - fitted) ** 2, (shares - uncalibrated) ** 2, fitted * (1 - fitted) / frames
    return {name: float(np.sqrt(values.mean())) for name, values in zip(ERRORS, squares, strict=True)}
