"""An emulator of NI's `nidaqmx` package with one device. It has only the names that the driver uses."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from codedlight.drivers.nidaq import NiDaqSettings
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.fault_injector import switched_on
from codedlight.drivers.simulated.sampler import Sampler
from codedlight.drivers.simulated.scanner import Scanner

_WHILE_READING = {
    "late-samples": -200284,
    "buffer-overwritten": -200279,
    "read-past-end": -200278,
    "fifo-overflow": -200361,
    "adc-overrun": -200019,
    "task-stopped": -200473,
    "unplugged": -88709,
}


class _Model(NamedTuple):
    """`bits` is that of a single-ended input. A `basic` device has no retriggering, no delays and no external clock."""

    name: str
    aggregate_hz: float
    bits: int | None
    terminals: tuple[str, ...] = ("DEFAULT", "RSE", "DIFF")
    inputs: int = 8
    basic: bool = True


_X_SERIES = _Model("X Series", 500e3, None, ("DEFAULT", "RSE", "NRSE", "DIFF"), 16, basic=False)
_MODELS = {
    "usb-6000": _Model("USB-6000", 10e3, 12, ("DEFAULT", "RSE")),
    "usb-6001": _Model("USB-6001", 20e3, 14),
    "usb-6002": _Model("USB-6002", 50e3, 16),
    "usb-6003": _Model("USB-6003", 100e3, 16),
    "usb-6008": _Model("USB-6008", 10e3, 11),
    "usb-6009": _Model("USB-6009", 48e3, 13),
}
_SWITCHES = ("no-driver", "absent", "held", "no-retrigger", "clock-skew", "low-trigger", "ghosting")
FAULTS = (*_SWITCHES, *_WHILE_READING, *_MODELS)
_RANGE_V = 10
_SKEW = 100e-6
_GHOSTING = 1e-3
_STRONG_GHOSTING = 0.03  # as behind a source of high impedance

Edge = Enum("Edge", "RISING FALLING")
AcquisitionType = Enum("AcquisitionType", "FINITE CONTINUOUS")
DigitalWidthUnits = Enum("DigitalWidthUnits", "SECONDS TICKS")
TerminalConfiguration = Enum("TerminalConfiguration", "DEFAULT RSE NRSE DIFF")


class Error(Exception):
    pass


class DaqError(Error):
    def __init__(self, error_code: int) -> None:
        super().__init__(f"Status Code: {error_code}")
        self.error_code = error_code


def require(condition: object, code: int) -> None:
    if not condition:
        raise DaqError(code)


class AIChannelCollection(list[tuple[str, float, str]]):
    def add_ai_voltage_chan(
        self, physical_channel: str, *, terminal_config: TerminalConfiguration, min_val: float, max_val: float
    ) -> None:
        self.append((physical_channel, max(-min_val, max_val), terminal_config.name))


@dataclass(slots=True)
class Timing:
    delay_from_samp_clk_delay: float = 0.0
    delay_from_samp_clk_delay_units: DigitalWidthUnits = DigitalWidthUnits.TICKS
    _clock: tuple[float, str, AcquisitionType, int] = (1000.0, "", AcquisitionType.FINITE, 1000)

    @property
    def samp_clk_rate(self) -> float:
        return self._clock[0]

    def cfg_samp_clk_timing(
        self,
        rate: float,
        source: str = "",
        active_edge: Edge = Edge.RISING,
        sample_mode: AcquisitionType = AcquisitionType.FINITE,
        samps_per_chan: int = 1000,
    ) -> None:
        self._clock = rate, source, sample_mode, samps_per_chan


@dataclass(slots=True)
class StartTrigger:
    retriggerable: bool = False
    delay: float = 0.0
    delay_units: DigitalWidthUnits = DigitalWidthUnits.TICKS
    _source: str = ""

    def cfg_dig_edge_start_trig(self, trigger_source: str, trigger_edge: Edge = Edge.RISING) -> None:
        self._source = trigger_source


@dataclass(slots=True)
class InStream:
    _task: "Task"
    input_buf_size: int = 0

    @property
    def avail_samp_per_chan(self) -> int:
        require(self._task._daq.sampler.plugged_in, -88709)
        require(self._task._daq.running is self._task, -200983)
        return self._task._adc.waiting()


class Task:
    """Like the library, it checks most settings only when it starts."""

    def __init__(self, daq: "NiDaqEmulator") -> None:
        self._daq = daq
        self._adc: Sampler | Scanner = daq.sampler
        self.ai_channels = AIChannelCollection()
        self.timing = Timing()
        self.in_stream = InStream(self)
        self.triggers = SimpleNamespace(start_trigger=StartTrigger())

    def start(self) -> None:
        daq = self._daq
        trigger = self.triggers.start_trigger
        rate_hz, clock_source, mode, samples = self.timing._clock
        source = clock_source or trigger._source
        channels = len(self.ai_channels)
        require("unplugged" not in daq.faults and daq.sampler.plugged_in, -201003)
        require(daq.running is None and "held" not in daq.faults, -50103)
        self._check_inputs()
        require(source in ["", *(f"/{daq.name}/PFI{k}" for k in range(16))], -89120)
        require(rate_hz * channels <= daq.model.aggregate_hz, -200077)
        require(mode is AcquisitionType.CONTINUOUS or samples >= 2, -200077)
        require(not (daq.model.basic and clock_source), -200077)
        require(not (daq.model.basic and (trigger.retriggerable or trigger.delay)), -200452)
        require(not (trigger.retriggerable and "no-retrigger" in daq.faults), -200452)
        self.in_stream.input_buf_size = self.in_stream.input_buf_size or samples
        stretch = 1 + _SKEW if "clock-skew" in daq.faults else 1
        daq.running = self
        if mode is AcquisitionType.CONTINUOUS and not source:
            self._adc = daq.scanner
            daq.scanner.begin(rate_hz / stretch, channels, self.in_stream.input_buf_size)
            return
        if clock_source:
            triggers = np.inf if mode is AcquisitionType.CONTINUOUS else samples
            delay = self.timing.delay_from_samp_clk_delay
            units = self.timing.delay_from_samp_clk_delay_units
            samples = 1
        else:
            triggers = np.inf if trigger.retriggerable else bool(source)
            delay, units = trigger.delay, trigger.delay_units
        delay_s = delay if units is DigitalWidthUnits.SECONDS else delay / 100e6
        edges_s = (delay_s + np.arange(samples + 1) / rate_hz) * stretch
        daq.sampler.begin(triggers, channels, edges_s[-1], edges_s[:-1])
        if not source:
            daq.sampler.fire()

    def _check_inputs(self) -> None:
        model = self._daq.model
        names = [f"{self._daq.name}/ai{k}" for k in range(model.inputs)]
        for name, range_v, terminals in self.ai_channels:
            require(name in names, -200170)
            require(range_v <= _RANGE_V and terminals in model.terminals, -200077)
            require(terminals != "DIFF" or name in names[: model.inputs // 2], -200077)  # the rest are the minus pins

    def read(self, number_of_samples_per_channel: int, timeout: float = 10.0) -> list[Any]:
        for fault, code in _WHILE_READING.items():
            require(fault not in self._daq.faults, code)
        waiting = self.in_stream.avail_samp_per_chan
        require(waiting <= self.in_stream.input_buf_size, -200279)
        require(number_of_samples_per_channel <= waiting, -200284)  # waiting for more is not modelled
        volts = self._adc.remove(number_of_samples_per_channel).T
        if self._daq.model.bits:  # always over the widest range, whatever the task asked for
            step_v = 2 * _RANGE_V / 2**self._daq.model.bits
            volts = np.rint(volts / step_v) * step_v
        return list((volts if len(volts) > 1 else volts[0]).tolist())

    def close(self) -> None:
        if self._daq.running is self:
            self._adc.halt()
            self._daq.running = None


class NiDaqEmulator:
    """Replaces the package, which need not be installed. Its device samples the light on `bench`.

    That device can retrigger, unless `faults` names another model. It is wired as the task's inputs say.
    """

    errors = SimpleNamespace(Error=Error, DaqError=DaqError)
    constants = SimpleNamespace(
        **{kind.__name__: kind for kind in (Edge, AcquisitionType, DigitalWidthUnits, TerminalConfiguration)}
    )

    def __init__(
        self, bench: VirtualBench, faults: Iterable[str] = (), rail_v: float = 10.0, name: str = "Dev1"
    ) -> None:
        self.faults = switched_on(faults, FAULTS)
        self.name = name
        self.sampler = Sampler(bench, rail_v, remembers=False)
        self.model = next((model for name, model in _MODELS.items() if name in self.faults), _X_SERIES)
        trigger_v = 1.8 if "low-trigger" in self.faults else 3.3
        ghosting = _STRONG_GHOSTING if "ghosting" in self.faults else _GHOSTING
        self.scanner = Scanner(bench, rail_v, trigger_v, ghosting)
        self.running: Task | None = None
        self.system = self  # for `nidaqmx.system.Device`

    def Device(self, name: str) -> SimpleNamespace:
        if "no-driver" in self.faults:
            raise Error("Could not find an installation of NI-DAQmx.")
        require(name == self.name and "absent" not in self.faults, -200220)
        return SimpleNamespace(
            product_type=f"emulated {self.model.name}",
            serial_num=0,
            ai_max_single_chan_rate=self.model.aggregate_hz,
            ai_max_multi_chan_rate=self.model.aggregate_hz,
            ai_simultaneous_sampling_supported=False,
        )

    def Task(self) -> Task:
        return Task(self)


def emulate(bench: VirtualBench, settings: NiDaqSettings) -> NiDaqEmulator:
    emulator = NiDaqEmulator(bench, settings.simulated_faults, settings.limit_v, settings.device)
    emulator.scanner.photodiodes = len(settings.inputs)
    return emulator
