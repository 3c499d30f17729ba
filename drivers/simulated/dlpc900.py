"""An emulator of a DLPC900 on USB. It takes its numbers from TI's documents and none from the driver."""

import struct
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.dlpc900_decoder import HEADER_BYTES, BadCompression, BadStream, decode_image
from codedlight.drivers.simulated.mirrors import Picture, Playback
from codedlight.errors import DeviceError, InputError

_BOARDS = {(1080, 1920): (1, 1), (1600, 2560): (2, 2), (1600, 2716): (3, 2)}  # array: DMD type, controllers
_REPORT_S = 1e-3
_TIME_OUT_S = 5.0
_PARKING_S = 123.0
_BUFFER_BYTES = 512
_ENTRIES = 400
_IMAGES = 18
_MIN_US = 105
_LONGEST_PLAYBACK = 2**16  # patterns of an endless sequence that reach the bench


class _Code(IntEnum):
    UNKNOWN_COMMAND = 3
    WRONG_MODE = 5
    BAD_PARAMETER = 6
    ABSENT = 7
    BAD_COMPRESSION = 9
    BIT_NUMBER = 10
    DARK_TIME = 12
    SIGNAL_DELAY = 13
    EXPOSURE = 14
    PATTERN_NUMBER = 15
    BAD_DEFINITION = 16
    IMAGE_ADDRESS = 17


class _Refused(Exception):
    def __init__(self, code: _Code) -> None:
        self.code = code


def _require(condition: object, code: _Code) -> None:
    if not condition:
        raise _Refused(code)


class _Entry(NamedTuple):
    image: int
    bit: int
    exposure_us: int
    dark_us: int
    leds: int
    triggered: bool


class _Upload(NamedTuple):
    image: int
    size: int
    data: bytearray


