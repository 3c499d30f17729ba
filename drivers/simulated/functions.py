"""Stands in for a user's functions, so that a script which has some can be tested with no hardware."""

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.functions import FunctionSettings, ReadSettings
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.fault_injector import switched_on
from codedlight.drivers.simulated.line_bench import METERED_S, LineBench
from codedlight.drivers.simulated.mirrors import Picture, Playback
from codedlight.drivers.simulated.scan_bench import ScanBench
from codedlight.errors import DeviceError
from codedlight.readings import Values

FAULTS = ("raises",)
_CALL_S = 1e-3


class FunctionEmulator:
    """`read` gives a share of the virtual detector's range or of the entry's `full_scale`, or else photons."""

    def __init__(self, bench: VirtualBench, settings: FunctionSettings) -> None:
        self._bench = bench
        self._settings = settings
        self.faults = switched_on(getattr(settings, "simulated_faults", ()), FAULTS)
        if isinstance(bench, LineBench) and isinstance(settings, ReadSettings):
            bench.mount(settings.simulated_values, bench.full_scale)

    def read(self) -> Values:
        settings = self._settings
        assert isinstance(settings, ReadSettings)
        if "raises" in self.faults:
            raise DeviceError(f"The simulated function `{settings.name}` raised an error", "check its instrument")
        self._bench.clock.sleep(settings.simulated_sample_s or _CALL_S)
        if isinstance(self._bench, LineBench):
            (line,) = self._bench.expose(np.array([self._bench.clock.now()]), METERED_S)
            return np.clip(line, 0, 1) * (settings.full_scale or 1)
        count = len(settings.wavelengths_nm or ()) or settings.simulated_values
        (counts,) = self._bench.sample_values(np.array([self._bench.clock.now()]), count)
        unit = 1.0 if self._bench.actual.counting_s else (settings.full_scale or 1) / self._bench.full_scale
        return np.multiply(counts, unit)

    def show(self, frame: NDArray[np.bool_]) -> None:
        """The frame is stretched over the region."""
        bench = self._bench
        spans = bench.placement.region(bench.frame_shape, bench.array_shape)
        rows, columns = (
            np.concatenate([[0], np.rint(np.linspace(span.start, span.stop, cells + 1)), [side]]).astype(np.intp)
            for span, cells, side in zip(spans, frame.shape, bench.array_shape, strict=True)
        )
        now_s = bench.clock.now()
        bench.display(Playback.in_turn([now_s], [Picture(rows, columns, np.pad(frame, 1).astype(np.uint32))], now_s))

    def move(self, x: float, y: float) -> None:
        self._bench.clock.sleep(ScanBench.of(self._bench).move(x, y) - self._bench.clock.now())


def emulate(bench: VirtualBench, settings: FunctionSettings) -> FunctionEmulator:
    return FunctionEmulator(bench, settings)
