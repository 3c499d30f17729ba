"""One to three photodiodes on a microcontroller that runs ``firmware/photodiode/photodiode.ino``."""

import binascii
import math
from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock, Readings
from codedlight.drivers.serial_port import SerialPort, SerialSettings, SerialTransport
from codedlight.drivers.triggered import Block, TriggeredDetector
from codedlight.errors import DeviceError, TriggerError

_PROTOCOL = 1
_FIRST_FLOORED_BIT = 3
_OVERRUN = 0x40
_FORMAT_S_PER_BYTE = 20e-6  # an allowance for a 16 MHz AVR to format, check and queue a byte
_ASK_AGAIN_S = 0.5


class PhotodiodeSettings(SerialSettings):
    """The bench file's entry for a photodiode on a serial port."""

    driver: Literal["serial-photodiode"] = "serial-photodiode"
    baud: int = Field(
        115_200,
        ge=1200,
        description="Must equal `BAUD` in the sketch. At 115200 a reading takes at least 2.3 ms. An Uno also does "
        "500000.",
    )
    channels: Literal[1, 2, 3] = Field(
        1,
        description="The photodiodes, from A0 on, which are read in turn within each pattern. Three are red, green "
        "and blue.",
    )
    boot_s: float = Field(5.0, gt=0, description="How long the board may take to restart when its port opens.")


def open_transport(settings: PhotodiodeSettings) -> SerialTransport:
    """Open the serial port of a real board."""
    return SerialPort(settings.port, settings.baud)


class _Line(NamedTuple):
    """A line from the board. A reading has no name, and a damaged line has neither name nor numbers."""

    name: str
    numbers: list[int]


