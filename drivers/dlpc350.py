"""TI's DLPC350 (LightCrafter 4500), which takes its patterns from video.

Its messages are framed as the DLPC900's are, but the same command numbers take other data.
"""

import struct
from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Literal

from codedlight.drivers import dlpc900_protocol as protocol
from codedlight.drivers import usb_ids
from codedlight.drivers.contracts import DLP4500_SHAPE, SYSTEM_CLOCK, Clock
from codedlight.drivers.video import Table, VideoDmd, VideoPort, VideoSettings, open_port
from codedlight.errors import DeviceError

_PATTERN_MODE = b"\x01"
_FROM_VIDEO = _ON_VSYNC = _CLOSED = b"\x00"
_PATTERN_TABLE = b"\x02"
_ON_RISING_EDGE, _CONTINUE = 1, 3
_ONE_BIT = 1 << 8
_EARLY_FALL = b"\x00\xbb\x00"  # active high; it rises with the plane, and falls 20 us before the plane ends
_VALIDATING = 0x80
_INVALID = {0x01: "the exposure", 0x02: "the planes' numbers"}  # the other bits are warnings
_STARTED = 0x01
_FAULTS = {_STARTED: "a failed start-up", 0x04: "a mirror reset error", 0x08: "a forced swap error"}
_FAULTS |= {0x40: "a sequencer abort", 0x80: "a sequencer error"}
_POWER_CHANGE_S = 2.0
_POLL_S = 0.01


class Command(IntEnum):
    POWER = 0x0200
    VERSION = 0x0205
    LONG_FLIP = 0x1008
    SHORT_FLIP = 0x1009
    INPUT_SOURCE = 0x1A00
    PIXEL_FORMAT = 0x1A02
    LED_ENABLE = 0x1A07
    HARDWARE_STATUS = 0x1A0A
    VALIDATE = 0x1A1A
    DISPLAY_MODE = 0x1A1B
    TRIGGER_OUT_1 = 0x1A1D
    PATTERN_SOURCE = 0x1A22
    TRIGGER_MODE = 0x1A23
    RUN = 0x1A24
    EXPOSURE = 0x1A29
    INVERT = 0x1A30
    TABLE_CONFIG = 0x1A31
    MAILBOX_ADDRESS = 0x1A32
    MAILBOX = 0x1A33
    MAILBOX_DATA = 0x1A34


class Dlpc350Settings(VideoSettings):
    """The bench file's entry for a LightCrafter 4500."""

    driver: Literal["dlpc350"] = "dlpc350"


def open_transport(settings: Dlpc350Settings) -> VideoPort:
    """Open the USB pipe to a real board."""
    return open_port(usb_ids.DLPC350, settings)


class _Link(protocol.Link):
    controller = "DLPC350"

    def _refusal(self, command: IntEnum) -> DeviceError:
        """It keeps no error code."""
        return DeviceError(f"The DLPC350 refused {command.name}", "close TI's GUI, then power-cycle the board")


