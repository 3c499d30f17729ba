"""Answers the drivers from a trace, and compares each of their requests with the recorded one."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from codedlight.drivers.contracts import Clock
from codedlight.drivers.tracing.failures import ErrorClasses
from codedlight.drivers.tracing.lines import Line, TraceReader
from codedlight.drivers.tracing.replies import DAMAGE, restored, unpacked_bytes
from codedlight.drivers.tracing.requests import listed, memory_of
from codedlight.drivers.tracing.tap import Proxy, Tap
from codedlight.errors import CaptureError, CodedlightError, DeviceError, InputError, ReplayError

_SHOWN_CHARACTERS = 300
_SAME_COMMAND = "replay it with the bench file and the command that made it; if you did, the driver has changed"


class Player(Tap):
    """Stands in for every transport, and for the clock, which never sleeps.

    The first difference from the trace raises `ReplayError`. So does leaving its ``with`` block after one, even if a
    driver has swallowed the error, or with exchanges left over.

    Parameters
    ----------
    path : Path
        The trace.
    """

    def __init__(self, path: Path) -> None:
        self._reader = TraceReader(path)
        self._classes = ErrorClasses()
        self._now_s = 0.0
        self._alarms: dict[object, Callable[[], object]] = {}
        self._failure: CodedlightError | None = None
        self.attended = bool(self._reader.facts.get("attended"))

    @property
    def failed(self) -> bool:
        return self._failure is not None

    def clock(self, clock: Clock) -> Clock:
        return self

    def now(self) -> float:
        """A look at the clock is no command, so one that the trace lacks gets the latest time."""
        if self._comes_next("now"):
            self._pass_clock_line()
        now_s = self._now_s
        self._ring_alarms()
        return now_s

    def sleep(self, seconds: float, /) -> None:
        if self._comes_next("sleep"):
            self._pass_clock_line()
        self._now_s += max(seconds, 0.0)
        self._ring_alarms()

    def call_at(self, time_s: float, action: Callable[[], object], /) -> Callable[[], object]:
        """An alarm rings where the trace says that it rang, so there is nothing to cancel."""
        if self._comes_next("alarm"):
            assert self._reader.next is not None
            self._alarms[str(self._reader.next.value)] = action
            self._pass_clock_line()
        self._ring_alarms()
        return lambda: None

    def _ring_alarms(self) -> None:
        """Ring straight after the line before, since the driver may be busy again by the time of its next request."""
        while self._comes_next("rings"):
            assert self._reader.next is not None
            action = self._alarms.get(str(self._reader.next.value))
            self._pass_clock_line()
            if action:
                action()
            while any(map(self._comes_next, ("now", "sleep", "alarm"))):
                self._pass_clock_line()
            if self._comes_next("rang"):
                self._pass_clock_line()

    def transport(self, role: str, connect: Callable[[], object]) -> object:
        return self.exchange(role, "open")

    def exchange(
        self, target: str, verb: str, arguments: tuple[Any, ...] = (), named: dict[str, Any] | None = None
    ) -> Any:
        """Return or raise what the trace holds for this request."""
        values, summaries = listed(arguments, named or {})
        with self._failing_for_good():
            asked = _text(target, verb, summaries)
            request = self._take(f"before `{asked[:_SHOWN_CHARACTERS]}`")
            within = f"within `{request.target} {request.verb}` of line {request.number}"
            fills = {}
            while (reply := self._take(within)).verb == "fills":
                with self._parsing(reply):
                    fills[int(reply.value["argument"])] = np.frombuffer(unpacked_bytes(reply.value), np.uint8)
            with self._parsing(request):
                for place in fills.keys() & range(len(values)):  # what a buffer held before it was filled is chance
                    summaries[place] = request.value[place]
            self._compare(request, _text(target, verb, summaries))
            with self._parsing(reply):
                for place, data in fills.items():
                    memory_of(values[place])[:] = data  # type: ignore[index]
                if reply.target != target or reply.verb not in ("gives", "raises"):
                    raise ValueError(f"it should be the reply to line {request.number}")
                if reply.verb == "gives":
                    outcome = restored(reply.value, partial(_Recorded, player=self), self._classes)
                else:
                    outcome = self._classes.rebuilt(reply.value)
        self._ring_alarms()
        if reply.verb == "raises":
            raise outcome
        return outcome

    def _compare(self, request: Line, asked: str) -> None:
        recorded = _text(request.target, request.verb, request.value)
        if recorded == asked:
            return
        same = next((k for k, pair in enumerate(zip(recorded, asked, strict=False)) if pair[0] != pair[1]), 0)
        start = 0 if same < _SHOWN_CHARACTERS else same - _SHOWN_CHARACTERS // 2
        then, now = (text[start : start + _SHOWN_CHARACTERS] for text in (recorded, asked))
        raise ReplayError(
            f"Line {request.number} of the trace {self._reader.path}, at {request.time_s:g} s, has `{then}`, "
            f"but the driver now sends `{now}`",
            _SAME_COMMAND,
        )

    def _comes_next(self, verb: str) -> bool:
        line = self._reader.next
        return not self._failure and line is not None and (line.target, line.verb) == ("clock", verb)

    def _pass_clock_line(self) -> None:
        with self._failing_for_good():
            line = self._reader.take()
            if line is not None and line.verb == "now":
                with self._parsing(line):
                    if not np.isfinite(float(line.value)):
                        raise ValueError("the clock's time is not finite")
                    self._now_s = float(line.value)

    def _skip_clock(self) -> Line | None:
        self._ring_alarms()
        while self._reader.next is not None and self._reader.next.target == "clock":
            self._pass_clock_line()
            self._ring_alarms()
        return self._reader.next

    def _take(self, where: str) -> Line:
        self._skip_clock()
        return self._reader.take() or self._ended(where)

    def _ended(self, where: str) -> NoReturn:
        raise ReplayError(
            f"The trace {self._reader.path} ends {where}", "its program was killed there, or it did less than this one"
        )

    @contextmanager
    def _parsing(self, line: Line) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            raise self._reader.damaged(line.number, error) from error

    @contextmanager
    def _failing_for_good(self) -> Iterator[None]:
        """After the first failure, nothing in the trace can be trusted to belong to a request."""
        if self._failure:
            raise self._failure_again()
        try:
            yield
        except (ReplayError, InputError) as error:
            self._failure = error
            raise

    def _failure_again(self) -> CodedlightError:
        assert self._failure is not None
        return type(self._failure)(self._failure.seen, self._failure.remedy)

    def __exit__(self, *exception: Any) -> None:
        try:
            if self._failure and not _follows_from(self._failure, exception[1]):
                raise self._failure_again() from exception[1]
            if exception[1] is None and (line := self._skip_clock()):
                raise ReplayError(
                    f"The bench was closed, but line {line.number} of the trace {self._reader.path} goes on with "
                    f"`{line.target} {line.verb}`",
                    _SAME_COMMAND,
                )
        finally:
            self._reader.close()


def _follows_from(failure: CodedlightError, error: BaseException | None) -> bool:
    """Whether the devices were merely closed early, for an `error` in which they had no part, such as a wrong path."""
    return error is not None and failure.__context__ is error and not isinstance(error, DeviceError | CaptureError)


def _text(target: str, verb: str, value: object) -> str:
    return f"{target} {verb} {json.dumps(value)}"


class _Recorded(Proxy):
    """An object that exists only in the trace."""

    def __init__(self, name: str, player: Player) -> None:
        super().__init__(name)
        vars(self).update(_trace_player=player)

    def _exchange_traced(self, verb: str, target: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        try:
            return self._trace_player.exchange(target, verb, arguments, named)
        except CodedlightError:
            if verb == "get" and self._trace_player.failed:  # a driver that closes names its steps before it tries them
                return _Recorded(target, self._trace_player)
            raise
