"""Pacing by video: each frame of the display carries up to 21 patterns, and nothing is uploaded."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.corrections.references import resolution
from codedlight.cameras.patterned import plane_order
from codedlight.cameras.patterned.markers import SIGMAS, Frames, Layout, require_contrast
from codedlight.cameras.patterned.pacing import Pacing, joined_readings, require_unclipped, retried
from codedlight.cameras.patterned.plane_order import PlaneOrder
from codedlight.config.schema import Timing
from codedlight.drivers.contracts import Detector, Modulator, Placement, Readings
from codedlight.drivers.video import VideoDmd
from codedlight.errors import CaptureError, ConfigError, TriggerError
from codedlight.findings import Finding
from codedlight.readings import Values, mean_levels

FEWEST_PLANES = 8  # a padded frame then has room for one pattern
_LONGEST_DELAY_S = 0.5  # from a window to the mirrors
_MOST_BYTES = 2**27  # of the frames of one block
_FEWEST_FRAMES = 400  # in a block, however large they are
_FRUITLESS_PLAYS = 6  # in a row, after which the missing frames are given up
_LARGEST_CARRY_OVER = 0.1  # padding leaves its square
_STEP_INSTEAD = "set `modulator.stream: false` to show one pattern at a time"
_SHOWN_AGAIN = Finding(
    "video",
    "corrected",
    "Some video frames were dropped or torn. Their patterns were shown again.",
    "If that costs much time, close other programs and turn on vertical sync.",
)


def streams(modulator: Modulator, detector: Detector) -> bool:
    """Return whether these devices stream. A detector without a trigger input is shown one pattern at a time."""
    if not (isinstance(modulator, VideoDmd) and modulator.settings.stream and detector.takes_triggers):
        return False
    if not detector.listens:
        raise ConfigError(
            "This detector cannot follow a video stream, whose triggers never end",
            f"use `ni-daqmx` or `ni-counter`, or {_STEP_INSTEAD}",
        )
    if detector.shortest_pulse_s > modulator.trigger_gap_s:
        raise ConfigError(
            f"The board's trigger is low for only {modulator.trigger_gap_s * 1e6:g} µs, which this detector would miss",
            f"use a device that can retrigger, or {_STEP_INSTEAD}",
        )
    return True


def streamed_capacity(modulator: Modulator, shape: tuple[int, int]) -> int:
    """Return the most frames of this `shape` in a block."""
    return min(modulator.capacity, max(_MOST_BYTES // math.prod(shape), _FEWEST_FRAMES))


def fits_a_frame(modulator: Modulator, detector: Detector, timing: Timing) -> bool:
    """Return whether a frame has room for its markers and a pattern, at this `timing`."""
    assert isinstance(modulator, VideoDmd)
    return _needed_s(detector, timing) <= modulator.dwell_with(FEWEST_PLANES)


def _needed_s(detector: Detector, timing: Timing) -> float:
    return max(detector.dwell_for(timing.settle_s, timing.samples), timing.dwell_s or 0.0)


def streamed_timing(modulator: Modulator, detector: Detector, timing: Timing) -> Timing:
    """Give a frame as many planes as the detector keeps up with. The dwell grows until they fill it."""
    assert isinstance(modulator, VideoDmd)
    needed_s = _needed_s(detector, timing)
    if not fits_a_frame(modulator, detector, timing):
        raise ConfigError(
            f"A reading needs {needed_s:g} s, and video at {modulator.refresh_hz:g} Hz leaves it at most "
            f"{modulator.dwell_with(FEWEST_PLANES):g} s",
            f"lower `timing.settle_s`, `timing.samples`, `timing.dwell_s` or the exposure, or {_STEP_INSTEAD}",
        )
    return timing.model_copy(update={"dwell_s": modulator.dwell_with(modulator.planes_for(needed_s))})


@dataclass
class Streamed(Pacing):
    """The board plays whichever frame it has, and triggers without end. Markers say which frame that was.

    The order of the planes is measured before the first block. Frames that did not arrive whole are shown again after
    the others, so the readings are in the order of the block, and their times need not be.

    Attributes
    ----------
    usual : Timing
        The bench's own, at which the order is measured.
    record : callable
        Is given each finding.
    """

    modulator: VideoDmd
    usual: Timing = field(kw_only=True)
    record: Callable[[Finding], object] = field(kw_only=True)
    _order: PlaneOrder | None = field(default=None, init=False)

    @property
    def pace_s(self) -> float:
        """The mean time from one pattern to the next."""
        return 1 / (self.modulator.refresh_hz * self._layout(self.usual).room)

    def prepare(self, frames: NDArray[np.bool_]) -> object:
        return frames

    def play(self) -> Readings:
        frames = self._block
        self.progress(0, len(frames))
        if all(np.array_equal(frame, frames[0]) for frame in frames):
            return self._held(frames[0], len(frames))
        if self._order is None:
            self._order = retried(self._tested_order, self.usual.retries, TriggerError)
        began_s = self.clock.now()
        parts = []
        source = np.full(len(frames), -1)  # the row of the joined parts that holds each pattern's reading
        rows = fruitless = 0
        while len(wanted := _with_partners(frames, source < 0)):
            offset_s = self.clock.now() - began_s
            readings, places = self._numbered(wanted)
            parts.append(replace(readings, times_s=readings.times_s + offset_s))
            missing = np.count_nonzero(source < 0)
            source[wanted] = np.where(places < 0, source[wanted], rows + places)
            rows += len(readings.values)
            fruitless = fruitless + 1 if np.count_nonzero(source < 0) == missing else 0
            if fruitless > _FRUITLESS_PLAYS:
                raise TriggerError(
                    "No video frame arrives whole",
                    "turn on vertical sync for the board's display, and run `codedlight check` on the light",
                    code="video",
                )
        if len(parts) > 1:
            self.record(_SHOWN_AGAIN)
        return _rows(joined_readings(parts), source)

    def _layout(self, timing: Timing) -> Layout:
        """No more planes are used than were measured. Padding pays where a marker would add to the noise."""
        planes = self.modulator.planes_for(max(timing.dwell_s or 0.0, self.usual.dwell_s or 0.0))
        settled = timing.settle_s >= self.usual.settle_s
        order = self._order
        lingers = order is not None and order.carry_over * abs(order.light) > SIGMAS / 2 * order.noise
        return Layout(planes, lingers or not settled, settled)

    def _held(self, frame: NDArray[np.bool_], count: int) -> Readings:
        """Frames that are all alike need no numbers, and so no light."""
        planes = self._layout(self._timing).planes
        self._hold(frame * plane_order.TEST_PIXELS[0], self.placed(frame), planes)
        with self._listening(planes, math.ceil(count / planes), self._timing):
            return _rows(self.detector.heard(count), np.arange(count))

    def _hold(self, pixels: NDArray[np.uint32], placement: Placement, planes: int) -> None:
        """Return once this picture has reached the mirrors."""
        self.modulator.run(planes, self.modulator.latency_s, self._led)
        self.modulator.present(pixels, placement)
        self.clock.sleep(self.modulator.latency_s)
        self.modulator.stop()

    def _tested_order(self) -> PlaneOrder:
        planes = self._layout(self.usual).planes
        pictures = plane_order.TEST_PIXELS.repeat(2)[:-1, None, None]  # each twice, so that a lost frame does no harm
        whole = self.placed(np.ones((1, 1), np.bool_))
        if not self.modulator.holds(pictures[-1], whole):
            self._hold(pictures[-1], whole, planes)
        readings, late = self._shown(pictures, len(pictures), whole, planes, self.usual, plane_order.has_ended)
        step = resolution(self.detector.full_scale, self.detector.measured_step) / math.sqrt(12)
        order = plane_order.plane_order(_levels(readings, planes), step)
        if order.carry_over > _LARGEST_CARRY_OVER:
            raise CaptureError(
                f"The detector has not settled when it is read: {order.carry_over:.0%} of each reading is left from "
                "the plane before, which would blur the video's markers",
                f"raise `timing.settle_s` from {self.usual.settle_s:g}",
                code="settling",
            )
        self.modulator.latency_s = (late + 1) / self.modulator.refresh_hz
        return order

    def _numbered(self, wanted: NDArray[np.intp]) -> tuple[Readings, NDArray[np.intp]]:
        """Show the `wanted` patterns once. Return all readings, and the place of each pattern among them, or -1."""
        assert self._order is not None
        order = self._order
        frames = self._block
        layout = self._layout(self._timing)
        weights = np.uint32(1) << order.bits.astype(np.uint32)
        groups = _in_frames(wanted, layout)
        placement = self.placed(frames)
        rest = np.full(frames.shape[1:], weights[: layout.markers.stop].sum(), np.uint32)

        def pictures() -> Iterator[NDArray[np.uint32]]:
            for number, group in enumerate(groups):
                pixels = np.full_like(rest, weights[: layout.markers.stop][layout.marks(number)].sum())
                shown = [max(group[0] - 1, 0), *group] if layout.padded else group
                for weight, index in zip(weights[layout.markers.stop :], shown, strict=False):
                    pixels |= frames[index] * weight
                yield pixels
            yield rest

        def seen(levels: Values) -> Frames:
            return Frames(np.sign(order.light) * levels, layout)

        def has_ended(levels: Values) -> bool:
            found = seen(levels)
            return found.at_rest and not found.resting.all()

        if not self.modulator.holds(rest, placement):
            self._hold(rest, placement, layout.planes)
        readings, _ = self._shown(pictures(), len(groups) + 1, placement, layout.planes, self._timing, has_ended)
        require_unclipped(readings, self.detector, order.light < 0)
        levels = _levels(readings, layout.planes)
        found = seen(levels)
        noise = order.noise * math.sqrt(max(self.usual.samples / self._timing.samples, 1))
        require_contrast(float(np.ptp(levels[-1])), noise)
        if not found.at_rest:
            raise TriggerError(
                "The triggers fell out of step with the video frames",
                "the trigger line loses some or picks up others, so shorten or shield it and check its ground",
            )
        whole = found.whole(noise, order.carry_over) & _evenly_timed(readings, layout.planes)
        firsts = found.find(len(groups), whole)
        places = [
            np.where(first < 0, -1, first * layout.planes + layout.first_pattern + np.arange(len(group)))
            for first, group in zip(firsts, groups, strict=True)
        ]
        return readings, np.concatenate(places)

    def _shown(
        self,
        pictures: Iterable[NDArray[np.uint32]],
        count: int,
        placement: Placement,
        planes: int,
        timing: Timing,
        has_ended: Callable[[Values], bool],
    ) -> tuple[Readings, int]:
        """Present `count` pictures, and listen until the last has been seen or is overdue.

        Returns the readings, and by how many frames the last picture was late at most.
        """
        refresh_hz = self.modulator.refresh_hz
        with self._listening(planes, count, timing):
            began_s = self.clock.now()
            for pixels in pictures:
                self.modulator.present(pixels, placement)
            presented = math.floor((self.clock.now() - began_s) * refresh_hz)
            frames = presented
            while True:
                readings = self.detector.heard((frames + 1) * planes)
                frames = len(readings.values) // planes
                if has_ended(_levels(readings, planes)) or frames > presented + _LONGEST_DELAY_S * refresh_hz:
                    return readings, frames - presented

    @contextmanager
    def _listening(self, planes: int, frames: int, timing: Timing) -> Iterator[None]:
        """Arm the detector and then start the board, so that the first trigger is that of a frame's first plane."""
        modulator = self.modulator
        frames = 2 * frames + math.ceil(2 * _LONGEST_DELAY_S * modulator.refresh_hz)  # every frame may be repeated
        modulator.stop()
        self.detector.arm(frames * planes, timing.settle_s, timing.samples, modulator.dwell_with(planes))
        try:
            modulator.run(planes, frames / modulator.refresh_hz, self._led)
            yield
        finally:
            self.detector.disarm()
            modulator.stop()
            modulator.require_sound()  # a fault of the board explains missing triggers, so it is raised in their place


