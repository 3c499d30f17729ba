"""The live view of the cameras that read a detector behind patterns."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.cameras import AlignmentPattern, LevelHistory, LiveUpdate, LiveView, Meter
from codedlight.cameras.live import alignment_pattern, range_above, sizes_for
from codedlight.cameras.patterned.blocks import with_complements
from codedlight.cameras.patterned.camera import PatternedCamera
from codedlight.cameras.patterned.camera_detector import CameraDetector
from codedlight.cameras.patterned.light_span import LightSpan, span_frames
from codedlight.cameras.patterned.pacing import joined_readings
from codedlight.cameras.patterned.rig import Rig
from codedlight.cameras.vocabulary import reading_unit_of
from codedlight.config.schema import Timing
from codedlight.drivers.contracts import Readings
from codedlight.formats import Calibration
from codedlight.patterns import HadamardPatterns
from codedlight.progress import Progress
from codedlight.readings import OFF, ON, ReadingTable, Values, mean_levels
from codedlight.reconstruction import operators
from codedlight.reconstruction.inverse_problem import InverseProblem

PatternedT = TypeVar("PatternedT", bound=PatternedCamera[Any])
PREVIEW_RATIO = 0.25
_SIZES = (16, 32, 64, 128)
_HOLD_S = 3.0  # the least between two measurements of all on and all off
_HOLD_READINGS = 24
_STEP_S = 0.1
_MAINS_PERIOD_S = 0.02
_SPARE_S = 5.0  # by which a pattern outlasts its use
_LOAD_S = 1.0
_LEAST_PAIRS = 4
_REFERENCES = np.array([False, True, False])  # the first takes the transient after an upload
_TESTED_BELOW_S = 0.05  # with a longer dwell, the quick test would outlast many previews
_LINE_POINTS = 512
_HELD = "The pattern on the modulator"

PosePreview = Callable[[Values, Values, float], InverseProblem]
"""Is given the pair differences, the light (all on less all off) and the noise of one difference."""


def _enlarged(masks: NDArray[np.bool_], pitch: list[int], shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The references, and then each mask and its complement, on cells of `pitch` pixels."""
    references = np.broadcast_to(_REFERENCES[:, None, None], (3, *masks.shape[1:]))
    cells = np.concatenate([references, with_complements(masks)])
    frames = cells.repeat(pitch[0], 1).repeat(pitch[1], 2)
    return np.pad(frames, ((0, 0), (0, shape[0] - frames.shape[1]), (0, shape[1] - frames.shape[2])))


def _thinned(line: Values) -> Values:
    """Average neighbouring points, until the page needs no fewer."""
    return np.array([part.mean() for part in np.array_split(line, _LINE_POINTS) if part.size])


