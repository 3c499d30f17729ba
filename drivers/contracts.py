"""What every modulator and every detector promises, whatever its make."""

import math
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Literal, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.drivers import exits
from codedlight.errors import CodedlightError, DeviceError, InputError, ReplayError
from codedlight.findings import Finding
from codedlight.readings import ChannelAxis

Led = Literal["red", "green", "blue", "white"]
MAX_SHOW_S = 36_000.0
DLP4500_SHAPE = (1140, 912)
"""Its mirrors stand on their corners, so its rows are half as far apart as its columns."""


class Clock(Protocol):
    """The time that a driver waits on. A simulated bench brings one that never sleeps."""

    def now(self) -> float:
        """Seconds from an arbitrary origin."""

    def sleep(self, seconds: float, /) -> None:
        """Wait. A negative duration returns at once."""

    def call_at(self, time_s: float, action: Callable[[], object], /) -> Callable[[], object]:
        """Have `action` called at `time_s`, perhaps on another thread. Returns a function that cancels that."""


class SystemClock:
    """Real time."""

    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float, /) -> None:
        time.sleep(max(seconds, 0.0))

    def call_at(self, time_s: float, action: Callable[[], object], /) -> Callable[[], object]:
        timer = threading.Timer(time_s - self.now(), action)
        timer.daemon = True
        timer.start()
        return timer.cancel


SYSTEM_CLOCK = SystemClock()


@dataclass(frozen=True)
class Placement:
    """Where a frame lies on the mirror array. Mirrors outside it are off.

    Attributes
    ----------
    top, left
        The first mirror of pixel (0, 0).
    pitch
        Mirrors per pixel, as (rows, columns).
    """

    top: int
    left: int
    pitch: tuple[int, int]

    def __post_init__(self) -> None:
        if min(self.top, self.left) < 0 or min(self.pitch) < 1:
            raise InputError(f"{self} is off the array; keep `top` and `left` at 0 or more and `pitch` at 1 or more.")

    def region(self, frame_shape: tuple[int, ...], array_shape: tuple[int, int]) -> tuple[slice, slice]:
        """The mirror rows and columns that a frame covers. Raises `InputError` where it does not fit."""
        bottom = self.top + frame_shape[0] * self.pitch[0]
        right = self.left + frame_shape[1] * self.pitch[1]
        if bottom > array_shape[0] or right > array_shape[1]:
            raise InputError(
                f"{frame_shape[0]} x {frame_shape[1]} pixels of {self.pitch[0]} x {self.pitch[1]} mirrors end at "
                f"row {bottom}, column {right} of a {array_shape[0]} x {array_shape[1]} array; "
                "lower the size or the pitch, or move the region."
            )
        return slice(self.top, bottom), slice(self.left, right)


