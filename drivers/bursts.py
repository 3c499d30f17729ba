"""What detectors that deliver a stream of samples have in common: counting them, burst by burst."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.contracts import Clock, Readings
from codedlight.drivers.triggered import Block, TriggeredDetector
from codedlight.errors import InputError, TriggerError

_MARGIN = 1.1
_POLL_S = 0.02, 0.5  # the shortest and the longest time between two polls
BRISK_POLL_S = 0.002  # for `heard`, whose caller waits to start the next block


class Burst(NamedTuple):
    """After each of `triggers` triggers, or else at once, wait `settle_s` and take `samples` samples."""

    triggers: int | None
    settle_s: float
    samples: int


class BurstDetector(TriggeredDetector):
    """A detector that gives no time stamps, so `Readings.times_s` is the dwell times the index."""

    stamps_readings = False
    _clock: Clock
    _timeout_s: float

    @abstractmethod
    def _readings(self, values: NDArray[np.float64], dwell_s: float, /) -> Readings:
        """Average (readings, samples, channels)."""

    @abstractmethod
    def _begin(self, burst: Burst) -> None:
        """Drop any earlier samples, and return once the device is ready for a trigger."""

    @abstractmethod
    def _fetch(self) -> NDArray[np.float64]:
        """The samples that have arrived since the last call, as (samples, channels), without waiting."""

    @abstractmethod
    def _end(self) -> None:
        """Stop measuring. Raises `TriggerError` if the device knows that it lost samples."""

    def _burst_size(self, samples: int) -> int:
        """How many samples the device takes when this many are wanted."""
        return samples

    def _busy_s(self, settle_s: float, samples: int) -> float:
        return settle_s + self._burst_size(samples) * self.sample_s

    def _dwell_for(self, settle_s: float, samples: int) -> float:
        return math.ceil(_MARGIN * 1e6 * self._busy_s(settle_s, samples)) / 1e6

    def _arm(self, block: Block) -> None:
        triggers = block.patterns + 1  # one more, so that a false trigger shows
        self._heard: list[NDArray[np.float64]] = []
        self._begin(Burst(triggers, block.settle_s, self._burst_size(block.samples)))

    def _collect(self, block: Block) -> Readings:
        count, _, samples, dwell_s = block
        size = self._burst_size(samples)
        began_s = self._clock.now()
        values = self._gather(count * size, dwell_s)
        # After a false trigger the count is full one pattern early, so give the last true trigger time to arrive.
        self._clock.sleep(2 * max(dwell_s, (self._clock.now() - began_s) / count))
        values = np.concatenate([values, self._fetch()])
        self._end()
        # Round away from `count`, so that an unfinished burst is never accepted.
        bursts = len(values) / size
        self._require_triggers(math.ceil(bursts) if bursts > count else math.floor(bursts), count, "dwell_s")
        return self._readings(values.reshape(count, size, -1)[:, :samples], dwell_s)

    def heard(self, count: int) -> Readings:
        self._require_open()
        if self._armed is None:
            raise InputError("The detector is not armed", "call `arm` before `heard`")
        return self._hear(self._armed, count)

    def _hear(self, block: Block, count: int) -> Readings:
        size = self._burst_size(block.samples)
        self._heard.append(self._gather(count * size - sum(map(len, self._heard)), block.dwell_s, poll_s=BRISK_POLL_S))
        values = np.concatenate(self._heard)
        bursts = len(values) // size
        self._require_triggers(min(bursts, count), count, "dwell_s")
        return self._readings(values[: bursts * size].reshape(bursts, size, -1)[:, : block.samples], block.dwell_s)

    def disarm(self) -> None:
        self._armed = None
        self._end()

    def _take(self, samples: int) -> Readings:
        duration_s = self.dwell_for(0.0, samples)
        size = self._burst_size(samples)
        self._begin(Burst(None, 0.0, size))
        values = self._gather(size, duration_s)
        self._end()
        if len(values) < size:
            raise TriggerError(f"The detector gave {len(values)} of {size} samples", "check its cable")
        return self._readings(values[None, :samples], 0.0)

    def _gather(
        self,
        wanted: int,
        dwell_s: float,
        count: Callable[[NDArray[np.float64]], int] = len,
        poll_s: float | None = None,
    ) -> NDArray[np.float64]:
        """Empty the device's memory as it fills, until `wanted` samples have come or they stop coming.

        To wait for something other than samples, give a `count` of it in each part that arrives.
        """
        parts = []
        total = 0
        last_sample_s = self._clock.now()
        while True:
            self._clock.sleep(poll_s or float(np.clip(dwell_s, *_POLL_S)))
            parts.append(self._fetch())
            new = count(parts[-1])
            total += new
            if new:
                last_sample_s = self._clock.now()
            if total >= wanted or self._clock.now() > last_sample_s + 2 * dwell_s + self._timeout_s:
                return np.concatenate(parts)
