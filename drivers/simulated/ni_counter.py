"""An emulator of the counters of an X Series device in NI's `nidaqmx` package. It has only what the driver uses."""

from collections.abc import Iterable
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.ni_counter import NiCounterSettings
from codedlight.drivers.simulated import nidaq
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.fault_injector import switched_on
from codedlight.drivers.simulated.nidaq import AcquisitionType, InStream, NiDaqEmulator, StartTrigger, require
from codedlight.drivers.simulated.sampler import Sampler

FAULTS = ("no-driver", "absent", "held", "no-retrigger", "counter-overrun", "nearly-full", "unplugged")
_WRAP = 2**32
_COUNTERS = 4
_TERMINALS = 16


class _Totals(Sampler):
    """Latches the running total of the detector's pulses at each edge of the gate."""

    total = 0
    latched_s = 0.0

    def _measured(self, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        spans_s = np.diff(times_s, axis=0, prepend=self.latched_s)
        totals = (self.total + self._bench.count(times_s - spans_s / 2, spans_s).cumsum(0)) % _WRAP
        self.total = int(totals[-1, 0])
        self.latched_s = float(times_s[-1, 0])
        return totals.astype(np.float64)


@dataclass(slots=True)
class CIChannel:
    _counter: str
    ci_count_edges_term: str = ""
    ci_dup_count_prevention: bool = True


@dataclass(slots=True)
class COChannel:
    _counter: str
    _initial_delay_s: float
    _low_s: float
    _high_s: float
    co_enable_initial_delay_on_retrigger: bool = False


class CIChannelCollection(list[CIChannel]):
    def add_ci_count_edges_chan(self, counter: str) -> CIChannel:
        self.append(CIChannel(counter))
        return self[-1]


class COChannelCollection(list[COChannel]):
    def add_co_pulse_chan_time(
        self, counter: str, *, initial_delay: float, low_time: float, high_time: float
    ) -> COChannel:
        self.append(COChannel(counter, initial_delay, low_time, high_time))
        return self[-1]


@dataclass(slots=True)
class Timing(nidaq.Timing):
    _pulses: int = 1

    def cfg_implicit_timing(self, sample_mode: AcquisitionType, samps_per_chan: int) -> None:
        require(sample_mode is AcquisitionType.FINITE, -200077)  # an endless train is not modelled
        self._pulses = samps_per_chan


class Task(nidaq.Task):
    """Counts edges, or makes the pulses that clock the task that does."""

    _daq: "NiCounterEmulator"
    timing: Timing

    def __init__(self, daq: "NiCounterEmulator") -> None:
        self._daq = daq
        self._adc = daq.sampler
        self.ci_channels = CIChannelCollection()
        self.co_channels = COChannelCollection()
        self.timing = Timing()
        self.in_stream = InStream(self)
        self.triggers = SimpleNamespace(start_trigger=StartTrigger())

    def start(self) -> None:
        daq = self._daq
        require("unplugged" not in daq.faults and daq.sampler.plugged_in, -201003)
        require("held" not in daq.faults, -50103)
        channel = self.ci_channels[0] if self.ci_channels else self.co_channels[0]
        require(channel._counter in [f"{daq.name}/ctr{k}" for k in range(_COUNTERS)], -200170)
        if isinstance(channel, CIChannel):
            self._count(channel)
        else:
            self._pulse(channel)

    def _require_terminal(self, name: str) -> None:
        require(name in [f"/{self._daq.name}/PFI{k}" for k in range(_TERMINALS)], -89120)

    def _count(self, channel: CIChannel) -> None:
        daq = self._daq
        require(daq.running is None, -50103)
        self._require_terminal(channel.ci_count_edges_term)
        require(not channel.ci_dup_count_prevention, -200077)  # the samples that it drops are not modelled
        daq.running = self
        daq.sampler.begin(0, 1, 0.0, np.zeros(1))
        daq.sampler.total = _WRAP - 10 if "nearly-full" in daq.faults else 0
        daq.sampler.latched_s = daq.clock.now()

    def _pulse(self, channel: COChannel) -> None:
        daq = self._daq
        trigger = self.triggers.start_trigger
        if trigger._source:
            self._require_terminal(trigger._source)
        require(not (trigger.retriggerable and "no-retrigger" in daq.faults), -200452)
        require(channel.co_enable_initial_delay_on_retrigger or not trigger.retriggerable, -200077)  # not modelled
        output = f"/{daq.name}/Ctr{channel._counter[-1]}InternalOutput"
        if daq.running is None or daq.running.timing._clock[1] != output:
            return  # its pulses clock nothing
        edges_s = channel._initial_delay_s + np.arange(self.timing._pulses) * (channel._low_s + channel._high_s)
        triggers = np.inf if trigger.retriggerable else bool(trigger._source)
        daq.sampler.begin(triggers, 1, edges_s[-1] + channel._high_s, edges_s)
        if not trigger._source:
            daq.sampler.fire()

    def read(self, number_of_samples_per_channel: int, timeout: float = 10.0) -> list[float]:
        require("counter-overrun" not in self._daq.faults, -201314)
        return super().read(number_of_samples_per_channel, timeout)


class NiCounterEmulator(NiDaqEmulator):
    """Replaces the package, which need not be installed. Its device counts the photons on `bench`."""

    sampler: _Totals

    def __init__(self, bench: VirtualBench, faults: Iterable[str] = (), name: str = "Dev1") -> None:
        super().__init__(bench, name=name)
        self.faults = switched_on(faults, FAULTS)
        self.clock = bench.clock
        self.sampler = _Totals(bench, 0.0, remembers=False)

    def Task(self) -> Task:
        return Task(self)


def emulate(bench: VirtualBench, settings: NiCounterSettings) -> NiCounterEmulator:
    return NiCounterEmulator(bench, settings.simulated_faults, settings.device)
