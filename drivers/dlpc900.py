"""TI's DLPC900 (LightCrafter 6500, 9000 and 670S) in pattern on-the-fly mode."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, field_validator

from codedlight.config.base import Settings
from codedlight.drivers import dlpc900_protocol as protocol
from codedlight.drivers import dlpc900_setup as setup
from codedlight.drivers.contracts import MAX_SHOW_S, SYSTEM_CLOCK, Clock, Led, Placement, microseconds
from codedlight.drivers.dlpc900_board import Dlpc900Board
from codedlight.drivers.dlpc900_image import PLANES, encode_image
from codedlight.drivers.dlpc900_protocol import Command, ReportTransport
from codedlight.drivers.dlpc900_usb import UsbTransport
from codedlight.errors import InputError

_MIN_US, _MAX_US = 105, 2**24 - 1


class BoardSettings(Settings):
    """The settings that every TI controller has."""

    simulated: bool = False
    led: Led = Field("white", description="The LED to switch on with each pattern. `white` is all three.")
    board: int = Field(0, ge=0, description="Which of several boards, in the order of their USB ports.")
    timeout_s: float = Field(5.0, gt=0, description="How long to wait for a USB transfer.")


class Dlpc900Settings(BoardSettings):
    """The bench file's entry for a DLPC900."""

    driver: Literal["dlpc900"] = "dlpc900"
    dark_time_s: float = Field(
        0.0,
        ge=0,
        le=_MAX_US / 1e6,
        description="Darkness after each pattern, added to the dwell: 0, or at least 0.000105.",
    )

    @field_validator("dark_time_s")
    @classmethod
    def _long_enough(cls, dark_time_s: float) -> float:
        if dark_time_s > 0 and round(dark_time_s * 1e6) < _MIN_US:
            raise ValueError(f"the DLPC900 needs 0, or at least {_MIN_US / 1e6} s")
        return dark_time_s


@dataclass(frozen=True)
class EncodedBlock:
    """Patterns ready for upload: ``images[i][c]`` is controller ``c``'s stream for patterns ``24 i`` onwards."""

    count: int
    shape: tuple[int, int]
    images: tuple[tuple[bytes, ...], ...]


class _Table(NamedTuple):
    """The data of the commands that define a sequence, and how long that plays."""

    entries: list[bytes]
    config: bytes
    duration_s: float


def open_transport(settings: Dlpc900Settings) -> ReportTransport:
    """Open the USB pipe to a real board."""
    return UsbTransport(settings.board, settings.timeout_s)


