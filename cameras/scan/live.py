"""The live view of a scanner."""

import math
from collections.abc import Iterator
from itertools import cycle

import numpy as np

from codedlight.cameras import AlignmentPattern, LevelHistory, LiveUpdate, LiveView, Meter
from codedlight.cameras.live import range_above
from codedlight.cameras.scan.camera import ScanCamera
from codedlight.formats import Calibration
from codedlight.readings import ReadingTable, Values, mean_levels

_SIZES = (8, 16, 32)
_STEP_S = 0.1


class ScanView(LiveView[ScanCamera]):
    """Aligning points at the middle pixel. The preview is a coarse scan, which is shown as it grows."""

    def __init__(self, camera: ScanCamera, calibration: Calibration | None) -> None:
        super().__init__(camera, calibration)
        self._scanner = camera.scanner
        self.sizes = tuple(size for size in _SIZES if size < 2 * max(self._scanner.shape)) or _SIZES[:1]

    def aligning(self, pattern: AlignmentPattern) -> Iterator[LiveUpdate]:
        rows, columns = self._scanner.shape
        self._scanner.go(rows // 2 * columns + columns // 2)
        history = LevelHistory()
        while True:
            self._look(history)
            self.camera.clock.sleep(_STEP_S)
            yield LiveUpdate(self._meter(np.array(history.times), np.array(history.levels)))

    def previewing(self, size: int) -> Iterator[LiveUpdate]:
        shape = self._scanner.shape
        cell = math.ceil(max(shape) / size)
        rows, columns = (np.arange(min(cell, side) // 2, side, cell) for side in shape)
        picture = np.full((len(rows), len(columns)), np.nan)
        path = [(row, column) for row in range(len(rows)) for column in range(len(columns))[:: -1 if row % 2 else 1]]
        history = LevelHistory()
        due_s = self.camera.clock.now()
        for row, column in cycle(path):
            self._scanner.go(rows[row] * shape[1] + columns[column])
            picture[row, column] = self._look(history)
            if self.camera.clock.now() >= due_s:
                due_s = self.camera.clock.now() + _STEP_S
                above = np.nan_to_num(picture - np.nanmin(picture))
                meter = self._meter(np.array(history.times), np.array(history.levels))
                yield LiveUpdate(meter, above / (above.max() or 1), "A coarse scan, as it was read")

    def meter_of(self, block: ReadingTable) -> Meter:
        return self._meter(block.times_s.astype(float), mean_levels(block.readings))

    def _look(self, history: LevelHistory) -> float:
        """Light that clips is shown, not refused."""
        level = float(self._scanner.detector.take(self._scanner.timing.samples).values.mean())
        history.add(self.camera.clock.now(), level)
        return level

    def _meter(self, times_s: Values, levels: Values) -> Meter:
        peak = float(levels.max())
        return Meter.of_picture(levels, peak, self._scanner.detector.full_scale or range_above(peak), times_s, levels)
