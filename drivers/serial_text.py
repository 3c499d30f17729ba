"""A board with its owner's firmware, which answers a line with numbers or prints them without end."""

import itertools
from collections import Counter
from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.drivers.instrument import Instrument, InstrumentSettings
from codedlight.drivers.motor import Motor
from codedlight.drivers.serial_port import SerialTransport
from codedlight.drivers.text_lines import Columns, Command, Line, has_position, with_position
from codedlight.drivers.text_port import QUIET_S, TextPort, TextPortSettings
from codedlight.drivers.text_port import open_transport as open_transport
from codedlight.errors import ConfigError, DeviceError
from codedlight.readings import Values

_REPEATS = 3  # of a line's form, before it is taken for a reading and not for a banner
_LISTEN_S = 0.5  # to a stream on opening, at the least
_USB_DELAY_S = 0.02  # a USB serial chip may hold bytes back for 16 ms
_CHECK = "check `baud`, `query`, `line_end` and `columns` against its firmware, or raise `boot_s` or `timeout_s`"


class SerialTextSettings(TextPortSettings, InstrumentSettings):
    """The bench file's entry for a board that prints its readings."""

    driver: Literal["serial-text"] = "serial-text"
    query: Command | None = Field(
        None, description="The line that asks for a reading. Leave it out if the board prints without being asked."
    )
    columns: Columns = Field(
        (),
        description="The numbers that are the light: their places from 1, or their labels. By default the only number.",
    )
    line_start: str = Field("", description="Only lines that begin so are readings.")
    buffer_bytes: int = Field(128, ge=0, le=1 << 20, description="How much a streaming board may have yet to send.")


class SerialText(Instrument, Motor):
    """Learns on opening which lines are readings, and skips all others. The board may also drive a scanner's motors."""

    noun = "The board"

    def __init__(
        self, transport: SerialTransport, settings: SerialTextSettings, *, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        super().__init__(settings, clock)
        self.settings = settings
        self.moves_when_read = settings.move is None and has_position(settings.query)
        self._transport = transport
        self._port = TextPort(transport, settings, clock)
        self._query = None if has_position(settings.query) else settings.query
        self._wanted = len(settings.columns) or 1
        self._forms: set[tuple[str, ...]] = set()
        self._lines_taken = itertools.count()
        self._answer_s = QUIET_S  # from the first line of an answer to its end
        with self._opening():
            self._port.start()
            if has_position(settings.query):  # it cannot be asked until it is given a position
                self._assume(self._wanted, {"model": "serial-text"})
            else:
                self._learn_the_lines()
                self._assume(self._wanted, {"model": "serial-text"}, self._time_of_a_sample())

    def _learn_the_lines(self) -> None:
        """A reading's line comes again and again, with other numbers in the same text."""
        lines = self._streamed_lines() if self._query is None else self._answered_lines(self._query)
        counts = Counter(line.form for line in lines)
        usual = max(_REPEATS, max(counts.values(), default=0) / 2)
        examples = [line for line in {line.form: line for line in lines}.values() if counts[line.form] >= usual]
        places = Counter(place for line in examples for place in line.chosen(self.settings.columns))
        if len(places) < self._wanted:
            raise self._no_reading()
        if max(places.values()) > 1:
            raise ConfigError(
                f"The board prints several kinds of line, such as {examples[0].quoted} and {examples[1].quoted}",
                "choose the light's by its label in `columns`, or by its `line_start`",
            )
        self._forms = {line.form for line in examples}
        if self._query is not None and max(counts.values()) > _REPEATS:
            raise ConfigError(
                "The board prints more readings than it is asked for, so an answer may be an old one",
                "leave out `query` if it streams, or give the right line's `line_start`",
            )

    def _may_be_a_reading(self, line: Line) -> bool:
        if not line.numbers or not line.text.startswith(self.settings.line_start):
            return False
        return not self.settings.columns or bool(line.chosen(self.settings.columns))

    def _streamed_lines(self) -> list[Line]:
        lines = list(filter(self._may_be_a_reading, self._port.lines(_LISTEN_S)))
        for line in filter(self._may_be_a_reading, self._port.lines((_REPEATS + 2) * self.settings.timeout_s)):
            lines.append(line)
            if sum(each.form == line.form for each in lines) > _REPEATS:
                break
        return lines

    def _answered_lines(self, query: str) -> list[Line]:
        """Ask a few times, and hear each answer out."""
        lines = []
        for _ in range(_REPEATS):
            self._port.send(query)
            first = next(filter(self._may_be_a_reading, self._port.lines(self.settings.timeout_s)), None)
            if first is None:
                raise self._no_reading()
            lines.append(first)
            # The first answer is given all its time: it may be a remark, with the slow reading yet to come.
            wait_s = self.settings.timeout_s if len(lines) == 1 else self._answer_s
            began_s = self._clock.now()
            for line in filter(self._may_be_a_reading, self._port.lines(wait_s)):
                lines.append(line)
                self._answer_s = max(self._answer_s, self._clock.now() - began_s + QUIET_S)
        return lines

    def _time_of_a_sample(self) -> float:
        """Streamed lines arrive in bursts, so their spacing is averaged over a while."""
        self._drop_stale()
        began_s = self._clock.now()
        count = 0
        while not count or (self._query is None and self._clock.now() < began_s + 2 * _LISTEN_S):
            self._sample()
            count += 1
        self._quickest_s = (self._clock.now() - began_s) / count
        return self._quickest_s

    def _drop_stale(self) -> None:
        """A streamed line may wait in the board's buffer, and the first one after that may have been measured early."""
        if self.settings.query is None:
            self._clock.sleep(10 * self.settings.buffer_bytes / self.settings.baud + _USB_DELAY_S)
            self._port.drop_received()
            self._sample()

    def _timed_sample(self) -> tuple[float, Values]:
        if self.settings.query is None:
            return next(self._lines_taken) * self._quickest_s, self._sample()
        return super()._timed_sample()

    def _wait_for(self, due_s: float, period_s: float) -> None:
        if self.settings.query is not None:  # a stream keeps its own time
            super()._wait_for(due_s, period_s)

    def _sample(self) -> Values:
        if self.settings.query is not None:
            if self._query is None:
                raise ConfigError("`query` holds a position, which only `camera: scan` gives", "change one of them")
            self._port.send(self._query)
        self._port.latest = None
        found: dict[int, float] = {}
        for line in self._port.lines(self.settings.timeout_s):
            if line.form in self._forms and self._may_be_a_reading(line):
                found |= line.chosen(self.settings.columns)
                if len(found) == self._wanted:
                    return np.array([found[place] for place in range(self._wanted)])
        raise self._no_reading()

    def _no_reading(self) -> DeviceError:
        asked = "printed no reading" if self._query is None else f"did not answer {self._query!r} with a reading"
        return DeviceError(f"The board {asked}{self._port.heard()}", _CHECK)

    def _move_to(self, x: float, y: float) -> None:
        if self.settings.move is not None:
            self._port.move_to(x, y)
        elif not self.moves_when_read:
            raise ConfigError("Nothing moves the detector", "add a `motor`, or give the detector a `move` line")
        if self.settings.query is not None:
            self._query = with_position(self.settings.query, x, y)
        if not self._forms:
            self._learn_the_lines()

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.close]
