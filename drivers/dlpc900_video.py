"""TI's DLPC900 in video pattern mode. Sections and tables are those of its Programmer's Guide, DLPU018 revision F."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from codedlight.drivers import dlpc900_protocol as protocol
from codedlight.drivers import dlpc900_setup as setup
from codedlight.drivers import usb_ids
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.drivers.dlpc900_board import Dlpc900Board
from codedlight.drivers.dlpc900_protocol import Command
from codedlight.drivers.video import Table, VideoDmd, VideoPort, VideoSettings, open_port
from codedlight.errors import DeviceError

_RECEIVERS = {"hdmi": b"\x01", "displayport": b"\x02"}  # Table 2-61
_PORTS = {1: b"\x00", 2: b"\x02"}  # by the pixels of one clock (Table 2-45)
_SOURCE_LOCKED = 0x08
_RECEIVER_OFF_S = 0.5  # a change of the ports is reported to act only after that
_LONGEST_LOCK_S = 20.0  # the computer must first notice the new display
_TRANSITION_S = 0.5  # section 2.4.1 says about 300 ms, and an earlier read is reported to hang the board
_POLL_S = 0.25
_BLACK_US = 105


class Dlpc900VideoSettings(VideoSettings):
    """The bench file's entry for a DLPC900 that takes its patterns from a video output."""

    driver: Literal["dlpc900-video"] = "dlpc900-video"
    input: Literal["hdmi", "displayport"] = Field("hdmi", description="The board's socket that the cable is in.")
    pixels_per_clock: Literal[1, 2] | None = Field(
        None,
        description="By default 1 for HDMI and 2 for DisplayPort. A wrong value is reported to show a picture of half "
        "the width.",
    )


def open_transport(settings: Dlpc900VideoSettings) -> VideoPort:
    """Open the USB pipe to a real board."""
    return open_port(usb_ids.DLPC900, settings)


class Dlpc900Video(Dlpc900Board, VideoDmd):
    """TRIG_OUT_2 pulses as each plane appears. Idle mode, standby and closing are as in the other pattern mode."""

    settings: Dlpc900VideoSettings
    _frame_end_us = 2 * _BLACK_US

    def __init__(self, transport: VideoPort, settings: Dlpc900VideoSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        super().__init__(transport.usb, settings.timeout_s, clock)
        self.settings = settings
        with self._opening(), self._exclusive():
            self._wake(protocol.VIDEO_PATTERN)
            self._cover_display(transport)

    def _enter_mode(self, present: bytes, wanted: bytes) -> None:
        """The only way in is from video mode, with the source locked (section 2.4.1)."""
        link = self._link
        settings = self.settings
        ports = _PORTS[settings.pixels_per_clock or (1 if settings.input == "hdmi" else 2)]
        if present == wanted and self._is_locked() and link.read(Command.PORTS) == ports:
            return
        link.write(Command.LED_ENABLE, protocol.OFF)  # video mode would project the desktop
        if present != protocol.VIDEO:
            link.write(Command.DISPLAY_MODE, protocol.VIDEO)
        link.write(Command.INPUT_SOURCE, protocol.PARALLEL_24_BITS)
        link.write(Command.PIXEL_FORMAT, protocol.RGB)
        if link.read(Command.PORTS) != ports:
            link.write(Command.RECEIVER, protocol.OFF)
            link.write(Command.PORTS, ports)
            self._clock.sleep(_RECEIVER_OFF_S)
        link.write(Command.RECEIVER, _RECEIVERS[settings.input])
        self._wait_for_lock()
        link.write(Command.DISPLAY_MODE, wanted)
        self._clock.sleep(_TRANSITION_S)
        if link.read(Command.DISPLAY_MODE) != wanted:
            raise DeviceError("The DLPC900 did not enter video pattern mode", "power-cycle it")

    def _is_locked(self) -> bool:
        return bool(self._link.read(Command.MAIN_STATUS)[0] & _SOURCE_LOCKED)

    def _wait_for_lock(self) -> None:
        deadline_s = self._clock.now() + _LONGEST_LOCK_S
        while not self._is_locked():
            if self._clock.now() > deadline_s:
                raise self._no_video()
            self._clock.sleep(_POLL_S)

    def _no_video(self) -> DeviceError:
        return DeviceError(
            f"The DLPC900 gets no video at its {self.settings.input} socket",
            "check the cable and `input`, and extend the desktop to that display",
        )

    def _send_table(self, table: Table) -> None:
        """The entry before one that waits ends in black, so a dark entry is put there (section 2.4.4.3.4)."""
        link = self._link
        link.write(Command.TRIGGER_OUT_2, protocol.trigger_out(falling_us=table.exposure_us // 2))
        for plane in range(table.planes):
            entry = protocol.lut_entry(
                plane,
                exposure_us=table.exposure_us,
                dark_us=0,
                leds=table.leds,
                image=0,
                bit=plane,
                wait_for_trigger=plane == 0,
            )
            link.write(Command.LUT_ENTRY, entry)
        dark = protocol.lut_entry(
            table.planes, exposure_us=_BLACK_US, dark_us=0, leds=0, image=0, bit=0, trigger_out=False
        )
        link.write(Command.LUT_ENTRY, dark)
        link.write(Command.LUT_CONFIG, protocol.lut_config(table.planes + 1, 0))

    def _start_sequence(self) -> None:
        self._link.write(Command.RUN, protocol.START)

    def require_sound(self) -> None:
        with self._exclusive():
            if not self._is_locked():
                raise self._no_video()
            setup.check_status(self._link, self._dmd)

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [*super()._closing_steps(), self._close_window]
