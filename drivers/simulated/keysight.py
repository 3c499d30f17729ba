"""An emulator of a Keysight Truevolt multimeter. It takes its numbers from the meter's guide."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from codedlight.drivers.keysight import KeysightSettings
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.fault_injector import switched_on
from codedlight.drivers.simulated.sampler import Sampler
from codedlight.errors import DeviceError

FAULTS = (
    "other-model",
    "no-trigger-option",
    "slow",
    "stale-reply",
    "memory-overflow",
    "negative-overload",
    "no-data",
    "cut-block",
    "no-line-feed",
    "binary-block",
    "refused-query",
    "unplugged",
)
_MODELS = {"34460A": (1000, 2.9e-3), "34461A": (10_000, 6e-4), "34465A": (50_000, 2e-4)}  # memory, time per sample
_USUAL_MODEL = "34461A"
_LINK_S = 2e-4
_TIMEOUT_S = 2.0
_LIMITS = {"TRIG:DEL": (0, 3600), "SAMP:COUN": (1, 1e6), "TRIG:COUN": (1, 1e6)}
_STEPS = {"CONF:VOLT:DC": (0.1, 1, 10, 100, 1000), "VOLT:DC:NPLC": (0.02, 0.2, 1, 10, 100)}
_CHOICES = {"TRIG:SOUR": ("IMM", "EXT"), "TRIG:SLOP": ("POS", "NEG"), "VOLT:DC:ZERO:AUTO": ("ON", "OFF")}
_DEFAULTS = {"CONF:VOLT:DC": 1000.0, "VOLT:DC:NPLC": 10.0, "TRIG:DEL": 0.0, "SAMP:COUN": 1.0, "TRIG:COUN": 1.0}
_DEFAULT_CHOICES = {"TRIG:SOUR": "IMM", "TRIG:SLOP": "NEG", "VOLT:DC:ZERO:AUTO": "ON"}


def model_for(overhead_s: float | None) -> str:
    """Return the usual model, or the quickest if a sample is to take less than the usual one needs."""
    return "34465A" if overhead_s is not None and overhead_s < _MODELS[_USUAL_MODEL][1] else _USUAL_MODEL


class KeysightEmulator:
    """The transport of a simulated meter. It obeys the short form of each command, and samples the light on `bench`.

    A sample is the level at the middle of its integration time.
    """

    def __init__(
        self,
        bench: VirtualBench,
        faults: Iterable[str] = (),
        rail_v: float = 10.0,
        mains_hz: float = 50.0,
        model: str = _USUAL_MODEL,
    ) -> None:
        self.faults = switched_on(faults, FAULTS)
        self.closed = False
        self._clock = bench.clock
        self._mains_hz = mains_hz
        self._model = model
        self._sampler = Sampler(bench, rail_v, remembers=True)
        self._replies = deque([b"#10\n"] if "stale-reply" in self.faults else [])
        self._errors: deque[str] = deque()
        self._restore_defaults()
        self._overflowed = False

    # The wire

    def write(self, command: str) -> None:
        if "unplugged" in self.faults or not self._sampler.plugged_in:
            raise DeviceError("Cannot write to the simulated meter", "check its cable")
        self.closed = False
        self._clock.sleep(_LINK_S)
        header, _, value = command.partition(" ")
        if not header.endswith("?"):
            self._execute(header, value)
            return
        reply = self._answer(header)
        if reply is not None:
            self._replies.append(reply)

    def read(self) -> bytes | None:
        reply = self._replies.popleft() if self._replies else b""
        if reply.endswith(b"\n"):
            return reply[: reply.index(b"\n") + 1]
        self._clock.sleep(_TIMEOUT_S)
        return None

    def close(self) -> None:
        self.closed = True

    # The firmware

    def _restore_defaults(self) -> None:
        self._numbers = dict(_DEFAULTS)
        self._choices = dict(_DEFAULT_CHOICES)

    def _execute(self, header: str, value: str) -> None:
        if header in ("ABOR", "*RST"):
            self._sampler.halt()
            if header == "*RST":
                self._restore_defaults()
        elif header == "*CLS":
            self._errors.clear()
        elif header == "INIT":
            self._initiate()
        elif value == "EXT" and "no-trigger-option" in self.faults:
            self._errors.append('-241,"Hardware missing"')
        elif value in _CHOICES.get(header, ()):
            self._choices[header] = value
        elif header in _STEPS and float(value) <= _STEPS[header][-1]:
            if header == "CONF:VOLT:DC":
                self._restore_defaults()
            self._numbers[header] = next(step for step in _STEPS[header] if step >= float(value))
        elif header in _LIMITS and _LIMITS[header][0] <= float(value) <= _LIMITS[header][1]:
            self._numbers[header] = float(value)
        else:
            known = header in _LIMITS | _STEPS | _CHOICES
            self._errors.append('-222,"Data out of range"' if known else '-113,"Undefined header"')

    def _initiate(self) -> None:
        numbers = self._numbers
        external = self._choices["TRIG:SOUR"] == "EXT"
        aperture_s = numbers["VOLT:DC:NPLC"] / self._mains_hz
        apertures = 2 if self._choices["VOLT:DC:ZERO:AUTO"] == "ON" else 1  # auto-zero measures twice
        sample_s = aperture_s * apertures + _MODELS[self._model][1]
        if "slow" in self.faults:
            sample_s *= 1.5
        sample_s += numbers["TRIG:DEL"]  # on the immediate sample source, the delay precedes every sample
        offsets_s = numbers["TRIG:DEL"] + aperture_s / 2 + sample_s * np.arange(numbers["SAMP:COUN"])
        self._sampler.begin(numbers["TRIG:COUN"] if external else 0, 1, len(offsets_s) * sample_s, offsets_s)
        self._overflowed = False
        if not external:
            self._sampler.fire()

    def _points(self) -> int:
        """A full memory drops its oldest readings, and queues no error."""
        small = "memory-overflow" in self.faults and self._choices["TRIG:SOUR"] == "EXT"
        capacity = 2 if small else _MODELS[self._model][0]
        lost = self._sampler.waiting() - capacity
        if lost > 0:
            self._sampler.remove(lost)
            self._overflowed = True
        return self._sampler.waiting()

    def _answer(self, query: str) -> bytes | None:
        match query:
            case "*IDN?":
                model = "34410A" if "other-model" in self.faults else self._model
                text = f"Keysight Technologies,{model},EMULATOR,A.03.01"
            case "SYST:ERR?":
                text = self._errors.popleft() if self._errors else '+0,"No error"'
            case "VOLT:DC:NPLC?":
                text = f"{self._numbers['VOLT:DC:NPLC']:+.8E}"
            case "DATA:POIN?":
                text = f"{self._points():+d}"
            case "STAT:QUES:COND?":
                self._points()
                text = f"{self._overflowed << 14:+d}"
            case "R?" if "refused-query" not in self.faults:
                return self._block()
            case _:
                self._errors.append('-230,"Data corrupt or stale"' if query == "R?" else '-113,"Undefined header"')
                return None
        return text.encode() + b"\n"

    def _block(self) -> bytes:
        volts = self._sampler.remove(self._points())[:, 0]
        volts = np.where(np.abs(volts) > 1.2 * self._numbers["CONF:VOLT:DC"], np.copysign(9.9e37, volts), volts)
        for fault, mark in (("negative-overload", -9.9e37), ("no-data", 9.91e37)):
            if fault in self.faults:
                volts[-1:] = mark
        payload = ",".join([f"{value:+.8E}" for value in volts.tolist()]).encode()
        if "binary-block" in self.faults:
            payload = volts.astype(">f8").tobytes()
        head = b"#%d%d" % (len(str(len(payload))), len(payload))
        if "cut-block" in self.faults:
            payload = payload[:-4]
        ending = b"" if "no-line-feed" in self.faults else b"\n"
        return head + payload + ending


def emulate(bench: VirtualBench, settings: KeysightSettings) -> KeysightEmulator:
    model = model_for(settings.overhead_s)
    return KeysightEmulator(bench, settings.simulated_faults, settings.limit_v, settings.mains_hz, model)
