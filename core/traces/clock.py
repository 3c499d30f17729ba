"""Finds where each pattern begins in a trace without a trigger, from the number of samples that a pattern lasts."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.traces.idle import patterns_among
from codedlight.traces.windows import Cut, means_between, running_totals, settled_means

_PHASES = 64  # that are tried within a period
_CLOCK_ERROR = 0.02  # the most by which the period is corrected
_LINE = 30.0  # times the median power; noise exceeds that in one of a billion frequencies
_PADDING = 4


def cut_by_count(
    samples: NDArray[Any], period: float, expected: int, pairs: bool = False, may_start_dark: bool = False
) -> Cut:
    """Return one reading for each pattern, without the idle stretches before and after the patterns.

    Parameters
    ----------
    samples : ndarray, shape (count, channels)
    period : float
        The samples from one pattern to the next. It may be fractional.
    expected : int
        The number of patterns in a whole recording. The trace may hold fewer.
    pairs : bool
        Whether each pattern is followed by its complement.
    may_start_dark : bool
        Whether the first patterns may look like the idle time, as those of a raster scan do.
    """
    if len(samples) < 2 * period:
        raise InputError(
            f"{len(samples)} samples are fewer than two patterns", f"check `samples_per_pattern={period:g}`"
        )
    totals = running_totals(samples)
    period, findings = _checked_period(totals, period)
    starts = np.rint(_phase(totals, period) + period * np.arange(-1, len(samples) / period + 1)).astype(np.int64)
    cut = settled_means(samples, starts, period)
    return replace(cut, findings=findings + cut.findings).take(patterns_among(cut, expected, pairs, may_start_dark))


def _phase(totals: NDArray[np.float64], period: float) -> float:
    """Return the first start. Patterns differ most from their neighbours when each is summed from start to end."""

    def contrast(phase: float) -> float:
        bounds = np.rint(phase + period * np.arange(-1, len(totals) / period + 2)).astype(np.int64)
        bounds = np.unique(bounds.clip(0, len(totals) - 1))
        means = means_between(totals, bounds[:-1], bounds[1:])
        return float(np.diff(bounds) @ (means**2).sum(1))

    phases = _PHASES if period % 1 else min(_PHASES, int(period))
    return float(max(np.arange(phases) * period / phases, key=contrast))


def _checked_period(totals: NDArray[np.float64], period: float) -> tuple[float, tuple[Finding, ...]]:
    """Compare the period with the beat at which the signal changes, since two clocks never run quite alike."""
    if period < 4 or len(totals) < 32 * period:
        return period, ()
    stride = max(1, int(period / 16))
    signal = np.diff(totals[::stride], axis=0)
    changes = np.linalg.norm(np.diff(signal, axis=0), axis=1)
    changes = np.minimum(changes, np.quantile(changes, 0.98))  # or the few largest steps would drown the beat
    size = 1 << (_PADDING * len(changes)).bit_length()
    beats = np.fft.rfftfreq(size, stride) * period  # in each pattern

    def power(values: NDArray[np.float64], reach: float) -> NDArray[np.float64]:
        """The power at each beat over the median power, within a factor `reach` of one beat in each pattern."""
        spectrum = np.abs(np.fft.rfft(values - values.mean(), size)) ** 2
        within = (1 / reach < beats) & (beats < reach)
        return within * spectrum / (np.median(spectrum[within]) + 1e-300)

    near = np.abs(beats - 1) <= _CLOCK_ERROR
    around = power(changes, 1.25)
    peak = int((around * near).argmax())
    if around[peak] > _LINE:
        if around[peak] < 1.5 * np.interp(1, beats, around):  # the patterns slip by under a third of one in all
            return period, ()
        below, at, above = np.sqrt(around[peak - 1 : peak + 2])
        found = period / (beats[peak] + beats[1] * np.clip((above - below) / (2 * (2 * at - above - below)), -1, 1))
        seen = f"The signal shows {found:.7g} samples for each pattern, not {period:g}, and was cut so."
        return float(found), (Finding("pattern-rate", "corrected", seen),)
    wide = power(changes, 4)
    has_dark_gaps = (power(signal.sum(1), 1.25) * near).max() > _LINE  # their two edges can cancel each other's beat
    if has_dark_gaps or wide.max() < 3 * _LINE or (wide * near).max() > wide.max() / 4:
        return period, ()
    found = period / beats[np.argmax(wide > wide.max() / 2)]
    seen = f"The signal changes about every {found:.3g} samples, not every {period:g}, so the image is doubtful."
    return period, (Finding("pattern-rate", "doubtful", seen, "Check `samples_per_pattern=`."),)
