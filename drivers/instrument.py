"""What all instruments share that give a number when asked, in any unit and at their own pace."""

import math
from abc import abstractmethod

import numpy as np
from pydantic import Field, PositiveFloat

from codedlight.drivers.contracts import Clock, Detector, Readings, check_range
from codedlight.drivers.fault_switches import FaultSwitches
from codedlight.errors import ConfigError, DeviceError
from codedlight.readings import ChannelAxis, Values

OVER_RANGE = 9.9e37
"""What SCPI meters send for a reading beyond their range."""
PHASES = 4
"""How many samples it takes to cancel a flicker and its first harmonics."""
_MOST_PHASES = 64
_MOST_PERIODS = 4  # for which it goes on, if the samples that were asked for leave some ripple
_RIPPLE_LEFT = 3e-3
_HARMONICS = 8
_NOISE_TO_RIPPLE = 0.05
_MOST_SAMPLES = 1_000_000
_SHORTEST_S = 1e-6
_KEPT_SAMPLES = 1024
_KEPT_CHANNELS = 16
_FINEST = 1e-6  # of the largest sample, as single precision is sure of no more


class InstrumentSettings(FaultSwitches):
    """The settings that every such instrument has."""

    simulated: bool = False
    full_scale: PositiveFloat | None = Field(
        None, description="The reading at which it clips, in its own unit. By default it is not known."
    )
    unit: str = Field("unit", exclude=True, description="What reports call the unit of a reading, such as volt.")
    simulated_sample_s: PositiveFloat | None = Field(
        None,
        exclude=True,
        description="How long its emulator takes for a sample, which also times a dry run. By default 1 to 3 ms.",
    )
    wavelengths_nm: tuple[PositiveFloat, ...] | None = Field(
        None, exclude=True, description="One for each value of a spectrum."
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

    A subclass gives `_sample`, and calls `_get_acquainted` or `_assume` as it opens.
    """

    takes_triggers = False
    self_paced = True
    noun = "The instrument"
    """What messages call it."""

    def __init__(self, settings: InstrumentSettings, clock: Clock) -> None:
        self._clock = clock
        self._wavelengths_nm = settings.wavelengths_nm
        self._unit = settings.unit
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
        began_s = self._clock.now()
        values = self._sample()
        self._quickest_s = min(self._quickest_s, self._clock.now() - began_s)
        return began_s, values

    def _get_acquainted(self, identity: dict[str, str]) -> None:
        """Take one sample, to learn how many values it has and how long it takes."""
        self._drop_stale()
        began_s = self._clock.now()
        size = self._sample().size
        self._assume(size, identity, self._clock.now() - began_s)

    def _assume(self, size: int, identity: dict[str, str], sample_s: float = 0.0) -> None:
        """Take it that a sample has `size` values."""
        self._size = size
        self.sample_s = max(sample_s, _SHORTEST_S)
        self.speed_settings = {"simulated_sample_s": self.sample_s}
        self.reading_shape = () if self._size == 1 else (self._size,)
        self.identity = identity | {"values": str(self._size), "unit": self._unit}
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

    def _weighted_samples(self, count: int) -> tuple[Values, Values]:
        """Under a flickering light, spread the samples over its phases, and weigh them so that the ripple cancels."""
        if not self.flicker_hz:
            return np.array([self._checked_sample()[1] for _ in range(count)]), np.full(count, 1 / count)
        period_s = 1 / self.flicker_hz
        taken = [self._checked_sample()]
        quick = self._quickest_s < period_s / PHASES
        while True:
            periods = (taken[-1][0] - taken[0][0] + self._quickest_s) / period_s
            if len(taken) >= count and periods >= 1:
                phases = np.array([time_s - taken[0][0] for time_s, _ in taken]) / period_s
                weights = ripple_free_weights(phases)
                if periods >= _MOST_PERIODS or abs(weights @ np.exp(2j * np.pi * phases)) < _RIPPLE_LEFT:
                    return np.array([values for _, values in taken]), weights
            self._wait_for(taken[-1][0] + period_s / (_MOST_PHASES if quick else PHASES), 0.0 if quick else period_s)
            taken.append(self._checked_sample())

    def _wait_for(self, due_s: float, period_s: float) -> None:
        """Wait until `due_s`. If that has passed and there is a period, wait until its phase comes round again."""
        left_s = due_s - self._clock.now()
        self._clock.sleep(left_s % period_s if period_s else left_s)

    def _checked_sample(self) -> tuple[float, Values]:
        time_s, values = self._timed_sample()
        if values.size != self._size:
            raise DeviceError(
                f"{self.noun} gave {values.size} values, and {self._size} before", "have it give as many every time"
            )
        return time_s, values


def ripple_free_weights(phases: Values) -> Values:
    """Return the weights that best cancel a periodic ripple in samples at these `phases`, counted in periods.

    This is the least-squares mean for a ripple whose harmonics fall as 1 / n^2. Even phases get equal weights.
    """
    harmonics = np.arange(1, _HARMONICS + 1)
    angles = 2 * np.pi * np.outer(phases, harmonics)
    waves = np.hstack([np.cos(angles), np.sin(angles)]) / np.tile(harmonics, 2) ** 2
    weights = 1 - waves @ np.linalg.solve(waves.T @ waves + _NOISE_TO_RIPPLE**2 * np.eye(2 * _HARMONICS), waves.sum(0))
    return weights / weights.sum()
