"""Simulated faults: those that `Flaws` schedules for a run, and those that are switched on in one emulator."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.simulated.clock import VirtualClock
from codedlight.drivers.simulated.flaws import Flaws
from codedlight.errors import ConfigError, DeviceError

Times = NDArray[np.float64]
_DROPOUT_PATTERNS = 9


class FaultInjector:
    """Counts the triggered sequences, and injects the faults that the flaws list for each of them.

    Attributes
    ----------
    sequences : int
        How many have started.
    uploaded_s : float
        When a modulator last finished an upload.
    """

    def __init__(self, flaws: Flaws, clock: VirtualClock, rng: np.random.Generator) -> None:
        self._flaws = flaws
        self._clock = clock
        self._rng = rng
        self.sequences = 0
        self.uploaded_s = -np.inf
        self.gain = 1.0
        self.lag_s = 0.0
        self.frozen_s = np.inf
        self._lamp_dead_s = np.inf
        self._dropout_s = (0.0, 0.0)
        self._spike_s = (0.0, 0.0)
        self._pending: set[str] = set()
        self._unplugged_s = {"usb": -np.inf, "serial": -np.inf}

    def begin(self, starts_s: Times, ends_s: Times) -> Times:
        """Start the next sequence, whose patterns have these times, and return when its triggers arrive."""
        flaws = self._flaws
        count = len(starts_s)
        due = {name for name, listed in flaws if isinstance(listed, tuple) and self.sequences in listed}
        self._pending |= due
        self.sequences += 1
        self.lag_s = flaws.lag * float(starts_s[-1] - starts_s[0]) / max(count - 1, 1)
        self.frozen_s = np.inf

        def random_span(patterns: int) -> tuple[float, float]:
            first = int(self._rng.integers(count))
            return float(starts_s[first]), float(ends_s[min(first + patterns, count) - 1])

        if "dropouts" in due:
            self._dropout_s = random_span(_DROPOUT_PATTERNS)
        if "spikes" in due:
            self._spike_s = random_span(1)
        if "freezes" in due:
            self.frozen_s = random_span(1)[0]
        if "lamp_deaths" in due:
            self._lamp_dead_s = random_span(1)[0]
        if "gain_changes" in due:
            self.gain *= flaws.gain_step
        for cable in self._unplugged_s:
            if f"{cable}_unplugs" in due:
                self._unplugged_s[cable] = random_span(1)[0]

        triggers_s = starts_s
        if "lost_triggers" in due:
            triggers_s = np.delete(triggers_s, self._rng.integers(count))
        if "extra_triggers" in due:
            triggers_s = np.sort(np.append(triggers_s, self._rng.uniform(starts_s[0], ends_s[-1])))
        return triggers_s[:0] if flaws.trigger_unplugged else triggers_s

    def happens(self, name: str) -> bool:
        """Return whether the fault `name` is due. It is True only once each time."""
        pending = name in self._pending
        self._pending.discard(name)
        return pending

    def plugged_in(self, cable: str, opened_s: float) -> bool:
        """False if the cable is out, or has been since its transport was opened."""
        pulled_s = self._unplugged_s[cable]
        return pulled_s > self._clock.now() or opened_s >= pulled_s + self._flaws.unplugged_s

    def require_cable(self, cable: str, opened_s: float) -> None:
        if not self.plugged_in(cable, opened_s):
            raise DeviceError("The simulated device is gone", f"check its {cable} cable")

    def lamp(self, times_s: Times) -> Times:
        """The share of the lamp's light that there is at these times."""
        dark = (times_s >= self._lamp_dead_s) | _within(times_s, self._dropout_s)
        return (1 - self._flaws.warm_up * np.exp(-times_s / self._flaws.warm_up_s)) * ~dark

    def pickup(self, times_s: Times) -> Times:
        """What the amplifier picks up, as a fraction of full scale."""
        flaws = self._flaws
        after_upload = np.exp(np.clip((self.uploaded_s - times_s) / flaws.upload_transient_s, -50, 0))
        return flaws.spike_size * _within(times_s, self._spike_s) + flaws.upload_transient * after_upload


def _within(times_s: Times, span_s: tuple[float, float]) -> NDArray[np.bool_]:
    return (times_s >= span_s[0]) & (times_s < span_s[1])


def switched_on(names: Iterable[str], known: Iterable[str]) -> set[str]:
    """Check the names of a device's `simulated_faults`."""
    unknown = sorted(set(names) - set(known))
    if unknown:
        raise ConfigError(f"This emulator has no fault `{unknown[0]}`", f"choose from {', '.join(known)}")
    return set(names)
