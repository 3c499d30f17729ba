"""An emulator of a DLPC900 on USB. It takes its numbers from TI's documents and none from the driver."""

import struct
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.dlpc900_memory import PatternMemory
from codedlight.drivers.simulated.dlpc900_rules import Rule, choice
from codedlight.drivers.simulated.mirrors import Picture, Playback
from codedlight.drivers.simulated.report_pipe import ReportPipe
from codedlight.errors import DeviceError, InputError


class _Board(NamedTuple):
    """From Tables 2-10 and 2-102."""

    dmd_type: int
    controllers: int
    blocks: int
    min_exposure_us: int


_BOARDS = {
    (1080, 1920): _Board(1, 1, 15, 105),
    (1600, 2560): _Board(2, 2, 16, 105),
    (1600, 2716): _Board(3, 2, 16, 100),
}
_TIME_OUT_S = 5.0
_PARKING_S = 123.0
_LEAST_IDLE_S = 3.0
_VIDEO, _PRE_STORED, _ON_THE_FLY = 0, 1, 3
_STATUS_READS = (0x1A0A, 0x1A0B, 0x1A0C)
_LONGEST_PLAYBACK = 2**16  # patterns of an endless sequence that reach the bench


class Dlpc900Emulator(ReportPipe):
    """The transport of a simulated DLPC900: it obeys USB reports and moves the mirrors of `bench`.

    The bench's array shape decides the board. With `record`, `played` keeps every sequence that was started.
    `broken_rules` has the `Rule` behind each refusal, also where the command asked for no reply.
    Section 2.3.1.1 lets the status be read in standby and Table 2-35 does not, so `reads_in_standby` chooses.
    """

    _pattern_mode = _ON_THE_FLY

    def __init__(self, bench: VirtualBench, *, record: bool = False) -> None:
        if bench.array_shape not in _BOARDS:
            raise InputError(f"No DLPC900 board has {bench.array_shape} mirrors", f"choose one of {list(_BOARDS)}")
        super().__init__(bench)
        self._board = _BOARDS[bench.array_shape]
        self._record = record
        self._writes_to_time_out = -1
        self._upload_corrupted = False
        self.dmd_type = self._board.dmd_type
        self.firmware = (6, 2, 0)
        self.hardware_status = 0x01 if self._board.controllers == 1 else 0x11
        self.system_status = 0x01
        self.mode = _PRE_STORED
        self.led_enable = 0x0F
        self.idle = False
        self.standby = False
        self.parked_by_command = False
        self.inverted = False
        self.long_flip = False
        self.short_flip = False
        self.active_blocks = (0, self._board.blocks)
        self.reads_in_standby = False
        self.played: list[Playback] = []
        self._parks_at_s = -np.inf
        self._idle_since_s = -np.inf
        self._pulse_s = 20e-6
        self._blocks_may_lock = False
        self._memory = PatternMemory(bench.array_shape, self._board.controllers, self._board.min_exposure_us)
        self._ends_at_s = -np.inf
        self._rewound = True
        self._writes: dict[int, Callable[[bytes], None]] = {
            0x0200: self._set_power,
            0x0201: self._set_idle,
            0x0609: self._set_parked,
            0x1008: self._set_long_flip,
            0x1009: self._set_short_flip,
            0x1A07: self._set_leds,
            0x1A1B: self._set_mode,
            0x1A1D: partial(self._set_trigger_out, Rule.TRIGGER_1_EDGES, 0),
            0x1A1E: partial(self._set_trigger_out, Rule.TRIGGER_2_EDGES, 20),
            0x1A24: self._run,
            0x1A30: self._set_inverted,
            0x1A31: self._configure,
            0x1A34: self._define,
            0x1A40: self._set_blocks,
        }
        for controller in range(self._board.controllers):
            self._writes[0x1A2A + 2 * controller] = partial(self._begin_image, controller)
            self._writes[0x1A2B + 2 * controller] = partial(self._image_data, controller)

    @property
    def running(self) -> bool:
        return self._bench.clock.now() < self._ends_at_s

    @property
    def parked(self) -> bool:
        return self.parked_by_command or (self.standby and self._bench.clock.now() >= self._parks_at_s)

    @property
    def safe(self) -> bool:
        """Stopped, with the LEDs off and the mirrors idle or parked."""
        return not self.running and self.led_enable == 0 and (self.idle or self.parked)

    def _inject_faults(self) -> None:
        super()._inject_faults()
        faults = self._bench.faults
        if faults.happens("dmd_resets"):
            self._stop()
            self.mode = _PRE_STORED
            self.inverted = False
            self._memory.clear()
        if faults.happens("sequencer_aborts"):
            self.hardware_status |= 0x40
        if faults.happens("usb_timeouts"):
            self._writes_to_time_out = 1 + 37 * faults.sequences % 100  # so that some fall inside the next upload
        self._writes_to_time_out -= 1
        if self._writes_to_time_out == 0:
            self._bench.clock.sleep(_TIME_OUT_S)
            raise DeviceError("The simulated DLPC900 timed out", "check its USB cable")

    def _obey(self, command: int, data: bytes) -> None:
        Rule.STANDBY.require(not self.standby or (command, data) == (0x0200, b"\0"))
        Rule.KNOWN_COMMAND.require(command in self._writes)
        self._writes[command](data)

    def _value(self, command: int) -> bytes:
        Rule.STANDBY.require(not self.standby or (self.reads_in_standby and command in _STATUS_READS))
        Rule.MODE.require(command != 0x0201 or self.mode != _VIDEO)
        values = {
            0x0100: bytes([self._error]),
            0x0200: bytes([self.standby]),
            0x0201: bytes([self.idle]),
            0x0205: struct.pack("<HBB", *reversed(self.firmware)) * 4,
            0x0206: struct.pack("<B32s", self.dmd_type, b"emulator"),
            0x1A0A: bytes([self.hardware_status]),
            0x1A0B: bytes([self.system_status]),
            0x1A0C: bytes([self.parked | self.running << 1]),
            0x1A1B: bytes([self.mode]),
            0x1A40: bytes(self.active_blocks),
        }
        Rule.KNOWN_COMMAND.require(command in values)
        return values[command]

    # Settings

    def _set_power(self, data: bytes) -> None:
        power = choice(data, 3)
        Rule.MODELLED.require(power != 2)
        now_s = self._bench.clock.now()
        if power == 1:
            self._stop()
            self._parks_at_s = now_s + _PARKING_S
        elif self.standby:
            Rule.PARKING_TIME.require(now_s >= self._parks_at_s)
            self._blocks_may_lock = True
        self.standby = power == 1

    def _set_parked(self, data: bytes) -> None:
        Rule.KNOWN_COMMAND.require(self.firmware >= (4, 1, 0))  # DLPT028, 2.1
        Rule.STOP_BEFORE_PARK.require(self._rewound)
        park = bool(choice(data, 2))
        if self.parked_by_command and not park:
            self._blocks_may_lock = False
            self._memory.forget_configuration()
        self.parked_by_command = park

    def _set_idle(self, data: bytes) -> None:
        Rule.MODE.require(self.mode != _VIDEO)
        Rule.STOP_BEFORE_IDLE.require(self._rewound)
        idle = bool(choice(data, 2))
        if idle:
            self._idle_since_s = self._bench.clock.now()
        else:
            Rule.IDLE_TIME.require(self._bench.clock.now() >= self._idle_since_s + _LEAST_IDLE_S)
        self.idle = idle

    def _set_leds(self, data: bytes) -> None:
        self.led_enable = choice(data, 16)

    def _set_long_flip(self, data: bytes) -> None:
        Rule.LONG_FLIP.require(self._board.controllers == 1)
        self.long_flip = bool(choice(data, 2))

    def _set_short_flip(self, data: bytes) -> None:
        self.short_flip = bool(choice(data, 2))

    def _set_blocks(self, data: bytes) -> None:
        first, count = struct.unpack("<BB", data)
        Rule.BLOCKS.require(count >= 1 and first + count <= self._board.blocks)
        self.active_blocks = first, count

    def _set_mode(self, data: bytes) -> None:
        Rule.STOP_BEFORE_MODE.require(self._rewound)
        self.mode = choice(data, 4)
        self._blocks_may_lock = True
        self._memory.clear()

    def _require_stopped_pattern_mode(self) -> None:
        Rule.MODE.require(self.mode != _VIDEO)
        Rule.STOP_FIRST.require(self._rewound)

    def _set_inverted(self, data: bytes) -> None:
        self._require_stopped_pattern_mode()
        self.inverted = bool(choice(data, 2)) and not self._bench.actual.invert_ignored
        self._memory.outdate_table()

    def _set_trigger_out(self, edges: Rule, least_width_us: int, data: bytes) -> None:
        self._require_stopped_pattern_mode()
        invert, rising_us, falling_us = struct.unpack("<Bhh", data)
        Rule.PARAMETER.require(invert <= 1)
        Rule.DELAY_RANGE.require(all(-20 <= delay <= 20_000 for delay in (rising_us, falling_us)))
        width_us = rising_us - falling_us if invert else falling_us - rising_us
        edges.require(width_us >= least_width_us)
        if edges is Rule.TRIGGER_2_EDGES:
            self._pulse_s = width_us / 1e6

    # Loading

    def _require_loadable(self) -> None:
        Rule.MODE.require(self.mode == self._pattern_mode)
        Rule.STOP_FIRST.require(self._rewound)
        Rule.SECOND_CONTROLLER.require(self._board.controllers == 1 or self.hardware_status & 0x10)

    def _define(self, data: bytes) -> None:
        self._require_loadable()
        self._memory.define(data)

    def _configure(self, data: bytes) -> None:
        self._require_loadable()
        self._memory.configure(data)

    def _begin_image(self, controller: int, data: bytes) -> None:
        self._require_loadable()
        self._memory.begin_image(controller, data)

    def _image_data(self, controller: int, data: bytes) -> None:
        self._require_loadable()
        completed = self._memory.add_to_image(controller, data)
        if completed is not None:
            self._bench.faults.uploaded_s = self._bench.clock.now()
        if completed == 0 and controller == 0:
            self._upload_corrupted = self._bench.faults.happens("bad_uploads")

    # Playing

    def _run(self, data: bytes) -> None:
        Rule.MODE.require(self.mode != _VIDEO)
        action = choice(data, 3)
        Rule.MODELLED.require(action != 1)
        if action == 0:
            self._stop()
        elif self._rewound:
            self._start()

    def _stop(self) -> None:
        if not self._rewound:
            self._bench.display(None)
        self._ends_at_s = -np.inf
        self._rewound = True

    def _require_startable(self) -> None:
        Rule.MODE.require(self.mode == self._pattern_mode)
        Rule.LEAVE_IDLE.require(not self.idle)
        Rule.UNPARK.require(not self.parked)
        Rule.BLOCK_LOCK.require(not (self._blocks_may_lock and (4, 1, 0) <= self.firmware <= (5, 0, 0)))

    def _lit(self, leds: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Red, green and blue, for entries that ask for these `leds`."""
        if not self.led_enable & 0x08:  # the sequencer does not control the LEDs
            leds = np.full_like(leds, 7)
        return ((leds & self.led_enable)[:, None] >> np.arange(3) & 1).astype(bool)

    def _start(self) -> None:
        self._require_startable()
        table, patterns = self._memory.sequence()
        entries = len(table)
        lut = np.array(table, np.intp)
        steps = lut[np.arange(min(patterns or _LONGEST_PLAYBACK, _LONGEST_PLAYBACK)) % entries]
        image, bit, exposure_us, dark_us, leds, triggered = steps.T
        used, picture = np.unique(image, return_inverse=True)
        starts_us = np.append(0, np.cumsum(exposure_us + dark_us))
        now_s = self._bench.clock.now()
        playback = Playback(
            pictures=[self._picture(index) for index in used.tolist()],
            planes=24 * picture + bit,
            leds=self._lit(leds),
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
        """An image as the mirrors show it."""
        picture = self._memory.picture(image)
        if self._upload_corrupted:  # every plane shows the same picture, as when the start-up pattern stays
            picture = replace(picture, values=(picture.values >> 5 & 1) * np.uint32(0xFFFFFF))
        if self.inverted:
            picture = replace(picture, values=picture.values ^ np.uint32(0xFFFFFF))
        height, width = picture.shape
        if self.long_flip:
            picture = Picture(picture.row_edges, width - picture.column_edges[::-1], picture.values[:, ::-1])
        if self.short_flip:
            picture = Picture(height - picture.row_edges[::-1], picture.column_edges, picture.values[::-1])
        first, count = self.active_blocks
        if count < self._board.blocks:
            rows = height // self._board.blocks
            picture = picture.only_rows(first * rows, (first + count) * rows)
        return picture


def emulate(bench: VirtualBench, settings: object) -> Dlpc900Emulator:
    return Dlpc900Emulator(bench)
