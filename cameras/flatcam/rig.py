"""The screen and the camera of a FlatCam, as its stripes need them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic
from codedlight.cameras.bare_sensor.rig import Frame, ScreenRig
from codedlight.errors import CaptureError

_TRIES = 3
_STALE = 0.1  # of the energy of a pair's difference and of its noise
_MOST_DRIFT = 0.25


class WhiteAndBlack(NamedTuple):
    """The frames of a white and of a black screen, and the hot pixels that the black one shows."""

    white: Frame
    black: Frame
    hot: NDArray[np.integer]


class StripeRig(ScreenRig):
    """Also shows a pattern and its complement, and tells whether either frame was stale."""

    def difference(self, lit: NDArray[np.bool_], frames: int, references: WhiteAndBlack) -> Frame:
        """The frame of a pattern less that of its complement, scaled to the light at which white was taken.

        Together the two must look like white and black. If not, one was stale, and both are taken again more slowly.
        """
        white, black, hot = references
        for attempt in range(_TRIES):
            on, off = (self.frame_of(np.uint8(255) * part, frames, 4**attempt) for part in (lit, ~lit))
            light = float((on.mean() + off.mean() - 2 * black.mean()) / (white.mean() - black.mean()))
            surplus = mosaic.centred(self.green(on + off - light * white - (2 - light) * black, hot))
            noise = mosaic.fine_noise(surplus) ** 2
            chance = 15 * noise / surplus.size**0.5
            tolerance = _STALE * (mosaic.centred(self.green(on - off, hot)).var() + noise) + chance
            if abs(light - 1) < _MOST_DRIFT and surplus.var() - noise < tolerance:
                return (on - off) / np.float32(light)
        raise CaptureError(
            "A pattern and its complement no longer add up to the white screen",
            "if the camera or the screen has moved, or the light has changed, start again with `overwrite=True`; "
            "else raise `modulator.latency_s` and pass `resume=True`",
        )

    def green(self, frame: Frame, hot: NDArray[np.integer]) -> Frame:
        """One green plane, with its hot pixels repaired."""
        row, column = mosaic.plane_offsets(self.camera.bayer)[1]
        return mosaic.repaired(frame, hot)[row::2, column::2]
