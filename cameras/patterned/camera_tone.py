"""Measures a camera's tone curve with the modulator that it looks at.

Fine stripes dim the light by exact shares, whatever the camera's exposures really are. But a camera that sees the
stripes has only bright and dark pixels, which any curve explains. Its curve is measured by its exposures instead.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.tone_curve import ToneCurve, estimate
from codedlight.drivers.camera import AreaCamera
from codedlight.errors import CaptureError

Look = Callable[[NDArray[np.bool_]], NDArray[np.uint16]]
"""Lights these rows of the modulator, and returns what the camera then sees."""

_ROW_ORDER = np.array([0, 4, 2, 6, 1, 5, 3, 7])  # in which the rows of a group of eight are lit, to keep them apart
_STRIPES = np.array([count > _ROW_ORDER for count in range(9)])
# Up and down, so that a drift does not bend the curve. On the way down the stripes are moved, which shows their moire.
_SERIES = np.concatenate([_STRIPES, np.roll(_STRIPES[::-1], 3, axis=1)])
_MOST_MOIRE = 0.1  # of the step from all off to all on; it then biases the curve by about 0.3 %
_LARGEST_ERROR = 0.02
_GIVE_GAMMA = "or give its gamma, as in `summing.tone_curve: 2.2`"


def measure_tone_curve(camera: AreaCamera, look: Look, rows: int, refresh_hz: float) -> ToneCurve:
    """Return the curve of a `camera` that looks at so many `rows` of a modulator with this `refresh_hz`."""
    lit = np.array([np.resize(stripes, rows) for stripes in _SERIES])
    frames = np.array([look(stripes) for stripes in lit])
    if _moire(frames) <= _MOST_MOIRE:
        curve = estimate(frames, lit.mean(1), camera.full_scale)
    elif camera.sets_exposure:
        curve = _by_exposures(camera, look, lit[[1, len(_ROW_ORDER)]], refresh_hz)
    else:
        raise _too_sharp()
    if curve.error > _LARGEST_ERROR:
        raise CaptureError(
            f"The camera's tone curve can be measured only to {curve.error:.1%}",
            f"switch off its automatic controls, give it more light and defocus it; {_GIVE_GAMMA}",
            code="tone-curve",
        )
    return curve


def anchored(curve: ToneCurve, dark: float, bright: float, gamma: float) -> NDArray[np.float32]:
    """Return the table, scaled to meet a power law at two counts that occur in the scene.

    The curve's own ends are guesses beyond the scene's range. With those it would have another scale at each
    measurement, and a run that is resumed would seem to have drifted.
    """
    top = len(curve.table) - 1
    counts = np.array([dark, bright])
    found = np.interp(counts, np.arange(top + 1), curve.table)
    wanted = top * (counts / top) ** gamma
    if found[1] <= found[0]:  # too little of the area is lit to tell
        return curve.table
    return (wanted[0] + (curve.table - found[0]) * np.diff(wanted) / np.diff(found)).astype(np.float32)


def _moire(frames: NDArray[np.uint16]) -> float:
    """How far the picture changes, beyond its noise, when the stripes move. The unit is the light of all on."""
    on = len(_ROW_ORDER)
    levels = frames.mean(tuple(range(1, frames.ndim)))
    if levels[on] - levels[0] <= 3 * np.median(np.abs(levels - levels[::-1])):
        raise CaptureError(
            f"All on reads {levels[on]:.4g} and all off {levels[0]:.4g}, so the camera does not see the patterns",
            "point it at the lit scene, and check `summing.area` and that its exposure and gain are fixed",
            code="contrast",
        )

    def change(first: int, second: int) -> float:
        return float(np.mean((frames[first].astype(np.float32) - frames[second]) ** 2))

    moved = [change(count, -1 - count) for count in range(on + 1)]
    noise = max(moved[0], moved[on])
    return math.sqrt(max(max(moved) - noise, 0) / change(on, 0))


def _by_exposures(camera: AreaCamera, look: Look, patterns: NDArray[np.bool_], refresh_hz: float) -> ToneCurve:
    """The exposures double, which every webcam can do exactly, and span whole frames of a screen."""
    usual_s = camera.exposure_s
    shortest_s = 1 / refresh_hz if refresh_hz else usual_s / 8
    steps = max(3, round(math.log2(usual_s / shortest_s)) + 2)
    frames = []
    exposures_s = []
    try:
        for step in (*range(steps), *reversed(range(steps))):
            camera.set_exposure(shortest_s * 2**step)
            exposures_s.append(camera.exposure_s)
            frames.append(np.concatenate([look(pattern) for pattern in patterns]))
    finally:
        camera.set_exposure(usual_s)
    if len(set(exposures_s)) < 3:
        raise _too_sharp()
    return estimate(frames, exposures_s, camera.full_scale, dithered=False)


def _too_sharp() -> CaptureError:
    return CaptureError(
        "The camera sees single rows of the modulator, and has too few exposures to measure its tone curve by those",
        f"defocus it and switch off its automatic controls, {_GIVE_GAMMA}",
        code="tone-curve",
    )
