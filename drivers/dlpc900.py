"""TI's DLPC900 (LightCrafter 6500, 9000 and 670S) in pattern on-the-fly mode."""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, field_validator

from codedlight.config.base import Settings
from codedlight.drivers import dlpc900_protocol as protocol
from codedlight.drivers.contracts import MAX_SHOW_S, SYSTEM_CLOCK, Clock, Led, Modulator, Placement, microseconds
from codedlight.drivers.dlpc900_image import PLANES, encode_image
from codedlight.drivers.dlpc900_protocol import Command, Link, ReportTransport
from codedlight.drivers.dlpc900_usb import UsbTransport
from codedlight.errors import DeviceError, InputError

_MIN_US, _MAX_US = 105, 2**24 - 1
_LEDS = {"red": 1, "green": 2, "blue": 4, "white": 7}
_PARKED = 0x01
_STATUS_FAULTS = {
    0x01: "a failed start-up",
    0x02: "firmware that does not match the DMD",
    0x04: "a mirror reset error",
    0x08: "a forced swap error",
    0x40: "a sequencer abort",
    0x80: "a sequencer error",
}


class Dmd(NamedTuple):
    """A mirror array that the DLPC900 drives."""

    name: str
    shape: tuple[int, int]
    controllers: int


DMDS = {1: Dmd("DLP6500", (1080, 1920), 1), 2: Dmd("DLP9000", (1600, 2560), 2), 3: Dmd("DLP670S", (1600, 2716), 2)}
"""The supported arrays, by the type code that the controller reports."""
_OTHER_DMDS = {4: "a DLP500YX", 5: "a DLP5500"}


class Dlpc900Settings(Settings):
    """The bench file's entry for a DLPC900."""

    driver: Literal["dlpc900"] = "dlpc900"
    simulated: bool = False
    led: Led = Field("white", description="The LED outputs to switch on with each pattern.")
    dark_time_s: float = Field(0.0, ge=0, le=_MAX_US / 1e6, description="Darkness after each pattern.")
    board: int = Field(0, ge=0, description="Which board, where several are attached.")
    timeout_s: float = Field(5.0, gt=0, description="How long to wait for a USB transfer.")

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


def open_transport(settings: Dlpc900Settings) -> ReportTransport:
    """Open the USB pipe to a real board."""
    return UsbTransport(settings.board, settings.timeout_s)


