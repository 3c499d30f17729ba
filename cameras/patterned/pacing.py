"""The two ways to keep readings in step with patterns: by a trigger line, or by the computer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.counting import ENOUGH_PHOTONS, Counting
from codedlight.cameras.latency import LONGEST_S, check_latency, follows_at_once, measure_latency
from codedlight.config.schema import Timing
from codedlight.drivers.contracts import Clock, Detector, Modulator, Placement, Readings
from codedlight.errors import ClippingError, TriggerError
from codedlight.progress import Progress, quietly
from codedlight.readings import joined

T = TypeVar("T")
COLOURS = ("red", "green", "blue")
_FAINT_REPEATS = 16  # readings, from which a counter's light is estimated
_SLACK_S = 5.0  # how much longer than a reading should take a pattern is held


def joined_readings(parts: Sequence[Readings]) -> Readings:
    return type(parts[0])(**joined([vars(part) for part in parts]))


def retried(attempt: Callable[[], T], retries: int, *faults: type[Exception]) -> T:
    """Make an `attempt`, and up to so many `retries` after any of these `faults`. The last fault is raised."""
    for _ in range(retries):
        with suppress(*faults):
            return attempt()
    return attempt()


def reading_s(detector: Detector, timing: Timing) -> float:
    """The time that one reading takes. The dwell of a self-paced detector leaves its samples out."""
    return max(timing.dwell_s or 0, timing.settle_s + timing.samples * detector.sample_s * detector.self_paced)


def require_unclipped(readings: Readings, detector: Detector, inverted: bool = False) -> Readings:
    """With an `inverted` amplifier, too much light reads zero."""
    past = readings.floored if inverted else readings.clipped
    if past.any():
        count = len(readings.values)
        clipped = int(past.reshape(count, -1).any(1).sum())
        found = f"{clipped} of {count} readings clip" if count > 1 else "A reading clips"
        lower = "`exposure_s`" if detector.exposure_s else "the gain"
        top = f"full scale of {detector.full_scale:g}" if detector.full_scale else "upper limit"
        limit = "zero" if inverted else f"the detector's {top}"
        raise ClippingError(f"{found} at {limit}", f"dim the light or lower {lower}")
    return readings


def _require_regular(times_s: NDArray[np.float64]) -> None:
    """A lost trigger and a false one leave the count right, but shift the readings between them by one pattern."""
    steps_s = np.diff(times_s)
    if len(steps_s) <= 2:
        return
    usual_s = np.median(steps_s)
    odd = np.count_nonzero(np.abs(steps_s - usual_s) > 0.4 * usual_s)
    if odd:
        raise TriggerError(
            f"{odd} triggers came out of step, though their number is right",
            "the trigger line loses some and picks up others, so shorten or shield it and check its ground",
        )


@dataclass
class Pacing(ABC):
    """To show a block, call `prepare` on any thread, then `load`, then `play` as often as needed."""

    modulator: Modulator
    detector: Detector
    placement: Placement
    shape: tuple[int, int]
    clock: Clock
    progress: Progress = quietly
    counting: Counting | None = None
    _block: Any = field(init=False)
    _timing: Timing = field(init=False)
    _led: str | None = field(init=False)

    def placed(self, frames: NDArray[np.bool_]) -> Placement:
        """Frames cover the region, also where they cut each of its pixels into cells."""
        rows, columns = np.multiply(self.placement.pitch, self.shape) // frames.shape[-2:]
        return replace(self.placement, pitch=(int(rows), int(columns)))

    @abstractmethod
    def prepare(self, frames: NDArray[np.bool_]) -> object: ...

    def load(self, prepared: object, timing: Timing, led: str | None) -> None:
        self._block = prepared
        self._timing = timing
        self._led = led

    @abstractmethod
    def play(self) -> Readings:
        """Return one reading for each frame, or raise `TriggerError`."""


class Triggered(Pacing):
    """The modulator plays the block by itself, and triggers the detector."""

    def prepare(self, frames: NDArray[np.bool_]) -> object:
        return len(frames), self.modulator.prepare(frames, self.placed(frames))

    def load(self, prepared: object, timing: Timing, led: str | None) -> None:
        super().load(prepared, timing, led)
        assert timing.dwell_s is not None
        self.modulator.load(self._block[1], timing.dwell_s, led)

    def play(self) -> Readings:
        self.progress(0, self._block[0])
        self.detector.arm(self._block[0], self._timing.settle_s, self._timing.samples, self._timing.dwell_s)
        self.modulator.start()
        try:
            readings = self.detector.collect()
        except TriggerError:
            self.modulator.wait()  # a fault of the modulator explains missing triggers, so it is raised first
            raise
        self.modulator.wait()
        _require_regular(readings.times_s)
        return readings


class Stepped(Pacing):
    """Each frame is shown, waited for and read in turn. Before the first, a screen's latency is measured or checked."""

    _latency_tested = False

    def prepare(self, frames: NDArray[np.bool_]) -> object:
        return frames

    def play(self) -> Readings:
        if (self.modulator.refresh_hz or not self.modulator.latency_known) and not self._latency_tested:
            self._test_latency()
        taken = []
        for done, frame in enumerate(self._block):
            self.progress(done, len(self._block))
            taken.append(self._step(frame))
        times_s, steps = zip(*taken, strict=True)
        self.modulator.stop()
        return replace(joined_readings(steps), times_s=np.array(times_s) - times_s[0])

    def _step(self, frame: NDArray[np.bool_]) -> tuple[float, Readings]:
        timing = self._timing
        latency_s = self.modulator.latency_s
        assert timing.dwell_s is not None
        hold_s = latency_s + 3 * reading_s(self.detector, timing) + _SLACK_S
        show = self.modulator.show if frame.dtype == np.bool_ else self.modulator.show_grey
        show(frame, self.placed(frame), hold_s, self._led)
        shown_s = self.clock.now()
        self.clock.sleep(latency_s + timing.settle_s)
        reading = self._take()
        if self.clock.now() > shown_s + hold_s:
            raise TriggerError(
                f"A reading took {self.clock.now() - shown_s:.3g} s, by when its pattern may have ended",
                "check the detector's cable, and keep the computer awake",
            )
        self.clock.sleep(shown_s + latency_s + timing.dwell_s - self.clock.now())
        return shown_s, reading

    def _take(self) -> Readings:
        """A slow block is not worth finishing once a reading has clipped."""
        return require_unclipped(self.detector.take(self._timing.samples), self.detector)

    def _test_latency(self) -> None:
        """Where colours take turns, flash in the brightest: the sample may be black in one, and white might clip."""

        def show(led: str | None, white: bool) -> None:
            self.modulator.show(np.full(self.shape, white), self.placement, 30 * LONGEST_S, led)

        def level() -> float:
            return float(np.mean([self._take().values for _ in range(repeats)]))

        def brightness(led: str | None) -> float:
            show(led, True)
            self.clock.sleep(LONGEST_S)
            return level()

        repeats = 1
        led = self._led and max(COLOURS, key=brightness)
        if self.counting:  # in faint light, one reading cannot tell white from black
            repeats = _FAINT_REPEATS
            photons = brightness(led) * math.prod(self.detector.reading_shape) / self.counting.photon
            repeats = min(math.ceil(ENOUGH_PHOTONS / max(photons, 1e-9)), ENOUGH_PHOTONS)
        if self.modulator.latency_known:
            check_latency(partial(show, led), level, self.clock, self.modulator.latency_s)
        elif not self.modulator.refresh_hz and follows_at_once(partial(show, led), level, self.clock):
            self.modulator.latency_s = 0.0
        else:
            hidden_s = (repeats - 1) * self._timing.samples * self.detector.sample_s / 4  # by a long look
            latency_s = measure_latency(partial(show, led), level, self.clock, self.detector.jitter_s)
            self.modulator.latency_s = latency_s + hidden_s
        self.modulator.latency_known = True
        self._latency_tested = True
