"""An emulator of Avantes's library and one spectrometer. It reads structures as bytes, and not as the driver's types.

The negative numbers are the library's error codes.
"""

import ctypes
import struct
from collections import deque
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from codedlight.drivers.avantes import AvantesSettings
from codedlight.drivers.simulated.c_calls import argument_values
from codedlight.drivers.simulated.fault_injector import switched_on
from codedlight.drivers.simulated.spectral_bench import SpectralBench

FAULTS = ("absent", "held", "14-bit", "no-trigger", "unplugged")
_PIXELS = 2048
_SPAN_NM = (350.0, 850.0)
_HANDLE = 1
_IDENTITY = struct.Struct("<10s64sB")
_MEASUREMENT = struct.Struct("<HHfII BB HB B BBB HIIfH")
_READOUT_S = 0.5e-3
_COMMAND_S = 0.3e-3
_FIRST_TICK = 2**32 - 500_000  # so that the counter wraps five seconds into every simulation
_KINDS: dict[str, Any] = {
    "h": ctypes.c_int32,
    "s": ctypes.c_int16,
    "u": ctypes.c_uint32,
    "b": ctypes.c_bool,
    "w": ctypes.c_void_p,
    "p": (ctypes._Pointer, ctypes.Array),
}


def _exported(signature: str) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Make a C function. The letters are those of `_KINDS`: `h` is the handle, `w` a window and `p` a pointer."""

    def export(body: Callable[..., int]) -> Callable[..., int]:
        @wraps(body)
        def function(device: "AvantesEmulator", *arguments: Any) -> int:
            values = argument_values(body.__name__, arguments, signature, _KINDS)
            if not device.initialised and body.__name__ != "AVS_Init":
                return -20
            if signature.startswith("h"):
                if values.pop(0) != _HANDLE or not device.active:
                    return -4
                if not device.reachable and body.__name__ != "AVS_Deactivate":
                    return -3
            return body(device, *values)

        return function

    return export


def _write(pointer: Any, data: bytes) -> None:
    ctypes.memmove(pointer, data, len(data))


class AvantesEmulator:
    """Stands in for the loaded library. A trigger that comes during a scan is ignored.

    Scans that were not fetched stay in its memory, also after the measurement is stopped.
    """

    def __init__(self, bench: SpectralBench, settings: AvantesSettings) -> None:
        self.faults = switched_on(settings.simulated_faults, FAULTS)
        self.initialised = False
        self.active = False
        self._bench = bench
        self._clock = bench.clock
        self._opened_s = self._clock.now()
        self._serial = (settings.serial or "0000001U1").encode()[:9]
        self._wavelengths_nm = bench.mount(_SPAN_NM, _PIXELS, settings)
        self._top = 2**14 - 1
        self._exposure_s = 0.0
        self._delay_s = 0.0
        self._triggered = False
        self._listening = False
        self._free_s = 0.0  # from when on it takes another trigger
        self._starts_s = deque[float]()  # of the exposures that are yet to be fetched
        bench.watch(self._catch_up)

    @property
    def reachable(self) -> bool:
        return "unplugged" not in self.faults and self._bench.faults.plugged_in("serial", self._opened_s)

    def _catch_up(self) -> None:
        while self._listening and "no-trigger" not in self.faults:
            coming_s = self._bench.triggers_after(self._free_s)
            if not len(coming_s) or coming_s[0] > self._clock.now():
                return
            self._starts_s.append(float(coming_s[0]) + self._delay_s)
            self._free_s = self._end_of(self._starts_s[-1])

    def _end_of(self, start_s: float) -> float:
        return start_s + self._exposure_s + _READOUT_S

    @property
    def _has_scan(self) -> bool:
        self._catch_up()
        return bool(self._starts_s) and self._end_of(self._starts_s[0]) <= self._clock.now()

    @property
    def _measuring(self) -> bool:
        return self._listening or (bool(self._starts_s) and self._end_of(self._starts_s[-1]) > self._clock.now())

    @property
    def _count(self) -> int:
        return int("absent" not in self.faults and self._bench.faults.plugged_in("serial", self._opened_s))

    @_exported("s")
    def AVS_Init(self, port: int) -> int:
        if port != 0:
            raise AssertionError(f"AVS_Init({port}) would search the network")
        self.initialised = True
        return self._count

    @_exported("")
    def AVS_Done(self) -> int:
        self.initialised = False
        return 0

    @_exported("")
    def AVS_UpdateUSBDevices(self) -> int:
        return self._count

    @_exported("upp")
    def AVS_GetList(self, size: int, needed: Any, identities: Any) -> int:
        needed.contents.value = _IDENTITY.size
        if size < _IDENTITY.size:
            return -9
        _write(identities, _IDENTITY.pack(self._serial, self._serial, 3 if "held" in self.faults else 1))
        return 1

    @_exported("p")
    def AVS_Activate(self, identity: Any) -> int:
        serial, _, _ = _IDENTITY.unpack(bytes(identity.contents))
        self.active = serial.rstrip(b"\0") == self._serial and "held" not in self.faults
        return _HANDLE if self.active else 1000

    @_exported("h")
    def AVS_Deactivate(self) -> int:
        self.active = False
        self._listening = False
        return 1

    @_exported("hp")
    def AVS_GetNumPixels(self, count: Any) -> int:
        _write(count, struct.pack("<H", _PIXELS))
        return 0

    @_exported("hp")
    def AVS_GetLambda(self, wavelengths: Any) -> int:
        _write(wavelengths, self._wavelengths_nm.tobytes())
        return 0

    @_exported("hb")
    def AVS_UseHighResAdc(self, enable: bool) -> int:
        if enable and "14-bit" in self.faults:
            return -2
        self._top = 2 ** (16 if enable else 14) - 1
        return 0

    @_exported("hp")
    def AVS_PrepareMeasure(self, measurement: Any) -> int:
        first, last, exposure_ms, delay, averages, *rest = _MEASUREMENT.unpack(bytes(measurement.contents))
        mode = rest.pop(5)
        if self._measuring:
            return -5
        if (first, last) != (0, _PIXELS - 1):
            return -10
        if not 0.009 <= exposure_ms <= 59_000:
            return -11
        if averages != 1 or mode not in (0, 2) or any(rest):  # the device can do more than is emulated
            return -1
        self._clock.sleep(_COMMAND_S)
        self._exposure_s = exposure_ms / 1e3
        self._delay_s = delay * 125e-9 / 6
        self._triggered = mode == 2
        return 0

    @_exported("hws")
    def AVS_Measure(self, window: int | None, scans: int) -> int:
        if not self._exposure_s:
            return -21
        if self._measuring:
            return -5
        if not (scans in (-1, -2) if self._triggered else scans > 0):
            return -1
        self._clock.sleep(_COMMAND_S)
        self._listening = self._triggered
        self._free_s = self._clock.now() - 1e-9
        self._starts_s.extend(self._clock.now() + scan * self._end_of(0) for scan in range(scans))
        return 0

    @_exported("h")
    def AVS_PollScan(self) -> int:
        return int(self._has_scan)

    @_exported("hpp")
    def AVS_GetScopeData(self, ticks: Any, spectrum: Any) -> int:
        if not self._has_scan:
            return -8
        start_s = self._starts_s.popleft()
        _write(ticks, struct.pack("<I", (_FIRST_TICK + round(self._end_of(start_s) / 10e-6)) % 2**32))
        _write(spectrum, np.rint(self._bench.expose(start_s, self._exposure_s) * self._top).tobytes())
        return 0

    @_exported("h")
    def AVS_StopMeasure(self) -> int:
        self._catch_up()
        self._listening = False
        self._starts_s = deque(start_s for start_s in self._starts_s if self._end_of(start_s) <= self._clock.now())
        return 0


def emulate(bench: object, settings: AvantesSettings) -> AvantesEmulator:
    return AvantesEmulator(SpectralBench.of(bench), settings)
