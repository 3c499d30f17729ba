"""What every device promises: to be left safe, and to refuse a value outside its range."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import Self

from codedlight.drivers import exits
from codedlight.errors import CodedlightError, DeviceError, InputError, ReplayError


class Device(ABC):
    """A device that is left safe by `close`, at the end of a ``with`` block, and when the interpreter exits."""

    identity: dict[str, str]
    """Model, firmware and the like: the same every time that this device is opened."""
    speed_settings: Mapping[str, float] = MappingProxyType({})
    """The settings on which its speed depends, as it filled them in. A dry run gives them to its emulator."""

    rehearsable = True
    """Whether its emulator takes about as long as it does, and so can time a dry run."""
    known_at_a_desk = True
    """Whether the bench file tells enough of it for that. Otherwise a dry run opens it first."""

    _open = False

    def __repr__(self) -> str:
        identity = getattr(self, "identity", {})  # absent if opening failed
        state = "open" if self._open else "closed"
        return f"<{type(self).__name__} {identity}, {state}>"

    @abstractmethod
    def _closing_steps(self) -> list[Callable[[], object]]:
        """What makes the device safe and frees it, in order. Every step is tried, even if an earlier one failed."""

    @contextmanager
    def _opening(self) -> Iterator[None]:
        """Wrap a constructor's conversation with the device, so that a failure there closes it."""
        self._open = True
        exits.register(self.close)
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _require_open(self) -> None:
        if not self._open:
            raise DeviceError(f"This {type(self).__name__} is closed", "open it again")

    def step_aside(self) -> None:  # noqa: B027
        """Uncover the display, so that the user can see a prompt at the terminal. Most devices do nothing."""

    def close(self) -> None:
        """Leave the device safe and free it. Further calls do nothing.

        A failure is raised as `DeviceError`, unless another error is being handled: then it is a note on that one.
        """
        if not self._open:
            return
        pending = sys.exception()
        failures = []
        for step in self._closing_steps():
            try:
                step()
            except Exception as failure:
                failures.append(failure)
        self._open = False
        exits.unregister(self.close)
        if failures:
            error = self._not_left_safe(failures[0])
            if pending is None:
                raise error from failures[0]
            if not isinstance(failures[0], ReplayError):  # a replay has no device to leave unsafe
                pending.add_note(str(error))

    def _not_left_safe(self, cause: Exception) -> DeviceError:
        warning = f"The {type(self).__name__} may not have been left safe"
        if isinstance(cause, CodedlightError) and cause.remedy:
            return DeviceError(f"{warning}: {cause.seen}", cause.remedy)
        return DeviceError(f"{warning}: {str(cause).rstrip('.')}", "check that it has stopped")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def check_range(device: str, name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"`{name}` is {value:g}; the {device} needs {low:g} to {high:g}.")


def microseconds(device: str, name: str, seconds: float, low_s: float, high_s: float) -> int:
    """Check a time and round it up, so that a pattern is never shorter than asked."""
    check_range(device, name, seconds, low_s, high_s)
    return math.ceil(round(seconds * 1e6, 3))
