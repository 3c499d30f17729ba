"""A multiplexed ADC that runs on its own clock, with the bench's trigger line on its first input."""

import math

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.simulated.bench import VirtualBench

_PACKET = 32  # scans reach the computer only in whole packets


class Scanner:
    """Converts the trigger, a grounded input if there is one, and the photodiodes, spread evenly over each scan.

    Parameters
    ----------
    rail_v, trigger_v
        The amplifier's output at the bench's full scale, and the height of a trigger pulse.
    ghosting
        The share of each conversion that is left from the input before it.

    Attributes
    ----------
    photodiodes : int, optional
        How many are wired. By default three if a scan has room for them, else one.
    """

    photodiodes: int | None = None

    def __init__(self, bench: VirtualBench, rail_v: float, trigger_v: float, ghosting: float) -> None:
        self._bench = bench
        self._rail_v = rail_v
        self._trigger_v = trigger_v
        self._ghosting = ghosting
        self.begin(1.0, 2, 0)
        self.halt()
        bench.watch(self._catch_up)

    def begin(self, rate_hz: float, inputs: int, room: int) -> None:
        """Forget all scans and start again. More than `room` waiting scans are counted, but not kept."""
        self._rate_hz = rate_hz
        self._inputs = inputs
        self._room = room
        self._began_s = self._seen_s = self._bench.clock.now()
        self._taken = self._removed = 0
        self._pulse_s = (-np.inf, -np.inf)  # the rise and the fall of the latest pulse
        self._last_v = 0.0
        self._volts = [np.empty((0, inputs))]
        self._running = True

    def halt(self) -> None:
        self._running = False

    def waiting(self) -> int:
        """How many scans have arrived and not been removed."""
        self._catch_up()
        return self._taken // _PACKET * _PACKET - self._removed

    def remove(self, count: int) -> NDArray[np.float64]:
        """The oldest scans, as (count, inputs)."""
        volts = np.concatenate(self._volts)
        self._volts = [volts[count:]]
        self._removed += count
        return volts[:count]

    def _catch_up(self) -> None:
        if not self._running:
            return
        first = self._taken
        self._taken = math.floor((self._bench.clock.now() - self._began_s) * self._rate_hz)
        if self._taken == first or self._taken - self._removed > self._room + _PACKET:
            return
        scans = np.arange(first, self._taken)[:, None] + np.arange(self._inputs) / self._inputs
        times_s = self._began_s + scans / self._rate_hz
        photodiodes = self.photodiodes or (3 if self._inputs > 3 else 1)
        volts = np.zeros_like(times_s)
        volts[:, 0] = self._trigger_v * self._is_high(times_s[:, 0])
        counts = self._bench.sample(times_s[:, -photodiodes:])
        volts[:, -photodiodes:] = counts * (self._rail_v / self._bench.full_scale)
        before = np.append(self._last_v, volts.ravel()[:-1]).reshape(volts.shape)
        self._last_v = volts[-1, -1]
        self._volts.append(volts + self._ghosting * (before - volts))

    def _is_high(self, times_s: NDArray[np.float64]) -> NDArray[np.bool_]:
        triggers_s = self._bench.triggers_after(self._seen_s)
        triggers_s = triggers_s[triggers_s <= times_s[-1]]
        self._seen_s = times_s[-1]
        rises_s = np.append(self._pulse_s[0], triggers_s)
        falls_s = np.append(self._pulse_s[1], triggers_s + self._bench.trigger_pulse_s)
        self._pulse_s = rises_s[-1], falls_s[-1]
        return times_s < falls_s[np.searchsorted(rises_s, times_s, side="right") - 1]
