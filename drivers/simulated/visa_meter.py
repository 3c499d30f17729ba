"""An emulator of a meter that answers a query: a Thorlabs PM100, a Keithley, or the one that an entry describes."""

from collections import deque

import numpy as np

from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.fault_injector import switched_on
from codedlight.drivers.visa_meter import KeithleySettings, Pm100Settings, VisaMeterSettings
from codedlight.errors import DeviceError

FAULTS = ("stale-reply", "no-sensor", "refuses-setup", "silent", "unplugged")
_LINK_S = 5e-4
_SAMPLE_S = 3e-3
_INSTANTS = 4  # that stand for the time over which a sample integrates
_WAVELENGTHS_NM = (400, 1100)  # of a silicon sensor
_MODELS = {
    Pm100Settings: ("Thorlabs,PM100D,P0000001,2.8.1", 2e-6),
    KeithleySettings: ("KEITHLEY INSTRUMENTS INC.,MODEL 2100,1,01.08-01-01", 0.5),
    VisaMeterSettings: ("Virtual,Meter,1,1.0", 1.0),
}
"""The name of each, and its reading at the top of the virtual detector's range."""
_HEADERS = {
    Pm100Settings: ("SENS:CORR:WAV", "SENS:POW:RANG:AUTO", "SENS:POW:RANG:UPP"),
    KeithleySettings: ("*RST", ":CONF:VOLT:DC", ":SENS:VOLT:RANG:AUTO", ":SENS:VOLT:RANG", ":SENS:VOLT:NPLC"),
    VisaMeterSettings: (),
}


class MeterEmulator:
    """Knows its model's commands and the entry's own. Any other goes to the error queue, and gets no answer."""

    def __init__(self, bench: VirtualBench, settings: VisaMeterSettings) -> None:
        self.faults = switched_on(settings.simulated_faults, FAULTS)
        self.closed = False
        self._bench = bench
        self._settings = settings
        self._opened_s = bench.clock.now()
        self._name, self._top = _MODELS[type(settings)]
        self._replies = deque(["+1.00000000E-03"] if "stale-reply" in self.faults else [])
        self._errors: deque[str] = deque()
        self._values = {"SENS:CORR:WAV": "635"}

    def write(self, command: str) -> None:
        if "unplugged" in self.faults:
            raise DeviceError("Cannot write to the simulated meter", "check its cable")
        self._bench.faults.require_cable("serial", self._opened_s)
        self._bench.clock.sleep(_LINK_S)
        header, _, value = command.partition(" ")
        known = header in _HEADERS[type(self._settings)] or command in self._settings.setup
        if command == self._settings.query:
            self._replies.append(self._reading())
        elif command == "*IDN?":
            self._replies.append(self._name)
        elif command == "*CLS":
            self._errors.clear()
        elif command == "SYST:ERR?":
            self._replies.append(self._errors.popleft() if self._errors else '+0,"No error"')
        elif header.endswith("?") and header[:-1] in self._values:
            self._replies.append(f"{float(self._values[header[:-1]]):.6E}")
        elif not known or "refuses-setup" in self.faults:
            self._errors.append('-113,"Undefined header"')
        elif header != "SENS:CORR:WAV" or _WAVELENGTHS_NM[0] <= float(value) <= _WAVELENGTHS_NM[1]:
            self._values[header] = value

    def _reading(self) -> str:
        duration_s = float(self._values.get(":SENS:VOLT:NPLC", 0)) / 50 or _SAMPLE_S
        self._bench.clock.sleep((self._settings.simulated_sample_s or 0.0) - duration_s - _LINK_S)
        times_s = self._bench.clock.now() + duration_s * (np.arange(_INSTANTS) + 0.5) / _INSTANTS
        self._bench.clock.sleep(duration_s)
        places = [column for column in self._settings.columns if isinstance(column, int)] or [1]
        counts = self._bench.sample_values(times_s, len(places))
        values = counts.mean(0) / self._bench.full_scale * (self._settings.full_scale or self._top)
        limit = float(self._values.get("SENS:POW:RANG:UPP") or self._values.get(":SENS:VOLT:RANG") or np.inf)
        values[(counts.max(0) == self._bench.full_scale) | (values > limit)] = 9.9e37
        if "no-sensor" in self.faults:
            values[:] = 9.91e37
        light = dict(zip(places, values, strict=True))
        return ",".join(f"{light.get(place, 0.0):+.8E}" for place in range(1, max(places) + 1))

    def read(self) -> bytes | None:
        if self._replies and "silent" not in self.faults:
            return f"{self._replies.popleft()}\n".encode()
        self._bench.clock.sleep(self._settings.timeout_s)
        return None

    def close(self) -> None:
        self.closed = True


def emulate(bench: VirtualBench, settings: VisaMeterSettings) -> MeterEmulator:
    return MeterEmulator(bench, settings)