class Dlpc900Emulator:
    """The transport of a simulated DLPC900: it obeys USB reports and moves the mirrors of `bench`.

    The bench's array shape decides the board. With `record`, `played` keeps every sequence that was started.
    Whether firmware answers reads in standby is not known, so `reads_in_standby` chooses.
    """

    def __init__(self, bench: VirtualBench, *, record: bool = False) -> None:
        if bench.array_shape not in _BOARDS:
            raise InputError(f"No DLPC900 board has {bench.array_shape} mirrors; choose one of {list(_BOARDS)}.")
        self._bench = bench
        self._record = record
        self._opened_s = bench.clock.now()
        self._writes_to_time_out = -1
        self._upload_corrupted = False
        self.dmd_type, self._controllers = _BOARDS[bench.array_shape]
        self.hardware_status = 0x01 if self._controllers == 1 else 0x11
        self.mode = 1
        self.led_enable = 0x0F
        self.idle = False
        self.standby = False
        self.inverted = False
        self.closed = False
        self.reads_in_standby = True
        self._parks_at_s = -np.inf
        self.played: list[Playback] = []
        self.bytes_received = 0
        self._error = 0
        self._message = bytearray()
        self._replies: deque[bytes] = deque()
        self._lut: dict[int, _Entry] = {}
        self._config: tuple[int, int] | None = None
        self._uploads: dict[int, _Upload] = {}  # by controller
        self._images: dict[tuple[int, int], Picture] = {}  # by image and controller
        self._ends_at_s = -np.inf
        self._rewound = True
        self._writes: dict[int, Callable[[bytes], None]] = {
            0x0200: self._set_power,
            0x0201: self._set_idle,
            0x1A07: self._set_leds,
            0x1A1B: self._set_mode,
            0x1A1D: self._set_trigger_out,
            0x1A1E: self._set_trigger_out,
            0x1A24: self._run,
            0x1A30: self._set_inverted,
            0x1A31: self._configure,
            0x1A34: self._define,
        }
        for controller in range(self._controllers):
            self._writes[0x1A2A + 2 * controller] = partial(self._begin_image, controller)
            self._writes[0x1A2B + 2 * controller] = partial(self._image_data, controller)

    @property
    def running(self) -> bool:
        return self._bench.clock.now() < self._ends_at_s

    @property
    def parked(self) -> bool:
        return self.standby and self._bench.clock.now() >= self._parks_at_s

    @property
    def safe(self) -> bool:
        """Stopped, with the LEDs off and the mirrors idle or parked."""
        return not self.running and self.led_enable == 0 and (self.idle or self.parked)

    # The wire

    def write(self, reports: bytes) -> None:
        if len(reports) % 64:
            raise DeviceError(f"{len(reports)} bytes are not whole USB reports", "pad them to a multiple of 64")
        self._inject_faults()
        self.bytes_received += len(reports)
        self._bench.clock.sleep(len(reports) // 64 * _REPORT_S)
        message = self._message
        message += reports
        while message:
            length = 4 + (message[2] | message[3] << 8)
            taken = (length + 63) & ~63 if length <= _BUFFER_BYTES else 64
            if len(message) < taken:
                break
            self._execute(bytes(message[: min(length, taken)]), fits=6 <= length <= _BUFFER_BYTES)
            del message[:taken]

    def read(self) -> bytes:
        if not self._replies:
            raise DeviceError("The simulated DLPC900 has nothing to say", "read only after asking for a reply")
        self._bench.clock.sleep(_REPORT_S)
        return self._replies.popleft()

    def close(self) -> None:
        """Record that the driver has closed. The board keeps its state, and another driver can open it."""
        self.closed = True

    def _inject_faults(self) -> None:
        faults = self._bench.faults
        faults.require_cable("usb", self._opened_s)
        if faults.happens("dmd_resets"):
            self._stop()
            self.mode = 1
            self.inverted = False
            self._clear_patterns()
        if faults.happens("sequencer_aborts"):
            self.hardware_status |= 0x40
        if faults.happens("usb_timeouts"):
            self._writes_to_time_out = 1 + 37 * faults.sequences % 100  # so that some fall inside the next upload
        self._writes_to_time_out -= 1
        if self._writes_to_time_out == 0:
            self._bench.clock.sleep(_TIME_OUT_S)
            raise DeviceError("The simulated DLPC900 timed out", "check its USB cable")

    def _execute(self, message: bytes, fits: bool) -> None:
        flags = message[0]
        command = int.from_bytes(message[4:6], "little")
        value = b""
        self.closed = False
        try:
            _require(fits, _Code.BAD_PARAMETER)
            if flags & 0x80:
                _require(self.reads_in_standby or not self.standby, _Code.WRONG_MODE)
                value = self._value(command)
            else:
                _require(command in self._writes, _Code.UNKNOWN_COMMAND)
                _require(not self.standby or command == 0x0200, _Code.WRONG_MODE)
                self._writes[command](message[6:])
            self._error = 0
        except _Refused as refusal:
            self._error = refusal.code
        except struct.error:
            self._error = _Code.BAD_PARAMETER
        if flags & 0x40:
            reply = struct.pack("<BBH", flags | (0x20 if self._error else 0), message[1], len(value)) + value
            self._replies.append(reply.ljust(64, b"\0"))

    def _value(self, command: int) -> bytes:
        values = {
            0x0100: bytes([self._error]),
            0x0200: bytes([self.standby]),
            0x0205: struct.pack("<HBB", 0, 2, 6) * 4,
            0x0206: struct.pack("<B32s", self.dmd_type, b"emulator"),
            0x1A0A: bytes([self.hardware_status]),
            0x1A0B: b"\x01",
            0x1A0C: bytes([self.parked | self.running << 1]),
            0x1A1B: bytes([self.mode]),
        }
        _require(command in values, _Code.UNKNOWN_COMMAND)
        return values[command]

    # Settings

    def _set_power(self, data: bytes) -> None:
        self.standby = _choice(data, 3) == 1
        self._parks_at_s = self._bench.clock.now() + _PARKING_S
        self._stop()

    def _set_idle(self, data: bytes) -> None:
        _require(self.mode != 0 and not self.running, _Code.WRONG_MODE)
        self.idle = bool(_choice(data, 2))

    def _set_leds(self, data: bytes) -> None:
        self.led_enable = _choice(data, 16)

    def _set_inverted(self, data: bytes) -> None:
        self.inverted = bool(_choice(data, 2)) and not self._bench.actual.invert_ignored

    def _set_mode(self, data: bytes) -> None:
        _require(not self.running, _Code.WRONG_MODE)
        self.mode = _choice(data, 4)
        self._clear_patterns()

    def _clear_patterns(self) -> None:
        self._lut = {}
        self._config = None
        self._images = {}

    def _set_trigger_out(self, data: bytes) -> None:
        invert, *delays_us = struct.unpack("<Bhh", data)
        _require(invert <= 1, _Code.BAD_PARAMETER)
        _require(all(-20 <= delay <= 20_000 for delay in delays_us), _Code.SIGNAL_DELAY)
        self._pulse_s = max(delays_us[1] - delays_us[0], 20) / 1e6

    # Loading

    def _require_loadable(self) -> None:
        _require(self.mode == 3 and not self.running, _Code.WRONG_MODE)

    def _define(self, data: bytes) -> None:
        self._require_loadable()
        index, exposure, options, dark, more_options, place = struct.unpack("<H3sB3sBH", data)
        exposure_us, dark_us = int.from_bytes(exposure, "little"), int.from_bytes(dark, "little")
        entry = _Entry(place & 0x7FF, place >> 11, exposure_us, dark_us, options >> 4 & 7, not more_options & 1)
        _require(index < _ENTRIES, _Code.PATTERN_NUMBER)
        _require(not options & 0x8E and not more_options & 2, _Code.BAD_DEFINITION)  # no grey levels, no trigger in
        _require(entry.image < _IMAGES, _Code.IMAGE_ADDRESS)
        _require(entry.bit < 24, _Code.BIT_NUMBER)
        _require(exposure_us >= _MIN_US, _Code.EXPOSURE)
        _require(dark_us == 0 or dark_us >= _MIN_US, _Code.DARK_TIME)
        self._lut[index] = entry
        self._config = None

    def _configure(self, data: bytes) -> None:
        self._require_loadable()
        entries, patterns = struct.unpack("<HI", data)
        _require(1 <= entries <= _ENTRIES, _Code.PATTERN_NUMBER)
        _require(all(index in self._lut for index in range(entries)), _Code.BAD_DEFINITION)
        self._config = entries, patterns

    def _begin_image(self, controller: int, data: bytes) -> None:
        self._require_loadable()
        image, size = struct.unpack("<HI", data)
        _require(image < _IMAGES, _Code.IMAGE_ADDRESS)
        _require(size > HEADER_BYTES, _Code.BAD_PARAMETER)
        self._uploads[controller] = _Upload(image, size, bytearray())
        # Images must come highest first. To enforce that, an upload erases this image and all below it.
        for erased in range(image + 1):
            self._images.pop((erased, controller), None)

    def _image_data(self, controller: int, data: bytes) -> None:
        self._require_loadable()
        (count,) = struct.unpack_from("<H", data)
        _require(count == len(data) - 2, _Code.BAD_PARAMETER)
        if count == 0:
            return
        _require(controller in self._uploads, _Code.WRONG_MODE)
        image, size, received = self._uploads[controller]
        received += data[2:]
        if len(received) < size:
            return
        del self._uploads[controller]
        _require(len(received) == size, _Code.BAD_PARAMETER)
        height, width = self._bench.array_shape
        _require(received[4:8] == struct.pack("<HH", width // self._controllers, height), _Code.BAD_PARAMETER)
        self._bench.faults.uploaded_s = self._bench.clock.now()
        if image == 0 and controller == 0:
            self._upload_corrupted = self._bench.faults.happens("bad_uploads")
        try:
            self._images[image, controller] = decode_image(bytes(received))
        except BadStream as error:
            code = _Code.BAD_COMPRESSION if isinstance(error, BadCompression) else _Code.BAD_PARAMETER
            raise _Refused(code) from error

    # Playing

    def _run(self, data: bytes) -> None:
        _require(self.mode != 0, _Code.WRONG_MODE)
        action = _choice(data, 3)
        _require(action != 1, _Code.BAD_PARAMETER)  # pausing is not modelled
        if action == 0:
            self._stop()
        elif self._rewound:
            self._start()

    def _stop(self) -> None:
        if not self._rewound:
            self._bench.display(None)
        self._ends_at_s = -np.inf
        self._rewound = True

    def _start(self) -> None:
        _require(self.mode == 3 and not self.idle, _Code.WRONG_MODE)
        if self._config is None:
            raise _Refused(_Code.BAD_DEFINITION)
        entries, patterns = self._config
        lut = np.array([self._lut[index] for index in range(entries)], np.intp)
        steps = lut[np.arange(min(patterns or _LONGEST_PLAYBACK, _LONGEST_PLAYBACK)) % entries]
        image, bit, exposure_us, dark_us, leds, triggered = steps.T
        used, picture = np.unique(image, return_inverse=True)
        if not self.led_enable & 0x08:  # the sequencer does not control the LEDs
            leds = np.full_like(leds, 7)
        leds = leds & self.led_enable
        starts_us = np.append(0, np.cumsum(exposure_us + dark_us))
        now_s = self._bench.clock.now()
        playback = Playback(
            pictures=[self._picture(index) for index in used.tolist()],
            planes=24 * picture + bit,
            leds=(leds[:, None] >> np.arange(3) & 1).astype(bool),
            starts_s=now_s + starts_us[:-1] / 1e6,
            ends_s=now_s + (starts_us[:-1] + exposure_us) / 1e6,
            triggered=triggered.astype(bool),
            pulse_s=self._pulse_s,
        )
        self._bench.display(playback)
        self._ends_at_s = now_s + float(starts_us[-1]) / 1e6 if patterns else np.inf
        self._rewound = False
        if self._record:
            self.played.append(playback)

    def _picture(self, image: int) -> Picture:
        keys = [(image, controller) for controller in range(self._controllers)]
        _require(all(key in self._images for key in keys), _Code.ABSENT)
        picture = reduce(Picture.beside, (self._images[key] for key in keys))
        if self._upload_corrupted:  # every plane shows the same picture, as when the start-up pattern stays
            picture = replace(picture, values=(picture.values >> 5 & 1) * np.uint32(0xFFFFFF))
        return replace(picture, values=picture.values ^ np.uint32(0xFFFFFF)) if self.inverted else picture


def _choice(data: bytes, choices: int) -> int:
    _require(len(data) == 1 and data[0] < choices, _Code.BAD_PARAMETER)
    return data[0]
