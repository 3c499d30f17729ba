"""The live view of a scanner."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
from numpy.typing import ArrayLike

from codedlight.cameras import AlignmentPattern, LevelHistory, LiveUpdate, LiveView, Meter
from codedlight.cameras.live import range_above, sizes_for
from codedlight.cameras.scan.camera import ScanCamera
from codedlight.cameras.vocabulary import reading_unit_of
from codedlight.formats import Calibration
from codedlight.patterns import RasterPatterns
from codedlight.readings import ReadingTable, Values, mean_levels
from codedlight.reconstruction import operators
from codedlight.reconstruction.inverse_problem import InverseProblem

_SIZES = (8, 16, 32)
_STEP_S = 0.1


class ScanView(LiveView[ScanCamera]):
    """Aligning points at the middle pixel. The preview is a coarse scan, which is shown raw until it is whole."""

    def __init__(self, camera: ScanCamera, calibration: Calibration | None) -> None:
        super().__init__(camera, calibration)
        self._scanner = camera.scanner
        self._unit = reading_unit_of(self._scanner.detector.identity)
        self.sizes = sizes_for(self._scanner.shape, _SIZES)

    def aligning(self, pattern: AlignmentPattern) -> Iterator[LiveUpdate]:
        rows, columns = self._scanner.shape
        self._scanner.go(rows // 2 * columns + columns // 2)
        history = LevelHistory()
        while True:
            _, peak = self._look(history)
            self.camera.clock.sleep(_STEP_S)
            meter = self._meter(np.array(history.levels), peak, history.times, history.levels)
            meter = replace(meter, between=("highest of the trace", "lowest"), steady=True)
            yield LiveUpdate(meter, caption="The detector points at the middle pixel. For a picture, press Preview")

    def previewing(self, size: int) -> Iterator[LiveUpdate]:
        shape = self._scanner.shape
        cell = math.ceil(max(shape) / size)
        rows, columns = (np.arange(min(cell, side) // 2, side, cell) for side in shape)
        picture = np.full((len(rows), len(columns)), np.nan)
        peaks = picture.copy()
        operator = operators.operator_of(RasterPatterns.make((len(rows), len(columns))), picture.shape)
        path = [(row, column) for row in range(len(rows)) for column in range(len(columns))[:: -1 if row % 2 else 1]]
        history = LevelHistory()
        due_s = self.camera.clock.now()
        for row, column in cycle(path):
            self._scanner.go(rows[row] * shape[1] + columns[column])
            picture[row, column], peaks[row, column] = self._look(history)
            if self.camera.clock.now() < due_s:
                continue
            due_s = self.camera.clock.now() + _STEP_S
            read = ~np.isnan(picture)
            meter = self._meter(picture[read], peaks[read].max(), history.times, history.levels)
            if read.all():
                yield LiveUpdate(meter, pose=partial(InverseProblem, picture.flatten(), operator))
            else:
                above = np.nan_to_num(picture - np.nanmin(picture))
                yield LiveUpdate(meter, above / (above.max() or 1), "The first pass of a coarse scan")

    def meter_of(self, block: ReadingTable) -> Meter:
        levels = mean_levels(block.readings)
        return self._meter(levels, block.readings.max(), block.times_s.astype(float), levels)

    def _look(self, history: LevelHistory) -> tuple[float, float]:
        """Return the mean of the channels, and the highest. Light that clips is shown, not refused."""
        detector = self._scanner.detector
        taken = detector.take(self._scanner.timing.samples)
        level = float(taken.values.mean())
        history.add(self.camera.clock.now(), level)
        highest = float(taken.values.max())
        return level, max(highest, detector.full_scale) if taken.clipped.any() else highest

    def _meter(self, picture: Values, peak: float, times_s: ArrayLike, levels: ArrayLike) -> Meter:
        """While the motors move, a line in the spectrum is the scene's rows, and no flicker."""
        top = self._scanner.detector.full_scale or range_above(peak)
        return replace(Meter.of_picture(picture, peak, top, times_s, levels), unit=self._unit, steady=False)
