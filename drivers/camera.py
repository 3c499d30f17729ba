"""What every area camera promises, whatever its make."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.contracts import Device
from codedlight.errors import DeviceError


class AreaCamera(Device):
    """Gives frames, one for each request: mono, a Bayer mosaic or RGB."""

    shape: tuple[int, int]
    """Rows and columns of pixels."""
    bayer: str
    """The colours of the first two pixels of the first two rows, such as ``BGGR``. Empty if there is no mosaic."""
    rgb = False
    """Whether each pixel has red, green and blue, on a last axis."""
    linear = True
    """False if the counts have passed through a tone curve, as a webcam's have."""
    full_scale: int
    """The highest ADC count."""
    exposure_s: float
    jitter_s = 0.0
    """The time from frame to frame of a camera that runs freely. By that much the start of an exposure varies."""
    wait_s = 0.0
    """About how long a request waits before its first exposure, where that is long."""

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return (*self.shape, 3) if self.rgb else self.shape

    @abstractmethod
    def grab(self) -> NDArray[np.uint16]:
        """Return one frame of `frame_shape`, in counts from 0 to `full_scale`. Its exposure begins after the call."""

    def burst(self, count: int) -> Iterator[NDArray[np.uint16]]:
        """Yield `count` frames, all of which begin after the call. Some cameras are quicker so than by `grab`."""
        for _ in range(count):
            yield self.grab()

    @property
    def sets_exposure(self) -> bool:
        """Whether it has a `set_exposure` that works."""
        return type(self).set_exposure is not AreaCamera.set_exposure

    def set_exposure(self, exposure_s: float) -> None:
        """Take later frames with this `exposure_s`. The attribute of that name is then the nearest that it has."""
        raise DeviceError(f"The {type(self).__name__} cannot change its exposure", "use one exposure")
