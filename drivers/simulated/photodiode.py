"""An emulator of an Arduino that runs ``photodiode.ino``."""

import binascii
from bisect import bisect_right
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.photodiode import PhotodiodeSettings
from codedlight.drivers.simulated.bench import VirtualBench

_SAMPLE_US = 128
_BOOT_S = 1.6
_LATENCY_S = 8e-6  # from a trigger to the main loop
_FORMAT_S_PER_BYTE = 15e-6
_TRANSMIT_BUFFER = 64


class _Request(NamedTuple):
    expected: int
    settle_us: int
    samples: int
    channels: int


class PhotodiodeEmulator:
    """The transport of a simulated photodiode: it obeys command lines and samples the light on `bench`.

    Like an Uno it restarts when the port opens, and ignores commands meanwhile. Its ADC and its serial line take as
    long as real ones do, so patterns that come too quickly are overrun or missed.
    """

    def __init__(self, bench: VirtualBench, channels: int = 1, baud: int = 115_200) -> None:
        self.baud = baud
        self.closed = False
        self._bench = bench
        self._clock = bench.clock
        self._channels = channels
        self._opened_s = self._clock.now()
        self._booted_at_s = self._opened_s + _BOOT_S
        self._command = b""
        self._output = deque([(self._clock.now(), b"3,1f")])  # arrival time and bytes; first, the end of an old line
        self._request: _Request | None = None
        self._triggers = 0
        self._counted_to_s = self._free_at_s = self._sent_at_s = self._clock.now()
        bench.watch(lambda: self._serve_triggers(self._clock.now()))

    @property
    def armed(self) -> bool:
        return self._request is not None

    # The wire

    def write(self, data: bytes) -> None:
        self._bench.faults.require_cable("serial", self._opened_s)
        self.closed = False
        self._clock.sleep(len(data) * 10 / self.baud)
        if self._clock.now() < self._booted_at_s:
            return
        self._serve_triggers(self._clock.now())
        *commands, self._command = (self._command + data.replace(b"\r", b"")).split(b"\n")
        for command in filter(None, commands):
            self._execute(command)

    def read(self, timeout_s: float) -> bytes:
        deadline_s = self._clock.now() + max(timeout_s, 0.0)
        if self._bench.faults.happens("detector_resets"):
            self._request = None
            self._triggers = 0
            self._booted_at_s = self._clock.now() + _BOOT_S
        if not self._output:
            self._serve_triggers(deadline_s)
        lines = []
        arrival_s = deadline_s
        while self._output and self._output[0][0] <= deadline_s:
            arrival_s, line = self._output.popleft()
            lines.append(line)
        self._clock.sleep(arrival_s - self._clock.now())
        self._bench.faults.require_cable("serial", self._opened_s)
        data = b"".join(lines)
        if data and self._bench.faults.happens("garbled_lines"):
            return data[1:]
        return data

    def close(self) -> None:
        self.closed = True

    # The sketch

    def _execute(self, command: bytes) -> None:
        self._request = None
        self._free_at_s = max(self._free_at_s, self._clock.now())
        name, *fields = command.split(b",")
        try:
            tag, *arguments = (int(field, 16) for field in fields)
        except ValueError:
            name, tag, arguments = b"", 0, []
        reply: list[int]
        match name, arguments:
            case b"ID", []:
                reply = [1, self._bench.actual.adc_bits, _SAMPLE_US, self._channels]
            case b"ARM", [count, settle_us, samples, channels] if (
                1 <= count <= 65_535 and 0 <= settle_us <= 10_000_000 and self._can_take(samples, channels)
            ):
                self._request = _Request(count, settle_us, samples, channels)
                reply = arguments
                self._triggers = 0
                self._counted_to_s = self._free_at_s
            case b"END", []:
                reply = [self._triggers]
            case b"READ", [samples, channels] if self._can_take(samples, channels):
                sums, flags = self._measure(np.array([self._free_at_s]), samples, channels)
                self._free_at_s += samples * channels * _SAMPLE_US / 1e6
                reply = [samples, int(flags[0]), *sums[0].tolist()]
            case _:
                name, reply = b"ERR", []
        line = _line([tag, *reply], name + b",")
        self._output.append((self._transmit(len(line)), line))

    def _can_take(self, samples: int, channels: int) -> bool:
        return 1 <= samples <= 4096 and 1 <= channels <= self._channels

    def _measure(
        self, starts_s: NDArray[np.float64], samples: int, channels: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The sums, and the flags for clipped and floored channels, of readings that begin at these times."""
        offsets_s = np.arange(samples * channels).reshape(samples, channels) * _SAMPLE_US / 1e6
        counts = self._bench.sample(starts_s[:, None, None] + offsets_s)
        bits = 1 << np.arange(channels)
        clipped = (counts == self._bench.full_scale).any(axis=1)
        floored = (counts == 0).any(axis=1)
        flags = clipped @ bits + floored @ (8 * bits)
        return counts.sum(axis=1), flags

    def _transmit(self, size: int) -> float:
        """Queue a line, which holds the sketch up while the buffer is full. Returns when the line has arrived."""
        byte_s = 10 / self.baud
        self._sent_at_s = max(self._sent_at_s, self._free_at_s) + size * byte_s
        self._free_at_s = max(self._free_at_s + size * _FORMAT_S_PER_BYTE, self._sent_at_s - _TRANSMIT_BUFFER * byte_s)
        return self._sent_at_s

    def _serve_triggers(self, until_s: float) -> None:
        """Run the sketch's loop over the triggers up to `until_s`."""
        if self._request is None:
            return
        expected, settle_us, samples, channels = self._request
        triggers_s = [*self._bench.triggers_after(self._counted_to_s).tolist(), np.inf]
        due = bisect_right(triggers_s, until_s)
        if not due:
            return
        sum_bytes = channels * len(b",%x" % (samples * self._bench.full_scale))
        served = []
        ticks_per_s = 1e6 * (1 + self._bench.actual.clock_skew)
        for position in range(min(due, expected - self._triggers)):
            trigger_s, next_s = triggers_s[position : position + 2]
            if next_s <= self._free_at_s:
                continue  # the sketch was busy throughout this pattern
            index = self._triggers + position
            time_us = round((trigger_s - self._booted_at_s) * ticks_per_s) % 2**32
            start_s = max(trigger_s + settle_us / 1e6, trigger_s + _LATENCY_S, self._free_at_s)
            self._free_at_s = start_s + samples * channels * _SAMPLE_US / 1e6
            overrun = 0x40 if next_s < self._free_at_s else 0
            arrival_s = self._transmit(len(b"%x,%x,0*ffff\n" % (index, time_us)) + sum_bytes)
            served.append((start_s, arrival_s, index, time_us, overrun))
        self._triggers = self._triggers + due
        self._counted_to_s = triggers_s[due - 1]
        if served:
            sums, flags = self._measure(np.array([reading[0] for reading in served]), samples, channels)
            for reading, totals, flag in zip(served, sums.tolist(), flags.tolist(), strict=True):
                _, arrival_s, index, time_us, overrun = reading
                self._output.append((arrival_s, _line([index, time_us, flag | overrun, *totals])))


def _line(numbers: list[int], prefix: bytes = b"") -> bytes:
    text = prefix + b",".join(b"%x" % number for number in numbers)
    return b"%s*%x\n" % (text, binascii.crc_hqx(text, 0xFFFF))


def emulate(bench: VirtualBench, settings: PhotodiodeSettings) -> PhotodiodeEmulator:
    return PhotodiodeEmulator(bench, settings.channels, settings.baud)
