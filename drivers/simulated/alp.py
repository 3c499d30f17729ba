"""An emulator of ViALUX's library and a board. It takes its numbers from ``alp.h`` and none from the driver.

Numbers from 1001 to 1012 are error statuses, and those from 2000 on are control codes and their values.
"""

import ctypes
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.alp import AlpSettings
from codedlight.drivers.simulated.alp_memory import Stored, pictures_of, row_bytes, stored
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.c_calls import argument_values
from codedlight.drivers.simulated.fault_injector import switched_on
from codedlight.drivers.simulated.mirrors import Picture, Playback
from codedlight.errors import InputError

FAULTS = ("absent", "held", "no-dmd", "memory-full", "transfer-error", "unplugged", "no-trigger")
_DMD_TYPES = {(768, 1024): 4, (1050, 1400): 2, (1080, 1920): 3, (1200, 1920): 7, (1600, 2560): 8, (800, 1280): 12}
_DEVICE = 7
_SERIAL = 13_001
_MEMORY = 4096
_BYTES_PER_S = 150e6
_DARK_US = 44
_MIN_PICTURE_US = 56


class _Refused(Exception):
    """Ends a call with the status that is its argument."""


def _require(condition: object, status: int) -> None:
    if not condition:
        raise _Refused(status)


def _exported(signature: str) -> Callable[[Callable[..., object]], Callable[..., int]]:
    """Make a C function: `d` is the device, `u` an ID, `i` an integer, `p` a result and `v` a block of memory."""
    kinds: dict[str, Any] = {"d": ctypes.c_uint32, "u": ctypes.c_uint32, "i": ctypes.c_int32, "v": ctypes.c_void_p}
    kinds["p"] = ctypes.POINTER(ctypes.c_int32), ctypes.POINTER(ctypes.c_uint32)

    def export(body: Callable[..., object]) -> Callable[..., int]:
        @wraps(body)
        def function(board: "AlpEmulator", *arguments: Any) -> int:
            values = argument_values(body.__name__, arguments, signature, kinds)
            try:
                if signature[0] == "d":
                    _require(values.pop(0) == _DEVICE and board.allocated, 1003)
                    _require(board.reachable or body.__name__ == "AlpDevFree", 1012)
                body(board, *values)
            except _Refused as status:
                return int(status.args[0])
            return 0

        return function

    return export


@dataclass
class _Sequence:
    pictures: list[Stored | None]
    controls: dict[int, int] = field(default_factory=lambda: {2100: 1, 2104: 2105, 2110: 0})
    picture_us: int = 33_334
    dark_us: int = _DARK_US
    synch_us: int = 33_334 - _DARK_US
    gathered: list[Picture] | None = None  # the pictures in the bench's form, which a film plays many times