class SerialPhotodiode(TriggeredDetector):
    """Sums ADC samples on the board after each trigger, and receives one checked line for each reading."""

    trigger_socket = "pin 2"

    def __init__(
        self, transport: SerialTransport, settings: PhotodiodeSettings, *, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.settings = settings
        self.reading_shape = () if settings.channels == 1 else (settings.channels,)
        self._transport = transport
        self._clock = clock
        self._lines: deque[bytes] = deque()
        self._partial = b""
        self._tag = 0
        with self._opening():
            reply = self._ask("ID", wait_s=_ASK_AGAIN_S, attempts=math.ceil(settings.boot_s / _ASK_AGAIN_S))
            if len(reply) != 4 or reply[0] != _PROTOCOL:
                raise DeviceError(
                    "The photodiode's board speaks another protocol version", "upload photodiode.ino again"
                )
            _, bits, sample_us, inputs = reply
            if settings.channels > inputs:
                raise DeviceError(f"`channels` is {settings.channels}, but the board has {inputs}", "lower it")
            self.full_scale = float(2**bits - 1)
            self.sample_s = sample_us * settings.channels / 1e6
            self.identity = {
                "model": "serial-photodiode",
                "firmware": str(_PROTOCOL),
                "adc_bits": str(bits),
                "sample_us": str(sample_us),
                "channels": str(settings.channels),
            }

    def _dwell_for(self, settle_s: float, samples: int) -> float:
        largest_sum = f",{int(self.full_scale * samples):x}"
        line_bytes = len("ffff,ffffffff,7f*ffff\n") + self.settings.channels * len(largest_sum)
        busy_s = settle_s + samples * self.sample_s + line_bytes * _FORMAT_S_PER_BYTE
        sending_s = line_bytes * 10 / self._transport.baud
        return math.ceil(1.02e6 * max(busy_s, sending_s)) / 1e6  # a ceramic resonator can be 1 % off

    def _arm(self, block: Block) -> None:
        request = [block.patterns, round(block.settle_s * 1e6), block.samples, self.settings.channels]
        if self._ask("ARM", *request) != request:
            raise DeviceError("The photodiode's board misread its settings", "check its cable or lower `baud`")

    def _collect(self, block: Block) -> Readings:
        count, _, samples, dwell_s = block
        rows: list[list[int]] = []
        for _ in range(2 * count):  # room for stray lines, but not for endless noise
            line = self._next_line(self._clock.now() + 2 * dwell_s + self.settings.timeout_s)
            if line is None:
                break
            if not line.name and len(line.numbers) == 3 + self.settings.channels:
                rows.append(line.numbers)
                if line.numbers[0] == count - 1:
                    break
        table = np.array(rows, np.int64).reshape(-1, 3 + self.settings.channels)
        steps_s = np.diff(table[:, 1], prepend=table[:1, 1]) % 2**32 / 1e6  # the board's clock wraps every 71 minutes
        # After a false trigger the count is full one pattern early, so give the last true trigger time to arrive.
        self._clock.sleep(1.5 * max(dwell_s, float(np.median(steps_s)) if rows else 0.0))
        self._require_triggers(self._ask("END")[0], count, "dark_time_s")
        _require_complete(table, count)
        return self._readings(table[:, 2:], samples, np.cumsum(steps_s))

    def _take(self, samples: int) -> Readings:
        wait_s = samples * self.sample_s + self.settings.timeout_s
        taken, *row = self._ask("READ", samples, self.settings.channels, wait_s=wait_s)
        return self._readings(np.array([row]), taken, np.zeros(1))

    def _readings(self, rows: NDArray[np.int64], samples: int, times_s: NDArray[np.float64]) -> Readings:
        """Each row holds the flags, then a sum for each channel."""
        shape = (len(rows), *self.reading_shape)
        flags = rows[:, :1]
        channel = np.arange(self.settings.channels)
        return Readings(
            values=(rows[:, 1:] / samples).reshape(shape),
            clipped=(flags >> channel & 1).astype(bool).reshape(shape),
            floored=(flags >> (channel + _FIRST_FLOORED_BIT) & 1).astype(bool).reshape(shape),
            times_s=times_s,
        )

    def _ask(self, name: str, *arguments: int, wait_s: float | None = None, attempts: int = 3) -> list[int]:
        """Send a command and return its reply's numbers. Every command can safely be sent again."""
        refused = False
        for _ in range(attempts):
            self._send(name, *arguments)
            deadline_s = self._clock.now() + (wait_s or self.settings.timeout_s)
            while line := self._next_line(deadline_s):
                is_reply = line.numbers[:1] == [self._tag]
                if is_reply and line.name == name:
                    return line.numbers[1:]
                refused = is_reply and line.name == "ERR"
                if refused or self._clock.now() > deadline_s:  # another sketch may send lines for ever
                    break
        raise DeviceError(
            f"The photodiode's board {'refuses' if refused else 'does not answer'} {name}",
            f"check `port`, that photodiode.ino is uploaded, and that its BAUD is {self._transport.baud}",
        )

    def _send(self, name: str, *arguments: int) -> None:
        self._tag = (self._tag + 1) % 256
        fields = ",".join([name, *(f"{number:x}" for number in (self._tag, *arguments))])
        self._transport.write(f"\n{fields}\n".encode())  # the first newline ends any incomplete command

    def _next_line(self, deadline_s: float) -> _Line | None:
        while not self._lines:
            data = self._transport.read(deadline_s - self._clock.now())
            *complete, self._partial = (self._partial + data).split(b"\n")
            self._lines.extend(complete)
            if not complete and (not data or self._clock.now() > deadline_s):
                return None
        return _parse(self._lines.popleft())

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [lambda: self._send("END"), self._transport.close]


def _parse(line: bytes) -> _Line:
    text, _, check = line.strip().rpartition(b"*")
    try:
        if int(check, 16) == binascii.crc_hqx(text, 0xFFFF):
            fields = text.decode("ascii").split(",")
            name = fields.pop(0) if fields[0].isupper() else ""
            return _Line(name, [int(field, 16) for field in fields])
    except ValueError:
        pass
    return _Line("", [])


def _require_complete(table: NDArray[np.int64], count: int) -> None:
    """Raise unless the rows are exactly one valid reading for each of `count` patterns."""
    overruns = np.count_nonzero(table[:, 2] & _OVERRUN)
    if overruns:
        raise TriggerError(
            f"The pattern changed during {overruns} of {count} readings", "raise `dwell_s` or take fewer samples"
        )
    if not np.array_equal(table[:, 0], np.arange(count)):
        lost = max(1, count - len(np.unique(table[:, 0])))
        raise TriggerError(
            f"{lost} of {count} readings were lost or garbled on the serial line", "check its cable or raise `dwell_s`"
        )
