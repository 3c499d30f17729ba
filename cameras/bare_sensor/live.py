"""What the live views of all lensless cameras share."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.calibration import mosaic
from codedlight.cameras import AlignmentPattern, LevelHistory, LiveView, Meter
from codedlight.cameras.bare_sensor.camera import BareSensorCamera
from codedlight.cameras.devices import placement_of
from codedlight.cameras.live import alignment_pattern, binned_for_page
from codedlight.readings import ReadingTable, mean_levels

CameraT = TypeVar("CameraT", bound=BareSensorCamera[Any, Any])


class BareSensorView(LiveView[CameraT]):
    """Watches raw frames."""

    def meter_of(self, block: ReadingTable) -> Meter:
        return self._meter(block.readings[-1], block.times_s, mean_levels(block.readings))

    def _hold(self, pattern: AlignmentPattern) -> None:
        """Show the pattern, if there is a screen."""
        if (screen := self.modulator) is not None:
            region = self.camera.config.region
            screen.show(alignment_pattern(pattern, region.size), placement_of(region, screen.shape))
            self.camera.prompter.place_if_virtual("white")
            self.camera.clock.sleep(screen.latency_s)

    def _frames(self) -> Iterator[tuple[NDArray[Any], Meter]]:
        history = LevelHistory()
        while True:
            time_s = self.camera.clock.now()
            frame = self.camera.sensor.grab()
            history.add(time_s, frame.mean())
            yield frame, self._meter(frame, history.times, history.levels)

    def _meter(self, frame: NDArray[Any], times_s: ArrayLike, levels: ArrayLike) -> Meter:
        peak = float(np.quantile(frame[::3, ::3], 1 - mosaic.MOST_CLIPPED))  # hot pixels aside
        return Meter.of_picture(self._green(frame), peak, self.camera.sensor.full_scale, times_s, levels)

    def _green(self, frame: NDArray[Any]) -> NDArray[Any]:
        """One green plane for the page, or the only plane of a mono camera."""
        sensor = self.camera.sensor
        plane = frame[..., 1] if sensor.rgb else frame
        if sensor.bayer:
            plane = mosaic.split(frame, sensor.bayer)[1]
        return binned_for_page(np.minimum(plane, np.quantile(plane, 0.995)))
