"""ViALUX's ALP-4 controllers, through the vendor's library."""

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BeforeValidator, Field

from codedlight.drivers.alp_library import BAD_PARAMETER, AlpLink, Code, load_library
from codedlight.drivers.contracts import MAX_SHOW_S, SYSTEM_CLOCK, Clock, Placement, microseconds
from codedlight.drivers.fault_switches import FaultSwitches
from codedlight.drivers.idle_timer import IdlingModulator
from codedlight.drivers.vendor_files import LOADS_CODE
from codedlight.errors import DeviceError, InputError

_PACKED_ROWS = {1024: (128, 0), 1400: (176, 8), 1920: (256, 0)}  # by width: bytes in a row, unused bits before it
_BYTE_PER_MIRROR, _PACKED = 0, 2
_RESUME, _POWER_FLOAT = 0, 1
_UNUSABLE_DMDS = {
    254: ("The ALP finds a DMD that needs newer DLPC910 firmware", "ask ViALUX"),
    255: ("The ALP finds no DMD", "check the flex cable"),
}
_BLOCK = 400  # more would fit, but the references at the ends of a block must be close enough to follow the drift
_MAX_DWELL_S = 10.0
_POLL_S = 0.005
_USUAL_BYTES_PER_S = 150e6  # assumed, for a board on USB 3


class AlpSettings(FaultSwitches):
    """The bench file's entry for a ViALUX ALP-4."""

    driver: Literal["alp4"] = "alp4"
    simulated: bool = False
    version: Annotated[Literal["4.1", "4.2", "4.3", "4.4"], BeforeValidator(str)] = Field(
        "4.3", description="Decides which library is loaded."
    )
    library: Annotated[str | None, LOADS_CODE] = Field(
        None, exclude=True, description="The library's file; by default the installed one."
    )
    serial: int | None = Field(None, ge=1, lt=2**31, description="Which board; by default the first that is free.")
    trigger: Literal["leader", "follower"] = Field(
        "leader",
        description="A follower steps on pulses at its trigger input, and ignores those that come within the dwell.",
    )
    trigger_edge: Literal["rising", "falling"] = Field("rising", description="The edge on which a follower steps.")
    trigger_period_s: float = Field(0.01, gt=0, le=60, description="The longest time between a follower's pulses.")
    timeout_s: float = Field(2.0, gt=0, description="How long to wait beyond the time that a block needs.")


@dataclass(frozen=True, eq=False)
class PackedBlock:
    """Patterns ready for upload. Each row of pixels is held once, as the bytes of a row of mirrors."""

    rows: NDArray[np.uint8]
    placement: Placement
    shape: tuple[int, int]


def open_transport(settings: AlpSettings) -> Any:
    """Load the vendor's library."""
    return load_library(settings.version, settings.library)


