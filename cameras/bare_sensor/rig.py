"""A screen, and the camera that looks at it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic
from codedlight.cameras.devices import placement_of
from codedlight.cameras.latency import measure_latency
from codedlight.config.schema import Region
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import Clock
from codedlight.drivers.screen import Screen
from codedlight.errors import ClippingError

Frame = NDArray[np.float32]


def unclipped_frame(camera: AreaCamera) -> NDArray[np.uint16]:
    return unclipped(camera.grab(), camera)


def unclipped(frame: NDArray[np.uint16], camera: AreaCamera) -> NDArray[np.uint16]:
    """Return a frame, or refuse it if more pixels clip than hot pixels can explain."""
    share = np.count_nonzero(frame >= camera.full_scale) / frame.size
    if share > mosaic.MOST_CLIPPED:
        raise ClippingError(
            f"{share:.1%} of the pixels clip at the camera's full scale of {camera.full_scale}, which spoils the whole "
            "of a lensless image",
            "dim the light, or lower `detector.exposure_s`. A FlatCam must then be calibrated again",
        )
    return frame


class ScreenRig:
    """Shows pictures of the region's size, and returns frames in fractions of full scale."""

    def __init__(self, screen: Screen, camera: AreaCamera, region: Region, clock: Clock) -> None:
        self.screen = screen
        self.camera = camera
        self.shape = region.size
        self._clock = clock
        self.placement = placement_of(region, screen.shape)

    def measure_latency(self) -> None:
        """Replace the screen's guess at its latency, unless the bench file gives it."""
        if not self.screen.latency_known:
            self.screen.latency_s = measure_latency(
                lambda white: self.screen.display(self.uniform(255 if white else 0), self.placement),
                lambda: float(unclipped_frame(self.camera).mean()),
                self._clock,
                self.camera.jitter_s,
            )
            self.screen.latency_known = True

    def uniform(self, colour: Any) -> NDArray[np.uint8]:
        return np.full((*self.shape, 3), colour, np.uint8)

    def frame_of(self, picture: NDArray[np.uint8], frames: int, latencies: int = 1) -> Frame:
        """Show a picture, wait so many of the screen's `latencies`, and average `frames`."""
        self.screen.display(picture, self.placement)
        self._clock.sleep(latencies * self.screen.latency_s)
        total = np.zeros(self.camera.frame_shape, np.float32)
        for _ in range(frames):
            total += unclipped_frame(self.camera)
        return total / np.float32(frames * self.camera.full_scale)
