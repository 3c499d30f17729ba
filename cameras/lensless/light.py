"""From a lensless camera's counts to the light of its scene.

A calibration that a bench made has these arrays. Those of an import are listed in `psf_model`.

psf, psf_dark
    The function and the count of its unlit pixels. One that was measured is in linear counts a second, has one pixel
    for each cell of a mosaic, and has no dark level.
dark_frame, room_light
    The linear counts of each pixel without light, and those that the room adds in a second.
hot_pixels
    The (row, column) of each pixel that is replaced by its neighbours.
tone_curve, optional
    The linear count for each count of a camera that is not linear.
point_area, optional
    The image is 1 where so many of the sensor's pixels give the point's light. Without it, the image is in counts.
field, optional
    The rows and columns of the sensor that the screen's region spans.
exposure_s
    That of the bench file.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic
from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.bare_sensor.rig import Frame
from codedlight.findings import Finding
from codedlight.pictures import colours_of_mosaic
from codedlight.readings import Arrays

_TILES = 8  # along the shorter side
_MOST_NEGATIVE = 0.01  # of the brightest tile. The offset of a sensor drifts by less
_SIGMAS = 6
_ROOM_CHANGED = Finding(
    "background-changed",
    "doubtful",
    "A part of the frame is darker than the calibration's background, so the room's light has changed, or the sample "
    "hides it. Only the dark frame was taken off.",
    "Light the room as it was, or measure its light again: calibrate with `calibration.psf` set to the old file.",
)


def linear(counts: NDArray[Any], arrays: Arrays) -> Frame:
    """Replace the hot pixels of a frame or of a mean of frames, and undo the camera's tone curve."""
    frame = mosaic.repaired(counts, arrays["hot_pixels"])
    if "tone_curve" not in arrays:
        return frame
    return np.interp(frame, np.arange(len(arrays["tone_curve"])), arrays["tone_curve"]).astype(np.float32)


def cells(frame: NDArray[Any], bayer: str) -> NDArray[Any]:
    """Make one RGB pixel of each cell of a mosaic. Any other frame stays as it is."""
    return colours_of_mosaic(frame, bayer) if bayer else frame


def scene_light(counts: NDArray[Any], arrays: Arrays, exposure_s: float) -> tuple[Frame, tuple[Finding, ...]]:
    """Return a frame's linear counts without the background. One that would leave negative light is out of date.

    The room's light is then left in. A solver can take that for a part of the scene, but not negative light.
    """
    light = linear(counts, arrays) - arrays["dark_frame"]
    if "room_light" not in arrays:
        return light, ()
    without_room = (light - exposure_s * arrays["room_light"]).astype(np.float32, copy=False)
    side = max(1, min(light.shape[:2]) // _TILES)
    tiles = psf_model.binned(without_room, side)
    noise = float(mosaic.fine_noise(np.atleast_3d(without_room)[::2, ::2, 0])) / side
    if tiles.min() < -_MOST_NEGATIVE * tiles.max() - _SIGMAS * noise:
        return light, (_ROOM_CHANGED,)
    return without_room, ()
