"""An emulator of a DLPC900 with a video cable. Sections and tables are those of the Programmer's Guide."""

import numpy as np

from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.dlpc900 import Dlpc900Emulator
from codedlight.drivers.simulated.dlpc900_rules import Rule, choice
from codedlight.drivers.simulated.video import Sequence, VideoLink
from codedlight.drivers.video import VideoPort, VideoSettings

_VIDEO, _VIDEO_PATTERN = 0, 2
_LOCKING_S = 2.2  # as one user measured it
_TRANSITION_S = 0.3
_BLACK_S = 105e-6
_WAITS = 0x80
_ABORTED = 0xC0


class Dlpc900VideoEmulator(Dlpc900Emulator):
    """Plays what arrives through `video`, in video pattern mode. Its receiver is off at first (Table 2-61)."""

    _pattern_mode = _VIDEO_PATTERN

    def __init__(self, bench: VirtualBench, video: VideoLink) -> None:
        super().__init__(bench)
        self.video = video
        self._receiver = 0
        self._ports = 0
        self._locks_at_s = np.inf
        self._in_mode_at_s = -np.inf
        self._waits: dict[int, bool] = {}  # by entry
        self._writes |= {
            0x1A00: self._set_source,
            0x1A01: self._set_receiver,
            0x1A02: self._set_format,
            0x1A03: self._set_ports,
        }

    @property
    def locked(self) -> bool:
        return self.video.plugged_in and self._bench.clock.now() >= self._locks_at_s

    def _obey(self, command: int, data: bytes) -> None:
        Rule.TRANSITION.require(self._bench.clock.now() >= self._in_mode_at_s)
        Rule.MODE.require(not 0x1A2A <= command <= 0x1A2D)
        super()._obey(command, data)

    def _value(self, command: int) -> bytes:
        Rule.TRANSITION.require(self._bench.clock.now() >= self._in_mode_at_s)
        if command == 0x1A03:
            self._require_video()
            return bytes([self._ports])
        value = super()._value(command)
        return bytes([value[0] | self.locked << 3]) if command == 0x1A0C else value

    def _require_video(self) -> None:
        Rule.MODE.require(self.mode in (_VIDEO, _VIDEO_PATTERN))

    def _set_source(self, data: bytes) -> None:
        self._require_video()
        Rule.MODELLED.require(data == bytes([1 << 3]))  # the parallel port, with 24 bits

    def _set_format(self, data: bytes) -> None:
        self._require_video()
        Rule.MODELLED.require(data == bytes(1))  # RGB

    def _set_ports(self, data: bytes) -> None:
        self._require_video()
        self._ports = choice(data, 64)

    def _set_receiver(self, data: bytes) -> None:
        Rule.MODE.require(self.mode == _VIDEO)
        receiver = choice(data, 3)
        if receiver != self._receiver:
            self._locks_at_s = self._bench.clock.now() + _LOCKING_S if receiver else np.inf
        self._receiver = receiver

    def _set_mode(self, data: bytes) -> None:
        if choice(data, 4) == _VIDEO_PATTERN:
            Rule.SOURCE_LOCK.require(self.mode == _VIDEO and self.locked)
            self._in_mode_at_s = self._bench.clock.now() + _TRANSITION_S
        super()._set_mode(data)

    def _define(self, data: bytes) -> None:
        Rule.PARAMETER.require(len(data) == 12)
        super()._define(data[:5] + bytes([data[5] & ~_WAITS]) + data[6:])
        self._waits[int.from_bytes(data[:2], "little")] = bool(data[5] & _WAITS)

    def _stop(self) -> None:
        self.video.play(None)
        super()._stop()

    def _start(self) -> None:
        self._require_startable()
        table, patterns = self._memory.sequence()
        waiting = [index for index in range(len(table)) if self._waits[index]]
        upright = not (self.inverted or self.long_flip or self.short_flip)
        Rule.MODELLED.require(waiting == [0] and not patterns and upright)
        _, bits, exposure_us, dark_us, leds, triggered = np.array(table, np.intp).T
        starts_s = np.append(0, np.cumsum(exposure_us + dark_us)) / 1e6
        self._rewound = False
        if starts_s[-1] + _BLACK_S > 1 / self.video.refresh_hz:  # section 5.1
            self.hardware_status |= _ABORTED
            return
        self._ends_at_s = np.inf
        ends_s = starts_s[:-1] + exposure_us / 1e6
        self.video.play(Sequence(bits, self._lit(leds), starts_s[:-1], ends_s, triggered > 0, self._pulse_s))


def emulate(bench: VirtualBench, settings: VideoSettings) -> VideoPort:
    video = VideoLink(bench, settings.refresh_hz)
    return VideoPort(Dlpc900VideoEmulator(bench, video), lambda: video)
