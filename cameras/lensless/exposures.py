"""Takes a camera's frames at other exposures than the bench file's."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic
from codedlight.cameras.bare_sensor.rig import Frame, ScreenRig
from codedlight.cameras.latency import LONGEST_S
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import Clock
from codedlight.errors import DeviceError

SHORTEST_S = 1e-4
UNCLIPPED = 0.92
"""The share of full scale below which a mean is trusted. Noise takes single frames higher."""
_BRIGHT = 0.55
_AIM = 0.75
_LARGEST_STEP = 8.0
_TRIES = 12
_STRAY_PIXELS = 4  # which may flash without being hot


class Exposer:
    """Every method leaves the sensor at the exposure that it had. One that cannot change it keeps it throughout."""

    def __init__(self, sensor: AreaCamera, longest_s: float) -> None:
        self.sensor = sensor
        self.longest_s = max(longest_s, sensor.exposure_s)

    @contextmanager
    def at(self, exposure_s: float) -> Iterator[float]:
        """Use the allowed exposure that is nearest to `exposure_s`, and yield it."""
        before_s = self.sensor.exposure_s
        wanted_s = float(np.clip(exposure_s, min(SHORTEST_S, before_s), self.longest_s))
        if not self.sensor.sets_exposure or wanted_s == before_s:
            yield before_s
            return
        self._approach(wanted_s)
        try:
            yield self.sensor.exposure_s
        finally:
            self.sensor.set_exposure(before_s)

    def _approach(self, wanted_s: float) -> None:
        """A webcam does not tell its range, and refuses what lies outside. A lost camera fails at its next frame."""
        present_s = self.sensor.exposure_s
        octaves = math.ceil(abs(math.log2(wanted_s / present_s)))
        for exposure_s in np.geomspace(wanted_s, present_s, octaves, endpoint=False).tolist():
            with suppress(DeviceError):
                return self.sensor.set_exposure(exposure_s)
        return None

    def mean(self, frames: int, exposure_s: float | None = None) -> Frame:
        """Average so many `frames`, in counts."""
        total = np.zeros(self.sensor.frame_shape, np.float32)
        with self.at(exposure_s or self.sensor.exposure_s):
            for frame in self.sensor.burst(frames):
                total += frame
        return total / np.float32(frames)

    def nearest(self, exposures_s: NDArray[np.floating]) -> NDArray[np.float64]:
        """Return the different exposures that the camera takes for these, from the shortest."""
        taken = set()
        for wanted_s in exposures_s.tolist():
            with self.at(wanted_s) as exposure_s:
                taken.add(exposure_s)
        return np.array(sorted(taken))

    def fitting(self, hot: NDArray[Any] | None) -> float:
        """Find an exposure that nearly fills the range with what is in view. If every one clips, the shortest."""
        peaks: dict[float, float] = {}
        wanted_s = self.sensor.exposure_s
        for _ in range(_TRIES):
            with self.at(wanted_s) as exposure_s:
                if exposure_s in peaks:
                    break
                peak = peaks[exposure_s] = peak_of(self.sensor.grab(), hot) / self.sensor.full_scale
            if _BRIGHT <= peak < UNCLIPPED:
                break
            wanted_s = exposure_s * (_AIM / max(peak, _AIM / _LARGEST_STEP) if peak < _BRIGHT else 1 / 3)
        return max((each for each, peak in peaks.items() if peak < UNCLIPPED), default=min(peaks))


def peak_of(frame: NDArray[Any], hot: NDArray[Any] | None) -> float:
    """The count of the brightest pixels, but for the `hot` ones and a few more, or else for as many as may be hot."""
    if hot is None:
        return float(np.quantile(frame, 1 - mosaic.MOST_CLIPPED))
    counts = mosaic.repaired(frame, hot).ravel()
    return float(np.partition(counts, -1 - _STRAY_PIXELS)[-1 - _STRAY_PIXELS])


@contextmanager
def unclipped_screen(rig: ScreenRig, exposer: Exposer, clock: Clock) -> Iterator[None]:
    """Shorten the exposure as far as a white screen needs. The bench file's is for the sample, which may be dimmer."""
    rig.screen.display(rig.uniform(255), rig.placement)
    clock.sleep(LONGEST_S)
    sensor = exposer.sensor
    clips = peak_of(sensor.grab(), None) >= UNCLIPPED * sensor.full_scale
    with exposer.at(exposer.fitting(None) if clips else sensor.exposure_s):
        yield
