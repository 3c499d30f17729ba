"""An emulator of a hobbyist's board, with the firmware that its entry in the bench file describes."""

import math
import re
from collections import deque

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.serial_motor import SerialMotorSettings
from codedlight.drivers.serial_text import SerialTextSettings
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.fault_injector import switched_on
from codedlight.drivers.simulated.scan_bench import ScanBench
from codedlight.errors import DeviceError

FAULTS = ("silent", "chatty", "echoes", "unplugged")
_BOOT_S = 1.6  # of an Uno, which restarts when its port opens
_BANNER = b"\xf0\x00Light meter v1.2\r\n10 bits, 5.0 V\r\nReady\r\n"
_SEND_BUFFER = 64  # bytes, in Arduino's serial library
_LOOP_S = 2e-3
_USB_S = 1e-3
_KEPT_LINES = 256  # of a stream that nobody reads


class TextBoardEmulator:
    """Restarts on opening, prints a banner, and then answers or streams. Commands during the restart are lost.

    A stream that fills the line keeps the board's buffer full, so each line leaves long after it was measured.
    """

    def __init__(self, bench: VirtualBench, settings: SerialTextSettings | SerialMotorSettings) -> None:
        self.baud = settings.baud
        self.faults = switched_on(settings.simulated_faults, FAULTS)
        self.closed = False
        self._bench = bench
        self._clock = bench.clock
        self._settings = settings
        self._opened_s = self._clock.now()
        self._ready_s = self._opened_s + min(_BOOT_S, 0.7 * settings.boot_s)
        self._output = deque([(self._ready_s, _BANNER)])
        self._query = None
        self._columns: tuple[int | str, ...] = ()
        self._line_start = ""
        self._sample_s = 0.0
        self._next_sample_s = math.inf
        if isinstance(settings, SerialTextSettings):
            self._query = settings.query
            self._columns = settings.columns or (1,)
            self._line_start = settings.line_start
            self._sample_s = settings.simulated_sample_s or 0.0
            if settings.query is None:
                self._begin_stream()

    def _begin_stream(self) -> None:
        sending_s = self._sending_s(len(self._line(np.full(len(self._columns), 1000), 0.0)))
        self._loop_s = max(self._sample_s or _LOOP_S, sending_s)
        self._delay_s = _USB_S + sending_s + (self._sending_s(_SEND_BUFFER) if sending_s >= self._loop_s else 0.0)
        self._next_sample_s = self._ready_s
        self._bench.watch(self._catch_up)

    def _sending_s(self, count: int) -> float:
        return 10 * count / self.baud

    # The wire

    def write(self, data: bytes) -> None:
        self._require_cable()
        self._clock.sleep(_USB_S + self._sending_s(len(data)))
        if self._clock.now() < self._ready_s or "silent" in self.faults:
            return
        command = data.decode("ascii").rstrip("\r\n")
        if "echoes" in self.faults:
            self._print(f"{command}\r\n".encode())
        if self._settings.move is not None and (arrival_s := self._obeyed(self._settings.move, command)) is not None:
            if self._settings.arrived:
                self._print(f"{self._settings.arrived}\r\n".encode(), arrival_s)
        elif self._query is not None and self._obeyed(self._query, command) is not None:
            line = self._line(self._sampled(np.array([self._clock.now()]))[0], self._clock.now())
            on_the_wire_s = 2 * _USB_S + self._sending_s(len(data) + len(line))
            self._print(line, self._clock.now() + self._sample_s - on_the_wire_s)

    def read(self, timeout_s: float) -> bytes:
        self._require_cable()
        deadline_s = self._clock.now() + timeout_s
        self._catch_up()
        if not self._output and self._next_sample_s <= deadline_s:
            self._clock.sleep(self._next_sample_s + 1e-9 - self._clock.now())
            self._catch_up()
        self._clock.sleep(min(self._output[0][0] if self._output else math.inf, deadline_s) - self._clock.now())
        parts = []
        while self._output and self._output[0][0] <= self._clock.now() + 1e-9:
            parts.append(self._output.popleft()[1])
        return b"".join(parts)

    def close(self) -> None:
        self.closed = True
        self._next_sample_s = math.inf

    def _require_cable(self) -> None:
        if "unplugged" in self.faults:
            raise DeviceError("Lost the simulated serial port", "check its cable")
        self._bench.faults.require_cable("serial", self._opened_s)

    # The firmware

    def _obeyed(self, template: str, command: str) -> float | None:
        """Start any move that a command of this form holds. Returns when it ends, or None for another command."""
        pattern = re.escape(template)
        for axis in "xy":
            pattern = pattern.replace(re.escape(f"{{{axis}}}"), rf"(?P<{axis}>-?[\d.]+)", 1)
        match = re.fullmatch(pattern, command)
        if match is None:
            return None
        if not (position := match.groupdict()):
            return self._clock.now()
        return ScanBench.of(self._bench).move(float(position.get("x", 0)), float(position.get("y", 0)))

    def _print(self, text: bytes, time_s: float = 0.0) -> None:
        begins_s = max(time_s, self._clock.now())
        self._output.append((begins_s + _USB_S + self._sending_s(len(text)), text))
        self._output = deque(sorted(self._output, key=lambda part: part[0]))

    def _catch_up(self) -> None:
        """Print the stream's lines up to now."""
        if self._clock.now() < self._next_sample_s or "silent" in self.faults:
            return
        count = 1 + int((self._clock.now() - self._next_sample_s) / self._loop_s)
        times_s = self._next_sample_s + self._loop_s * np.arange(max(count - _KEPT_LINES, 0), count)
        self._next_sample_s += count * self._loop_s
        lines = map(self._line, self._sampled(times_s), times_s)
        self._output = deque(sorted([*self._output, *zip(times_s + self._delay_s, lines, strict=True)]))

    def _sampled(self, times_s: NDArray[np.float64]) -> NDArray[np.int64]:
        return self._bench.sample_values(times_s, len(self._columns))

    def _line(self, counts: NDArray[np.int64], time_s: float) -> bytes:
        """The numbers that are not the light are the board's milliseconds."""
        light = dict(zip(self._columns, counts, strict=True))
        places = [column for column in light if isinstance(column, int)]
        if places:
            text = ",".join(str(light.get(place, int(1000 * time_s))) for place in range(1, max(places) + 1))
        else:
            text = "\t".join(f"{label}: {count}" for label, count in light.items())
        remark = "uptime 12 s\r\n" if "chatty" in self.faults and int(1000 * time_s) % 7 == 0 else ""
        return f"{remark}{self._line_start} {text}".lstrip().encode("latin-1", "replace") + b"\r\n"


def emulate(bench: VirtualBench, settings: SerialTextSettings | SerialMotorSettings) -> TextBoardEmulator:
    return TextBoardEmulator(bench, settings)
