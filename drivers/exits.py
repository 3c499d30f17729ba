"""Closes the devices that are still open when the program ends, also when Windows ends it without `atexit`."""

import atexit
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache

_UNWINDING_S = 3.0  # Windows allows five seconds in all
_closers: list[Callable[[], object]] = []


def register(close: Callable[[], object]) -> None:
    """Have `close` called when the program ends."""
    _watch_windows()
    _closers.append(close)
    atexit.register(close)


def unregister(close: Callable[[], object]) -> None:
    """Undo `register`."""
    atexit.unregister(close)
    with suppress(ValueError):
        _closers.remove(close)


def make_safe() -> None:
    """Return once every device is closed. It is called on a thread of its own, and the process ends as it returns.

    The program is interrupted as by Ctrl-C, so that it stops its work in order and can be resumed.
    What it has not closed in time, as when it waits for something else, is closed from here.
    """
    if not _closers:
        return
    deadline_s = time.monotonic() + _UNWINDING_S
    if callable(signal.getsignal(signal.SIGINT)):
        signal.raise_signal(signal.SIGINT)
    while _closers and time.monotonic() < deadline_s:
        time.sleep(0.02)
    for close in _closers[::-1]:
        with suppress(Exception):  # nobody is left to tell, and the other devices must still be closed
            close()


@cache
def _watch_windows() -> None:
    if sys.platform == "win32":
        from codedlight.drivers import windows_session

        windows_session.call_at_end(make_safe)
