"""The DLPC900's commands, and their framing in 64-byte USB reports."""

import math
import struct
from enum import IntEnum
from typing import Protocol

from codedlight.errors import DeviceError, InputError

REPORT_BYTES = 64
REPORT_S = 1e-3
"""USB 1.1 polls for one report each millisecond."""
CHUNK_BYTES = 504
_REPORTS_PER_MESSAGE = 8
_READ, _REPLY, _FAILED = 0x80, 0x40, 0x20
_STALE_REPLIES = 8

STOP, START = b"\x00", b"\x02"
VIDEO, VIDEO_PATTERN, ON_THE_FLY = b"\x00", b"\x02", b"\x03"
OFF, ON = b"\x00", b"\x01"
POWER_NORMAL, STANDBY = b"\x00", b"\x01"
LEDS_BY_SEQUENCER = b"\x0f"
"""By TI's account bit 3 is enough, but a board is reported to stay dark without bits 0 to 2."""
LEDS = {"red": 1, "green": 2, "blue": 4, "white": 7}
PARALLEL_24_BITS, RGB = b"\x08", b"\x00"
"""The source and the pixel format of video."""

_ERRORS = {
    1: "bad batch checksum",
    2: "device failure",
    3: "unknown command",
    4: "the controller does not match the DMD",
    5: "not allowed in this mode",
    6: "bad parameter",
    7: "no such item",
    8: "out of memory",
    9: "bad compression type",
    10: "bit number out of range",
    11: "image not in flash",
    12: "dark time out of range",
    13: "signal delay out of range",
    14: "exposure out of range",
    15: "pattern number out of range",
    16: "bad pattern definition",
    17: "image address out of range",
    255: "internal error",
}


class Command(IntEnum):
    ERROR_CODE = 0x0100
    POWER = 0x0200
    IDLE = 0x0201
    VERSION = 0x0205
    DMD_TYPE = 0x0206
    PARK = 0x0609
    LONG_FLIP = 0x1008
    SHORT_FLIP = 0x1009
    INPUT_SOURCE = 0x1A00
    RECEIVER = 0x1A01
    PIXEL_FORMAT = 0x1A02
    PORTS = 0x1A03
    LED_ENABLE = 0x1A07
    HARDWARE_STATUS = 0x1A0A
    SYSTEM_STATUS = 0x1A0B
    MAIN_STATUS = 0x1A0C
    DISPLAY_MODE = 0x1A1B
    TRIGGER_OUT_1 = 0x1A1D
    TRIGGER_OUT_2 = 0x1A1E
    RUN = 0x1A24
    BEGIN_IMAGE = 0x1A2A
    IMAGE_DATA = 0x1A2B
    BEGIN_SECONDARY_IMAGE = 0x1A2C
    SECONDARY_IMAGE_DATA = 0x1A2D
    INVERT = 0x1A30
    LUT_CONFIG = 0x1A31
    LUT_ENTRY = 0x1A34
    ACTIVE_BLOCKS = 0x1A40


class Refused(DeviceError):
    """The board answered a command with an error code."""

    def __init__(self, command: IntEnum, code: int) -> None:
        super().__init__(
            f"The DLPC900 refused {command.name}: {_ERRORS.get(code, 'no known reason')} (code {code})",
            "check the timing settings, then power-cycle the board",
        )


IMAGE_COMMANDS = (
    (Command.BEGIN_IMAGE, Command.IMAGE_DATA),
    (Command.BEGIN_SECONDARY_IMAGE, Command.SECONDARY_IMAGE_DATA),
)
"""How an image is announced and sent, for each controller."""


class ReportTransport(Protocol):
    """A USB HID pipe. Failures and time-outs are raised as `DeviceError`."""

    def write(self, reports: bytes, /) -> None:
        """Send a whole number of 64-byte reports."""

    def read(self) -> bytes:
        """Receive one report."""

    def close(self) -> None: ...


def led_bits(controller: str, led: str) -> int:
    if led not in LEDS:
        raise InputError(f"The {controller} has no LED {led!r}", f"choose one of {', '.join(LEDS)}")
    return LEDS[led]


def lut_entry(
    index: int,
    *,
    exposure_us: int,
    dark_us: int,
    leds: int,
    image: int,
    bit: int,
    trigger_out: bool = True,
    depth: int = 1,
    clear: bool = True,
    wait_for_trigger: bool = False,
) -> bytes:
    """One step of the sequence. `leds` has red, green and blue in bits 0 to 2."""
    options = clear | (depth - 1) << 1 | leds << 4 | wait_for_trigger << 7
    return struct.pack(
        "<HIIH", index, exposure_us | options << 24, dark_us | (not trigger_out) << 24, image | bit << 11
    )


