"""The time that drivers wait on."""

import threading
import time
from collections.abc import Callable
from typing import Protocol


class Clock(Protocol):
    """The time that a driver waits on. A simulated bench brings one that never sleeps."""

    def now(self) -> float:
        """Seconds from an arbitrary origin."""

    def sleep(self, seconds: float, /) -> None:
        """Wait. A negative duration returns at once."""

    def call_at(self, time_s: float, action: Callable[[], object], /) -> Callable[[], object]:
        """Have `action` called at `time_s`, perhaps on another thread. Returns a function that cancels that."""


class SystemClock:
    """Real time."""

    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float, /) -> None:
        time.sleep(max(seconds, 0.0))

    def call_at(self, time_s: float, action: Callable[[], object], /) -> Callable[[], object]:
        timer = threading.Timer(time_s - self.now(), action)
        timer.daemon = True
        timer.start()
        return timer.cancel


SYSTEM_CLOCK = SystemClock()


def epoch_of(clock: Clock) -> float:
    """Return the time of day at which a `clock` read zero, in seconds since 1970."""
    return time.time() - clock.now()