class PatternedView(LiveView[PatternedT]):
    """The preview shows coarse Walsh pairs, on cells of several pixels. Colours in turn are previewed in green."""

    preview_samples = 8

    def __init__(self, camera: PatternedT, calibration: Calibration | None) -> None:
        super().__init__(camera, calibration)
        self.rig: Rig = camera.rig
        self.sizes = sizes_for(self.rig.shape, _SIZES)
        self._unit = reading_unit_of(self.rig.detector.identity)
        self._channel = self.rig.middle_channel
        timing = self.rig.timing
        self._timing = Timing(settle_s=timing.settle_s, samples=min(timing.samples, self.preview_samples))
        self._dwell_s = self.rig.timed(self._timing).dwell_s or 0.0
        self._hold_s = max(_HOLD_S, _HOLD_READINGS * self._dwell_s)

    def follow(self, progress: Progress) -> None:
        self.rig.progress = progress

    def aligning(self, pattern: AlignmentPattern) -> Iterator[LiveUpdate]:
        clock = self.camera.clock
        mask = alignment_pattern(pattern, self.rig.shape)
        history = LevelHistory()
        curved = isinstance(self.rig.detector, CameraDetector)  # by its tone curve; its pixels tell when they clip
        while True:
            span = self._measure_span()
            saturated = span.at_end or (span.bent and not curved)
            levels = {"on": span.on, "off": span.off}
            self._hold(mask)
            held_s = clock.now()
            while clock.now() < held_s + self._hold_s:
                taken = self._read_for(_STEP_S)
                readings = span.upright(taken.values)
                for time_s, level in zip(taken.times_s, mean_levels(readings), strict=True):
                    history.add(time_s, level)
                if pattern in levels:
                    levels[pattern] = float(readings.mean())
                meter = self._meter(readings, levels["on"], levels["off"], history.times, history.levels)
                yield LiveUpdate(replace(meter, saturated=saturated, steady=True), mask, _HELD)

    def previewing(self, size: int) -> Iterator[LiveUpdate]:
        rig = self.rig
        cell = math.ceil(max(self.rig.shape) / size)
        pitch = [min(cell, side) for side in rig.shape]
        grid = (rig.shape[0] // pitch[0], rig.shape[1] // pitch[1])
        patterns, pose = self.preview_of(grid, pitch[1])
        differences = np.zeros((len(patterns), *rig.detector.reading_shape))
        each_s = rig.pace_s if rig.streamed else self._dwell_s + rig.modulator.latency_s
        pairs = min(max(_LOAD_S / (2 * each_s), _LEAST_PAIRS), (rig.capacity - len(_REFERENCES)) // 2)
        if each_s < _TESTED_BELOW_S:
            rig.quick_test([self._channel])
        else:
            rig.detector.survey()
        blocks = np.array_split(np.arange(len(patterns)), math.ceil(len(patterns) / pairs))
        for numbers in cycle(blocks):
            masks = np.broadcast_to(patterns.frames(numbers), (len(numbers), *grid))
            taken = rig.take(_enlarged(masks, pitch, rig.shape), self._channel, self._timing)
            _, on, off = taken.values[:3]
            shown = taken.values[3:]
            differences[numbers] = shown[::2] - shown[1::2]
            noise = float(np.sqrt(np.mean(np.var(shown[::2] + shown[1::2], axis=0))))  # pairs add up to the same light
            meter = self._meter(on[None], float(on.mean()), float(off.mean()), taken.times_s[3:], mean_levels(shown))
            yield LiveUpdate(meter, pose=partial(pose, differences.copy(), on - off, noise))

    def preview_of(self, grid: tuple[int, int], cell_width: int) -> tuple[HadamardPatterns, PosePreview]:
        """Return the patterns of a preview on this grid, and the function that makes a problem of their readings."""
        patterns = HadamardPatterns.make(grid, None)
        patterns = patterns.take(slice(math.ceil(PREVIEW_RATIO * len(patterns))))
        colour = self.rig.detector.channels.kind == "rgb"
        operator = operators.Hadamard.from_patterns(patterns, 3 if colour else None)

        def pose(differences: NDArray[Any], light: NDArray[Any], noise: float) -> InverseProblem:
            if colour:
                return InverseProblem(differences, operator, noise)
            channels = differences.reshape(len(differences), -1)
            return InverseProblem(channels.mean(1), operator, noise / math.sqrt(channels.shape[1]))

        return patterns, pose

    def meter_of(self, block: ReadingTable) -> Meter:
        straight = replace(block, readings=self.rig.upright(self._linear(block.readings)))[block.inverted == 0]
        lit, dark = (straight.readings[straight.pattern == kind] for kind in (ON, OFF))
        shown = straight[straight.pattern >= 0]
        return self._meter(lit, lit.mean(), dark.mean(), shown.times_s, mean_levels(shown.readings))

    def _meter(self, readings: Values, on: float, off: float, times_s: ArrayLike, levels: ArrayLike) -> Meter:
        detector = self.rig.detector
        line = _thinned(readings.mean(0)) if detector.channels.is_profile else None
        history = np.array(times_s), np.array(levels)
        between = ("all on", "all off")
        top = float(self._linear(np.array(detector.full_scale))) or range_above(max(readings.max(), on))
        meter = Meter(readings.mean(), readings.max(), top, on, off, between, *history, self._unit)
        meter = replace(meter, line=line, steady=False)
        wavelengths_nm = detector.channels.wavelengths_nm
        return meter if wavelengths_nm is None else replace(meter, line_nm=_thinned(np.array(wavelengths_nm)))

    def _hold(self, mask: NDArray[np.bool_]) -> None:
        rig = self.rig
        wait_s = rig.modulator.latency_s + rig.timing.settle_s
        rig.modulator.show(
            mask, rig.placement, wait_s + self._hold_s + self._dwell_s + _SPARE_S, rig.led(self._channel)
        )
        self.camera.clock.sleep(wait_s)

    def _read_for(self, seconds: float, least: int = 1) -> Readings:
        """Take one untriggered reading after another, each with its time on the bench's clock."""
        clock = self.camera.clock
        until_s = clock.now() + seconds
        parts: list[Readings] = []
        while len(parts) < least or clock.now() < until_s:
            time_s = clock.now()
            parts.append(replace(self.rig.detector.take(), times_s=np.array([time_s])))
        taken = joined_readings(parts)
        return replace(taken, values=self._linear(taken.values))

    def _linear(self, values: Values) -> Values:
        """Undo a counter's dead time, as a preview and a capture do."""
        counting = self.rig.readout.counting
        return counting.undone(values) if counting else values

    def _measure_span(self) -> LightSpan:
        least = 1 if self.rig.detector.channels.is_profile else 2  # a mean of many pixels has little noise to measure
        readings = []
        for mask in span_frames(self.rig.shape):
            self._hold(mask)
            readings.append(self._read_for(_MAINS_PERIOD_S, least))
        return LightSpan.of(readings, self.rig.detector.full_scale, self.rig.step)
