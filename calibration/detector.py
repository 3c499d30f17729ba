"""A detector's offset, noise and speed."""

from typing import NamedTuple, Self

import numpy as np
import scipy

from codedlight.calibration.counting import Counting
from codedlight.readings import Arrays, Values

_SETTLED = 1e-3  # of a step


class NoiseModel(NamedTuple):
    """The noise of one reading, in ADC counts. Each field has one value for each channel.

    Attributes
    ----------
    offset
        The all-off reading: electronic offset, ambient light and leakage together.
    dark_variance, variance_per_count
        The variance is ``dark_variance + variance_per_count * (reading - offset)``.
    rounding_variance
        What ADC steps add where there is too little noise to dither them. Repeats neither show it nor average it away.
    """

    offset: Values
    dark_variance: Values
    variance_per_count: Values
    rounding_variance: Values

    def mean_noise(self, level: Values, repeats: int = 1) -> Values:
        """The standard deviation of the mean of `repeats` readings at this level."""
        random = self.dark_variance + self.variance_per_count * np.maximum(level - self.offset, 0)
        return np.sqrt(random / repeats + self.rounding_variance)


def noise_model(readings: Values, samples: int, step: float = 1.0, counting: Counting | None = None) -> NoiseModel:
    """Fit repeated readings (levels, repeats, channels), the first level dark, each the mean of `samples` samples.

    `step` is the finest step of a sample.
    The variance of a counter is in proportion to its reading, and at least that of its photons. It rounds nothing.
    """
    means = readings.mean(1)
    variances = np.mean(np.diff(readings, axis=1) ** 2, axis=1) / 2  # neighbours' differences leave out the drift
    signal = means - means[0]
    centred = signal - signal.mean(0)
    slope = (centred * variances).sum(0) / np.maximum((centred**2).sum(0), 1e-300)
    steepest = np.divide(variances.mean(0), signal.mean(0), out=np.full_like(slope, np.inf), where=signal.mean(0) > 0)
    slope = np.clip(slope, 0, steepest)
    # Noise of s steps in each sample damps the rounding error's fundamental by exp(-2 pi^2 s^2).
    dither = np.maximum(samples * variances.mean(0) / step**2 - 1 / 12, 0)
    rounding = np.exp(-4 * np.pi**2 * dither) * step**2 / 12
    if counting:
        slope = np.maximum(variances.sum(0) / np.maximum(means.sum(0), 1e-300), counting.photon)
        return NoiseModel(means[0], slope * np.maximum(means[0], 0), slope, np.zeros_like(rounding))
    return NoiseModel(means[0], variances.mean(0) - slope * signal.mean(0), slope, rounding)


class Memory(NamedTuple):
    """How much of earlier patterns remains in a slow detector's reading. Each field has one value for each channel.

    After a step, the readings fall short by `carry_over` of it, then by ``carry_over * carry_decay``, and so on.
    """

    carry_over: Values
    carry_decay: Values

    @classmethod
    def stored_in(cls, arrays: Arrays) -> Self | None:
        """Return that of a calibration's `arrays`, if they have one."""
        return cls(*(arrays[name] for name in cls._fields)) if arrays.keys() >= {*cls._fields} else None

    def undone(self, readings: Values) -> Values:
        """Return what a fast detector would have read, for readings (count,) or (count, channels)."""
        columns = (readings - readings[0]).reshape(len(readings), -1).T
        fast = [scipy.signal.lfilter([1, -b], [1 - a, a - b], y) for y, a, b in zip(columns, *self, strict=True)]
        return np.transpose(fast).reshape(readings.shape) + readings[0]


def memory(readings: Values) -> Memory:
    """Fit runs of dark and lit patterns, as (cycles, dark or lit, place in the run, channels).

    A carry-over that is within the noise is returned as zero.
    """
    steps = readings[:, 1] - readings[:, 0]
    settled = steps[:, -3:].mean(1, keepdims=True)
    short = (settled - steps[:, :2]) / 2
    size = settled.mean((0, 1))
    scatter = np.sqrt(short.var(0, ddof=1).mean(0) / len(short))
    clear = (short.mean(0) > 4 * scatter) & (size > 20 * scatter) & (size > 0)
    first, second = np.where(clear, short.mean(0), 0) / np.maximum(size, 1e-300)
    return Memory(first, np.minimum(second / np.maximum(first, 1e-300), first))


def has_settled(steps: Values) -> bool:
    """Say whether the last three of the steps (delays, repeats), sampled ever later, are the same size."""
    if len(steps) < 3:
        return False
    return bool(steps[-1].mean() - steps[-3].mean() < 3 * _SETTLED * steps[-1].mean() + 3 * _standard_error(steps[-3:]))


def settling_time(delays_s: Values, steps: Values) -> float:
    """Return the time after a trigger at which a step is within 0.1 % of its end, from an exponential fit."""
    final = steps[-2:].mean()
    short = 1 - steps.mean(1) / final
    rising = np.logical_and.accumulate(short > max(5 * _standard_error(steps) / final, 5 * _SETTLED))
    if rising.sum() >= 2:
        rate, start = np.polyfit(delays_s[rising], np.log(short[rising]), 1, w=short[rising])
        if rate < 0:
            return float((np.log(_SETTLED) - start) / rate)
    return float(delays_s[min(int(rising.sum()), len(delays_s) - 1)])


def _standard_error(steps: Values) -> float:
    return float(np.sqrt(2 * steps.var(1, ddof=1).mean() / steps.shape[1]))
