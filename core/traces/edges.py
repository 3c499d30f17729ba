"""Turns an analogue trigger line into clean edges."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError

_STRAY_SAMPLES = 3  # this many of the highest and of the lowest samples may be spikes
_HYSTERESIS = 0.2  # of the swing, to each side of its middle
_RINGING = 0.1  # of a period


def clean_edges(trigger: NDArray[Any]) -> NDArray[np.int64]:
    """Return the first sample after each change of level. Rising and falling edges take turns."""
    edges = crossings(trigger.astype(np.float64))
    if len(edges) < 5:
        raise InputError(f"The trigger changes its level only {len(edges)} times", "check `trigger_column=`")
    cycles = np.sort(edges[2:] - edges[:-2])
    weights = np.minimum(cycles, np.quantile(cycles, 0.95)).cumsum()  # ringing is brief, and pauses are few
    period = cycles[np.searchsorted(weights, weights[-1] / 2)]

    # Of edges in quick succession keep the first, and also the last if the level ends where it began.
    apart = np.diff(edges) > _RINGING * period
    first = np.flatnonzero(np.append(True, apart))
    last = np.flatnonzero(np.append(apart, True))
    return edges[np.union1d(first, last[(last - first) % 2 == 1])]


def crossings(trigger: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return the first sample after each change between the trace's own two levels, ringing included."""
    stray = min(_STRAY_SAMPLES, len(trigger) // 100)
    low, high = np.partition(trigger, (stray, -1 - stray))[[stray, -1 - stray]]
    if low == high:
        return np.empty(0, np.int64)
    for _ in range(2):  # the extremes are overshoot, and the medians are the levels
        above = trigger > (low + high) / 2
        low, high = np.median(trigger[~above]), np.median(trigger[above])
    from_middle = (trigger - (low + high) / 2) / (high - low)
    decided = np.flatnonzero(np.abs(from_middle) > _HYSTERESIS)
    if len(decided) < 0.8 * len(trigger):
        raise InputError("The trigger does not switch between two clear levels", "check `trigger_column=`")
    is_high = from_middle[decided] > 0
    return decided[1:][is_high[1:] != is_high[:-1]]
