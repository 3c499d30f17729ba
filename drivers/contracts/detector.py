"""What every detector promises."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.contracts.device import Device
from codedlight.errors import DeviceError
from codedlight.findings import Finding
from codedlight.readings import ChannelAxis


@dataclass(frozen=True, eq=False)
class Readings:
    """One block of triggered readings, in the order of the triggers.

    Attributes
    ----------
    values : ndarray, shape ``(count, *reading_shape)``
        The mean ADC count over the samples of each reading.
    clipped, floored : ndarray of bool, the same shape
        Whether any sample was at full scale, or at zero.
    times_s : ndarray, shape (count,)
        Each trigger's time on the detector's own clock, from the first.
    """

    values: NDArray[np.float64]
    clipped: NDArray[np.bool_]
    floored: NDArray[np.bool_]
    times_s: NDArray[np.float64]

    def __repr__(self) -> str:
        return f"<Readings of shape {np.shape(self.values)}, {np.count_nonzero(self.clipped)} values clipped>"


class Detector(Device):
    """Takes one reading for each trigger. A block is: load, `arm`, start, `collect`, wait.

    One without a trigger input has only `take` and `read`.
    """

    reading_shape: tuple[int, ...]
    """Of one reading: empty for a single value, or else its channels or pixels."""
    full_scale: float
    """The highest reading, or zero where it is not known."""
    sample_s: float
    """The time from one sample to the next."""
    exposure_s = 0.0
    """How long each sample gathers light; zero where it is an instant's level."""
    stamps_readings = True
    """Whether `times_s` is measured, and so shows a trigger that is out of step."""
    takes_triggers = True
    """Whether it has a trigger input. Without one, the computer paces the patterns."""
    listens = False
    """Whether it has `heard`, for triggers that never end. It must hold a whole block without being polled."""
    channel_settings: tuple[str, ...] = ()
    """The settings that only leave out wavelengths or average neighbouring ones. A calibration follows them."""
    jitter_s = 0.0
    """By how much the time from `take` to the first sample varies."""
    usual_samples: int | None = None
    """How many samples make a reading unless the bench file says, for a detector whose samples are slow."""
    shortest_pulse_s = 0.0
    """How long the trigger must be high, and low, for a detector that samples it."""
    counts_photons = False
    """Whether a sample is a number of photons. The bench file's `photons` says so of any other detector."""
    self_paced = False
    """True where `sample_s` is only what was seen on opening. The dwell then leaves the samples out."""
    flicker_hz = 0.0
    """The rate at which the light flickers. A `self_paced` detector spans whole periods of it by itself."""

    @property
    def measured_step(self) -> float | None:
        """The finest step of a sample, as far as the samples have shown it. None where the step is one count."""
        return None

    @cached_property
    def channels(self) -> ChannelAxis:
        """What the values of a reading are. A spectrometer sets this to give its wavelengths."""
        return ChannelAxis.presumed(math.prod(self.reading_shape))

    @abstractmethod
    def dwell_for(self, settle_s: float, samples: int) -> float:
        """Return the shortest time for each pattern, in seconds, at which the detector keeps up.

        Parameters
        ----------
        settle_s, samples
            As in `arm`.
        """

    def arm(self, count: int, settle_s: float, samples: int, dwell_s: float | None = None) -> None:
        """Get ready for a block of triggers.

        Parameters
        ----------
        count : int
            How many triggers to expect.
        settle_s : float
            How long to wait after each trigger before the first sample.
        samples : int
            How many samples are averaged into each reading.
        dwell_s : float, optional
            The time between triggers, by default `dwell_for`. It only sets the time-out.
        """
        raise self._no_trigger_input()

    def collect(self) -> Readings:
        """Wait for the armed block.

        Raises `TriggerError` unless every trigger, and no other, gave a sound reading. Either way the detector can
        be armed again.
        """
        raise self._no_trigger_input()

    def survey(self) -> list[Finding]:
        """Adapt to what is in view, before the bench is tested. Returns what was found. Most detectors do nothing."""
        return []

    def heard(self, count: int) -> Readings:
        """Wait for at least `count` triggers, and return all readings since `arm`. It stays armed until `disarm`.

        The count that `arm` was given is only the most that may come. Raises `TriggerError` if they stop coming.
        """
        raise DeviceError(f"The {type(self).__name__} cannot follow triggers that never end", "use `collect`")

    def disarm(self) -> None:
        """End what `heard` has kept going."""

    def _no_trigger_input(self) -> DeviceError:
        return DeviceError(
            f"The {type(self).__name__} has no trigger input", "`show` each pattern and `take` a reading"
        )

    @abstractmethod
    def take(self, samples: int = 1) -> Readings:
        """Take one reading now, without a trigger.

        Parameters
        ----------
        samples : int
            How many samples are averaged. All of them begin after the call.
        """

    def read(self, samples: int = 1) -> float | NDArray[np.float64]:
        """Like `take`, but return only the mean ADC count of the `samples`: a float, or an array of `reading_shape`."""
        (values,) = self.take(samples).values
        return values if self.reading_shape else float(values)
