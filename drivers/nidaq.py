"""One to three photodiodes on the analog inputs of a National Instruments device, through NI-DAQmx."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from codedlight.drivers.bursts import BRISK_POLL_S, Burst
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock, Readings
from codedlight.drivers.trigger_stream import LOWEST_RATE_HZ, TriggerStream, scans_for
from codedlight.drivers.triggered import Block
from codedlight.drivers.voltmeter import Voltmeter, VoltmeterSettings
from codedlight.errors import DeviceError, InputError, TriggerError
from codedlight.extras import import_extra

_SHORTEST_DELAY_S = 1e-6
_USUAL_RATE_HZ = 50_000.0
_TRIGGER_RANGE_V = 5.0  # holds every logic level
_STREAM_CLIP_SHARE = 0.995  # allows for the steps of 11 bits, and for the ghost of the trigger
_SPARE_S = 30.0  # of a stream's buffer, for a late modulator or a busy computer
_MOST_SCANS = 2**24  # in a streamed block, which is held in memory
_USE_STREAM = "set `mode: stream` and wire the trigger to an analog input"
_OVERFLOW = ("the device's own buffer overflowed", "lower `rate_hz`, or give the device a USB port of its own")
_COUNTER_OVERRUN = ("a count was overwritten before it was fetched", "raise `exposure_s`")
_NOT_RUNNING = ("the task is not running", "close other programs that use or reset the device")
_UNPLUGGED = ("the device cannot be reached", "check its power and its cable")
_LOST_SAMPLES = {  # what each code means, and the remedy
    -200284: ("samples did not come in time", "check the trigger cable"),
    -200279: ("the computer's buffer was overwritten", "close other programs, and shield the trigger line"),
    -200278: ("the task ended early", "shield the trigger line"),
    -200361: _OVERFLOW,
    -200010: _OVERFLOW,
    -200141: _COUNTER_OVERRUN,
    -201314: _COUNTER_OVERRUN,
    -200019: (
        "the ADC was clocked too fast",
        "terminate the trigger line so that it does not ring, or lower `rate_hz`",
    ),
}
_FAILURES = {
    -200220: ("there is no such device", "set `device` to a name that `codedlight devices` shows"),
    -200170: ("the device has no such input", "correct `inputs` or `trigger_input`"),
    -89120: ("the device has no such terminal", "correct `trigger_input`"),
    -50103: ("the device is in use", "close NI MAX and any other program that uses it"),
    -200077: (
        "the device does not support a setting",
        f"check `range_v`, `rate_hz`, `terminals` and `mode`. On a USB-6000 to 6009, {_USE_STREAM}",
    ),
    -200452: (
        "the device lacks a feature that this `mode` needs",
        f"if it cannot retrigger, {_USE_STREAM}. An M Series can also use `mode: clock`",
    ),
    -200473: _NOT_RUNNING,
    -200983: _NOT_RUNNING,
    -201003: _UNPLUGGED,
    -88705: _UNPLUGGED,
    -88709: _UNPLUGGED,
}


class NiDaqSettings(VoltmeterSettings):
    """The bench file's entry for an NI-DAQmx device."""

    driver: Literal["ni-daqmx"] = "ni-daqmx"
    device: str = Field("Dev1", description="The device's name in NI MAX.")
    inputs: tuple[str, ...] = Field(
        ("ai0",),
        description="One analog input, two with `second_channel`, or red, green and blue for `colour: channels`.",
    )
    terminals: Literal["default", "rse", "nrse", "diff"] = Field(
        "default", description="How the inputs are wired: single-ended to ground or to a sense pin, or differential."
    )
    trigger_input: str = Field("PFI0", description="A PFI terminal, or with `mode: stream` an analog input.")
    grounded_input: str | None = Field(
        None, description="For a stream: a spare input that is wired to ground. It absorbs the trigger's ghost."
    )
    mode: Literal["burst", "clock", "stream"] = Field(
        "burst",
        description="`burst`: each trigger starts `timing.samples` samples; the device must retrigger, as an X Series "
        "does. `clock`: each trigger clocks one sample; the device must delay its conversions, as an M Series does, "
        "and `timing.samples` is 1. `stream`: the trigger is recorded beside the signal, on any device.",
    )
    rate_hz: float | None = Field(
        None, ge=1, le=1e7, description="Samples of each input in a second; by default 50,000 or the device's most."
    )

    @property
    def scanned(self) -> tuple[str, ...]:
        """The analog inputs of a triggered block, in the order in which they are converted."""
        if self.mode != "stream":
            return self.inputs
        return self.trigger_input, *filter(None, [self.grounded_input]), *self.inputs

    @model_validator(mode="after")
    def _one_to_three(self) -> Self:
        if len(self.inputs) not in (1, 2, 3) or len(set(self.inputs)) < len(self.inputs):
            raise ValueError("give one to three different inputs, such as `inputs: [ai0]`")
        return self

    @model_validator(mode="after")
    def _can_stream(self) -> Self:
        if self.mode != "stream":
            if self.grounded_input:
                raise ValueError("only `mode: stream` uses `grounded_input`; leave it out")
            return self
        names = [name.lower() for name in self.scanned]
        if not names[0].startswith("ai"):
            raise ValueError("`mode: stream` needs the trigger on a free analog input, such as `trigger_input: ai1`")
        if len(set(names)) < len(names):
            raise ValueError("`inputs`, `trigger_input` and `grounded_input` overlap; give each an input of its own")
        if self.rate_hz and self.rate_hz < LOWEST_RATE_HZ:
            raise ValueError(f"a stream this slow would miss trigger pulses; raise `rate_hz` to {LOWEST_RATE_HZ:g}")
        return self


