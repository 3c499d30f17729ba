"""A Raspberry Pi's camera on a virtual bench."""

from typing import Any

import numpy as np

from codedlight.drivers.pi_camera import PiCameraSettings, RawFrame, RawStream
from codedlight.drivers.simulated.sensor import VirtualSensor, laid_out
from codedlight.errors import DeviceError

_BITS = 12
_BAYER = "RGGB"
_LINE_US = 14  # an exposure is a whole number of lines
_READOUT_S = 0.03
_ROW_PIXELS = 32  # to a multiple of which a row is padded


class PiEmulator:
    """A sensor with one mode. Its counts are aligned to the left as on a Pi 5, or else to the right as on a Pi 4.

    Until its exposure and gain are fixed, the exposure changes with every frame.
    """

    def __init__(self, bench: VirtualSensor, left_aligned: bool = True) -> None:
        self.identity = {"model": "virtual Pi camera"}
        self.closed = False
        self.controls: dict[str, Any] | None = None
        self._bench = bench
        self._stored_bits = 16 if left_aligned else _BITS
        self._frames = 0

    def configure(self, shape: tuple[int, int] | None) -> RawStream:
        return RawStream(f"S{_BAYER}{self._stored_bits}", _BITS, self._bench.sensor_shape)

    def start(self, controls: dict[str, Any]) -> None:
        self.controls = controls

    def capture(self, timeout_s: float) -> RawFrame:
        if self.controls is None:
            self._bench.clock.sleep(timeout_s)
            raise DeviceError("The virtual Pi camera is not running", "start it")
        self._frames += 1
        exposure_us = _LINE_US * max(1, self.controls.get("ExposureTime", 1000 * self._frames) // _LINE_US)
        gain = self.controls.get("AnalogueGain", 1.0)
        counts = laid_out(self._bench.expose(exposure_us / 1e6, gain, _BITS), _BAYER) << (self._stored_bits - _BITS)
        self._bench.clock.sleep(_READOUT_S)
        rows = np.full((len(counts), -(-counts.shape[1] // _ROW_PIXELS) * _ROW_PIXELS), 0xFFFF, "<u2")
        rows[:, : counts.shape[1]] = counts
        return RawFrame(rows.view(np.uint8), exposure_us, gain, exposure_us + round(1e6 * _READOUT_S))

    def stop(self) -> None:
        self.controls = None

    def close(self) -> None:
        self.closed = True


def emulate(bench: VirtualSensor, settings: PiCameraSettings) -> PiEmulator:
    return PiEmulator(bench)