def square_pitch(frame_shape: tuple[int, ...], room: tuple[int, int], array_shape: tuple[int, int]) -> tuple[int, int]:
    """The mirrors of the largest square pixels with which a frame fits so many rows and columns of an array."""
    rows = 2 if array_shape == DLP4500_SHAPE else 1
    columns = min(room[0] // (rows * frame_shape[0]), room[1] // frame_shape[1])
    return (rows * columns, columns) if columns else (1, 1)


def centred(
    frame_shape: tuple[int, ...], array_shape: tuple[int, int], pitch: int | tuple[int, int] | None = None
) -> Placement:
    """Place a frame in the middle of the array, by default at the largest square pitch that fits."""
    height, width = frame_shape[:2]
    if pitch is None:
        pitch = square_pitch(frame_shape, array_shape, array_shape)
    rows, columns = (pitch, pitch) if isinstance(pitch, int) else pitch
    top, left = (array_shape[0] - height * rows) // 2, (array_shape[1] - width * columns) // 2
    placement = Placement(max(top, 0), max(left, 0), (rows, columns))
    placement.region(frame_shape, array_shape)
    return placement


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


class Device(ABC):
    """A device that is left safe by `close`, at the end of a ``with`` block, and when the interpreter exits."""

    identity: dict[str, str]
    """Model, firmware and the like: the same every time that this device is opened."""
    speed_settings: Mapping[str, float] = MappingProxyType({})
    """The settings on which its speed depends, as it filled them in. A dry run gives them to its emulator."""

    rehearsable = True
    """Whether its emulator takes about as long as it does, and so can time a dry run."""
    known_at_a_desk = True
    """Whether the bench file tells enough of it for that. Otherwise a dry run opens it first."""

    _open = False

    def __repr__(self) -> str:
        identity = getattr(self, "identity", {})  # absent if opening failed
        state = "open" if self._open else "closed"
        return f"<{type(self).__name__} {identity}, {state}>"

    @abstractmethod
    def _closing_steps(self) -> list[Callable[[], object]]:
        """What makes the device safe and frees it, in order. Every step is tried, even if an earlier one failed."""

    @contextmanager
    def _opening(self) -> Iterator[None]:
        """Wrap a constructor's conversation with the device, so that a failure there closes it."""
        self._open = True
        exits.register(self.close)
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _require_open(self) -> None:
        if not self._open:
            raise DeviceError(f"This {type(self).__name__} is closed", "open it again")

    def step_aside(self) -> None:  # noqa: B027
        """Uncover the display, so that the user can see a prompt at the terminal. Most devices do nothing."""

    def close(self) -> None:
        """Leave the device safe and free it. Further calls do nothing.

        A failure is raised as `DeviceError`, unless another error is being handled: then it is a note on that one.
        """
        if not self._open:
            return
        pending = sys.exception()
        failures = []
        for step in self._closing_steps():
            try:
                step()
            except Exception as failure:
                failures.append(failure)
        self._open = False
        exits.unregister(self.close)
        if failures:
            error = self._not_left_safe(failures[0])
            if pending is None:
                raise error from failures[0]
            if not isinstance(failures[0], ReplayError):  # a replay has no device to leave unsafe
                pending.add_note(str(error))

    def _not_left_safe(self, cause: Exception) -> DeviceError:
        warning = f"The {type(self).__name__} may not have been left safe"
        if isinstance(cause, CodedlightError) and cause.remedy:
            return DeviceError(f"{warning}: {cause.seen}", cause.remedy)
        return DeviceError(f"{warning}: {str(cause).rstrip('.')}", "check that it has stopped")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Modulator(Device):
    """Shows binary patterns, in blocks of up to `capacity`."""

    shape: tuple[int, int]
    """Rows and columns of mirrors."""
    capacity: int
    """The most patterns in one load."""
    memory = 0
    """How many patterns it can hold, where that is more than its `capacity`."""
    min_dwell_s: float
    leds: tuple[str, ...]
    """The lights that it can switch."""
    sends_triggers = True
    """Whether a trigger goes out with each pattern of a block."""
    refresh_hz = 0.0
    """The rate at which its light flickers, so that a reading should span whole periods; zero for a steady light."""
    latency_s = 0.0
    """From the return of `show` until a reading is fresh."""
    latency_known = True
    """False while `latency_s` is only a guess, which the pipeline then replaces by a measurement."""
    inverts = False
    """Whether `invert` can show the loaded block's complements."""
    shows_grey = False
    """Whether it has `show_grey`."""
    parking_s = 0.0
    """How long `park` takes."""
    only_shape: tuple[int, int] | None = None
    """The `shape` of every such device, if it has but one. A virtual bench gets that many mirrors."""

    def prepare(self, frames: ArrayLike, placement: Placement | None = None) -> object:
        """Turn frames into what `load` sends. Touches no device, so a worker thread may call it.

        Parameters
        ----------
        frames : array, shape (n, height, width)
            Booleans, 0 and 1, or 0 and 255.
        placement : Placement, optional
            By default the centre of the array, at the largest square pitch.
        """
        states = _as_mirror_states(frames)
        if len(states) > self.capacity:
            raise InputError(f"{len(states)} frames exceed the {self.capacity} of one load; split them or use `play`.")
        placement = placement or centred(states.shape[1:], self.shape)
        placement.region(states.shape[1:], self.shape)
        return self._encode(states, placement)

    @abstractmethod
    def _encode(self, frames: NDArray[np.bool_], placement: Placement) -> object:
        """The device's form of frames that are known to fit."""

    @abstractmethod
    def load(self, prepared: object, dwell_s: float, led: str | None = None) -> None:
        """Upload a block of patterns. It replaces the loaded block.

        Parameters
        ----------
        prepared
            What `prepare` returned.
        dwell_s : float
            How long each pattern is shown.
        led : str, optional
            One of `leds`. By default the one in the settings.
        """

    @abstractmethod
    def start(self) -> None:
        """Play the loaded block once, and return at once. Calling it again replays the block without an upload."""

    @abstractmethod
    def wait(self) -> None:
        """Return when the block has played. Raises `DeviceError` if the device reports a fault."""

    @abstractmethod
    def stop(self) -> None:
        """Stop playing. The block stays loaded."""

    @abstractmethod
    def show(
        self, frame: ArrayLike, placement: Placement | None = None, duration_s: float = 10.0, led: str | None = None
    ) -> None:
        """Hold one frame without a trigger, and return at once. It replaces the loaded block.

        Parameters
        ----------
        frame : array, shape (height, width)
        placement, led
            As in `prepare` and `load`.
        duration_s : float
            How long the frame stays.
        """

    def show_grey(
        self, frame: ArrayLike, placement: Placement | None = None, duration_s: float = 10.0, led: str | None = None
    ) -> None:
        """Hold a `frame` of 8-bit values, to which the light need not be in proportion.

        `placement`, `duration_s` and `led` are as in `show`.
        """
        raise DeviceError(f"The {type(self).__name__} has no grey levels", "dither them")

    def invert(self, inverted: bool) -> None:
        """Show the complements of the loaded block, until the next `load`.

        Parameters
        ----------
        inverted : bool
            True flips every mirror, also those outside the frames. False shows the block as it was loaded.
        """
        raise DeviceError(f"The {type(self).__name__} cannot invert its patterns", "load the complements")

    def upload_cost(self, prepared: object) -> tuple[int, float]:
        """Return the bytes and the seconds that `load` needs for the block `prepared`, or zeros if negligible."""
        return 0, 0.0

    def inversion_cost(self, count: int) -> tuple[int, float]:
        """Return the bytes and the seconds that it takes to invert a loaded block of `count` patterns."""
        return 0, 0.0

    @contextmanager
    def whole_memory(self) -> Iterator[None]:
        """Within this ``with`` block `capacity` is all that the device holds, which a film needs."""
        usual = self.capacity
        self.capacity = max(usual, self.memory)
        try:
            yield
        finally:
            self.capacity = usual

    def get_ready(self) -> None:
        """Do now whatever would delay `start`, such as leaving idle mode. Call it before arming a detector."""

    def park(self) -> None:
        """Close the device, and return once its power may be switched off."""
        self.close()

    def play(
        self, frames: ArrayLike, dwell_s: float, placement: Placement | None = None, led: str | None = None
    ) -> None:
        """Show any number of frames once, in order, pausing for each upload. Returns after the last.

        Parameters
        ----------
        frames, placement
            As in `prepare`, but there may be more frames than `capacity`.
        dwell_s, led
            As in `load`.
        """
        states = _as_mirror_states(frames)
        for first in range(0, len(states), self.capacity):
            self.load(self.prepare(states[first : first + self.capacity], placement), dwell_s, led)
            self.start()
            self.wait()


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


def check_range(device: str, name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"`{name}` is {value:g}; the {device} needs {low:g} to {high:g}.")


def microseconds(device: str, name: str, seconds: float, low_s: float, high_s: float) -> int:
    """Check a time and round it up, so that a pattern is never shorter than asked."""
    check_range(device, name, seconds, low_s, high_s)
    return math.ceil(round(seconds * 1e6, 3))


def _as_mirror_states(frames: ArrayLike) -> NDArray[np.bool_]:
    values = np.asarray(frames)
    if values.ndim != 3 or values.size == 0:
        raise InputError(f"Frames have shape {values.shape}; give (count, height, width), none of them zero.")
    if values.dtype == np.bool_:
        return values
    if values.dtype.kind in "iuf":
        states = values != 0
        on = values.max()
        one_on_value = on in (1, 255) and np.array_equal(values == on, states)
        if one_on_value or not states.any():
            return states
    raise InputError("Frames hold values that are not mirror states; give booleans, 0 and 1, or 0 and 255.")
