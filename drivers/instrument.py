"""What all instruments share that give a number when asked, in any unit and at their own pace."""

import math
from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from codedlight.drivers.contracts import Clock, Detector, Readings, check_range
from codedlight.drivers.fault_switches import FaultSwitches
from codedlight.errors import ConfigError, DeviceError
from codedlight.readings import ChannelAxis, Values

OVER_RANGE = 9.9e37
"""What SCPI meters send for a reading beyond their range."""
_MOST_SAMPLES = 1_000_000
_SHORTEST_S = 1e-6
_KEPT_SAMPLES = 1024
_KEPT_CHANNELS = 16
_FINEST = 1e-6  # of the largest sample, as single precision is sure of no more


class InstrumentSettings(FaultSwitches):
    """The settings that every such instrument has."""

    simulated: bool = False
    full_scale: PositiveFloat | None = Field(None, description="The reading at which it clips, in its own unit.")
    wavelengths_nm: tuple[PositiveFloat, ...] | None = Field(
        None, exclude=True, description="Of each value of a spectrum."
    )


class StepGauge:
    """Finds the finest step of an instrument: the smallest gap between any two of its first samples that differ.

    Only the larger samples count, since a meter that changes its range has finer steps near zero.
    """

    def __init__(self) -> None:
        self._samples: list[Values] = []
        self._step: float | None = None

    def add(self, samples: Values) -> None:
        """Take note of samples (count, channels)."""
        if room := _KEPT_SAMPLES - len(self._samples):
            self._samples += list(samples[:room, :: math.ceil(samples.shape[1] / _KEPT_CHANNELS)])
            self._step = None

    @property
    def step(self) -> float:
        self._step = self._step or self._smallest_gap() or 1.0  # samples that are all zero show no scale
        return self._step

    def _smallest_gap(self) -> float:
        if not self._samples:
            return 0.0
        samples = np.array(self._samples)
        levels = np.unique(samples[:, np.ptp(samples, axis=0).argmax()])
        largest = np.abs(levels).max()
        gaps = np.diff(levels[np.abs(levels) >= largest / 4])
        return float(max(gaps.min() if gaps.size else 0.0, _FINEST * largest))


class Instrument(Detector):
    """Averages samples that are asked for one at a time. The readings keep the instrument's own unit.

    A subclass gives `_sample`, and calls `_get_acquainted` as it opens.
    """

    takes_triggers = False
    self_paced = True
    noun = "The instrument"
    """What messages call it."""

    def __init__(self, settings: InstrumentSettings, clock: Clock) -> None:
        self._clock = clock
        self._wavelengths_nm = settings.wavelengths_nm
        self._gauge = StepGauge()
        self._quickest_s = math.inf
        self.full_scale = settings.full_scale or 0.0

    @abstractmethod
    def _sample(self) -> Values:
        """Return the finite values of one sample, as a 1-D array."""

    def _drop_stale(self) -> None:
        """See to it that the next sample begins after this call."""

    def _timed_sample(self) -> tuple[float, Values]:
        """Return the next sample with its time, from any origin."""
        return self._clock.now(), self._sample()

    def _get_acquainted(self, identity: dict[str, str]) -> None:
        """Take one sample, to learn how many values it has and how long it takes."""
        began_s = self._clock.now()
        self._drop_stale()
        size = self._sample().size
        self._assume(size, identity, self._clock.now() - began_s)

    def _assume(self, size: int, identity: dict[str, str], sample_s: float = 0.0) -> None:
        """Take it that a sample has `size` values."""
        self._size = size
        self.sample_s = max(sample_s, _SHORTEST_S)
        self.reading_shape = () if self._size == 1 else (self._size,)
        self.identity = identity | {"values": str(self._size)}
        if self._wavelengths_nm is not None:
            if len(self._wavelengths_nm) != self._size:
                raise ConfigError(
                    f"{self.noun} gives {self._size} values, but `wavelengths_nm` has {len(self._wavelengths_nm)}",
                    "give one wavelength for each value",
                )
            self.channels = ChannelAxis("spectral", self._wavelengths_nm)

    @property
    def measured_step(self) -> float:
        return self._gauge.step

    def dwell_for(self, settle_s: float, samples: int) -> float:
        """Leaves out the samples. Their time differs from one opening to the next, and a dwell binds a calibration."""
        return max(settle_s, _SHORTEST_S)

    def take(self, samples: int = 1) -> Readings:
        self._require_open()
        check_range("instrument", "samples", samples, 1, _MOST_SAMPLES)
        self._drop_stale()
        values, weights = self._weighted_samples(samples)
        over_range = np.abs(values) >= OVER_RANGE
        if not over_range.any():
            self._gauge.add(values)
        clipped = over_range | (np.abs(values) >= (self.full_scale or math.inf))
        mean = values[0] + weights @ (values - values[0])  # so that equal samples give exactly their own value
        shape = (1, *self.reading_shape)
        floored = np.reshape(np.any(values == 0, axis=0), shape)
        return Readings(mean.reshape(shape), np.reshape(np.any(clipped, axis=0), shape), floored, np.zeros(1))

    def _weighted_samples(self, count: int) -> tuple[Values, NDArray[np.float64]]:
        """Under a flickering light go on to the end of a period, if the samples are quick enough to follow it."""
        taken = [self._checked_sample() for _ in range(count)]
        period_s = 1 / self.flicker_hz if self.flicker_hz else 0.0
        if count == 1 and self._quickest_s < period_s / 2:
            taken.append(self._checked_sample())
        span_s = taken[-1][0] - taken[0][0]
        if not 0 < span_s < (len(taken) - 1) * period_s / 2:
            return np.array([values for _, values in taken]), np.full(len(taken), 1 / len(taken))
        end_s = taken[0][0] + math.ceil(span_s / period_s) * period_s
        while taken[-1][0] < end_s and len(taken) < _MOST_SAMPLES:
            taken.append(self._checked_sample())
        times_s = np.array([time_s for time_s, _ in taken])
        return np.array([values for _, values in taken]), trapezoid_weights(times_s, min(end_s, times_s[-1]))

    def _checked_sample(self) -> tuple[float, Values]:
        began_s = self._clock.now()
        time_s, values = self._timed_sample()
        self._quickest_s = min(self._quickest_s, self._clock.now() - began_s)
        if values.size != self._size:
            raise DeviceError(
                f"{self.noun} gave {values.size} values, and {self._size} before", "have it give as many every time"
            )
        return time_s, values


def trapezoid_weights(times_s: NDArray[np.float64], end_s: float) -> NDArray[np.float64]:
    """Return the weights that average the straight lines between samples, from the first time to `end_s`."""
    gaps_s = np.diff(times_s)
    used_s = np.diff(np.minimum(times_s, end_s))
    later = used_s**2 / (2 * np.where(gaps_s > 0, gaps_s, 1))
    return (np.append(used_s - later, 0) + np.append(0, later)) / used_s.sum()