class Alp(IdlingModulator):
    """An ALP-4 that shows binary pictures with no dark phase. Its synch output pulses as each one appears.

    When nothing has been shown for a while, and on closing, its mirrors are released to their flat state.
    """

    leds = ()
    pictures_per_put = 16
    """How many pictures are expanded to mirrors at a time, which bounds the memory of an upload."""

    def __init__(self, transport: Any, settings: AlpSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        super().__init__(clock)
        self.settings = settings
        self._sequence: ctypes.c_uint32 | None = None
        self._duration_range_s: tuple[float, float] | None = None  # the least and the most that the loaded block takes
        self._started_s: float | None = None
        self._following = False
        self._floating = True  # as the last program may have left the mirrors
        link = self._link = AlpLink(transport, settings.serial)
        with self._opening(), self._exclusive():
            inquire = partial(link.inquire, "AlpDevInquire")
            dmd_type = inquire(Code.DMD_TYPE)
            if dmd_type in _UNUSABLE_DMDS:
                raise DeviceError(*_UNUSABLE_DMDS[dmd_type])
            self.shape = inquire(Code.DISPLAY_HEIGHT), inquire(Code.DISPLAY_WIDTH)
            self.memory = inquire(Code.AVAIL_MEMORY)
            self.capacity = min(self.memory, _BLOCK)
            self.identity = {
                "model": "ALP-4",
                "serial": str(inquire(Code.DEVICE_NUMBER)),
                "firmware": str(inquire(Code.VERSION)),
                "mirrors": f"{self.shape[0]}x{self.shape[1]}",
            }
            self.get_ready()
            link.call("AlpDevControl", Code.SYNCH_POLARITY, Code.LEVEL_HIGH)
            link.call("AlpDevControl", Code.TRIGGER_EDGE, Code[f"EDGE_{settings.trigger_edge.upper()}"])
            self.min_dwell_s = link.inquire("AlpSeqInquire", self._allocate(1), Code.MIN_PICTURE_TIME) / 1e6

    def _enter_idle(self) -> None:
        self._halt()
        self._floating = True
        self._link.call("AlpDevControl", Code.DMD_MODE, _POWER_FLOAT, tolerate=BAD_PARAMETER)  # old libraries cannot

    def _leave_idle(self) -> None:
        if self._floating:
            self._link.call("AlpDevControl", Code.DMD_MODE, _RESUME, tolerate=BAD_PARAMETER)
            self._floating = False

    def _playing_until_s(self) -> float | None:
        """That is when `wait` would give up on it."""
        if self._started_s is None or self._duration_range_s is None:
            return None
        return self._started_s + self._duration_range_s[1] + self.settings.timeout_s

    def get_ready(self) -> None:
        with self._in_use():
            pass

    def _encode(self, frames: NDArray[np.bool_], placement: Placement) -> PackedBlock:
        """Pack bits where the layout of a packed row is known. Other arrays take a byte for each mirror."""
        width = self.shape[1]
        row_bytes, unused = _PACKED_ROWS.get(width, (width, 0))
        packed = width in _PACKED_ROWS
        left = placement.left + unused
        rows = np.empty((*frames.shape[:2], row_bytes), np.uint8)
        mirrors = np.zeros((frames.shape[1], 8 * row_bytes if packed else width), np.bool_)
        for frame, row in zip(frames, rows, strict=True):
            mirrors[:, left : left + frame.shape[1] * placement.pitch[1]] = frame.repeat(placement.pitch[1], axis=1)
            row[:] = np.packbits(mirrors, axis=1) if packed else mirrors * np.uint8(255)  # the ALP reads the top bit
        return PackedBlock(rows, placement, self.shape)

    def upload_cost(self, prepared: object) -> tuple[int, float]:
        assert isinstance(prepared, PackedBlock)
        sent = len(prepared.rows) * math.prod(self.shape) // 8
        return sent, sent / _USUAL_BYTES_PER_S

    def load(self, prepared: object, dwell_s: float, led: str | None = None) -> None:
        picture_us = microseconds("ALP", "dwell_s", dwell_s, self.min_dwell_s, _MAX_DWELL_S)
        self._upload(prepared, picture_us, led, passes=1, following=self.settings.trigger == "follower")

    def show(
        self, frame: ArrayLike, placement: Placement | None = None, duration_s: float = 10.0, led: str | None = None
    ) -> None:
        """Hold one frame. The synch output cannot be silenced, so it pulses about once a second meanwhile."""
        duration_us = microseconds("ALP", "duration_s", duration_s, self.min_dwell_s, MAX_SHOW_S)
        passes = math.ceil(duration_s)
        block = self.prepare(np.asarray(frame)[None], placement)
        self._upload(block, duration_us // passes, led, passes=passes, following=False)
        self.start()

    def _upload(self, block: object, picture_us: int, led: str | None, *, passes: int, following: bool) -> None:
        if not isinstance(block, PackedBlock) or block.shape != self.shape:
            raise InputError("The block was not prepared for this DMD", "pass what its `prepare` returns")
        if led not in (None, "white"):
            raise InputError(f"The ALP switches no LEDs, so it cannot light {led!r}", "use filters for colour")
        with self._in_use():
            self.stop()
            self._fill(block, picture_us, passes, following)

    def _fill(self, block: PackedBlock, picture_us: int, passes: int, following: bool) -> None:
        count, height, row_bytes = block.rows.shape
        sequence = self._allocate(count)
        top = block.placement.top
        pitch = block.placement.pitch[0]
        pictures = np.zeros((min(count, self.pictures_per_put), self.shape[0], row_bytes), np.uint8)
        region = pictures[:, top : top + height * pitch].reshape(len(pictures), height, pitch, row_bytes)
        for first in range(0, count, len(pictures)):
            rows = block.rows[first : first + len(pictures)]
            region[: len(rows)] = rows[:, :, None]
            self._link.put(sequence, first, pictures[: len(rows)])
        synch_us = picture_us // 2  # by default a pulse may last as long as its picture, and join the next
        self._link.call("AlpSeqTiming", sequence, 0, picture_us, 0, synch_us, 0)
        self._link.call("AlpSeqControl", sequence, Code.SEQ_REPEAT, passes)
        self._link.call("AlpProjControl", Code.PROJ_MODE, Code.SLAVE if following else Code.MASTER)
        least_s = count * passes * picture_us / 1e6
        waiting_s = (count + 1) * self.settings.trigger_period_s if following else 0.0
        self._duration_range_s = least_s, least_s + waiting_s
        self._following = following

    def _allocate(self, pictures: int) -> ctypes.c_uint32:
        self._free_sequence()
        sequence = self._link.allocate(pictures)
        self._sequence = sequence
        data_format = _PACKED if self.shape[1] in _PACKED_ROWS else _BYTE_PER_MIRROR
        self._link.call("AlpSeqControl", sequence, Code.DATA_FORMAT, data_format)
        self._link.call("AlpSeqControl", sequence, Code.BIN_MODE, Code.BIN_UNINTERRUPTED)
        self._link.call("AlpSeqTiming", sequence, 0, 0, 0, 0, 0)  # the mode takes effect with the timing
        return sequence

    def _free_sequence(self) -> None:
        sequence = self._sequence
        self._sequence = None
        self._duration_range_s = None
        if sequence is not None:
            self._link.call("AlpSeqFree", sequence)

    def start(self) -> None:
        self._require_open()
        if self._duration_range_s is None:
            raise InputError("The ALP has no patterns loaded", "call `load` before `start`")
        with self._in_use():
            if self._started_s is not None:
                self.stop()  # a second start would queue behind the first
            self._started_s = self._clock.now()
            self._link.call("AlpProjStart", self._sequence)

    def wait(self) -> None:
        """Poll the board. The library's own wait cannot be interrupted, and never ends if no triggers come."""
        self._require_open()
        started_s = self._started_s
        if started_s is not None and self._duration_range_s is not None:
            earliest_s, latest_s = (started_s + span_s for span_s in self._duration_range_s)
            self._clock.sleep(earliest_s - self._clock.now())
            while self._is_playing():
                if self._clock.now() > latest_s + self.settings.timeout_s:
                    self.stop()
                    raise self._stalled()
                self._clock.sleep(_POLL_S)
        self.stop()

    def _is_playing(self) -> bool:
        with self._exclusive():
            return self._link.inquire("AlpProjInquire", Code.PROJ_STATE) != Code.PROJ_IDLE

    def _stalled(self) -> DeviceError:
        if not self._following:
            return DeviceError("The ALP did not finish its sequence", "power-cycle it")
        return DeviceError(
            "The ALP is still waiting for pulses at its trigger input",
            "check their source and cable, raise `trigger_period_s` if they are slower than that, or set "
            "`trigger: leader`",
        )

    def stop(self) -> None:
        with self._exclusive():
            if self._started_s is not None:
                self._idle_timer.in_use_until(self._clock.now())
            self._halt()

    def _halt(self) -> None:
        self._link.call("AlpDevHalt")  # AlpProjHalt would let the sequence play to its end
        self._started_s = None

    def park(self) -> None:
        """Release the mirrors to their flat state, and close the device."""
        with self, self._exclusive():
            self.stop()
            self._link.call("AlpDevControl", Code.DMD_MODE, _POWER_FLOAT)

    def _closing_steps(self) -> list[Callable[[], object]]:
        """A board that is not freed cannot be found by the next program."""
        return [self._enter_idle, self._free_sequence, partial(self._link.call, "AlpDevFree")]
