"""The live view of the cameras that read a detector behind patterns."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.line import even_columns
from codedlight.config.schema import Timing
from codedlight.patterns import HadamardPatterns
from codedlight.pipeline.live.signals import Meter, Pattern, alignment_pattern
from codedlight.pipeline.live.source import Glance, Source, Trace
from codedlight.pipeline.live.viewer import Frame
from codedlight.pipeline.patterned.pacing import COLOURS
from codedlight.pipeline.patterned.references import trace
from codedlight.pipeline.patterned.rig import Rig
from codedlight.pipeline.patterned.schedule import OFF, ON
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.journal import Arrays
from codedlight.reconstruction import operators

PREVIEW_RATIO = 0.25
_SIZES = (16, 32, 64, 128)
_HOLD_S, _HOLD_READINGS = 3.0, 24  # the least between two measurements of all on and all off
_STEP_S = 0.1
_SPARE_S = 5.0  # by which a pattern outlasts its use
_LOAD_S, _LEAST_PAIRS = 1.0, 4
_REFERENCES = np.array([False, True, False])  # the first takes the transient after an upload
_TESTED_BELOW_S = 0.05  # with a longer dwell, the quick test would outlast many previews
_LINE_POINTS = 512

Framer = Callable[[NDArray[Any], NDArray[Any], float], Frame]
"""Makes a frame of the pair differences, the light (all on less all off) and the noise of one difference."""


def _enlarged(masks: NDArray[np.bool_], pitch: list[int], shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The references, and then each mask and its complement, on cells of `pitch` pixels."""
    cells = np.stack([masks, ~masks], 1).reshape(-1, *masks.shape[1:])
    cells = np.concatenate([np.broadcast_to(_REFERENCES[:, None, None], (3, *masks.shape[1:])), cells])
    frames = cells.repeat(pitch[0], 1).repeat(pitch[1], 2)
    return np.pad(frames, ((0, 0), (0, shape[0] - frames.shape[1]), (0, shape[1] - frames.shape[2])))


