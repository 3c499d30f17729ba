"""What the emulator of an area camera needs of a virtual bench."""

from collections.abc import Collection
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.simulated.clock import VirtualClock


class VirtualSensor(Protocol):
    """A BGGR sensor behind some optics. The emulator of a mono or an RGB camera makes its frames from this mosaic."""

    clock: VirtualClock
    sensor_shape: tuple[int, int]

    @property
    def incomplete_frames(self) -> Collection[int]:
        """The frames, counted from 0, that the link spoils."""

    def expose(self, exposure_s: float, gain: float, bits: int) -> NDArray[np.uint16]:
        """Gather light from now on, and return the linear counts."""
