"""An emulator of an Ocean USB2000+ as the library presents it. It needs no vendor library."""

import math

import numpy as np

from codedlight.drivers.ocean import OceanSettings
from codedlight.drivers.ocean_usb import OceanFacts
from codedlight.drivers.simulated.fault_injector import switched_on
from codedlight.drivers.simulated.spectral_bench import SpectralBench
from codedlight.errors import DeviceError
from codedlight.readings import Values

FAULTS = ("absent", "unplugged")
_PIXELS = 2048
_SPAN_NM = (340.0, 1020.0)
_TOP = 65535.0
_COVERED = range(6, 21)
_BEND = -0.06  # at full scale
_TRANSFER_S = 1e-3


class OceanEmulator:
    """Runs freely. It holds the spectrum that ended after the last one fetched, and is busy with a later one.

    Its response bends by 6 %, as its stored correction says, and its first two pixels hold nonsense.
    """

    def __init__(self, bench: SpectralBench, settings: OceanSettings) -> None:
        self.faults = switched_on(settings.simulated_faults, FAULTS)
        if "absent" in self.faults:
            raise DeviceError("No Ocean spectrometer is on USB", "check its cable")
        self._bench = bench
        self._clock = bench.clock
        self._opened_s = self._clock.now()
        self._serial = settings.serial or "USB2+H00000"
        self._wavelengths_nm = bench.mount(_SPAN_NM, _PIXELS, settings)
        self.run_freely(100_000)

    def facts(self) -> OceanFacts:
        linearity = [1.0, _BEND / _TOP]
        limits_us = (1000, 655_350_000)
        return OceanFacts("USB2000PLUS", self._serial, self._wavelengths_nm, _TOP, [*_COVERED], linearity, limits_us)

    def run_freely(self, exposure_us: int) -> None:
        self._exposure_s = exposure_us / 1e6
        self._next_s = self._clock.now()  # when the exposure of the next spectrum to be fetched begins

    def spectrum(self) -> Values:
        self._bench.faults.require_cable("serial", self._opened_s)
        if "unplugged" in self.faults:
            raise DeviceError("The Ocean spectrometer failed: it is gone", "check its USB cable")
        start_s = self._next_s
        self._clock.sleep(start_s + self._exposure_s - self._clock.now())
        missed = math.floor((self._clock.now() - start_s) / self._exposure_s)
        self._next_s = start_s + max(missed, 1) * self._exposure_s
        self._clock.sleep(_TRANSFER_S)
        return self._counts(self._bench.expose(start_s, self._exposure_s))

    def _counts(self, signal: Values) -> Values:
        dark = max(self._bench.actual.offset, 0)
        light = signal - dark
        counts = np.where(signal < 1, dark + light / (1 - _BEND * light), 1)
        counts[: _COVERED.stop] = dark
        counts[:2] = 0, 1
        return np.rint(counts * _TOP)

    def close(self) -> None:
        pass


def emulate(bench: object, settings: OceanSettings) -> OceanEmulator:
    return OceanEmulator(SpectralBench.of(bench), settings)
