"""What detectors that deliver a stream of voltages have in common: their range, and the unit of their readings."""

import math

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from codedlight.drivers.bursts import BurstDetector
from codedlight.drivers.contracts import Clock, Readings
from codedlight.drivers.fault_switches import FaultSwitches

COUNTS_PER_VOLT = 1e6
"""Calibration takes one count for the finest step of a reading, so readings are in microvolts."""


class VoltmeterSettings(FaultSwitches):
    """The settings that every voltmeter has."""

    simulated: bool = False
    range_v: float = Field(
        10.0,
        gt=0,
        le=1000,
        description="The input range, to either side of zero. A sample at either end counts as clipped.",
    )
    saturation_v: float | None = Field(
        None,
        gt=0,
        description="Set it a little below where your amplifier saturates, if that is under `range_v`. Otherwise its "
        "clipping is not flagged.",
    )
    timeout_s: float = Field(2.0, gt=0, description="How long to wait beyond the time that a reading needs.")

    @property
    def limit_v(self) -> float:
        """The voltage from which a sample counts as clipped."""
        return min(self.range_v, self.saturation_v or math.inf)


class Voltmeter(BurstDetector):
    """A detector whose samples are volts."""

    _clip_share = 0.9999  # an ADC's highest code lies a step below its range

    def __init__(self, settings: VoltmeterSettings, channels: int, clock: Clock) -> None:
        self._limit_v = settings.limit_v
        self._timeout_s = settings.timeout_s
        self._clock = clock
        self.reading_shape = () if channels == 1 else (channels,)
        self.full_scale = settings.limit_v * COUNTS_PER_VOLT

    def _readings(self, volts: NDArray[np.float64], dwell_s: float) -> Readings:
        """Average (readings, samples, channels). Both ends of the range count as clipped."""
        shape = (len(volts), *self.reading_shape)
        at_limit = np.abs(volts) >= self._clip_share * self._limit_v
        return Readings(
            values=np.clip(volts, -self._limit_v, self._limit_v).mean(1).reshape(shape) * COUNTS_PER_VOLT,
            clipped=np.reshape(np.asarray(at_limit.any(1)), shape),
            floored=np.reshape(np.asarray((at_limit & (volts < 0)).any(1)), shape),
            times_s=np.arange(len(volts), dtype=np.float64) * dwell_s,
        )