def _levels(readings: Readings, planes: int) -> Values:
    levels = mean_levels(readings.values)
    return levels[: len(levels) // planes * planes].reshape(-1, planes)


def _evenly_timed(readings: Readings, planes: int) -> NDArray[np.bool_]:
    """A lost trigger and a false one within a frame leave its markers right. Only their times can show them."""
    times_s = readings.times_s[: len(readings.times_s) // planes * planes]
    steps_s = np.diff(times_s.reshape(-1, planes))
    return np.asarray((np.abs(steps_s / np.median(steps_s) - 1) < 0.4).all(1))


def _rows(readings: Readings, rows: NDArray[np.intp]) -> Readings:
    chosen = type(readings)(**{name: column[rows] for name, column in vars(readings).items()})
    return replace(chosen, times_s=chosen.times_s - chosen.times_s.min())


def _with_partners(frames: NDArray[np.bool_], missing: NDArray[np.bool_]) -> NDArray[np.intp]:
    """A pattern and its complement are read together, so that drift still cancels between them."""
    wanted = missing.copy()
    for edge in np.flatnonzero(missing[1:] != missing[:-1]):
        if np.array_equal(frames[edge], ~frames[edge + 1]):
            wanted[edge : edge + 2] = True
    return np.flatnonzero(wanted)


def _in_frames(wanted: NDArray[np.intp], layout: Layout) -> list[NDArray[np.intp]]:
    """In a padded frame each pattern follows the one that precedes it in its block, so a gap starts a new frame."""
    runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1) if layout.padded else [wanted]
    return [run[first : first + layout.room] for run in runs for first in range(0, len(run), layout.room)]
