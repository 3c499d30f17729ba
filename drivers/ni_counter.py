"""A photon detector on the counters of a National Instruments X Series or CompactDAQ device, through NI-DAQmx."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from codedlight.drivers import nidaq
from codedlight.drivers.bursts import Burst, BurstDetector
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock, Readings
from codedlight.drivers.fault_switches import FaultSwitches

_WRAP = 2**32
_PULSE_S = 1e-6  # of the gate's clock, and its shortest delay
_SMALLEST_FULL_SCALE = 255
_NEEDS_X_SERIES = "use an X Series or a CompactDAQ device, which can retrigger a pulse train with one counter"
_FAILURES = {
    -200170: ("the device has no such counter", "correct `counter` or `gate_counter`"),
    -89120: ("the device has no such terminal", "correct `input` or `trigger_input`"),
    -200077: ("the device does not support a setting", f"check `exposure_s`, or {_NEEDS_X_SERIES}"),
    -200452: ("the device lacks a feature that the gate needs", _NEEDS_X_SERIES),
}


class NiCounterSettings(FaultSwitches):
    """The bench file's entry for a photon detector on an NI counter."""

    driver: Literal["ni-counter"] = "ni-counter"
    simulated: bool = False
    device: str = Field("Dev1", description="The device's name in NI MAX.")
    input: str = Field("PFI8", description="The terminal that gets the detector's pulses.")
    trigger_input: str = Field("PFI0", description="The terminal that gets the modulator's trigger.")
    counter: str = Field("ctr0", description="Counts the pulses.")
    gate_counter: str = Field(
        "ctr1", description="Times the samples. The two counters are connected inside the device."
    )
    exposure_s: float = Field(
        1e-3,
        ge=1e-5,
        le=10,
        description="How long each sample counts. Behind a screen, make it a whole number of its frames.",
    )
    max_rate_hz: float = Field(
        20e6, gt=0, le=100e6, description="From this rate on a sample counts as clipped, but never below 255 photons."
    )
    timeout_s: float = Field(2.0, gt=0, description="How long to wait beyond the time that a reading needs.")

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.counter.lower() == self.gate_counter.lower():
            raise ValueError("`counter` and `gate_counter` are the same; name two, such as ctr0 and ctr1")
        if self.input.lower() == self.trigger_input.lower():
            raise ValueError("`input` and `trigger_input` are the same; give each a terminal of its own")
        return self


def open_transport(settings: NiCounterSettings) -> Any:
    """Import NI's package."""
    return nidaq.open_transport(settings)


class NiCounter(BurstDetector):
    """Counts the pulses in gates of equal length, the first of which opens `settle_s` after each trigger.

    One counter runs all the time. After a trigger the other gives N + 1 edges for N samples, and each edge latches the
    running total. A sample is the difference of two totals, modulo 2^32.
    """

    counts_photons = True
    reading_shape = ()

    listens = True

    def __init__(self, transport: Any, settings: NiCounterSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self.sample_s = self.exposure_s = settings.exposure_s
        self.full_scale = float(max(round(settings.max_rate_hz * settings.exposure_s), _SMALLEST_FULL_SCALE))
        self.trigger_socket = f"/{settings.device}/{settings.trigger_input}"
        self._daqmx = transport
        self._clock = clock
        self._timeout_s = settings.timeout_s
        self._tasks: list[Any] = []  # the counter, and then the gate
        self._edges = 0  # in a burst
        with self._opening():
            with self._explained():
                device = transport.system.Device(settings.device)
                self.identity = {"model": device.product_type, "serial": f"{device.serial_num:X}", "unit": "photon"}
            self._begin(Burst(1, 0.0, 1))  # the library checks the settings when a task starts
            self._end()

    def _explained(self) -> AbstractContextManager[None]:
        return nidaq.explained(self._daqmx, _FAILURES)

    def _busy_s(self, settle_s: float, samples: int) -> float:
        return super()._busy_s(settle_s, samples) + 3 * _PULSE_S

    def _begin(self, burst: Burst) -> None:
        self._end()
        self._edges = burst.samples + 1
        with self._explained():
            self._start_counter(2 * (burst.triggers or 1) * self._edges)  # room for the block twice over
            self._start_gate(burst)

    def _start_counter(self, room: int) -> None:
        settings = self.settings
        task = self._daqmx.Task()
        self._tasks.append(task)
        channel = task.ci_channels.add_ci_count_edges_chan(f"{settings.device}/{settings.counter}")
        channel.ci_count_edges_term = f"/{settings.device}/{settings.input}"
        channel.ci_dup_count_prevention = False  # it would drop the samples that have no photon
        task.timing.cfg_samp_clk_timing(
            1 / self.sample_s,
            source=f"/{settings.device}/{settings.gate_counter.capitalize()}InternalOutput",
            sample_mode=self._daqmx.constants.AcquisitionType.CONTINUOUS,
        )
        task.in_stream.input_buf_size = room
        task.start()

    def _start_gate(self, burst: Burst) -> None:
        constants = self._daqmx.constants
        task = self._daqmx.Task()
        self._tasks.append(task)
        channel = task.co_channels.add_co_pulse_chan_time(
            f"{self.settings.device}/{self.settings.gate_counter}",
            initial_delay=max(burst.settle_s, _PULSE_S),
            low_time=self.sample_s - _PULSE_S,
            high_time=_PULSE_S,
        )
        task.timing.cfg_implicit_timing(sample_mode=constants.AcquisitionType.FINITE, samps_per_chan=self._edges)
        if burst.triggers:
            channel.co_enable_initial_delay_on_retrigger = True
            trigger = task.triggers.start_trigger
            trigger.cfg_dig_edge_start_trig(self.trigger_socket, constants.Edge.RISING)
            trigger.retriggerable = True
        task.start()

    def _fetch(self) -> NDArray[np.float64]:
        """Only whole bursts are read, as the totals of two bursts have no sample between them."""
        task = self._tasks[0]
        with self._explained():
            waiting = task.in_stream.avail_samp_per_chan // self._edges * self._edges
            totals = task.read(number_of_samples_per_channel=waiting, timeout=self._timeout_s) if waiting else []
        return (np.diff(np.array(totals, np.float64).reshape(-1, self._edges)) % _WRAP).reshape(-1, 1)

    def _readings(self, counts: NDArray[np.float64], dwell_s: float) -> Readings:
        return Readings(
            values=np.minimum(counts, self.full_scale).mean((1, 2)),
            clipped=np.asarray((counts >= self.full_scale).any((1, 2))),
            floored=np.zeros(len(counts), np.bool_),  # no photon is a true reading
            times_s=np.arange(len(counts), dtype=np.float64) * dwell_s,
        )

    def _end(self) -> None:
        while self._tasks:
            with self._explained():
                self._tasks.pop().close()

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._end, self._end]  # the second closes the counter if closing the gate failed
