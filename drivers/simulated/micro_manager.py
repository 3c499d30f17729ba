"""A camera of Micro-Manager on a virtual bench."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.micro_manager import MicroManagerSettings
from codedlight.drivers.simulated.sensor import VirtualSensor, colours_of, laid_out

_READOUT_S = 0.03


class MicroManagerEmulator:
    """It has 12 bits, or the PixelType ``8bit`` or ``32bitRGB``. Each adapter names its properties, so it takes any."""

    def __init__(self, bench: VirtualSensor, bayer: str = "") -> None:
        self.identity = {"adapter": "virtual", "model": "virtual camera"}
        self.properties: dict[str, str | int | float] = {"PixelType": "16bit"}
        self.closed = False
        self._bench = bench
        self._bayer = bayer
        self._exposure_ms = 10.0

    def set_property(self, name: str, value: str | int | float) -> None:
        self.properties[name] = value

    def set_exposure(self, exposure_ms: float) -> float:
        self._exposure_ms = max(round(exposure_ms, 3), 0.01)
        return self._exposure_ms

    def layout(self) -> tuple[int, int, int, int]:
        components, bits = {"32bitRGB": (4, 8), "8bit": (1, 8)}.get(str(self.properties["PixelType"]), (1, 12))
        return *self._bench.sensor_shape, components, bits

    def snap(self) -> NDArray[Any]:
        _, _, components, bits = self.layout()
        mosaic = self._bench.expose(self._exposure_ms / 1e3, 1.0, bits)
        self._bench.clock.sleep(_READOUT_S)
        if components > 1:
            return colours_of(mosaic) @ np.array([1 << 16, 1 << 8, 1], np.uint32)
        return laid_out(mosaic, self._bayer).astype(np.uint8 if bits == 8 else np.uint16)

    def close(self) -> None:
        self.closed = True


def emulate(bench: VirtualSensor, settings: MicroManagerSettings) -> MicroManagerEmulator:
    return MicroManagerEmulator(bench, settings.bayer)
