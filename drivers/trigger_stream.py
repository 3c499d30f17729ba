"""A block that is recorded without a pause, with the trigger line as one of the inputs."""

import math

import numpy as np
from numpy.typing import NDArray

from codedlight.traces import block_starts

LOWEST_RATE_HZ = 250.0
"""Gives five samples of a DLPC900's longest trigger pulse, which is 20 ms."""
_FEWEST_SCANS = 10  # in a pattern. The pulse fills half of it, and three samples alone could be a spike
_HIGH_V = 0.9  # half of the lowest logic level, 1.8 V


def scans_for(settle_s: float, samples: int, scan_s: float) -> int:
    """Return how many scans a pattern must last. One is added, as an edge shows only in the next scan."""
    return max(_settling_scans(settle_s, scan_s) + samples + 1, _FEWEST_SCANS)


def _settling_scans(settle_s: float, scan_s: float) -> int:
    return math.ceil(round(settle_s / scan_s, 6))


class TriggerStream:
    """Gathers scans of volts. A scan is the trigger, and then each of the other inputs.

    A multiplexed device converts them in that order. So a signal is never older than the trigger of its scan, and the
    skew between the inputs cannot shorten the settling time.

    Attributes
    ----------
    pulses : int
        How many have come so far. It says only when to stop recording.
    """

    def __init__(self) -> None:
        self.pulses = 0
        self._parts: list[NDArray[np.float64]] = []
        self._was_high = True  # an unplugged input may float above the threshold, which is no pulse

    def add(self, scans: NDArray[np.float64]) -> int:
        """Keep these scans, and return how many pulses begin in them."""
        self._parts.append(scans)
        high = np.append(self._was_high, scans[:, 0] > _HIGH_V)
        self._was_high = high[-1]
        pulses = int(np.count_nonzero(high[1:] & ~high[:-1]))
        self.pulses += pulses
        return pulses

    def cut(
        self, patterns: int, settle_s: float, samples: int, scan_s: float
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the settled scans, as (patterns, samples, inputs), and the time of each pattern."""
        scans = np.concatenate(self._parts)
        skipped = _settling_scans(settle_s, scan_s)
        starts = block_starts(scans[:, 0], patterns, skipped + samples + 1)
        return _windows(scans, starts, skipped, samples, scan_s)

    def so_far(self, settle_s: float, samples: int, scan_s: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Like `cut`, for every pattern that has been read to its end. The caller judges the edges."""
        scans = np.concatenate(self._parts)
        skipped = _settling_scans(settle_s, scan_s)
        high = scans[:, 0] > _HIGH_V
        starts = np.flatnonzero(high[1:] & ~high[:-1]) + 1
        return _windows(scans, starts[starts + skipped + samples <= len(scans)], skipped, samples, scan_s)


def _windows(
    scans: NDArray[np.float64], starts: NDArray[np.intp], skipped: int, samples: int, scan_s: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return scans[starts[:, None] + skipped + np.arange(samples)], (starts - starts[0]) * scan_s