class Dlpc900(Dlpc900Board):
    """A DLPC900 that leads the bench: TRIG_OUT_2 pulses as each pattern appears.

    When nothing has been shown for a while, its mirrors go into idle mode until they are next needed.
    """

    capacity = 400
    min_dwell_s = _MIN_US / 1e6
    leds = tuple(protocol.LEDS)
    inverts = True

    def __init__(self, transport: ReportTransport, settings: Dlpc900Settings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        super().__init__(transport, settings.timeout_s, clock)
        self.settings = settings
        self._table: _Table | None = None  # of the loaded block
        self._inverted = False
        with self._opening(), self._exclusive():
            self._wake(protocol.ON_THE_FLY)

    def _encode(self, frames: NDArray[np.bool_], placement: Placement) -> EncodedBlock:
        height, width = self.shape
        share = width // self._dmd.controllers
        images = tuple(
            tuple(
                encode_image(frames[first : first + PLANES], placement, (height, share), left)
                for left in range(0, width, share)
            )
            for first in range(0, len(frames), PLANES)
        )
        return EncodedBlock(len(frames), self.shape, images)

    def load(self, prepared: object, dwell_s: float, led: str | None = None) -> None:
        if not isinstance(prepared, EncodedBlock) or prepared.shape != self.shape:
            raise InputError("The block was not prepared for this DMD", "pass what its `prepare` returns")
        exposure_us = microseconds("DLPC900", "dwell_s", dwell_s, self.min_dwell_s, _MAX_US / 1e6)
        self._upload(prepared, exposure_us, round(self.settings.dark_time_s * 1e6), led, passes=1, trigger_out=True)

    def show(
        self, frame: ArrayLike, placement: Placement | None = None, duration_s: float = 10.0, led: str | None = None
    ) -> None:
        duration_us = microseconds("DLPC900", "duration_s", duration_s, self.min_dwell_s, MAX_SHOW_S)
        block = self.prepare(np.asarray(frame)[None], placement)
        assert isinstance(block, EncodedBlock)
        passes = math.ceil(duration_us / 1e6)  # exposures of several seconds are reported to end early
        self._upload(block, duration_us // passes, 0, led, passes=passes, trigger_out=False)
        self.start()

    def _upload(
        self, block: EncodedBlock, exposure_us: int, dark_us: int, led: str | None, *, passes: int, trigger_out: bool
    ) -> None:
        leds = protocol.led_bits("DLPC900", self.settings.led if led is None else led)
        entries = [
            protocol.lut_entry(
                index,
                exposure_us=exposure_us,
                dark_us=dark_us,
                leds=leds,
                image=index // PLANES,
                bit=index % PLANES,
                trigger_out=trigger_out,
            )
            for index in range(block.count)
        ]
        shown = block.count * passes
        table = _Table(entries, protocol.lut_config(block.count, shown), shown * (exposure_us + dark_us) / 1e6)
        with self._in_use():
            self.stop()
            if self._inverted:
                self.invert(False)
            if trigger_out:  # a detector that samples the trigger line would miss a short pulse
                self._link.write(Command.TRIGGER_OUT_2, protocol.trigger_out(falling_us=min(exposure_us // 2, 20_000)))
            self._table = None
            self._uploading = True
            self._send_table(table)
            for image, streams in reversed(list(enumerate(block.images))):
                for stream, (begin, data) in zip(streams, protocol.IMAGE_COMMANDS, strict=False):
                    self._link.write(begin, protocol.begin_image(image, len(stream)))
                    self._link.stream(data, stream)
            self._link.write(Command.LUT_CONFIG, table.config)  # firmware 5 and later want it after the images too
            self._table = table
            self._uploading = False

    def _send_table(self, table: _Table) -> None:
        for entry in table.entries:
            self._link.write(Command.LUT_ENTRY, entry)
        self._link.write(Command.LUT_CONFIG, table.config)
        self._table_outdated = False

    def invert(self, inverted: bool) -> None:
        with self._in_use():
            if self._ends_at_s is not None or self._uploading:
                self.stop()
            self._table_outdated = True  # section 2.4.4.3.2; it is sent again only if the block is played again
            self._inverted = True  # until the board has said otherwise
            self._link.write(Command.INVERT, protocol.ON if inverted else protocol.OFF)
            self._inverted = inverted

    def upload_cost(self, prepared: object) -> tuple[int, float]:
        assert isinstance(prepared, EncodedBlock)
        streams = [len(stream) for image in prepared.images for stream in image]
        return _cost(prepared.count + 2 * len(streams) + 4, sum(map(protocol.reports_in_stream, streams)))

    def inversion_cost(self, count: int) -> tuple[int, float]:
        return _cost(count + 3)  # the table and its configuration, and the command to invert and to undo that

    def get_ready(self) -> None:
        with self._in_use():
            if self._ends_at_s is not None:
                self.stop()  # only a stop rewinds the sequence
            if self._table is not None and self._table_outdated:
                self._send_table(self._table)

    def start(self) -> None:
        self._require_open()
        if self._table is None:
            raise InputError("The DLPC900 has no patterns loaded", "call `load` before `start`")
        duration_s = self._table.duration_s * 1.001 + 0.002  # slack for the board's own clock
        with self._in_use():
            self.get_ready()
            self._ends_at_s = self._clock.now()
            self._link.write(Command.RUN, protocol.START)
            self._ends_at_s = self._clock.now() + duration_s

    def wait(self) -> None:
        self._require_open()
        ends_at_s = self._ends_at_s
        if ends_at_s is not None:
            self._clock.sleep(ends_at_s - self._clock.now())
        with self._exclusive():
            setup.check_status(self._link, self._dmd)
            self.stop()

    def stop(self) -> None:
        self._halt()


def _cost(commands: int, image_reports: int = 0) -> tuple[int, float]:
    """The bytes and the seconds of so many commands that wait for a reply, and of reports that do not."""
    reports = commands + image_reports
    return reports * protocol.REPORT_BYTES, (reports + commands) * protocol.REPORT_S
