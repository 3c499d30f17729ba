"""An AvaSpec spectrometer from Avantes, triggered by the modulator or paced by the computer."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from codedlight.drivers.avantes_library import NOT_SUPPORTED, AvantesLink, Measurement, load_library
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock, Readings
from codedlight.drivers.spectrometer import Spectrometer, SpectrometerSettings
from codedlight.drivers.triggered import Block
from codedlight.drivers.vendor_files import LOADS_CODE
from codedlight.errors import ConfigError, DeviceError
from codedlight.readings import Values, joined

_SOFTWARE, _SCAN_FOR_EACH_PULSE = 0, 2
_UNTIL_STOPPED = -2  # and scans that the computer has yet to fetch wait in the device's memory
_CYCLE_S = 1 / 48e6
_TICK_S = 10e-6
_POLLS = 4  # in the time of one spectrum
_LONGEST_POLL_S = 0.005


class AvantesSettings(SpectrometerSettings):
    """The bench file's entry for an Avantes spectrometer."""

    driver: Literal["avantes"] = "avantes"
    library: Annotated[str | None, LOADS_CODE] = Field(
        None, exclude=True, description="The path of `avaspecx64.dll` or `libavs.so`; by default the installed one."
    )
    trigger: bool = Field(False, description="The modulator's trigger is wired to it. `timing.samples` must then be 1.")
    timeout_s: float = Field(1.0, gt=0, description="How long to wait beyond the time that a spectrum needs.")


class _Scan(NamedTuple):
    ticks: int
    counts: Values


def open_transport(settings: AvantesSettings) -> Any:
    """Load the vendor's library."""
    return load_library(settings.library)


class Avantes(Spectrometer):
    """Takes raw scans. The device's own averaging and smoothing stay off, as they would hide a clipped pixel."""

    trigger_socket = "the spectrometer's trigger input"

    def __init__(self, transport: Any, settings: AvantesSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self.takes_triggers = settings.trigger
        self._clock = clock
        link = self._link = AvantesLink(transport, settings.serial)
        with self._opening():
            self._pixels = link.pixels()
            self.identity = {"model": "AvaSpec", "serial": link.serial, "pixels": str(self._pixels)}
            only_14_bits = link.call("AVS_UseHighResAdc", ctypes.c_bool(True), tolerate=NOT_SUPPORTED)
            adc_top = 2 ** (14 if only_14_bits else 16) - 1
            self._describe(settings, link.doubles("AVS_GetLambda")[: self._pixels], adc_top)
            self._prepare(_SOFTWARE, 0.0)  # so that an exposure that the sensor cannot take is refused now

    def _spectra(self, count: int) -> Iterator[Values]:
        self._start(_SOFTWARE, 0.0, count)
        for _ in range(count):
            scan = self._next_scan(self.sample_s + self.settings.timeout_s)
            if scan is None:
                raise DeviceError("The Avantes spectrometer gave no spectrum", "check its USB cable")
            yield scan.counts

    def _arm(self, block: Block) -> None:
        if not self.takes_triggers:
            raise DeviceError("The Avantes spectrometer is set to use no trigger", "wire one, and set `trigger: true`")
        if block.samples > 1:
            raise ConfigError(
                f"`timing.samples` is {block.samples}, but an Avantes spectrometer takes one scan for each trigger",
                "set it to 1 and raise `exposure_s`, or set `trigger: false`",
            )
        self._start(_SCAN_FOR_EACH_PULSE, block.settle_s, _UNTIL_STOPPED)

    def _collect(self, block: Block) -> Readings:
        readings = []
        ticks: list[int] = []
        # After a false trigger the count is full one pattern early, so listen for one more.
        while len(ticks) <= block.patterns:
            extra_s = self.settings.timeout_s if len(ticks) < block.patterns else 0.02
            scan = self._next_scan(2 * block.dwell_s + extra_s)
            if scan is None:
                break
            readings.append(vars(self._reading([scan.counts])))
            ticks.append(scan.ticks)
        self._stop()
        self._require_triggers(len(ticks), block.patterns, "readout_s")
        times_s = (np.array(ticks, np.int64) - ticks[0]) % 2**32 * _TICK_S  # the counter wraps after 12 hours
        return replace(Readings(**joined(readings)), times_s=times_s.astype(np.float64))

    def _prepare(self, trigger_mode: int, delay_s: float) -> None:
        """The trigger's source and type stay at 0, which is an edge at the external input."""
        self._stop()
        measurement = Measurement(
            last_pixel=self._pixels - 1,
            exposure_ms=1e3 * self.exposure_s,
            delay_cycles=round(delay_s / _CYCLE_S),
            averages=1,
            trigger_mode=trigger_mode,
        )
        self._link.call("AVS_PrepareMeasure", ctypes.pointer(measurement))

    def _start(self, trigger_mode: int, delay_s: float, scans: int) -> None:
        self._prepare(trigger_mode, delay_s)
        while self._next_scan(0.0):  # left from a measurement that was given up
            pass
        self._link.call("AVS_Measure", ctypes.c_void_p(), ctypes.c_int16(scans))

    def _next_scan(self, wait_s: float) -> _Scan | None:
        until_s = self._clock.now() + wait_s
        while not self._link.call("AVS_PollScan"):
            if self._clock.now() >= until_s:
                return None
            self._clock.sleep(min(self.sample_s / _POLLS, _LONGEST_POLL_S))
        ticks = ctypes.c_uint32()
        counts = self._link.doubles("AVS_GetScopeData", ctypes.pointer(ticks))
        return _Scan(ticks.value, counts[: self._pixels])

    def _stop(self) -> None:
        self._link.call("AVS_StopMeasure")

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._stop, self._link.deactivate, self._link.done]