class AlpEmulator:
    """The loaded library. It reads uploads through their pointers and moves the mirrors of `bench`.

    A pulse generator with a period of `trigger_period_s` is wired to the trigger input.
    """

    def __init__(
        self, bench: VirtualBench, faults: Iterable[str] = (), trigger_period_s: float = 0.01, *, record: bool = False
    ) -> None:
        if bench.array_shape not in _DMD_TYPES:
            raise InputError(f"No ALP has {bench.array_shape} mirrors", f"choose one of {list(_DMD_TYPES)}")
        self.faults = switched_on(faults, FAULTS)
        self._bench = bench
        self._record = record
        self._period_s = trigger_period_s
        self._mode = 2301
        self._opened_s = bench.clock.now()
        self.allocated = False
        self.parked = False
        self.sequences: dict[int, _Sequence] = {}
        self.played: list[Playback] = []
        self._last_id = 0
        self._showing = 0
        self._ends_at_s = -np.inf

    @property
    def running(self) -> bool:
        return self._bench.clock.now() < self._ends_at_s

    @property
    def reachable(self) -> bool:
        return self._bench.faults.plugged_in("usb", self._opened_s) and "unplugged" not in self.faults

    def _sequence(self, number: int) -> _Sequence:
        _require(number in self.sequences, 1005)
        return self.sequences[number]

    def _idle_sequence(self, number: int) -> _Sequence:
        _require(not (self.running and number == self._showing), 1008)
        return self._sequence(number)

    def _free_memory(self) -> int:
        return _MEMORY - sum(len(sequence.pictures) for sequence in self.sequences.values())

    def _halt(self) -> None:
        if self._showing:
            self._bench.display(None)
        self._showing = 0
        self._ends_at_s = -np.inf

    @staticmethod
    def _answer(answers: dict[int, int], what: int, result: Any) -> None:
        _require(what in answers, 1005)
        result[0] = answers[what]

    @_exported("iip")
    def AlpDevAlloc(self, serial: int, flags: int, result: Any) -> None:
        _require(serial in (0, _SERIAL) and self.reachable and "absent" not in self.faults, 1001)
        _require(not self.allocated and "held" not in self.faults, 1004 if serial else 1001)
        self.allocated = True
        result[0] = _DEVICE

    @_exported("dip")
    def AlpDevInquire(self, what: int, result: Any) -> None:
        height, width = self._bench.array_shape
        dmd = 255 if "no-dmd" in self.faults else _DMD_TYPES[height, width]
        answers = {2000: _SERIAL, 2001: 1025, 2003: self._free_memory(), 2021: dmd, 2057: height, 2058: width}
        self._answer(answers, what, result)

    @_exported("dii")
    def AlpDevControl(self, what: int, value: int) -> None:
        _require(value in {2004: (2006, 2007), 2005: (2008, 2009), 2064: (0, 1)}.get(what, ()), 1005)
        _require(not self.running, 1002)
        if what == 2064:
            self.parked = bool(value)

    @_exported("d")
    def AlpDevHalt(self) -> None:
        self._halt()

    @_exported("d")
    def AlpDevFree(self) -> None:
        _require(not self.running or not self.reachable, 1002)
        self._halt()
        self.allocated = False
        self.sequences = {}

    @_exported("diip")
    def AlpSeqAlloc(self, bitplanes: int, pictures: int, result: Any) -> None:
        _require(bitplanes == 1 and pictures >= 1, 1005)  # grey levels are not modelled
        _require(pictures <= self._free_memory() and "memory-full" not in self.faults, 1007)
        self._last_id += 1
        result[0] = self._last_id
        self.sequences[self._last_id] = _Sequence([None] * pictures)

    @_exported("duii")
    def AlpSeqControl(self, number: int, what: int, value: int) -> None:
        _require(value in {2100: range(1, 2**20 + 1), 2104: (2105, 2106), 2110: (0, 2)}.get(what, ()), 1005)
        self._sequence(number).controls[what] = value

    @_exported("duiiiii")
    def AlpSeqTiming(
        self, number: int, illuminate_us: int, picture_us: int, delay_us: int, synch_us: int, trigger_delay_us: int
    ) -> None:
        sequence = self._sequence(number)
        dark_us = 0 if sequence.controls[2104] == 2106 else _DARK_US
        _require(picture_us == 0 or _MIN_PICTURE_US + dark_us <= picture_us <= 10_000_000, 1005)
        _require(not (illuminate_us or delay_us or trigger_delay_us), 1005)  # only their defaults are modelled
        _require(0 <= synch_us <= (picture_us or 33_334), 1005)
        sequence.picture_us = picture_us or 33_334
        sequence.dark_us = dark_us
        sequence.synch_us = synch_us or sequence.picture_us - dark_us  # by default, as long as the picture is lit

    @_exported("duip")
    def AlpSeqInquire(self, number: int, what: int, result: Any) -> None:
        sequence = self._sequence(number)
        self._answer({2203: sequence.picture_us, 2211: _MIN_PICTURE_US + sequence.dark_us}, what, result)

    @_exported("duiiv")
    def AlpSeqPut(self, number: int, first: int, count: int, address: int | None) -> None:
        sequence = self._idle_sequence(number)
        count = count or len(sequence.pictures)
        _require(first >= 0 and 0 < count <= len(sequence.pictures) - first, 1005)
        _require(address, 1006)
        _require("transfer-error" not in self.faults, 1011)
        height, width = self._bench.array_shape
        packed = sequence.controls[2110] == 2
        size = row_bytes(width) if packed else width
        _require(size, 1005)
        memory = ctypes.cast(address or 0, ctypes.POINTER(ctypes.c_uint8))
        data = np.ctypeslib.as_array(memory, (count, height, size))
        sequence.pictures[first : first + count] = [stored(picture, width, packed) for picture in data]
        sequence.gathered = None
        self._bench.clock.sleep(count * height * width / 8 / _BYTES_PER_S)
        self._bench.faults.uploaded_s = self._bench.clock.now()

    @_exported("du")
    def AlpSeqFree(self, number: int) -> None:
        self._idle_sequence(number)
        del self.sequences[number]

    @_exported("dii")
    def AlpProjControl(self, what: int, value: int) -> None:
        _require(what == 2300 and value in (2301, 2302), 1005)
        _require(not self.running, 1002)
        self._mode = value

    @_exported("dip")
    def AlpProjInquire(self, what: int, result: Any) -> None:
        self._answer({2300: self._mode, 2400: 1200 if self.running else 1201}, what, result)

    @_exported("du")
    def AlpProjStart(self, number: int) -> None:
        sequence = self._sequence(number)
        pictures = [picture for picture in sequence.pictures if picture is not None]
        _require(not self.running and not self.parked, 1002)  # the queue is not modelled
        _require(len(pictures) == len(sequence.pictures), 1005)  # a board would show what its memory held before
        self._showing = number
        self._ends_at_s = np.inf
        if self._mode == 2302 and "no-trigger" in self.faults:
            return
        planes = np.tile(np.arange(len(pictures)), sequence.controls[2100])
        starts_s = self._starts(len(planes), sequence.picture_us / 1e6)
        self._ends_at_s = starts_s[-1] + sequence.picture_us / 1e6
        rises = np.rint(1e6 * np.diff(starts_s, prepend=-np.inf)) > sequence.synch_us  # pulses that touch are one
        ends_s = starts_s + (sequence.picture_us - sequence.dark_us) / 1e6
        if not sequence.dark_us:  # a picture stays until the next, and the last until the board is halted
            planes = np.append(planes, planes[-1])
            rises = np.append(rises, False)
            starts_s = np.append(starts_s, self._ends_at_s)
            ends_s = np.append(starts_s[1:], np.inf)
        sequence.gathered = sequence.gathered or pictures_of(pictures, self._bench.array_shape)
        playback = Playback(
            pictures=sequence.gathered,
            planes=planes,
            leds=np.ones((len(planes), 3), np.bool_),
            starts_s=starts_s,
            ends_s=ends_s,
            triggered=rises,
            pulse_s=sequence.synch_us / 1e6,
        )
        self._bench.display(playback)
        if self._record:
            self.played.append(playback)

    def _starts(self, count: int, picture_s: float) -> NDArray[np.float64]:
        """A slave steps at the first pulse that comes after its picture time."""
        now_s = self._bench.clock.now()
        if self._mode == 2301:
            return now_s + 1e-4 + picture_s * np.arange(count)
        pulses = np.ceil(picture_s / self._period_s - 1e-9)
        return (now_s // self._period_s + 1 + pulses * np.arange(count)) * self._period_s


def emulate(bench: VirtualBench, settings: AlpSettings) -> AlpEmulator:
    return AlpEmulator(bench, settings.simulated_faults, settings.trigger_period_s)
