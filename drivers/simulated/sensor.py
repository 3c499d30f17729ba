"""What the emulator of an area camera needs of a virtual bench."""

from collections.abc import Collection
from typing import Protocol, runtime_checkable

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


@runtime_checkable
class RemembersLight(Protocol):
    """A sensor that can also give a frame of the past, as a camera does whose frames arrive late."""

    def exposed(self, start_s: float, exposure_s: float, gain: float, bits: int) -> NDArray[np.uint16]:
        """Return the linear counts of an exposure that has ended. The clock does not move."""


def colours_of(mosaic: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """Red, green and blue for every pixel, (rows, columns, 3)."""
    quads = _quads(mosaic)
    green = (quads[0, 1] + quads[1, 0].astype(np.uint32)) // 2
    return _spread(np.stack([quads[1, 1], green.astype(np.uint16), quads[0, 0]], axis=-1), mosaic.shape)


def laid_out(mosaic: NDArray[np.uint16], bayer: str) -> NDArray[np.uint16]:
    """The frame of a sensor with the filter `bayer`, such as ``RGGB``, or of a mono one if that is empty."""
    if not bayer:
        return _spread(np.rint(_quads(mosaic).mean((0, 1))).astype(np.uint16), mosaic.shape)
    down, right = divmod(bayer.index("B"), 2)
    rows, columns = (
        np.minimum(np.arange(n) ^ swap, n - 1) for n, swap in zip(mosaic.shape, (down, right), strict=True)
    )
    return mosaic[rows][:, columns] if down or right else mosaic


def _quads(mosaic: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """The four colour planes, as (2, 2, rows / 2, columns / 2)."""
    rows, columns = (side // 2 for side in mosaic.shape)
    return mosaic[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2).transpose(1, 3, 0, 2)


def _spread(quads: NDArray[np.uint16], shape: tuple[int, ...]) -> NDArray[np.uint16]:
    """Interpolate from the groups to the pixels, as demosaicing does."""
    sixteenths = quads.astype(np.uint32)
    for axis in (1, 0):
        pixels = np.arange(shape[axis])
        near, far = (sixteenths.take(pixels // 2 + step, axis, mode="clip") for step in (0, 2 * (pixels % 2) - 1))
        sixteenths = 3 * near + far
    return ((sixteenths + 8) >> 4).astype(np.uint16)
