"""The timing of an emulated voltmeter: bursts of samples of the bench's light, started by its triggers."""

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.simulated.bench import VirtualBench


class Sampler:
    """Samples an amplifier that gives `rail_v` at the bench's full scale.

    Parameters
    ----------
    remembers
        Whether one trigger that comes during a burst is kept and served late. Otherwise all such are lost.
    """

    def __init__(self, bench: VirtualBench, rail_v: float, *, remembers: bool) -> None:
        self._bench = bench
        self.rail_v = rail_v
        self._remembers = remembers
        self._opened_s = bench.clock.now()
        self.begin(0, 1, 0.0, np.zeros(1))
        bench.watch(self._catch_up)

    def begin(self, triggers: float, channels: int, busy_s: float, offsets_s: NDArray[np.float64]) -> None:
        """Forget all samples and serve this many triggers. Each is sampled at `offsets_s`, and takes `busy_s`."""
        self._triggers_left = triggers
        self._channels = channels
        self._busy_s = busy_s
        self._offsets_s = offsets_s
        self._seen_s = self._free_s = self._started_s = self._bench.clock.now()
        self._due_s: NDArray[np.float64] = np.empty(0)
        self._volts = [np.empty((0, channels))]

    @property
    def plugged_in(self) -> bool:
        """The bench's `serial_unplugs` pull the detector's cable, whatever its kind."""
        return self._bench.faults.plugged_in("serial", self._opened_s)

    def fire(self) -> None:
        """Start a burst now."""
        self._due_s = self._bench.clock.now() + self._offsets_s

    def halt(self) -> None:
        self._catch_up()
        self._triggers_left = 0
        self._due_s = np.empty(0)

    def waiting(self) -> int:
        """How many samples have been taken and not removed."""
        self._catch_up()
        return sum(map(len, self._volts))

    def remove(self, count: int) -> NDArray[np.float64]:
        """The oldest samples, as (count, channels)."""
        volts = np.concatenate(self._volts)
        self._volts = [volts[count:]]
        return volts[:count]

    def _catch_up(self) -> None:
        now_s = self._bench.clock.now()
        starts_s = []
        if self._triggers_left > 0:
            triggers_s = self._bench.triggers_after(self._seen_s)
            for trigger_s in triggers_s[triggers_s <= now_s].tolist():
                self._seen_s = trigger_s
                free = trigger_s >= (self._started_s if self._remembers else self._free_s)
                if free and self._triggers_left > 0:
                    self._started_s = max(trigger_s, self._free_s)
                    self._free_s = self._started_s + self._busy_s
                    self._triggers_left = self._triggers_left - 1
                    starts_s.append(self._started_s)
        self._due_s = np.append(self._due_s, np.add.outer(starts_s, self._offsets_s))
        ready = int(np.searchsorted(self._due_s, now_s, side="right"))
        if ready:
            times_s = self._due_s[:ready]
            self._due_s = self._due_s[ready:]
            self._volts.append(self._measured(times_s[:, None].repeat(self._channels, axis=1)))

    def _measured(self, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """What the device holds for these times, which are (samples, channels)."""
        return self._bench.sample(times_s) * (self.rail_v / self._bench.full_scale)
