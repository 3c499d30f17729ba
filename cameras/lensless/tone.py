"""Finds the tone curve of a camera that is not linear."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic, tone_curve
from codedlight.cameras.lensless.exposures import Exposer
from codedlight.cameras.lensless.sources import ScreenPoint
from codedlight.findings import Finding

_EXPOSURES = 2.0 ** np.arange(-6, 1.5, 0.5)  # as multiples of the one that fits
_LIT_OF_16 = (0, 1, 2, 3, 4, 6, 8, 10, 12, 14, 16)
ASSUMED = Finding(
    "nonlinearity",
    "doubtful",
    "The camera is not linear and its exposure is fixed, so its tone curve was taken to be that of sRGB.",
    "Let the driver set the exposure, or calibrate with a screen.",
)


def by_exposure(exposer: Exposer, hot: NDArray[Any]) -> tone_curve.ToneCurve:
    """Measure on what is in view, which must be still and bright."""
    exposures_s = exposer.nearest(exposer.fitting(hot) * _EXPOSURES)
    frames = [exposer.mean(1, exposure_s) for exposure_s in exposures_s.tolist()]
    return _estimate(frames, exposures_s, hot, exposer.sensor.full_scale)


def by_dither(screen: ScreenPoint, exposer: Exposer, hot: NDArray[Any]) -> tone_curve.ToneCurve:
    """Light more and more of the screen's pixels. The diffuser mixes them, and the screen's gamma does not matter."""
    frames = []
    for lit in _LIT_OF_16:
        screen.dithered(lit)
        frames.append(exposer.mean(1))
    return _estimate(frames, np.array(_LIT_OF_16), hot, exposer.sensor.full_scale)


def srgb_table(full_scale: int) -> NDArray[np.float32]:
    """The linear count for each count, by IEC 61966-2-1."""
    level = np.linspace(0, 1, full_scale + 1, dtype=np.float32)
    return full_scale * np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)


def _estimate(frames: list[Any], amounts: NDArray[Any], hot: NDArray[Any], full_scale: int) -> tone_curve.ToneCurve:
    counts = [np.rint(mosaic.repaired(frame, hot)).astype(np.uint16) for frame in frames]
    return tone_curve.estimate(counts, amounts, full_scale)
