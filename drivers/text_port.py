"""A conversation in lines of text with a board that runs its owner's firmware."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from codedlight.drivers.contracts import Clock
from codedlight.drivers.serial_port import SerialPort, SerialSettings, SerialTransport
from codedlight.drivers.text_lines import Command, Commands, Line, MoveCommand, with_position
from codedlight.errors import DeviceError

LINE_ENDS = {"lf": b"\n", "crlf": b"\r\n", "cr": b"\r", "none": b""}
QUIET_S = 0.2
"""How long a board is given to print what it has to say about a command."""
_LONGEST_LINE = 1 << 20


class TextPortSettings(SerialSettings):
    """The settings of any board that talks in lines of text."""

    baud: int = Field(115_200, ge=300, description="As in the firmware's `Serial.begin`.")
    timeout_s: float = Field(3.0, gt=0, description="The longest wait for a line, such as a reading.")
    boot_s: float = Field(2.5, ge=0, le=600, description="How long the board takes to restart when its port opens.")
    line_end: Literal["lf", "crlf", "cr", "none"] = Field("lf", description="What follows each line that is sent.")
    setup: Commands = Field((), description="Lines that are sent once, after the board has started.")
    move: MoveCommand | None = Field(
        None, description="For a board that also drives motors: the line that moves them, with `{x}` and `{y}` in it."
    )
    arrived: Command | None = Field(
        None,
        min_length=1,
        description="How the line begins that the board prints when it is there. Leave it out if the board prints "
        "none, or answers before it has arrived.",
    )
    move_timeout_s: float = Field(60.0, gt=0, exclude=True, description="The longest wait for that line.")


def open_transport(settings: TextPortSettings) -> SerialTransport:
    """Open the serial port of a real board."""
    return SerialPort(settings.port, settings.baud)


class TextPort:
    """Sends and receives whole lines.

    Attributes
    ----------
    latest : Line, optional
        The last line that was received, for messages.
    """

    def __init__(self, transport: SerialTransport, settings: TextPortSettings, clock: Clock) -> None:
        self._transport = transport
        self._settings = settings
        self._clock = clock
        self._lines: deque[bytes] = deque()
        self._partial = b""
        self._cut = False  # whether the next line is an old one
        self._sent = ""
        self.latest: Line | None = None

    def start(self) -> None:
        """Wait for the board to restart, and send the set-up lines. Its banner and its replies are dropped."""
        self._clock.sleep(self._settings.boot_s)
        for command in self._settings.setup:
            self.send(command)
            self._clock.sleep(QUIET_S)
        self.drop_received()

    def drop_received(self) -> None:
        """Forget all lines that have arrived, and one whose numbers have begun to. A prompt has none, and stays."""
        while data := self._transport.read(0.0):
            self._add(data)
            self._lines.clear()
        self._lines.clear()
        self._cut = re.search(rb"\d", self._partial) is not None

    def send(self, command: str) -> None:
        """Send a line. What arrived before it cannot be its answer."""
        self.drop_received()
        self._sent = command.strip()
        self._transport.write(command.encode("ascii") + LINE_ENDS[self._settings.line_end])

    def lines(self, wait_s: float) -> Iterator[Line]:
        """Yield the lines that arrive within this time, but for empty ones and the echo of a command."""
        deadline_s = self._clock.now() + wait_s
        while True:
            while self._lines:
                line = Line.of(self._lines.popleft())
                cut = self._cut
                self._cut = False
                echo = line.text == self._sent and any(line.form)  # a bare number is a reading, whatever was sent
                if line.text and not (echo or cut):
                    self.latest = line
                    yield line
            left_s = deadline_s - self._clock.now()
            data = self._transport.read(left_s) if left_s > 0 else b""
            if not data:
                return
            self._add(data)

    def _add(self, data: bytes) -> None:
        *whole, partial = re.split(rb"[\r\n]", self._partial + data)
        self._lines += whole
        self._partial = partial[:_LONGEST_LINE]

    def move_to(self, x: float, y: float) -> None:
        """Send the `move` line, and wait for the `arrived` one if the board has any."""
        settings = self._settings
        assert settings.move is not None
        command = with_position(settings.move, x, y)
        self.send(command)
        if settings.arrived is None:
            return
        self.latest = None
        if not any(line.text.startswith(settings.arrived) for line in self.lines(settings.move_timeout_s)):
            raise DeviceError(
                f"The board did not answer {command!r} with {settings.arrived!r}{self.heard()}",
                "check `move`, `arrived` and `line_end` against its firmware, or raise `move_timeout_s`",
            )

    def heard(self) -> str:
        """The end of a message, which says what came in place of the line that was awaited."""
        if self.latest is not None:
            return f". Its last line was {self.latest.quoted}"
        if self._partial.strip():
            return f". It sent {Line.of(self._partial).quoted}, with no end of line"
        return ". It sent nothing"
