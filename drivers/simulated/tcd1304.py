"""An STM32 with a TCD1304 and the later firmware of Esben Rossel, at the far end of the serial cable."""

import struct
from collections import deque

import numpy as np

from codedlight.drivers.simulated.line_bench import LineBench

_ELEMENTS, _FIRST_PIXEL, _PIXELS = 3694, 32, 3648
_DARK, _FLOOR = 3780, 1500  # ADC counts
_FLUSH_S, _IDLE_FRAMES = 0.03, 2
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
        self.closed, self.lost_bytes = False, set[int]()
        self._bench, self._clock = bench, bench.clock
        self._hz, self._timer_mask = (800_000, 0xFFFF) if board == "f103" else (2_000_000, 0xFFFFFFFF)
        self._ring = b""
        self._output: deque[tuple[float, bytes]] = deque()
        self._repeated: tuple[int, int, int] | None = None
        self.replies = 0
        bench.mount(_PIXELS, _DARK - _FLOOR)

    def write(self, data: bytes) -> None:
        self._clock.sleep(len(data) * 10 / self.baud)
        self._ring += data
        while len(self._ring) >= 12:
            ring, self._ring = self._ring[:12], self._ring[12:]
            if (start := (ring + ring[:1]).rfind(b"ER")) >= 0:
                shutter, frame, continuous, averages = struct.unpack(">2xIIBB", ring[start:] + ring[:start])
                request = shutter & self._timer_mask, frame & self._timer_mask, averages if 1 <= averages <= 15 else 1
                self._repeated = request if continuous else None
                self._send(*request)

    def read(self, timeout_s: float) -> bytes:
        if not self._output and self._repeated:
            self._send(*self._repeated)
        deadline_s = self._clock.now() + max(timeout_s, 0.0)
        arrival_s, data = (
            self._output.popleft() if self._output and self._output[0][0] <= deadline_s else (deadline_s, b"")
        )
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