def lut_config(entries: int, patterns: int) -> bytes:
    """Show `patterns` patterns in all, cycling through the first `entries` steps."""
    return struct.pack("<HI", entries, patterns)


def begin_image(index: int, size: int) -> bytes:
    return struct.pack("<HI", index, size)


def trigger_out(invert: bool = False, rising_us: int = 0, falling_us: int = 0) -> bytes:
    return struct.pack("<?hh", invert, rising_us, falling_us)


def active_blocks(first: int, count: int) -> bytes:
    return struct.pack("<BB", first, count)


def reports_in_stream(size: int) -> int:
    """How many reports carry an image of `size` bytes."""
    chunks, rest = divmod(size, CHUNK_BYTES)
    last_reports = math.ceil((rest + 8) / REPORT_BYTES) if rest else 0  # a chunk has 8 bytes of header
    return chunks * _REPORTS_PER_MESSAGE + last_reports


class Link:
    """Sends commands to a DLPC900, and turns its refusals into `DeviceError`."""

    controller = "DLPC900"

    def __init__(self, transport: ReportTransport) -> None:
        self._transport = transport
        self._sequence = 0

    def write(self, command: IntEnum, data: bytes) -> None:
        """Send a command and wait for its acknowledgement."""
        if not self.accepts(command, data):
            raise self._refusal(command)

    def accepts(self, command: IntEnum, data: bytes) -> bool:
        """Send a command, and return whether it was acknowledged."""
        return self._exchange(_REPLY, command, data) is not None

    def read_if_allowed(self, command: Command) -> bytes | None:
        """The first byte of a command's value, or None for a refusal."""
        value = self._exchange(_READ | _REPLY, command, b"")
        return value and value[:1]

    def read(self, command: IntEnum, size: int = 1) -> bytes:
        """The first `size` bytes of a command's value."""
        value = self._exchange(_READ | _REPLY, command, b"")
        if value is None:
            raise Refused(command, 0) if command == Command.ERROR_CODE else self._refusal(command)
        if len(value) < size:
            raise DeviceError(f"The {self.controller} gave a short answer to {command.name}", "power-cycle the board")
        return value[:size]

    def stream(self, command: Command, stream: bytes) -> None:
        """Send image data without acknowledgements, which would cost a round trip a chunk; then check the result."""
        for offset in range(0, len(stream), CHUNK_BYTES):
            chunk = stream[offset : offset + CHUNK_BYTES]
            self._send(0, command, struct.pack("<H", len(chunk)) + chunk)
        code = self._error_code()
        if code:
            raise Refused(command, code)

    def resynchronise(self) -> None:
        """Stop the sequence from any state.

        After an interrupted upload the controller takes up to seven reports as the rest of the broken message, so the
        stop is sent eight times. None asks for a reply, since video mode may refuse it.
        """
        for _ in range(_REPORTS_PER_MESSAGE):
            self._send(0, Command.RUN, STOP)

    def request_normal_power(self) -> bool:
        """Send the one command that is safe in any state, standby included, and return whether it was accepted.

        It is sent eight times, for the same reason as in `resynchronise`.
        """
        for _ in range(_REPORTS_PER_MESSAGE - 1):
            self._send(0, Command.POWER, POWER_NORMAL)
        return self.accepts(Command.POWER, POWER_NORMAL)

    def _send(self, flags: int, command: IntEnum, data: bytes) -> None:
        self._sequence = (self._sequence + 1) % 256
        message = struct.pack("<BBHH", flags, self._sequence, len(data) + 2, command) + data
        self._transport.write(message + bytes(-len(message) % REPORT_BYTES))

    def _exchange(self, flags: int, command: IntEnum, data: bytes) -> bytes | None:
        """The reply's data, or None for a refusal. Late replies to earlier commands are passed over."""
        self._send(flags, command, data)
        for _ in range(_STALE_REPLIES):
            reply = self._transport.read()
            if len(reply) >= 4 and reply[1] == self._sequence and reply[0] & _READ == flags & _READ:
                length = int.from_bytes(reply[2:4], "little")
                return None if reply[0] & _FAILED else reply[4 : 4 + length]
        raise DeviceError(
            f"The {self.controller}'s replies do not match {command.name}", "close other programs that use it"
        )

    def _refusal(self, command: IntEnum) -> DeviceError:
        return Refused(command, self._error_code())

    def _error_code(self) -> int:
        return self.read(Command.ERROR_CODE)[0]
