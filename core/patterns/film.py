"""Walsh patterns for a film: the coarse ones in every frame, and the finer ones in turn."""

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns import walsh
from codedlight.patterns.hadamard import WalshPatterns

_FALL = 1.9  # the power of its frequency by which a pattern is shown less often


def film_schedule(patterns: WalshPatterns, count: int, frames: int, fall: float = _FALL) -> NDArray[np.int32]:
    """Choose `count` of a whole set of `patterns` for each of so many `frames`. Returns their numbers.

    Each pattern earns its share of a showing in every frame, and those that are owed the most are shown.
    """
    down, across = patterns.sequencies()
    frequency = np.hypot((down + 0.5) / patterns.grid[0], (across + 0.5) / patterns.grid[1])
    shares = _shares(frequency**-fall, count)
    owed = walsh.shuffled(len(shares), 0, 0, 2) / len(shares)
    schedule = np.empty((frames, count), np.int32)
    for chosen in schedule:
        owed += shares
        chosen[:] = np.sort(np.argsort(-np.where(shares < 1, owed, np.inf), kind="stable")[:count])
        owed[chosen] -= 1
    return schedule


def _shares(weights: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """Scale the weights so that, each limited to 1, they add up to `count`."""
    ranked = np.sort(weights)[::-1]
    scales = (count - np.arange(count)) / np.cumsum(ranked[::-1])[::-1][:count]
    return np.minimum(weights * scales.max(), 1)
