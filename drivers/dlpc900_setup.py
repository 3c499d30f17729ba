"""Brings a DLPC900 to a pattern mode, from whatever state it was left in.

Sections and tables are those of TI's Programmer's Guide, DLPU018 revision F.
"""

import struct
from typing import NamedTuple

from codedlight.drivers import dlpc900_protocol as protocol
from codedlight.drivers.contracts import Clock
from codedlight.drivers.dlpc900_protocol import Command, Link
from codedlight.errors import DeviceError

PARKING_S = 123.0
"""From the command for standby until the board takes another (Table 2-35)."""
LEAST_IDLE_S = 3.05
"""The three seconds of section 2.4.1.5, with slack for the board's own clock."""
_POLL_S = 0.5
_TRIGGER_PULSE_US = 20  # the shortest that Table 2-114 allows
_BLOCK_LOCK_FIRMWARE = (4, 1, 0), (5, 0, 0)  # TI's advisory DLPT028. Version 4.0 has the fault, but cannot park
_PARKED = 0x01
_MEMORY_PASSED = 0x01
_STARTED, _SECOND_CONTROLLER = 0x01, 0x10
_STATUS_FAULTS = {
    _STARTED: "a failed start-up",
    0x02: "firmware that does not match the DMD",
    0x04: "a mirror reset error",
    0x08: "a forced swap error",
    0x40: "a sequencer abort",
    0x80: "a sequencer error",
}

Firmware = tuple[int, int, int]


class Dmd(NamedTuple):
    """A mirror array that the DLPC900 drives. Its rows are loaded in `blocks` (Table 2-102)."""

    name: str
    shape: tuple[int, int]
    controllers: int
    blocks: int


DMDS = {
    1: Dmd("DLP6500", (1080, 1920), 1, 15),
    2: Dmd("DLP9000", (1600, 2560), 2, 16),
    3: Dmd("DLP670S", (1600, 2716), 2, 16),
}
"""The supported arrays, by the type code that the controller reports."""
_OTHER_DMDS = {4: "a DLP500YX", 5: "a DLP5500"}


def returns_to_normal(link: Link, clock: Clock, timeout_s: float) -> bool:
    """Return whether the board is now in normal power mode.

    A board in standby cannot be asked about that, so the return to normal is always sent.
    """
    if not link.request_normal_power():
        return False
    deadline_s = clock.now() + timeout_s
    while link.read_if_allowed(Command.POWER) != protocol.POWER_NORMAL:
        if clock.now() > deadline_s:
            return False
        clock.sleep(_POLL_S)
    return True


def identify(link: Link) -> tuple[Dmd, Firmware]:
    code = link.read(Command.DMD_TYPE)[0]
    if code not in DMDS:
        found = _OTHER_DMDS.get(code, f"an unknown DMD (type {code})")
        supported = ", ".join(dmd.name for dmd in DMDS.values())
        raise DeviceError(f"This DLPC900 drives {found}, which is not supported", f"use one of {supported}")
    patch, minor, major = struct.unpack("<HBB", link.read(Command.VERSION, 4))
    return DMDS[code], (major, minor, patch)


def stop_in_any_mode(link: Link, clock: Clock) -> bytes:
    """Leave the board stopped and not idle, and return its display mode."""
    mode = link.read(Command.DISPLAY_MODE)
    if mode != protocol.VIDEO:  # which has no sequence and no idle mode (Table A-2)
        if link.read(Command.IDLE) == protocol.ON:
            clock.sleep(LEAST_IDLE_S)  # the board does not say since when
            link.write(Command.IDLE, protocol.OFF)
        link.write(Command.RUN, protocol.STOP)
    return mode


def release_mirrors(link: Link, clock: Clock, firmware: Firmware, timeout_s: float) -> None:
    """Leave a board that is in its pattern mode stopped, with its mirrors neither locked nor parked."""
    oldest, newest = _BLOCK_LOCK_FIRMWARE
    if oldest <= firmware <= newest:  # also in an unchanged mode, since the board may just have left standby
        link.write(Command.PARK, protocol.ON)
        link.write(Command.PARK, protocol.OFF)
    link.write(Command.RUN, protocol.STOP)
    _unpark(link, clock, timeout_s)


def _unpark(link: Link, clock: Clock, timeout_s: float) -> None:
    deadline_s = clock.now() + timeout_s
    while link.read(Command.MAIN_STATUS)[0] & _PARKED:
        if clock.now() > deadline_s:
            raise stays_parked()
        link.accepts(Command.PARK, protocol.OFF)  # a board that is still waking may refuse, and unparks by itself
        clock.sleep(_POLL_S)


def stays_parked() -> DeviceError:
    return DeviceError("The DLPC900's mirrors stay parked", "check its power supply and the DMD's cable")


def reset_display(link: Link, dmd: Dmd) -> None:
    """Set the triggers and the LEDs, and undo whatever would mirror, crop or invert the patterns."""
    if dmd.controllers == 1:  # section 2.3.4.1
        link.write(Command.LONG_FLIP, protocol.OFF)
    link.write(Command.SHORT_FLIP, protocol.OFF)
    every_block = protocol.active_blocks(0, dmd.blocks)
    if link.read(Command.ACTIVE_BLOCKS, 2) != every_block:  # Table 2-101 has it as the reset value, yet out of range
        link.write(Command.ACTIVE_BLOCKS, every_block)
    link.write(Command.INVERT, protocol.OFF)
    link.write(Command.TRIGGER_OUT_1, protocol.trigger_out())
    link.write(Command.TRIGGER_OUT_2, protocol.trigger_out(falling_us=_TRIGGER_PULSE_US))
    link.write(Command.LED_ENABLE, protocol.LEDS_BY_SEQUENCER)


def check_memory(link: Link) -> None:
    if not link.read(Command.SYSTEM_STATUS)[0] & _MEMORY_PASSED:
        raise DeviceError("The DLPC900 failed its memory test", "power-cycle it")


def check_status(link: Link, dmd: Dmd) -> None:
    """Raise any fault of Table 2-2."""
    status = link.read(Command.HARDWARE_STATUS)[0]
    faults = [fault for bit, fault in _STATUS_FAULTS.items() if (status ^ _STARTED) & bit]
    if dmd.controllers == 2 and not status & _SECOND_CONTROLLER:
        faults.append(f"that the {dmd.name}'s second controller is not ready")
    if faults:
        raise DeviceError(
            f"The DLPC900 reports {' and '.join(faults)}", "check the trigger and DMD cables, then power-cycle it"
        )