class Dlpc900(Modulator):
    """A DLPC900 that leads the bench: TRIG_OUT_2 pulses as each pattern appears."""

    capacity = 400
    min_dwell_s = _MIN_US / 1e6
    leds = tuple(_LEDS)
    inverts = True
    parking_s = 123.0  # two minutes of flipping the mirrors, and then the parking itself

    def __init__(self, transport: ReportTransport, settings: Dlpc900Settings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self._transport = transport
        self._link = Link(transport)
        self._clock = clock
        self._duration_s: float | None = None  # of the loaded block
        self._ends_at_s: float | None = None  # while a block may be playing
        self._uploading = False
        self._inverted = False
        self._standby = False
        with self._opening():
            self._link.resynchronise()
            self._wake()
            self._dmd = self._identify()
            self.shape = self._dmd.shape
            patch, minor, major = struct.unpack("<HBB", self._link.read(Command.VERSION, 4))
            self.identity = {"model": "DLPC900", "dmd": self._dmd.name, "firmware": f"{major}.{minor}.{patch}"}
            self._link.write(Command.DISPLAY_MODE, protocol.ON_THE_FLY)
            self._link.write(Command.IDLE, protocol.OFF)
            self.stop()
            self._link.write(Command.INVERT, protocol.OFF)
            self._link.write(Command.TRIGGER_OUT_1, protocol.trigger_out())
            self._link.write(Command.TRIGGER_OUT_2, protocol.trigger_out())
            self._link.write(Command.LED_ENABLE, protocol.LEDS_BY_SEQUENCER)
            self._check_status()

    def _wake(self) -> None:
        deadline_s = self._clock.now() + self.settings.timeout_s
        while self._asleep():
            if self._clock.now() > deadline_s:
                raise DeviceError("The DLPC900's mirrors stay parked", "check its power supply and the DMD's cable")
            self._link.write(Command.POWER, protocol.POWER_NORMAL)
            self._clock.sleep(0.5)
            self._link.resynchronise()  # a change of mode needs a stop first, which is refused in standby

    def _asleep(self) -> bool:
        """Standby begins two minutes before the mirrors are parked, so ask about both."""
        try:
            return bool(self._link.read(Command.POWER)[0] or self._link.read(Command.MAIN_STATUS)[0] & _PARKED)
        except protocol.Refused:  # in standby the firmware may refuse all but waking
            return True

    def _identify(self) -> Dmd:
        code = self._link.read(Command.DMD_TYPE)[0]
        if code not in DMDS:
            found = _OTHER_DMDS.get(code, f"an unknown DMD (type {code})")
            supported = ", ".join(dmd.name for dmd in DMDS.values())
            raise DeviceError(f"This DLPC900 drives {found}, which is not supported", f"use one of {supported}")
        return DMDS[code]

    def _check_status(self) -> None:
        status = self._link.read(Command.HARDWARE_STATUS)[0] ^ 0x01  # bit 0 alone is set when all is well
        faults = [fault for bit, fault in _STATUS_FAULTS.items() if status & bit]
        if faults:
            raise DeviceError(
                f"The DLPC900 reports {' and '.join(faults)}", "check the trigger and DMD cables, then power-cycle it"
            )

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
            raise InputError("The block was not prepared for this DMD; pass what its `prepare` returns.")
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
        leds = _LEDS.get(self.settings.led if led is None else led)
        if leds is None:
            raise InputError(f"The DLPC900 has no LED {led!r}; choose one of {', '.join(_LEDS)}.")
        self.stop()
        if self._inverted:
            self.invert(False)
        if trigger_out:  # a detector that samples the trigger line would miss a short pulse
            self._link.write(Command.TRIGGER_OUT_2, protocol.trigger_out(falling_us=min(exposure_us // 2, 20_000)))
        self._duration_s = None
        self._uploading = True
        for index in range(block.count):
            image, bit = divmod(index, PLANES)
            entry = protocol.lut_entry(
                index,
                exposure_us=exposure_us,
                dark_us=dark_us,
                leds=leds,
                image=image,
                bit=bit,
                trigger_out=trigger_out,
            )
            self._link.write(Command.LUT_ENTRY, entry)
        config = protocol.lut_config(block.count, block.count * passes)
        self._link.write(Command.LUT_CONFIG, config)
        for image, streams in reversed(list(enumerate(block.images))):
            for stream, (begin, data) in zip(streams, protocol.IMAGE_COMMANDS, strict=False):
                self._link.write(begin, protocol.begin_image(image, len(stream)))
                self._link.stream(data, stream)
        self._link.write(Command.LUT_CONFIG, config)  # firmware 5 and later want it after the images too
        self._duration_s = block.count * passes * (exposure_us + dark_us) / 1e6
        self._uploading = False

    def invert(self, inverted: bool) -> None:
        self._require_open()
        self._link.write(Command.INVERT, protocol.ON if inverted else protocol.OFF)
        self._inverted = inverted

    def upload_cost(self, prepared: object) -> tuple[int, float]:
        assert isinstance(prepared, EncodedBlock)
        streams = [len(stream) for image in prepared.images for stream in image]
        answered = prepared.count + 2 * len(streams) + 3  # the commands that wait for a reply
        reports = answered + sum(map(protocol.reports_in_stream, streams))
        return reports * protocol.REPORT_BYTES, (reports + answered) * protocol.REPORT_S

    def start(self) -> None:
        self._require_open()
        if self._duration_s is None:
            raise InputError("The DLPC900 has no patterns loaded; call `load` before `start`.")
        if self._ends_at_s is not None:
            self.stop()  # only a stop rewinds the sequence
        self._ends_at_s = self._clock.now()
        self._link.write(Command.RUN, protocol.START)
        self._ends_at_s = self._clock.now() + self._duration_s * 1.001 + 0.002  # slack for the board's own clock

    def wait(self) -> None:
        self._require_open()
        if self._ends_at_s is not None:
            self._clock.sleep(self._ends_at_s - self._clock.now())
        self._check_status()
        self.stop()

    def stop(self) -> None:
        self._require_open()
        if self._uploading:
            self._link.resynchronise()
        self._link.write(Command.RUN, protocol.STOP)
        self._ends_at_s = None
        self._uploading = False

    def park(self) -> None:
        self.stop()
        self._link.write(Command.LED_ENABLE, protocol.OFF)
        self._link.write(Command.POWER, protocol.STANDBY)
        self._standby = True
        self.close()
        self._clock.sleep(self.parking_s)

    def _closing_steps(self) -> list[Callable[[], object]]:
        if self._standby:  # the board now takes no command but the one that wakes it
            return [self._transport.close]
        return [
            self._link.resynchronise,
            partial(self._link.write, Command.LED_ENABLE, protocol.OFF),
            partial(self._link.write, Command.IDLE, protocol.ON),
            self._transport.close,
        ]
