"""A Toshiba TCD1304 linear CCD on an STM32 that runs the later firmware of Esben Rossel."""

import math
import struct
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock, Detector, Readings, check_range
from codedlight.drivers.serial_port import SerialPort, SerialSettings, SerialTransport
from codedlight.errors import ConfigError, DeviceError
from codedlight.readings import ChannelAxis

ELEMENTS = 3694
PIXELS = slice(32, 3680)
MAX_SAMPLES = 240
_BAUD = 115_200
_HIGHEST_COUNT = 4095
_START = b"ER"
_CLOCK_HZ = {"f401": 2_000_000, "f405": 2_000_000, "f103": 800_000}
_SENDING_S = 2 * ELEMENTS * 10 / _BAUD  # one reply, at ten bits a byte
_SHORTEST_FRAME = 14_776  # ticks, four for each element
_MOST_AVERAGES = 15
_IDLE_FRAMES = 3  # before the first frame that counts
_FLUSH_S = 0.05  # before those
_QUIET_S = 0.02
_TRIES = 3


class Tcd1304Settings(SerialSettings):
    """The bench file's entry for a TCD1304 on a serial port."""

    driver: Literal["tcd1304"] = "tcd1304"
    board: Literal["f401", "f405", "f103"] = Field(
        "f401", description="The STM32. It sets the master clock, which the firmware cannot report."
    )
    exposure_s: float = Field(
        0.01, ge=10e-6, le=10, description="The exposure of a frame. On an `f103` at most 0.0819."
    )
    clip_level: int = Field(
        2400,
        ge=1,
        le=_HIGHEST_COUNT,
        description="The reading from which a pixel counts as clipped. Set it a little below what your board gives in "
        "too much light.",
    )


def open_transport(settings: Tcd1304Settings) -> SerialTransport:
    """Open the serial port of a real board."""
    return SerialPort(settings.port, _BAUD)


def periods(settings: Tcd1304Settings) -> tuple[int, int]:
    """Return the exposure (SH) and frame (ICG) periods in ticks. The firmware checks none of the rules kept here."""
    shutter = 2 * round(settings.exposure_s * _CLOCK_HZ[settings.board] / 2)  # an odd one adds periodic noise
    while True:
        frame = shutter * math.ceil(_SHORTEST_FRAME / shutter)
        # The firmware aligns a request on its last start marker, so the periods must not contain those bytes.
        if _START not in struct.pack(">II", shutter, frame):
            break
        shutter += 2
    if settings.board == "f103" and frame > 0xFFFF:
        raise ConfigError(f"`exposure_s` is {settings.exposure_s:g}; the timers of an f103 reach only 0.0819 s.")
    return shutter, frame


class Tcd1304(Detector):
    """Asks for one frame at a time. The sensor's output falls with light, so a reading is 4095 less the ADC count."""

    reading_shape = (PIXELS.stop - PIXELS.start,)
    channels = ChannelAxis("spatial")
    takes_triggers = False

    def __init__(self, transport: SerialTransport, settings: Tcd1304Settings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self._transport = transport
        self._clock = clock
        self._reply_pending = False
        with self._opening():
            self._periods = periods(settings)
            self.exposure_s, self.sample_s = (ticks / _CLOCK_HZ[settings.board] for ticks in self._periods)
            self.full_scale = float(settings.clip_level)
            self.identity = {"model": "TCD1304", "board": settings.board}
            self._request(1)  # ends a stream that another program left running
            self._frame(1)  # the firmware cannot name itself, so a valid frame is the only proof that it is there

    def dwell_for(self, settle_s: float, samples: int) -> float:
        return settle_s + sum(self._waiting_s(count) + _SENDING_S for count in _samples_per_request(samples))

    def take(self, samples: int = 1) -> Readings:
        averages = _samples_per_request(samples)
        counts = np.array([self._frame(count) for count in averages])[:, None, PIXELS]
        levels = _HIGHEST_COUNT - counts.astype(np.float64)
        return Readings(
            values=np.average(levels, axis=0, weights=averages),
            clipped=levels.max(0) >= self.full_scale,
            floored=levels.min(0) == 0,
            times_s=np.zeros(1),
        )

    def _waiting_s(self, averages: int) -> float:
        return _FLUSH_S + (averages + _IDLE_FRAMES) * self.sample_s

    def _frame(self, averages: int) -> NDArray[np.uint16]:
        """A reply has no header or checksum, so its length and its 12-bit range are all that can be checked."""
        self._require_open()
        for _ in range(_TRIES):
            if self._reply_pending:
                self._drain(averages)
            self._request(averages)
            reply = self._receive(self._waiting_s(averages) + self.settings.timeout_s)
            if len(reply) == 2 * ELEMENTS:
                counts = np.frombuffer(reply, "<u2")
                if counts.max() <= _HIGHEST_COUNT:
                    self._reply_pending = False
                    return counts
        if not reply:
            raise DeviceError(
                "The TCD1304's board does not answer",
                "check `port` and `board`. The firmware of 2018 is silent too, so flash a later one, which can "
                "average frames",
            )
        found = "values past 12 bits" if len(reply) == 2 * ELEMENTS else f"{len(reply)} bytes for {2 * ELEMENTS}"
        raise DeviceError(f"The TCD1304's board sent {found}", "check its cable, and that `port` is this board's")

    def _request(self, averages: int) -> None:
        self._reply_pending = True
        self._transport.write(_START + struct.pack(">IIBB", *self._periods, 0, averages))

    def _drain(self, averages: int) -> None:
        """Discard late replies to earlier requests. Otherwise every reply would be taken for that of the next."""
        for _ in range(_TRIES):
            if not self._receive(self._waiting_s(averages) + self.settings.timeout_s):
                break

    def _receive(self, timeout_s: float) -> bytes:
        """Read until a frame's worth has come and the line is quiet. A wrong device may send for ever, so time out."""
        reply = self._transport.read(timeout_s)
        deadline_s = self._clock.now() + 3 * _SENDING_S + self.settings.timeout_s
        while reply and self._clock.now() < deadline_s:
            data = self._transport.read(_QUIET_S if len(reply) == 2 * ELEMENTS else self.settings.timeout_s)
            if not data:
                break
            reply += data
        return reply

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.close]


def _samples_per_request(samples: int) -> list[int]:
    """Split the samples into requests. The board would silently take a larger count as 1."""
    check_range("TCD1304", "samples", samples, 1, MAX_SAMPLES)
    return [min(_MOST_AVERAGES, samples - done) for done in range(0, samples, _MOST_AVERAGES)]
