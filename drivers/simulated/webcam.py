"""A webcam on a virtual bench, as OpenCV presents one on Linux."""

import math
from collections import deque
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.simulated.sensor import RemembersLight, VirtualSensor, colours_of
from codedlight.drivers.webcam import WebcamSettings

_BITS = 12
_FRAME_S = 1 / 30
_LATE_S = 0.07  # from the end of an exposure to its arrival
_BUFFERS = 4
_MANUAL = 1
_GREY = 0.25  # the mean that its regulation aims at, as a share of full scale
_REGULATION_S = 0.3
_LIGHT = np.linspace(0, 1, 1 << _BITS)
TONE_CURVE = 255 * (1.2 * _LIGHT / (1 + 0.2 * _LIGHT)) ** 0.45
"""The 8-bit count for each linear one: a gamma with a soft shoulder."""


class WebcamEmulator:
    """It starts with automatic exposure and white balance, runs freely, and keeps the oldest four frames.

    With the fault ``auto-exposure`` it accepts every control and ignores it. With ``auto-gain`` it holds its exposure
    and regulates its gain. With ``no-controls`` it refuses them all.
    """

    backend = "v4l2"

    def __init__(self, bench: VirtualSensor, faults: Collection[str] = ()) -> None:
        self.controls = {"AUTO_EXPOSURE": 3.0, "AUTO_WB": 1.0, "EXPOSURE": 156.0, "GAIN": 0.0}
        self.closed = False
        self._bench = bench
        self._faults = faults
        self._curve = np.rint(TONE_CURVE).astype(np.uint8)
        self._queue: deque[float] = deque()  # when each waiting frame arrived
        self._next_s = bench.clock.now() + _FRAME_S
        self._regulated_gain = 1.0
        self._regulated_s = bench.clock.now()
        self._last: NDArray[np.uint16] | None = None

    def get(self, name: str) -> float:
        return self.controls.get(name, -1.0)

    def set(self, name: str, value: float) -> bool:
        refused = name not in self.controls or "no-controls" in self._faults
        if refused or (name == "EXPOSURE" and self.controls["AUTO_EXPOSURE"] != _MANUAL):
            return False
        self.controls[name] = float(np.clip(value, 3, 20_000) if name == "EXPOSURE" else value)
        return True

    @property
    def _exposure_s(self) -> float:
        return 1e-4 * (156 if "auto-exposure" in self._faults else self.controls["EXPOSURE"])

    def skip(self) -> bool:
        self._arrival_s()
        return not self.closed

    def read(self) -> NDArray[np.uint8] | None:
        if self.closed:
            return None
        asked_s = self._bench.clock.now()
        arrival_s = self._arrival_s()
        if self.controls["AUTO_EXPOSURE"] != _MANUAL or {"auto-exposure", "auto-gain"} & set(self._faults):
            self._regulate(arrival_s)
        else:
            self._regulated_gain = 1.0
        # A bench that keeps no earlier light can show a queued frame only as the last one again.
        if isinstance(self._bench, RemembersLight) or arrival_s >= asked_s or self._last is None:
            self._last = self._mosaic(arrival_s)
        colours = colours_of(self._last)
        if self.controls["AUTO_WB"]:
            means = colours.mean((0, 1)) + 1
            colours = np.minimum(colours * (means.mean() / means), len(self._curve) - 1).astype(np.uint16)
        return self._curve.take(colours[..., ::-1])

    def _arrival_s(self) -> float:
        """Take the oldest frame off the queue, or wait for the next. Those that find the queue full are lost."""
        clock = self._bench.clock
        period_s = max(_FRAME_S, self._exposure_s)
        if not self._queue:
            clock.sleep(self._next_s - clock.now())
        arrived = max(math.floor((clock.now() - self._next_s) / period_s + 1e-6) + 1, 0)
        self._queue.extend(self._next_s + k * period_s for k in range(min(arrived, _BUFFERS - len(self._queue))))
        self._next_s += arrived * period_s
        return self._queue.popleft()

    def _mosaic(self, arrival_s: float) -> NDArray[np.uint16]:
        gain = self._regulated_gain * 2 ** (self.controls["GAIN"] / 64)
        if isinstance(self._bench, RemembersLight):
            return self._bench.exposed(arrival_s - _LATE_S - self._exposure_s, self._exposure_s, gain, _BITS)
        return self._bench.expose(self._exposure_s, gain, _BITS)

    def _regulate(self, arrival_s: float) -> None:
        """Move the gain as far towards a grey picture as the time since the last frame allows."""
        share = -math.expm1(min(self._regulated_s - arrival_s, 0) / _REGULATION_S)
        self._regulated_s = arrival_s
        for _ in range(3):  # a picture that clips understates its light
            level = max(float(self._mosaic(arrival_s).mean()), 1.0) / (1 << _BITS)
            self._regulated_gain = min(self._regulated_gain * (_GREY / level) ** (1 - (1 - share) ** (1 / 3)), 16.0)

    def close(self) -> None:
        self.closed = True


def emulate(bench: VirtualSensor, settings: WebcamSettings) -> WebcamEmulator:
    camera = WebcamEmulator(bench, settings.simulated_faults)
    if settings.keep_settings:  # as the user's other program has left it
        camera.controls |= {"AUTO_EXPOSURE": _MANUAL, "AUTO_WB": 0, "EXPOSURE": 1e4 * settings.exposure_s}
    return camera
