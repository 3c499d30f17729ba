"""A point-spread function from several exposures, and how well it predicts the frame of a point elsewhere."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.calibration import mosaic
from codedlight.calibration.held_out import error_at_best_gain
from codedlight.readings import Values

_WORST_KEPT = 0.01  # of full scale. A pixel that stands out less is put right by subtracting the dark frame
_ENVELOPE = 1 / 32  # of the longer side. Coarser light shows the aperture and the shading, and not the pattern
_RATIO_ERROR = 0.002  # the most noise in a measured ratio of two exposures, for it to outrank the stated one


def hot_pixels(dark: NDArray[Any], full_scale: int) -> NDArray[np.intp]:
    """The (row, column) of each pixel of a grey, mosaic or RGB frame that stands far above its neighbours."""
    plane = np.atleast_3d(dark).max(2)
    found = mosaic.hot_pixels(plane)
    excess = (plane - mosaic.repaired(plane, found))[tuple(found.T)]
    return found[excess > _WORST_KEPT * full_scale]


def merged(lights: NDArray[Any], exposures_s: Values, unclipped: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Merge frames of one point into its light per second.

    Each pixel is the least-squares fit to those exposures in which it does not clip, or else the shortest's value.
    A camera's exposures are seldom quite what it says, and a lamp drifts. So each is measured against the one before,
    on the pixels that both have, wherever those hold enough light.

    Parameters
    ----------
    lights : array, shape (exposures, *frame)
        Linear counts without their background, from the shortest exposure to the longest.
    exposures_s : array, shape (exposures,)
    unclipped : array of bool, of the shape of `lights`
    """
    times = [float(exposures_s[0])]
    for later in range(1, len(lights)):
        both = unclipped[later - 1] & unclipped[later]
        shorter, longer = (lights[each][both].astype(np.float64) for each in (later - 1, later))
        ratio = longer.sum() / shorter.sum() if min(shorter.sum(), longer.sum()) > 0 else math.nan
        is_sure = np.linalg.norm(shorter - longer / ratio) < _RATIO_ERROR * shorter.sum()
        times.append(times[-1] * (ratio if is_sure else exposures_s[later] / exposures_s[later - 1]))
    total = np.zeros(lights.shape[1:], np.float32)
    weight = np.zeros_like(total)
    for light, time_s, counts in zip(lights, times, unclipped, strict=True):
        total += np.float32(time_s) * light * counts
        weight += np.float32(time_s**2) * counts
    return np.divide(total, weight, out=(lights[0] / times[0]).astype(np.float32), where=weight > 0)


class Match(NamedTuple):
    """How one picture of a pattern lies on another.

    Attributes
    ----------
    shift : ndarray, shape (2,)
        The pixels down and right from the first to the second.
    likeness : float
        The peak of their correlation, where 1 means that they are the same.
    width : float
        The diameter of that peak at half of its height, in pixels. Two points that are nearer run together.
    """

    shift: Values
    likeness: float
    width: float


def match(first: NDArray[Any], second: NDArray[Any]) -> Match:
    """Find the shift between two grey pictures of a pattern, from its detail alone."""
    detail = [each - scipy.ndimage.gaussian_filter(each, _ENVELOPE * max(each.shape)) for each in (first, second)]
    correlation = scipy.signal.correlate(detail[1], detail[0], "full", "fft")
    peak = np.unravel_index(correlation.argmax(), correlation.shape)
    height = correlation[peak]
    if height <= 0:
        return Match(np.zeros(2), 0.0, math.inf)
    around = np.pad(correlation, 1, "edge")[peak[0] : peak[0] + 3, peak[1] : peak[1] + 3]
    fractions = [(low - high) / min(2 * (low - 2 * top + high), -1e-30) for low, top, high in (around[:, 1], around[1])]
    lobes, _ = scipy.ndimage.label(correlation > height / 2)
    width = 2 * math.sqrt(np.count_nonzero(lobes == lobes[peak]) / math.pi)
    shift = np.add(peak, fractions) - np.subtract(first.shape, 1)
    return Match(shift, float(height / np.prod([np.linalg.norm(each) for each in detail])), width)


def moved(psf: NDArray[Any], shift: Values) -> tuple[NDArray[Any], tuple[slice, ...]]:
    """Return a grey or RGB function moved by `shift`, and the part of the sensor on which that is known."""
    planes = [scipy.ndimage.shift(plane, shift, mode="nearest") for plane in np.moveaxis(np.atleast_3d(psf), 2, 0)]
    known = [slice(max(0, math.ceil(by)), math.floor(by) if by < 0 else None) for by in shift]
    return np.stack(planes, 2).reshape(psf.shape), tuple(known)


def held_out_errors(predicted: Values, halves: Values) -> dict[str, float]:
    """Score a prediction of a frame that was measured in two `halves`. Errors are shares of the frame's RMS.

    With no calibration, the best guess is an even light.
    """
    pixels = predicted.shape[0] * predicted.shape[1]
    first, second = halves.reshape(2, pixels, -1)
    predicted = predicted.reshape(pixels, -1)
    found = (first + second) / 2
    errors = {
        "held_out_error": error_at_best_gain(predicted, found),
        "uncalibrated_error": error_at_best_gain(np.ones_like(found), found),
        "noise_floor": np.sqrt(np.mean((first - second) ** 2, 0)) / 2,
    }
    return {name: float(np.sqrt(np.mean(error**2) / np.mean(found**2))) for name, error in errors.items()}
