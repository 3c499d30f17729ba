"""The live view of the cameras that take whole frames."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic
from codedlight.drivers.binary_sensor import count_ones
from codedlight.pipeline.flatcam.problem import pose_frame
from codedlight.pipeline.live.signals import TRACE_LENGTH, Meter, Pattern, alignment_pattern
from codedlight.pipeline.live.source import Glance, Source, Trace
from codedlight.pipeline.live.viewer import Frame
from codedlight.pipeline.patterned.rig import placement_of
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.images import for_viewing
from codedlight.pipeline.storage.journal import Arrays
from codedlight.reconstruction import operators
from codedlight.reconstruction.jots.counts import Counts

_LONGEST_SIDE = 512  # of a raw picture
_PREVIEW_FRAMES = 16
_PREVIEW_OPTIONS = {"ml": {"iterations": 3}}


def _binned(plane: NDArray[Any], least: int = 1) -> NDArray[Any]:
    cell = max(least, math.ceil(max(plane.shape) / _LONGEST_SIDE))
    rows, columns = (max(1, side // cell) for side in plane.shape)
    whole = plane[: rows * cell, : columns * cell]
    return whole.reshape(rows, len(whole) // rows, columns, -1).mean((1, 3), np.float32)


def _meter(picture: NDArray[Any], peak: float, full_scale: float, trace: tuple[Any, Any], **rest: Any) -> Meter:
    dark, bright = np.percentile(picture, (5, 95)).tolist()
    between = ("bright parts", "dark parts")
    return Meter(float(trace[1][-1]), peak, full_scale, bright, dark, between, *trace, **rest)


class Lensless(Source):
    """Aligning shows the mask's shadow. Only a calibration turns that into a preview."""

    _operator: Any = None

    @property
    def _sensor(self) -> Any:
        return self.camera.devices["detector"]

    def aligning(self, pattern: Pattern) -> Iterator[Glance]:
        if (screen := self.modulator) is not None:
            region = self.camera.config.region
            screen.show(alignment_pattern(pattern, region.size), placement_of(region, screen.shape))
            self._look_at("white")
            self.camera.clock.sleep(screen.latency_s)
        for frame, meter in self._frames():
            yield Glance(meter, for_viewing(self._green(frame)), "The shadow of the mask, in green")

    def previewing(self, size: int) -> Iterator[Glance]:
        self._look_at("sample")
        for frame, meter in self._frames():
            if self.calibration is None:
                caption = "The shadow of the mask. For an image, start with --calibration"
                yield Glance(meter, for_viewing(self._green(frame)), caption)
            else:
                yield Glance(meter, frame=partial(self._posed, frame, self.calibration))

    def meter_of(self, block: Arrays) -> Meter:
        return self._meter(block["readings"][-1], (block["times_s"], block["readings"].mean((1, 2))))

    def _look_at(self, target: str) -> None:
        """At a real bench the person aims the camera, unasked."""
        if self.camera.virtual:
            self.camera.hands.place(target)

    def _frames(self) -> Iterator[tuple[NDArray[Any], Meter]]:
        trace = Trace()
        while True:
            time_s, frame = self.camera.clock.now(), self._sensor.grab()
            trace.add(time_s, frame.mean())
            yield frame, self._meter(frame, trace.arrays())

    def _meter(self, frame: NDArray[Any], trace: tuple[Any, Any]) -> Meter:
        peak = float(np.quantile(frame[::3, ::3], 1 - mosaic.MOST_CLIPPED))  # hot pixels aside
        return _meter(self._green(frame), peak, self._sensor.full_scale, trace)

    def _green(self, frame: NDArray[Any]) -> NDArray[Any]:
        plane = mosaic.split(frame, self._sensor.bayer)[1]
        return _binned(np.minimum(plane, np.quantile(plane, 0.995)))

    def _posed(self, frame: NDArray[Any], calibration: Calibration) -> Frame:
        posed = pose_frame(frame / self._sensor.full_scale, self._sensor.bayer, calibration)
        self._operator = self._operator or posed.operator
        return Frame(posed.readings, self._operator, posed.noise)


class Binary(Source):
    """The level is the share of jots that fire. A recording plays in a loop."""

    solvers = ("ml", "learned")

    def aligning(self, pattern: Pattern) -> Iterator[Glance]:
        for counts, meter in self._counts(1):
            yield Glance(meter, self._shares(counts), "The share of each pixel's jots that fire")

    def previewing(self, size: int) -> Iterator[Glance]:
        rows, columns = self._operator.reading_shape
        for counts, meter in self._counts(min(self.camera.config.frames or _PREVIEW_FRAMES, _PREVIEW_FRAMES)):
            whole = replace(counts, ones=np.asarray(counts.ones)[:rows, :columns])
            yield Glance(meter, frame=partial(Frame, whole, self._operator, None, _PREVIEW_OPTIONS))

    def meter_of(self, block: Arrays) -> Meter:
        frames, jots = block["readings"][-TRACE_LENGTH:], self.camera.layout.jots
        levels = 100 * np.bitwise_count(frames).sum((1, 2)) / math.prod(jots)
        return self._meter(Counts(count_ones(frames, jots[1]), len(frames)), (np.arange(len(frames)), levels))

    @cached_property
    def _operator(self) -> operators.Jots:
        layout = self.camera.layout
        maps = {"thresholds": layout.thresholds}
        if self.calibration:
            whole = tuple(slice(side * layout.oversampling) for side in layout.shape)
            maps = {name: self.calibration.arrays[name][whole] for name in ("thresholds", "dark", "usable")}
        return operators.Jots(layout.shape, layout.oversampling, psf_sigma=layout.psf_sigma, **maps)

    def _counts(self, frames: int) -> Iterator[tuple[Counts, Meter]]:
        sensor, trace = self.camera.sensor, Trace()
        frames = min(frames, sensor.available or frames)
        for step in count():
            first = step % (sensor.available // frames) * frames if sensor.available else 0
            counts = Counts(count_ones(sensor.grab(frames, first), sensor.shape[1]), frames)
            trace.add(step * frames, 100 * np.asarray(counts.ones).mean() / frames)
            yield counts, self._meter(counts, trace.arrays())

    def _shares(self, counts: Counts) -> NDArray[Any]:
        return _binned(np.asarray(counts.ones), self.camera.layout.oversampling) / counts.frames

    def _meter(self, counts: Counts, trace: tuple[Any, Any]) -> Meter:
        """Single pixels fire wholly by chance, so the peak is that of the mean."""
        return _meter(100 * self._shares(counts), float(trace[1][-1]), 100, trace, unit="% of jots", timed=False)
