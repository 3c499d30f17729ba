"""Writes a trace while the drivers work."""

import itertools
import platform
import re
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import codedlight
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.drivers.tracing.failures import described
from codedlight.drivers.tracing.lines import TraceWriter
from codedlight.drivers.tracing.replies import packed_bytes, stored
from codedlight.drivers.tracing.requests import listed, memory_of, summary
from codedlight.drivers.tracing.tap import OPERATIONS, Proxy, Tap
from codedlight.errors import WriteError


class Recorder(Tap):
    """Records all that passes between the drivers and their transports. Leaving its ``with`` block ends the trace.

    Parameters
    ----------
    path : Path
        The trace, which must not exist yet.
    bench_text : str
        The bench file, which is copied into the trace as comments.
    attended : bool
        Whether somebody is there to change the target, on which the steps of a calibration depend.
    """

    def __init__(self, path: Path, bench_text: str, attended: bool) -> None:
        system = f"{platform.system()} {platform.release()}, Python {platform.python_version()}"
        facts = {"version": codedlight.__version__, "system": system, "attended": attended}
        self._writer = TraceWriter(path, facts, bench_text)
        self._numbers = itertools.count(1)
        self._alarms: dict[Callable[[], object], int] = {}
        self._unannounced: dict[int, int] = {}  # by thread, an alarm that is ringing and has written no line yet
        self._clock: Clock = SYSTEM_CLOCK
        self._origin_s = self._clock.now()

    def clock(self, clock: Clock) -> Clock:
        self._clock = clock
        self._origin_s = clock.now()
        return self

    def now(self) -> float:
        """Drivers work out their time-outs from this, so a replay needs every digit."""
        now_s = self._clock.now()
        self._write("clock", "now", now_s)
        return now_s

    def sleep(self, seconds: float, /) -> None:
        self._write("clock", "sleep", float(seconds))
        self._clock.sleep(seconds)

    def call_at(self, time_s: float, action: Callable[[], object], /) -> Callable[[], object]:
        number = self._alarms.setdefault(action, len(self._alarms))
        self._write("clock", "alarm", number)
        return self._clock.call_at(time_s, partial(self._ring, number, action))

    def _ring(self, number: int, action: Callable[[], object]) -> None:
        """An alarm may ring on another thread. Its lines are kept together, so that one thread can replay them.

        The writer's lock is taken only at its first line: until then it may be waiting for a driver that is writing.
        """
        thread = threading.get_ident()
        self._unannounced[thread] = number
        try:
            action()
        finally:
            if self._unannounced.pop(thread, None) is None:
                self._write("clock", "rang", number)
                self._writer.lock.release()

    def transport(self, role: str, connect: Callable[[], object]) -> object:
        return self.exchange(role, "open", connect, result_name=role)

    def exchange(
        self,
        target: str,
        verb: str,
        act: Callable[..., object],
        arguments: tuple[Any, ...] = (),
        named: dict[str, Any] | None = None,
        result_name: str | None = None,
    ) -> Any:
        """Write the request before it is made, so that a trace shows the call in which a program hung or died."""
        named = named or {}
        values, summaries = listed(arguments, named)
        self._write(target, verb, summaries)
        buffers = {
            k: (memory, summary(memory)) for k, memory in enumerate(map(memory_of, values)) if memory is not None
        }
        try:
            result = act(*_bare(arguments), **_bare(named))
        except BaseException as error:
            self._write(target, "raises", described(error))
            raise
        for place, (memory, before) in buffers.items():
            if summary(memory) != before:
                self._write(target, "fills", {"argument": place, **packed_bytes(memory.tobytes())})

        def stand_for(found: object) -> Proxy:
            if result_name and found is result:
                return _Watched(result_name, found, self)
            kind = re.sub(r"\W", "", type(found).__name__)
            return _Watched(f"{target.partition('.')[0]}.{kind}#{next(self._numbers)}", found, self)

        data, given = stored(result, stand_for)
        self._write(target, "gives", data)
        return given

    def _write(self, target: str, verb: str, value: object) -> None:
        if (number := self._unannounced.pop(threading.get_ident(), None)) is not None:
            self._writer.lock.acquire()
            self._write("clock", "rings", number)
        self._writer.write(self._clock.now() - self._origin_s, target, verb, value)

    def __exit__(self, *exception: Any) -> None:
        try:
            self._writer.close()
        except WriteError as error:
            if exception[1] is None:
                raise
            exception[1].add_note(str(error))


class _Watched(Proxy):
    """Passes everything on to the real object."""

    def __init__(self, name: str, real: object, recorder: Recorder) -> None:
        super().__init__(name)
        vars(self).update(_real_object=real, _trace_recorder=recorder)

    def _known_object(self, attribute: str) -> Proxy:
        known = super()._known_object(attribute)
        vars(known)["_real_object"] = getattr(self._real_object, attribute)  # a property may make a new one each time
        return known

    def _exchange_traced(self, verb: str, target: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        if verb in OPERATIONS:
            act = partial(OPERATIONS[verb], self._real_object)
            return self._trace_recorder.exchange(target, verb, act, arguments, named)
        access: Callable[..., object] = getattr if verb == "get" else setattr
        act = partial(access, self._real_object, target.rpartition(".")[2])
        return self._trace_recorder.exchange(target, verb, act, arguments, result_name=target)


def _bare(value: Any) -> Any:
    """A library must get its own objects back, and not their proxies."""
    if isinstance(value, _Watched):
        return value._real_object
    if type(value) in (list, tuple):
        return type(value)(map(_bare, value))
    if type(value) is dict:
        return {key: _bare(item) for key, item in value.items()}
    return value
