"""The trace file: a heading, comments, and one line for each request and each reply."""

import json
import math
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from codedlight.errors import InputError, WriteError
from codedlight.files import reason_of

MAX_FILE_BYTES = 2 << 30
MAX_LINE_BYTES = 128 << 20
_HEADING = b"codedlight trace "
_FORMAT = 1


class Line(NamedTuple):
    """One line, such as ``0.012000 detector.read call [1.0]``. Its `value` is JSON."""

    number: int
    time_s: float
    target: str
    verb: str
    value: Any


class TraceWriter:
    """Hands each line to the system at once, so that a killed process loses none.

    A trace that cannot go on must not keep a device from being left safe. It ends there, and `close` reports that.
    """

    def __init__(self, path: Path, facts: dict[str, Any], comment: str) -> None:
        self._path = path
        self.lock = threading.RLock()
        """Hold it to keep several lines together."""
        self._size = 0
        self._ended: str | None = None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("xb")
        except OSError as error:
            raise WriteError(
                f"The trace {path} cannot be started ({reason_of(error)})", "give `trace=` a new file's name"
            ) from error
        self._append(_HEADING.decode() + json.dumps({"format": _FORMAT, **facts}))
        for text in comment.splitlines():
            self._append(f"# {text}")

    def write(self, time_s: float, target: str, verb: str, value: object) -> None:
        self._append(f"{time_s:.6f} {target} {verb} {json.dumps(value)}")

    def _append(self, text: str) -> None:
        data = f"{text}\n".encode()
        with self.lock:
            if self._ended or self._file.closed:
                return
            self._size += len(data)
            if self._size > MAX_FILE_BYTES or len(data) > MAX_LINE_BYTES:
                self._ended = "it reached its size limit"
                return
            try:
                self._file.write(data)
                self._file.flush()
            except OSError as error:
                self._ended = reason_of(error)

    def close(self) -> None:
        with self.lock, suppress(OSError):  # only a line that has failed already can be waiting
            self._file.close()
        if self._ended:
            raise WriteError(
                f"The trace {self._path} ends early ({self._ended}), though the work went on",
                "trace a shorter run, on a disk with room",
            )


class TraceReader:
    """Reads a line at a time.

    Attributes
    ----------
    facts : dict
        Those of the heading.
    next : Line or None
        The line that `take` will return. None at the end, which a line that was cut short also counts as.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.number = 0
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"{path} is over the {MAX_FILE_BYTES >> 30} GB of a trace", "trace a shorter run")
            self._file: BinaryIO = path.open("rb")
        except OSError as error:
            raise InputError(f"The trace {path} cannot be read ({reason_of(error)})", "check `replay=`") from error
        try:
            self.facts = self._heading()
            self._lines = self._parsed()
            self.next = next(self._lines, None)
        except BaseException:
            self.close()
            raise

    def take(self) -> Line | None:
        line = self.next
        self.next = next(self._lines, None)
        return line

    def damaged(self, number: int, reason: object) -> InputError:
        return InputError(f"Line {number} of the trace {self.path} is damaged ({reason})", "get an unedited copy")

    def close(self) -> None:
        self._file.close()

    def _heading(self) -> dict[str, Any]:
        if self._file.read(len(_HEADING)) != _HEADING:
            raise InputError(f"{self.path} is no trace", "give `replay=` a file that `trace=` wrote")
        facts = self._json(self._read())
        if not isinstance(facts, dict) or facts.get("format") != _FORMAT:
            raise InputError(f"The trace {self.path} is not of format {_FORMAT}", "use the version that wrote it")
        return facts

    def _read(self) -> bytes:
        self.number += 1
        data = self._file.readline(MAX_LINE_BYTES + 1)
        if len(data) > MAX_LINE_BYTES:
            raise self.damaged(self.number, f"it is over {MAX_LINE_BYTES >> 20} MB")
        return data

    def _json(self, data: bytes) -> Any:
        try:
            return json.loads(data)
        except (ValueError, RecursionError) as error:
            raise self.damaged(self.number, "its value is not JSON") from error

    def _parsed(self) -> Iterator[Line]:
        while (data := self._read()).endswith(b"\n"):
            if data.startswith(b"#") or not data.strip():
                continue
            try:
                time, target, verb, value = data.split(maxsplit=3)
                start = float(time), target.decode(), verb.decode()
            except ValueError as error:
                raise self.damaged(self.number, "it needs a time, a target, a verb and a value") from error
            if not math.isfinite(start[0]):
                raise self.damaged(self.number, "its time is not finite")
            yield Line(self.number, *start, self._json(value))
