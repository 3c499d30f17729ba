"""The tone curve of a camera that is not linear, from frames of one still scene under known amounts of light.

The linear light of a patch of pixels is ``gain * amount + background``, with its own gain and background. The curve is
the rising spline that brings every patch closest to such a line. Patches are summed after the curve is undone, so it
does little harm if the camera sees a trace of the dither with which a screen dims its light. A dither in sharp focus
says nothing about the curve, and makes the camera seem linear.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from codedlight.errors import CalibrationError, InputError
from codedlight.readings import Values

_KNOTS = 17
_BINS = 256
_PATCHES = 1024
_LEAST_SIDE = 4
_PASSES = 3
_BEND = 0.05  # the expected second difference of the slope from knot to knot, as a share of the slope


class ToneCurve(NamedTuple):
    """A look-up table from counts to linear light.

    Attributes
    ----------
    table : ndarray, shape (full_scale + 1,)
        It rises from 0 to `full_scale`. Black need not be at 0, so subtract a dark frame after the look-up.
    error : float
        The RMS error in a patch's light, as a share of the light's RMS range. It also covers what the frames leave
        open about the curve. Noise is left out if amounts were repeated.
    """

    table: NDArray[np.float32]
    error: float

    @property
    def gamma(self) -> float:
        """The power law that agrees with the table at half of full scale."""
        top = len(self.table) - 1
        return math.log(self.table[top // 2] / top) / math.log(top // 2 / top)


def estimate(frames: ArrayLike, amounts: ArrayLike, full_scale: int, dithered: bool = True) -> ToneCurve:
    """Fit one tone curve to all the pixels and colours.

    Parameters
    ----------
    frames : integer array, shape (n, rows, columns) or (n, rows, columns, 3)
        Clipped parts are left out. The curve is continued smoothly to counts that no frame has.
    amounts : array, shape (n,)
        The light of each frame in any unit, such as its exposure or the share of a screen's pixels that is lit.
        A steady background may come on top. At least three must differ.
    full_scale : int
        The highest count.
    dithered : bool
        False says that every pixel's light follows the amounts, as it does exposures. Pixels of like brightness then
        form a patch, in place of neighbours, and so the dim ones count also where their neighbours clip.
    """
    counts = np.asarray(frames)
    light = np.asarray(amounts, float)
    if counts.ndim not in (3, 4) or light.shape != counts.shape[:1] or len(np.unique(light)) < 3:
        raise InputError(
            f"There are frames of shape {counts.shape} for {len(np.unique(light))} different amounts of light",
            "give one amount for each frame, and at least three that differ",
        )
    if counts.dtype.kind not in "iu" or counts.min() < 0 or counts.max() > full_scale:
        raise InputError(f"The frames are not whole counts from 0 to {full_scale}", "give them as the camera did")

    shares, sound = _patch_histograms(counts, full_scale, dithered)
    enough = (np.unique(light)[:, None] == light) @ sound.T
    usable = enough.sum(0) >= 3
    shares = shares[usable]
    sound = sound[usable]
    bins = shares.shape[-1]
    slopes, rises = _basis(((np.arange(bins) + 0.5) * (full_scale + 1) / bins - 0.5) / full_scale)
    levels = shares @ rises
    knots = np.ones(_KNOTS)
    _, swing = _off_line(levels, light, sound * 1.0)
    if np.sum((swing @ knots) ** 2) * full_scale**2 <= sound.sum():
        raise CalibrationError(
            "The frames do not change with the light, or they clip, so the camera's tone curve cannot be measured",
            "check that the camera sees the light, and its `exposure_s`",
        )

    for _ in range(_PASSES):
        # The noise is taken as even in counts, so in linear light it follows the slope.
        variance = shares @ (slopes @ knots) ** 2
        weights = sound / (variance + 0.01 * variance.mean())
        misfit, swing = _off_line(levels, light, weights)
        knots, covariance = _fit(misfit, swing, _repeat_variance(levels, light, weights), knots)

    misfit, swing = _off_line(levels, light, sound * 1.0)
    open_variance = _open_variance(shares[sound].mean(0), rises, knots, covariance)
    noise = _repeat_variance(levels, light, sound * 1.0)
    spare = len(misfit) - 2 * len(levels)

    beyond_noise = max(float(np.sum((misfit @ knots) ** 2) - spare * knots @ noise @ knots), 0.0)
    squared_range = 12 * np.sum((swing @ knots) ** 2)  # an evenly filled range is the root of 12 times its RMS
    error = math.sqrt(beyond_noise / squared_range + open_variance)
    table = _basis(np.arange(full_scale + 1) / full_scale)[1] @ knots
    table *= full_scale / table[-1]
    return ToneCurve(table.astype(np.float32), error)


def _patch_histograms(counts: NDArray[Any], full_scale: int, dithered: bool) -> tuple[Values, NDArray[np.bool_]]:
    """The share of each patch's pixels at each level, (patches, frames, bins), and whether the patch is in range."""
    rows, columns, colours = np.atleast_3d(counts[0]).shape
    side = max(_LEAST_SIDE, math.ceil(math.sqrt(rows * columns * colours / _PATCHES)))
    row, column, colour = np.indices((rows, columns, colours), sparse=True)
    patch = ((row // side * math.ceil(columns / side) + column // side) * colours + colour).ravel()
    if not dithered:
        brightness = counts.sum(0, dtype=np.int64).ravel()
        patch = np.unique(brightness * _BINS // (brightness.max() + 1), return_inverse=True)[1]
    sizes = np.bincount(patch)
    bins = min(_BINS, full_scale + 1)
    shares = []
    sound = []
    for frame in counts:
        values = frame.ravel().astype(np.int64)
        histogram = np.bincount(patch * bins + values * bins // (full_scale + 1), minlength=len(sizes) * bins)
        shares.append(histogram.reshape(-1, bins) / sizes[:, None])
        sound.append((np.bincount(patch, values == full_scale) == 0) & (np.bincount(patch, values == 0) < sizes / 2))
    return np.stack(shares, 1), np.stack(sound, 1)


def _basis(x: Values) -> tuple[Values, Values]:
    """Each knot's part in the slope at `x`, which is a triangle, and in the curve, which is that triangle's area."""
    spacing = 1 / (_KNOTS - 1)
    distance = np.clip(np.append(0, x)[:, None] / spacing - np.arange(_KNOTS), -1, 1)
    area = spacing * (distance - distance * np.abs(distance) / 2)
    return 1 - np.abs(distance[1:]), area[1:] - area[0]


def _off_line(levels: Values, light: Values, weights: Values) -> tuple[Values, Values]:
    """Split each patch's levels about their mean into what a line in the light leaves, and the line itself.

    Both are weighted, and have the shape (readings in range, knots).
    """
    share = weights / weights.sum(1, keepdims=True)
    light = light - (share @ light)[:, None]
    levels = levels - np.einsum("pf,pfk->pk", share, levels)[:, None]
    gains = np.einsum("pf,pfk->pk", share * light, levels) / np.sum(share * light**2, 1, keepdims=True)
    line = light[..., None] * gains[:, None]
    root = np.sqrt(weights)[..., None]
    return (root * (levels - line))[weights > 0], (root * line)[weights > 0]


def _fit(misfit: Values, swing: Values, repeats: Values, knots: Values) -> tuple[Values, Values]:
    """Return the slopes that leave the least misfit at the present `knots`' swing, and their covariance.

    Noise makes the fit flatten the curve wherever counts are noisy, so that between `repeats` is taken off first.
    Only half of it is sure to be in the misfit: the lines take up some, and a moved dither can show twice.
    """
    scale = swing.T @ swing @ knots
    scale /= scale @ knots
    prior = np.diff(np.eye(_KNOTS), 2, axis=0) / (_BEND * (knots[1:-1, None] + knots.mean()))
    sizes, directions = np.linalg.eigh(misfit.T @ misfit - len(misfit) / 2 * repeats)
    readings = np.sqrt(np.maximum(sizes, 0))[:, None] * directions.T
    for _ in range(_PASSES):  # the noise is what the fit leaves
        noise = max(float(np.linalg.norm(misfit @ knots)) / math.sqrt(len(misfit)), 1e-7)
        design = np.vstack([readings / noise, prior])
        stiffness = 100 * np.linalg.norm(design)
        design = np.vstack([design, stiffness * scale])
        knots = scipy.optimize.nnls(design, np.append(np.zeros(len(design) - 1), stiffness))[0]
    inverse = np.linalg.pinv(design)
    return knots, inverse @ inverse.T


def _repeat_variance(levels: Values, light: Values, weights: Values) -> Values:
    """The weighted covariance of a patch's levels between frames of the same light, or zeros if there are none."""
    order = np.argsort(light)
    repeated = np.diff(light[order]) == 0
    first, second = order[:-1][repeated], order[1:][repeated]
    shared = np.sqrt(weights[:, first] * weights[:, second])
    steps = (np.sqrt(shared)[..., None] * (levels[:, first] - levels[:, second]))[shared > 0]
    return steps.T @ steps / max(2 * len(steps), 1)


def _open_variance(shares: Values, rises: Values, knots: Values, covariance: Values) -> float:
    """The squared relative uncertainty of the curve, over counts that occur with these `shares`."""
    centred = rises - shares @ rises
    spread = centred.T @ (shares[:, None] * centred)
    return float(np.trace(spread @ covariance) / (12 * knots @ spread @ knots))
