"""The live view of a binary sensor."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.cameras import AlignmentPattern, LevelHistory, LiveUpdate, LiveView, Meter
from codedlight.cameras.binary.camera import BinaryCamera
from codedlight.cameras.binary.checks import CHECKED_FRAMES, clipping
from codedlight.cameras.binary.problem import jots_operator
from codedlight.cameras.live import HISTORY_LENGTH, binned_for_page
from codedlight.drivers.binary_sensor import count_ones
from codedlight.readings import ReadingTable, Values
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.jots.counts import Counts

_PREVIEW_FRAMES = 16


class BinaryView(LiveView[BinaryCamera]):
    """The level is the share of jots that fire. A recording plays in a loop."""

    def aligning(self, pattern: AlignmentPattern) -> Iterator[LiveUpdate]:
        for ones, meter in self._sums(1):
            yield LiveUpdate(meter, self._binned(ones), "The share of each pixel's jots that fire")

    def previewing(self, size: int) -> Iterator[LiveUpdate]:
        operator = jots_operator(self.camera.layout, self.calibration)
        rows, columns = operator.reading_shape
        frames = min(filter(None, (_PREVIEW_FRAMES, self.camera.config.frames, self.camera.sensor.available)))
        for ones, meter in self._sums(frames):
            yield LiveUpdate(meter, pose=partial(InverseProblem, Counts(ones[:rows, :columns], frames), operator))

    def meter_of(self, block: ReadingTable) -> Meter:
        frames = block.readings[-HISTORY_LENGTH:]
        jots = self.camera.layout.jots
        levels = 100 * np.bitwise_count(frames).sum((1, 2)) / math.prod(jots)
        shares = count_ones(frames, jots[1]) / len(frames)
        saturated = len(frames) >= CHECKED_FRAMES and self._saturated(shares, len(frames))
        return self._meter(shares, np.arange(len(frames)), levels, saturated)

    def _sums(self, frames: int) -> Iterator[tuple[NDArray[np.int64], Meter]]:
        sensor = self.camera.sensor
        history = LevelHistory()
        steps_per_check = math.ceil(CHECKED_FRAMES / frames)  # in fewer frames, a pixel's jots all fire by chance
        gathered = np.zeros(sensor.shape, np.int64)
        saturated = False
        for step in itertools.count():
            first = step % (sensor.available // frames) * frames if sensor.available else 0
            ones = count_ones(sensor.grab(frames, first), sensor.shape[1])
            history.add(step * frames, 100 * ones.mean() / frames)
            gathered += ones
            if (step + 1) % steps_per_check == 0:
                saturated = self._saturated(gathered / (steps_per_check * frames), steps_per_check * frames)
                gathered[:] = 0
            yield ones, self._meter(ones / frames, history.times, history.levels, saturated)

    def _saturated(self, shares: Values, frames: int) -> bool:
        return not clipping(shares, frames, self.camera.layout).sound

    def _binned(self, jots: NDArray[Any]) -> NDArray[Any]:
        return binned_for_page(jots, self.camera.layout.oversampling)

    def _meter(self, shares: Values, times: ArrayLike, levels: ArrayLike, saturated: bool) -> Meter:
        """Single pixels fire wholly by chance, so the peak is that of the mean."""
        meter = Meter.of_picture(100 * self._binned(shares), 0, 100, times, levels)
        return replace(meter, peak=meter.level, unit="% of jots", timed=False, saturated=saturated)