class SinglePixel(Source):
    """The preview shows coarse Walsh pairs, on cells of several pixels. Colours in turn are previewed in green."""

    preview_samples = 8

    def __init__(self, camera: Any, calibration: Calibration | None) -> None:
        super().__init__(camera, calibration)
        self.rig: Rig = camera.rig
        self.sizes = tuple(size for size in _SIZES if size < 2 * max(self.rig.shape)) or _SIZES[:1]
        self._channel = 1 if self.rig.passes == 3 else 0
        timing = self.rig.timing
        self._timing = Timing(settle_s=timing.settle_s, samples=min(timing.samples, self.preview_samples))
        self._dwell_s = self.rig.timed(self._timing).dwell_s or 0.0
        self._hold_s = max(_HOLD_S, _HOLD_READINGS * self._dwell_s)

    def aligning(self, pattern: Pattern) -> Iterator[Glance]:
        clock, history = self.camera.clock, Trace()
        while True:
            levels = {name: self._level_of(name) for name in ("off", "on")}
            mask = self._hold(pattern)
            held_s = clock.now()
            while (step_s := clock.now()) < held_s + self._hold_s:
                readings: list[NDArray[Any]] = []
                while not readings or clock.now() < step_s + _STEP_S:
                    time_s = clock.now()
                    readings.append(self.rig.detector.take().values[0])
                    history.add(time_s, readings[-1].mean())
                if pattern in levels:
                    levels[pattern] = float(np.mean(readings))
                meter = self._meter(np.array(readings), levels["on"], levels["off"], *history.arrays())
                yield Glance(meter, mask, "The pattern on the modulator")

    def previewing(self, size: int) -> Iterator[Glance]:
        rig, cell = self.rig, math.ceil(max(self.rig.shape) / size)
        pitch = [min(cell, side) for side in rig.shape]
        grid = (rig.shape[0] // pitch[0], rig.shape[1] // pitch[1])
        patterns, framer = self.preview_of(grid, pitch[1])
        differences, each_s = (
            np.zeros((len(patterns), *rig.detector.reading_shape)),
            self._dwell_s + rig.modulator.latency_s,
        )
        pairs = min(max(_LOAD_S / (2 * each_s), _LEAST_PAIRS), (rig.capacity - len(_REFERENCES)) // 2)
        if each_s < _TESTED_BELOW_S:
            rig.quick_test([self._channel])
        for numbers in cycle(np.array_split(np.arange(len(patterns)), math.ceil(len(patterns) / pairs))):
            masks = np.broadcast_to(patterns.frames(numbers), (len(numbers), *grid))
            taken = rig.take(_enlarged(masks, pitch, rig.shape), self._channel, self._timing)
            on, off, shown = taken.values[1], taken.values[2], taken.values[3:]
            differences[numbers] = shown[::2] - shown[1::2]
            noise = float(np.sqrt(np.mean(np.var(shown[::2] + shown[1::2], axis=0))))  # pairs add up to the same light
            meter = self._meter(on[None], float(on.mean()), float(off.mean()), taken.times_s[3:], trace(shown))
            yield Glance(meter, frame=partial(framer, differences.copy(), on - off, noise))

    def preview_of(self, grid: tuple[int, int], cell_width: int) -> tuple[HadamardPatterns, Framer]:
        """The patterns of a preview on this grid of cells, and what makes a frame of their readings."""
        patterns = HadamardPatterns.make(grid, None)
        patterns = patterns.take(slice(math.ceil(PREVIEW_RATIO * len(patterns))))
        colour = self.rig.detector.reading_shape == (3,)
        operator = operators.Hadamard.from_patterns(patterns, 3 if colour else None)

        def framer(differences: NDArray[Any], light: NDArray[Any], noise: float) -> Frame:
            if colour:
                return Frame(differences, operator, noise)
            channels = differences.reshape(len(differences), -1)
            return Frame(channels.mean(1), operator, noise / math.sqrt(channels.shape[1]))

        return patterns, framer

    def meter_of(self, block: Arrays) -> Meter:
        straight = block.get("inverted", 0 * block["pattern"]) == 0
        readings, pattern, times_s = (block[name][straight] for name in ("readings", "pattern", "times_s"))
        levels = trace(readings)
        on, off = (float(levels[pattern == kind].mean()) for kind in (ON, OFF))
        return self._meter(readings[pattern == ON], on, off, times_s[pattern >= 0], levels[pattern >= 0])

    def _meter(self, readings: NDArray[Any], on: float, off: float, times: NDArray[Any], levels: NDArray[Any]) -> Meter:
        line = None
        if readings[0].size > 3:
            line = np.array([part.mean() for part in np.array_split(readings.mean(0), _LINE_POINTS) if part.size])
        level, peak, full_scale = float(readings.mean()), float(readings.max()), self.rig.detector.full_scale
        return Meter(level, peak, full_scale, on, off, ("all on", "all off"), times, levels, line=line)

    def _hold(self, pattern: Pattern) -> NDArray[np.bool_]:
        rig, mask = self.rig, alignment_pattern(pattern, self.rig.shape)
        wait_s = rig.modulator.latency_s + rig.timing.settle_s
        led = COLOURS[self._channel] if rig.colour == "leds" else None
        rig.modulator.show(mask, rig.placement, wait_s + self._hold_s + self._dwell_s + _SPARE_S, led)
        self.camera.clock.sleep(wait_s)
        return mask

    def _level_of(self, pattern: Any) -> float:
        self._hold(pattern)
        return float(self.rig.detector.take(self._timing.samples).values.mean())


class LineSensor(SinglePixel):
    """The preview shows every code down the rows of cells, and bins the sensor's pixels into their columns."""

    preview_samples = 1

    def preview_of(self, grid: tuple[int, int], cell_width: int) -> tuple[HadamardPatterns, Framer]:
        patterns = HadamardPatterns.make((grid[0], 1), None, "sequency")
        operator = operators.Line(2.0 * patterns.frames(slice(None))[..., 0] - 1, grid)
        width = grid[1] * cell_width

        def framer(differences: NDArray[Any], light: NDArray[Any], noise: float) -> Frame:
            if self.calibration is None:
                columns = even_columns(light, width)
                columns = columns[:, np.arange(width) * columns.shape[1] // width]
            else:
                matrix = np.abs(self.calibration.arrays["matrix"]).sum(2)
                columns = matrix[:, (matrix.shape[1] - self.rig.shape[1]) // 2 :][:, :width]
            shares = columns.reshape(len(columns), grid[1], cell_width).sum(2, np.float64)
            shares /= shares.sum(0) + 1e-300
            return Frame(differences @ shares, operator, noise * np.sqrt(np.sum(shares**2) / grid[1]))

        return patterns, framer
