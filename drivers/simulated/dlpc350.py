"""An emulator of a DLPC350 with a video cable. It takes its numbers from TI's C library and none from the driver.

That library does not say how the firmware answers a mistake. Each is refused under the DLPC900's nearest `Rule`.
"""

import struct

import numpy as np

from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.dlpc900_rules import Rule, choice
from codedlight.drivers.simulated.report_pipe import ReportPipe
from codedlight.drivers.simulated.video import Sequence, VideoLink
from codedlight.drivers.video import VideoPort, VideoSettings

_LEAST_EXPOSURE_US = 235
_VALIDATING_S = 0.05
_DELAY_STEP_S = 107.2e-9
_ABORTED = 0xC0
_ANY_TIME = {0x0200: b"\0", 0x1008: b"\0", 0x1009: b"\0", 0x1A00: b"\x08", 0x1A02: b"\0", 0x1A07: b"\x08"}
_WHILE_STOPPED = {
    0x1A1B: b"\0",  # video mode
    0x1A1D: b"\0\xbb\xbb",
    0x1A22: b"\x03",  # patterns from flash
    0x1A23: b"\x01",
    0x1A29: bytes(8),
    0x1A30: b"\0",
    0x1A31: bytes(4),
    0x1A32: b"\0",
    0x1A33: b"\0",
}
_MODELLED = {0x1008: 0, 0x1009: 0, 0x1A00: 8, 0x1A02: 0, 0x1A22: 0, 0x1A23: 0, 0x1A30: 0, 0x1A33: 0}


class Dlpc350Emulator(ReportPipe):
    """The USB end of a simulated LightCrafter 4500, which plays what arrives through `video`.

    Attributes
    ----------
    registers : dict
        The data of each setting, by its command.
    """

    def __init__(self, bench: VirtualBench, video: VideoLink) -> None:
        super().__init__(bench)
        self.video = video
        self.registers = _ANY_TIME | _WHILE_STOPPED
        self.running = False
        self.hardware_status = 0x01
        self._table: dict[int, int] = {}
        self._validated_s = np.inf
        self._loses_a_start = True

    @property
    def safe(self) -> bool:
        """Stopped, with the LEDs off."""
        return not self.running and self.registers[0x1A07] == b"\0"

    def _value(self, command: int) -> bytes:
        values = self.registers | {
            0x0205: struct.pack("<HBB", 0, 0, 3) * 4,
            0x1A0A: bytes([self.hardware_status]),
            0x1A1A: bytes([0x80 if self._bench.clock.now() < self._validated_s else self._objections()]),
        }
        Rule.KNOWN_COMMAND.require(command in values)
        return values[command]

    def _obey(self, command: int, data: bytes) -> None:
        Rule.STANDBY.require(self.registers[0x0200] == b"\0" or command == 0x0200)
        if command == 0x1A24:
            self._run(choice(data, 3))
        elif command == 0x1A1A:
            self._validated_s = self._bench.clock.now() + _VALIDATING_S
        elif command == 0x1A34:
            Rule.MODE.require(self.registers[0x1A33] == b"\x02")
            Rule.PARAMETER.require(len(data) == 3)
            self._table[self.registers[0x1A32][0]] = int.from_bytes(data, "little")
        else:
            Rule.KNOWN_COMMAND.require(command in self.registers)
            Rule.PARAMETER.require(len(data) == len(self.registers[command]))
            if command in _WHILE_STOPPED:
                Rule.STOP_FIRST.require(not self.running)
                self._validated_s = np.inf
            self.registers[command] = data

    def _entries(self) -> list[int]:
        return [self._table.get(index, 0) for index in range(self.registers[0x1A31][0] + 1)]

    def _objections(self) -> int:
        exposure_us, period_us = struct.unpack("<II", self.registers[0x1A29])
        timed = exposure_us >= _LEAST_EXPOSURE_US and (period_us == exposure_us or period_us >= exposure_us + 230)
        numbered = all(entry >> 2 & 0x3F < 24 and entry >> 8 & 0xF for entry in self._entries())
        no_black = not self._entries()[-1] >> 17 & 1  # only a warning
        return (not timed) | (not numbered) << 1 | no_black << 3

    def _run(self, action: int) -> None:
        Rule.MODE.require(self.registers[0x1A1B] == b"\x01")
        Rule.MODELLED.require(action != 1)
        if action == 0:
            self.running = False
            self.video.play(None)
        elif self._loses_a_start:
            self._loses_a_start = False
        elif not self.running:
            self._start()

    def _start(self) -> None:
        Rule.CONFIGURE.require(self._bench.clock.now() >= self._validated_s and not self._objections() & 3)
        entries = np.array(self._entries())
        Rule.MODELLED.require(all(self.registers[command][0] == value for command, value in _MODELLED.items()))
        Rule.MODELLED.require((entries & 3).tolist() == [1] + [3] * (len(entries) - 1))
        Rule.MODELLED.require(np.all(entries & 0xF0F00 == 0x100) and self.registers[0x1A31][1])
        exposure_s, period_s = np.array(struct.unpack("<II", self.registers[0x1A29])) / 1e6
        self.running = True
        if len(entries) * period_s > 1 / self.video.refresh_hz:
            self.hardware_status |= _ABORTED
            return
        enabled = self.registers[0x1A07][0]
        leds = entries >> 12 if enabled & 8 else np.full_like(entries, enabled)
        _, rising, falling = self.registers[0x1A1D]
        pulse_s = exposure_s + (falling - rising) * _DELAY_STEP_S
        triggered = (np.arange(len(entries)) == 0) | (pulse_s < period_s)  # else TRIG_OUT_1 stays high
        starts_s = period_s * np.arange(len(entries))
        lit = (leds[:, None] >> np.arange(3) & 1).astype(bool)
        self.video.play(Sequence(entries >> 2 & 0x3F, lit, starts_s, starts_s + exposure_s, triggered, pulse_s))


def emulate(bench: VirtualBench, settings: VideoSettings) -> VideoPort:
    video = VideoLink(bench, settings.refresh_hz)
    return VideoPort(Dlpc350Emulator(bench, video), lambda: video)
