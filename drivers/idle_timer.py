"""Puts a modulator's mirrors into idle mode when its owner has shown nothing for a while."""

import math
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from codedlight.drivers.contracts import Clock, Modulator
from codedlight.errors import DeviceError

IDLE_AFTER_S = 10.0
"""Far longer than the gap between two blocks, which so never wait for idle mode to end."""


class IdleTimer:
    """Calls `enter_idle` once, `IDLE_AFTER_S` after the mirrors' last use.

    On the real clock that call comes from another thread. The driver therefore talks to its device, and calls this
    timer's methods, only inside `held`.
    """

    def __init__(self, clock: Clock, enter_idle: Callable[[], object]) -> None:
        self._clock = clock
        self._enter_idle = enter_idle
        self._lock = threading.RLock()
        self._held = False
        self._due_s = math.inf
        self._cancel_alarm: Callable[[], object] = lambda: None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep the timer away from the device. These blocks may be nested."""
        with self._lock:
            nested = self._held
            try:
                self._held = True
                yield
            finally:
                self._held = nested
                if not nested:
                    self._set_alarm()

    def in_use_until(self, time_s: float) -> None:
        self._due_s = time_s + IDLE_AFTER_S

    def cancel(self) -> None:
        self._due_s = math.inf

    def _set_alarm(self) -> None:
        self._cancel_alarm()
        if self._due_s < math.inf:
            self._cancel_alarm = self._clock.call_at(self._due_s, self._ring)

    def _ring(self) -> None:
        with self._lock:
            if self._held:  # a virtual clock rings inside the driver's own transfers; `held` sets the alarm again
                return
            with self.held():
                if self._clock.now() < self._due_s:
                    return
                try:
                    self._enter_idle()
                except DeviceError:  # nobody is waiting to hear of it, and a lasting fault shows at the next call
                    self.in_use_until(self._clock.now())
                else:
                    self.cancel()


class IdlingModulator(Modulator):
    """A modulator whose mirrors idle when they are unused. It talks to its device only in `_exclusive` or `_in_use`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._idle_timer = IdleTimer(clock, self._enter_idle)

    @abstractmethod
    def _enter_idle(self) -> None: ...

    @abstractmethod
    def _leave_idle(self) -> None:
        """Does nothing unless the mirrors are idle."""

    @abstractmethod
    def _playing_until_s(self) -> float | None:
        """When the block that was started will have ended, or None if there is none."""

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Keep the timer, and a `close` from another thread, away from the device."""
        with self._idle_timer.held():
            self._require_open()
            yield

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        """Leave idle mode, and put off the next one."""
        with self._exclusive():
            try:
                self._leave_idle()
                yield
            finally:
                self._idle_timer.in_use_until(max(self._clock.now(), self._playing_until_s() or -math.inf))

    def close(self) -> None:
        with self._idle_timer.held():
            self._idle_timer.cancel()
            super().close()
