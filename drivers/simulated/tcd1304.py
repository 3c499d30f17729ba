"""An emulator of an STM32 with a TCD1304 and the later firmware of Esben Rossel."""

import struct
from collections import deque

import numpy as np

from codedlight.drivers.simulated.line_bench import LineBench
from codedlight.drivers.tcd1304 import Tcd1304Settings

_ELEMENTS = 3694
_FIRST_PIXEL = 32
_PIXELS = 3648
_DARK = 3780  # the ADC count without light
_FLOOR = 1500  # the ADC count at saturation
_FLUSH_S = 0.03
_IDLE_FRAMES = 2
_CHUNK = 2048


class Tcd1304Emulator:
    """The transport of a simulated TCD1304. Like the firmware it checks nothing: bad periods give a useless frame.

    Attributes
    ----------
    lost_bytes : set of int
        The replies, counted from 0, that lose a byte on the wire.
    """

    baud = 115_200

    def __init__(self, bench: LineBench, board: str = "f401") -> None:
        self.closed = False
        self.lost_bytes = set[int]()
        self._bench = bench
        self._clock = bench.clock
        self._hz = 800_000 if board == "f103" else 2_000_000
        self._timer_mask = 0xFFFF if board == "f103" else 0xFFFFFFFF
        self._ring = b""
        self._output: deque[tuple[float, bytes]] = deque()
        self._repeated: tuple[int, int, int] | None = None
        self.replies = 0
        bench.mount(_PIXELS, _DARK - _FLOOR)

    def write(self, data: bytes) -> None:
        self._clock.sleep(len(data) * 10 / self.baud)
        self._ring += data
        while len(self._ring) >= 12:
            ring = self._ring[:12]
            self._ring = self._ring[12:]
            start = (ring + ring[:1]).rfind(b"ER")
            if start >= 0:
                shutter, frame, continuous, averages = struct.unpack(">2xIIBB", ring[start:] + ring[:start])
                if not 1 <= averages <= 15:
                    averages = 1
                request = shutter & self._timer_mask, frame & self._timer_mask, averages
                self._repeated = request if continuous else None
                self._send(*request)

    def read(self, timeout_s: float) -> bytes:
        if not self._output and self._repeated:
            self._send(*self._repeated)
        deadline_s = self._clock.now() + max(timeout_s, 0.0)
        if not self._output or self._output[0][0] > deadline_s:
            self._clock.sleep(deadline_s - self._clock.now())
            return b""
        arrival_s, data = self._output.popleft()
        self._clock.sleep(arrival_s - self._clock.now())
        return data

    def close(self) -> None:
        self.closed = True

    def _send(self, shutter: int, frame: int, averages: int) -> None:
        """The exposure is the last shutter period of each frame."""
        ends_s = self._clock.now() + _FLUSH_S + (_IDLE_FRAMES + 1 + np.arange(averages)) * frame / self._hz
        signal = np.zeros((averages, _ELEMENTS))
        if shutter >= 10e-6 * self._hz and frame >= 4 * _ELEMENTS and frame % shutter == 0:
            exposure_s = shutter / self._hz
            signal += self._bench.actual.offset
            signal[:, _FIRST_PIXEL : _FIRST_PIXEL + _PIXELS] = self._bench.expose(ends_s - exposure_s, exposure_s)
        counts = np.rint(np.clip(_DARK - (_DARK - _FLOOR) * signal, _FLOOR, 4095))
        reply = (counts.sum(0) // averages).astype("<u2").tobytes()
        if self.replies in self.lost_bytes:
            reply = reply[1:]
        self.replies += 1
        sent_s = max(ends_s[-1], self._output[-1][0] if self._output else 0.0)
        for start in range(0, len(reply), _CHUNK):
            self._output.append((sent_s + start * 10 / self.baud, reply[start : start + _CHUNK]))
        self._output[-1] = (sent_s + len(reply) * 10 / self.baud, self._output[-1][1])


def emulate(bench: LineBench, settings: Tcd1304Settings) -> Tcd1304Emulator:
    return Tcd1304Emulator(bench, settings.board)