def open_transport(settings: object) -> Any:
    """Import NI's package."""
    return import_extra("nidaqmx")


@contextmanager
def explained(daqmx: Any, failures: Mapping[int, tuple[str, str]] = _FAILURES) -> Iterator[None]:
    """Turn the library's errors into ours. Lost samples are a `TriggerError`, so that the block is taken again.

    `failures` gives the meaning and the remedy of codes where they differ from those of an analog input.
    """
    try:
        yield
    except daqmx.errors.DaqError as error:
        code = int(error.error_code)
        if code in _LOST_SAMPLES:
            meaning, remedy = _LOST_SAMPLES[code]
            raise TriggerError(f"NI-DAQmx reports {code}: {meaning}", remedy) from error
        first_line = str(error).partition("\n")[0].rstrip(".")
        meaning, remedy = {**_FAILURES, **failures}.get(code, (first_line, "look the code up at NI"))
        raise DeviceError(f"NI-DAQmx reports {code}: {meaning}", remedy) from error
    except daqmx.errors.Error as error:
        raise DeviceError("NI's own NI-DAQmx driver is missing", "install it from NI, for Windows or Linux") from error


class NiDaq(Voltmeter):
    """Times every reading from its own trigger, so the device's clock and the modulator's cannot drift apart."""

    listens = True

    def __init__(self, transport: Any, settings: NiDaqSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        super().__init__(settings, len(settings.inputs), clock)
        self.settings = settings
        self._daqmx = transport
        self._streams = self.stamps_readings = settings.mode == "stream"
        if self._streams:
            self._clip_share = _STREAM_CLIP_SHARE
        self._stream = TriggerStream()
        self.trigger_socket = f"/{settings.device}/{settings.trigger_input}"
        self._task: Any = None
        with self._opening():
            with explained(transport):
                device = transport.system.Device(settings.device)
                self.identity = {"model": device.product_type, "serial": f"{device.serial_num:X}", "unit": "microvolt"}
                self._rate_hz = self._rate_on(device)
            self.speed_settings = {"rate_hz": self._rate_hz}
            # The library checks the settings when a task starts.
            if self._streams:
                self._begin_stream(0.0)
            else:
                self._begin(Burst(1, 0.0, self._burst_size(1)))
            self.sample_s = self._actual_sample_s()
            self.shortest_pulse_s = 2 * self.sample_s * self._streams
            self._end()

    def _rate_on(self, device: Any) -> float:
        """The inputs share one ADC, unless the device samples them simultaneously."""
        inputs = len(self.settings.scanned)
        highest_hz = device.ai_max_single_chan_rate
        if inputs > 1 and not device.ai_simultaneous_sampling_supported:
            highest_hz = min(highest_hz, math.floor(device.ai_max_multi_chan_rate / inputs))
        rate_hz = self.settings.rate_hz or min(_USUAL_RATE_HZ, highest_hz)
        if rate_hz > highest_hz:
            raise DeviceError(
                f"The {device.product_type} samples {', '.join(self.settings.scanned)} at {highest_hz:g} Hz at most",
                "lower `rate_hz`, or leave it out",
            )
        return float(rate_hz)

    def _actual_sample_s(self) -> float:
        """The device takes the nearest rate that its clock can make."""
        with explained(self._daqmx):
            return 1 / self._task.timing.samp_clk_rate

    def _busy_s(self, settle_s: float, samples: int) -> float:
        if self._streams:
            return scans_for(settle_s, samples, self.sample_s) * self.sample_s
        return super()._busy_s(settle_s, samples)

    def _burst_size(self, samples: int) -> int:
        return samples if self.settings.mode == "clock" else max(samples, 2)  # a finite task takes at least two

    def _arm(self, block: Block) -> None:
        if self.settings.mode == "clock" and block.samples > 1:
            raise InputError("With `mode: clock` a trigger gives one sample", "set `timing.samples: 1`")
        if not self._streams:
            super()._arm(block)
            return
        self._begin_stream(block.patterns * block.dwell_s)
        self._stream = TriggerStream()
        self._stream.add(self._gather(1, 0.0))  # the first edge shows only if the line was seen low before it

    def _collect(self, block: Block) -> Readings:
        if not self._streams:
            return super()._collect(block)
        stream = self._stream
        began_s = self._clock.now()
        self._gather(block.patterns, block.dwell_s, stream.add)
        if stream.pulses >= block.patterns:  # record the last pattern, and any trigger that follows it
            period_s = max(block.dwell_s, (self._clock.now() - began_s) / block.patterns)
            stream.add(self._gather(math.ceil(2 * period_s / self.sample_s), block.dwell_s))
        self._end()
        if not stream.pulses:
            self._require_triggers(0, block.patterns, "dwell_s")
        scans, times_s = stream.cut(block.patterns, block.settle_s, block.samples, self.sample_s)
        return self._streamed_readings(scans, times_s, block)

    def _hear(self, block: Block, count: int) -> Readings:
        if not self._streams:
            return super()._hear(block, count)
        stream = self._stream
        self._gather(count + 1 - stream.pulses, block.dwell_s, stream.add, BRISK_POLL_S)  # a pulse ends a reading
        self._require_triggers(min(max(stream.pulses - 1, 0), count), count, "dwell_s")
        return self._streamed_readings(*stream.so_far(block.settle_s, block.samples, self.sample_s), block)

    def _streamed_readings(self, scans: NDArray[np.float64], times_s: NDArray[np.float64], block: Block) -> Readings:
        return replace(self._readings(scans[..., -len(self.settings.inputs) :], block.dwell_s), times_s=times_s)

    def _new_task(self, inputs: tuple[str, ...]) -> Any:
        settings = self.settings
        self._end()
        self._task = self._daqmx.Task()
        self._columns = len(inputs)
        for name in inputs:
            range_v = settings.range_v if name in settings.inputs else max(settings.range_v, _TRIGGER_RANGE_V)
            self._task.ai_channels.add_ai_voltage_chan(
                f"{settings.device}/{name}",
                terminal_config=self._daqmx.constants.TerminalConfiguration[settings.terminals.upper()],
                min_val=-range_v,
                max_val=range_v,
            )
        return self._task

    def _begin_stream(self, duration_s: float) -> None:
        if duration_s * self._rate_hz > _MOST_SCANS:
            raise InputError(
                f"A block of {duration_s:g} s is too long to stream at {self._rate_hz:g} Hz",
                "lower `rate_hz` or `timing.dwell_s`",
            )
        with explained(self._daqmx):
            task = self._new_task(self.settings.scanned)
            task.timing.cfg_samp_clk_timing(self._rate_hz, sample_mode=self._daqmx.constants.AcquisitionType.CONTINUOUS)
            task.in_stream.input_buf_size = math.ceil((duration_s + _SPARE_S) * self._rate_hz)
            task.start()

    def _begin(self, burst: Burst) -> None:
        settings = self.settings
        constants = self._daqmx.constants
        with explained(self._daqmx):
            task = self._new_task(settings.inputs)
            if burst.triggers and settings.mode == "clock":
                self._clock_by_triggers(burst)
            else:
                task.timing.cfg_samp_clk_timing(
                    self._rate_hz, sample_mode=constants.AcquisitionType.FINITE, samps_per_chan=max(burst.samples, 2)
                )
                if burst.triggers:
                    self._start_by_triggers(burst)
            if burst.triggers:  # room for the block twice over, so that a busy computer loses nothing
                task.in_stream.input_buf_size = 2 * burst.triggers * burst.samples
            task.start()

    def _clock_by_triggers(self, burst: Burst) -> None:
        constants = self._daqmx.constants
        timing = self._task.timing
        timing.cfg_samp_clk_timing(
            self._rate_hz,
            source=self.trigger_socket,
            active_edge=constants.Edge.RISING,
            sample_mode=constants.AcquisitionType.CONTINUOUS,
        )
        timing.delay_from_samp_clk_delay_units = constants.DigitalWidthUnits.SECONDS
        timing.delay_from_samp_clk_delay = max(burst.settle_s, _SHORTEST_DELAY_S)

    def _start_by_triggers(self, burst: Burst) -> None:
        constants = self._daqmx.constants
        trigger = self._task.triggers.start_trigger
        trigger.cfg_dig_edge_start_trig(self.trigger_socket, constants.Edge.RISING)
        trigger.retriggerable = True
        trigger.delay_units = constants.DigitalWidthUnits.SECONDS
        trigger.delay = max(burst.settle_s, _SHORTEST_DELAY_S)

    def _fetch(self) -> NDArray[np.float64]:
        with explained(self._daqmx):
            waiting = self._task.in_stream.avail_samp_per_chan
            volts = self._task.read(number_of_samples_per_channel=waiting, timeout=self._timeout_s) if waiting else []
        return np.array(volts, np.float64).reshape(self._columns, -1).T

    def _end(self) -> None:
        task = self._task
        self._task = None
        if task is not None:
            with explained(self._daqmx):
                task.close()

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._end]