class Dlpc350(VideoDmd):
    """TRIG_OUT_1 rises as each plane appears. It has no idle mode, so when unused it is stopped with its LEDs off."""

    shape = only_shape = DLP4500_SHAPE
    trigger_gap_s = 20e-6
    parking_s = _POWER_CHANGE_S

    def __init__(self, transport: VideoPort, settings: Dlpc350Settings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        super().__init__(clock)
        self.settings = settings
        self._usb = transport.usb
        self._link = _Link(self._usb)
        self._table_outdated = False
        self._ends_at_s = None
        self._lit = False
        self._standby = False
        with self._opening(), self._exclusive():
            self._enter_pattern_mode()
            patch, minor, major = struct.unpack("<HBB", self._link.read(Command.VERSION, 4))
            self.identity = {"model": "DLPC350", "dmd": "DLP4500", "firmware": f"{major}.{minor}.{patch}"}
            self._cover_display(transport)
            self.require_sound()

    def _enter_pattern_mode(self) -> None:
        link = self._link
        if link.read(Command.POWER) != protocol.POWER_NORMAL:
            link.write(Command.POWER, protocol.POWER_NORMAL)
            self._clock.sleep(_POWER_CHANGE_S)
        link.write(Command.LED_ENABLE, protocol.OFF)
        if link.read(Command.DISPLAY_MODE) == _PATTERN_MODE:
            link.write(Command.RUN, protocol.STOP)
        link.write(Command.INPUT_SOURCE, protocol.PARALLEL_24_BITS)
        link.write(Command.PIXEL_FORMAT, protocol.RGB)
        link.write(Command.DISPLAY_MODE, _PATTERN_MODE)
        for setting in (Command.LONG_FLIP, Command.SHORT_FLIP, Command.INVERT):
            link.write(setting, protocol.OFF)
        link.write(Command.TRIGGER_OUT_1, _EARLY_FALL)

    def _send_table(self, table: Table) -> None:
        link = self._link
        last = table.planes - 1
        link.write(Command.PATTERN_SOURCE, _FROM_VIDEO)
        link.write(Command.TABLE_CONFIG, bytes([last, True, last, 0]))  # it repeats, with one TRIG_OUT_2 a frame
        link.write(Command.TRIGGER_MODE, _ON_VSYNC)
        link.write(Command.EXPOSURE, struct.pack("<II", table.exposure_us, table.exposure_us))
        link.write(Command.MAILBOX, _PATTERN_TABLE)
        for plane in range(table.planes):
            entry = (_CONTINUE if plane else _ON_RISING_EDGE) | plane << 2 | _ONE_BIT | table.leds << 12
            link.write(Command.MAILBOX_ADDRESS, bytes([plane]))
            link.write(Command.MAILBOX_DATA, entry.to_bytes(3, "little"))
        link.write(Command.MAILBOX, _CLOSED)
        self._validate()

    def _validate(self) -> None:
        self._link.write(Command.VALIDATE, b"\x00")
        deadline_s = self._clock.now() + self.settings.timeout_s
        while (status := self._link.read(Command.VALIDATE)[0]) & _VALIDATING:
            if self._clock.now() > deadline_s:
                raise DeviceError("The DLPC350 does not finish checking its table", "power-cycle it")
            self._clock.sleep(_POLL_S)
        if invalid := [what for bit, what in _INVALID.items() if status & bit]:
            raise DeviceError(f"The DLPC350 rejects {' and '.join(invalid)}", "set its display to 60 or 120 Hz")

    def _start_sequence(self) -> None:
        for _ in range(2):  # the first after video mode is reported to be lost
            self._link.write(Command.RUN, protocol.START)

    def _halt(self) -> None:
        with self._exclusive():
            if self._ends_at_s is not None:
                self._idle_timer.in_use_until(self._clock.now())
            self._link.write(Command.RUN, protocol.STOP)
            self._ends_at_s = None

    def require_sound(self) -> None:
        with self._exclusive():
            status = self._link.read(Command.HARDWARE_STATUS)[0]
        if faults := [fault for bit, fault in _FAULTS.items() if (status ^ _STARTED) & bit]:
            raise DeviceError(f"The DLPC350 reports {' and '.join(faults)}", "check `refresh_hz`, then power-cycle it")

    def _playing_until_s(self) -> float | None:
        return self._ends_at_s

    def _enter_idle(self) -> None:
        self.stop()
        self._lit = False
        self._link.write(Command.LED_ENABLE, protocol.OFF)

    def _leave_idle(self) -> None:
        if not self._lit:
            self._link.write(Command.LED_ENABLE, protocol.LEDS_BY_SEQUENCER)
            self._lit = True

    def park(self) -> None:
        with self, self._exclusive():
            self._enter_idle()
            self._link.write(Command.POWER, protocol.STANDBY)
            self._standby = True
        self._clock.sleep(self.parking_s)

    def _closing_steps(self) -> list[Callable[[], object]]:
        safe: list[Callable[[], object]] = [
            partial(self._link.accepts, Command.RUN, protocol.STOP),  # video mode may refuse it
            partial(self._link.write, Command.LED_ENABLE, protocol.OFF),
        ]
        return [*([] if self._standby else safe), self._usb.close, self._close_window]
