"""Lines a reference picture up with an image, so that the two can be compared."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, optimize
from skimage import metrics, transform

from codedlight.calibration.likeness import chance_of_likeness
from codedlight.readings import Values

LEAST_SIDE = 8
LEAST_CORRELATION = 0.5
FALSE_MATCHES = 1e-3
"""The share of unrelated references that may pass for the image's scene."""
_MAX_SHIFT = 0.25  # the largest shift, as a share of the side
_SEARCH_SIDE = 256  # orientations are compared at no more than this size
_SSIM_WINDOW = 11
_ORIENTATIONS = tuple(product((False, True), range(4)))  # whether flipped, and the quarter turns


class Scores(NamedTuple):
    psnr: float
    ssim: float


def psnr(image: NDArray[Any], truth: NDArray[Any], peak: float = 1.0) -> float:
    """The peak signal-to-noise ratio in dB, after clipping to 0..peak."""
    squared_error = np.mean((np.clip(image, 0, peak) - truth) ** 2, dtype=np.float64)
    return float(10 * np.log10(peak**2 / (squared_error + 1e-30)))


@dataclass(frozen=True, eq=False)
class Registration:
    """A reference on the image's pixels. It is the reference that moves, because resampling would smooth the image.

    Attributes
    ----------
    reference : ndarray
        In 0..1: mirrored left to right if `flipped`, turned anticlockwise, resized, and shifted.
    shift : (down, right)
        In the image's pixels.
    overlap : (rows, columns)
        The part of the image that the reference covers.
    correlation : float
    peak : float, optional
        The image's value for a reference of 1, where that is known and no gain is fitted.
    chance : float
        How often an unrelated picture, aligned as well as it can be, would share as much detail with the image.
    """

    reference: Values
    flipped: bool = False
    turn_degrees: int = 0
    shift: tuple[float, float] = (0.0, 0.0)
    overlap: tuple[slice, slice] = (slice(None), slice(None))
    correlation: float = 1.0
    peak: float | None = None
    chance: float = 0.0

    @property
    def matches(self) -> bool:
        """Whether the reference explains a fair part of the image, and not by chance."""
        return self.correlation >= LEAST_CORRELATION and self.chance <= FALSE_MATCHES

    def levels(self, image: NDArray[Any]) -> tuple[Values, Values]:
        """Fit ``image = gain * reference + offset`` for each colour. This way round, noise does not bias the gain."""
        if self.peak is not None:
            return np.array([self.peak]), np.zeros(1)
        seen = np.atleast_3d(self._in_reference_channels(image)[self.overlap])
        known = np.atleast_3d(self.reference[self.overlap])
        varying = known - known.mean((0, 1))
        gain = np.sum(seen * varying, (0, 1)) / (np.sum(varying**2, (0, 1)) + 1e-300)
        return gain, seen.mean((0, 1)) - gain * known.mean((0, 1))

    def matched(self, image: NDArray[Any]) -> Values:
        """Return the image in the reference's units."""
        gain, offset = self.levels(image)
        return (self._in_reference_channels(image) - offset) / np.where(gain == 0, np.inf, gain)

    def scores(self, image: NDArray[Any]) -> Scores:
        """Compare the overlap. SSIM has the Gaussian window of Wang et al."""
        seen = np.clip(self.matched(image), 0, 1)[self.overlap]
        known = self.reference[self.overlap]
        window = min(_SSIM_WINDOW, (min(known.shape[:2]) - 1) | 1)
        options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "channel_axis": 2}
        ssim = metrics.structural_similarity(np.atleast_3d(seen), np.atleast_3d(known), win_size=window, **options)
        return Scores(psnr(seen, known), float(ssim))

    def _in_reference_channels(self, image: NDArray[Any]) -> Values:
        return np.asarray(image, np.float64) if image.shape == self.reference.shape else _grey(image)


def register(image: NDArray[Any], reference: NDArray[Any]) -> Registration:
    """Find the flip, the quarter turns and the shift that make a reference of the same field most like the image.

    Both have at least `LEAST_SIDE` pixels a side. Unless they have the same channels, they are compared in grey.
    """
    reference = np.asarray(reference, np.float64) if reference.shape[2:] == image.shape[2:] else _grey(reference)
    grey = _grey(image)
    small = _resized(grey, tuple(np.minimum(grey.shape, _SEARCH_SIDE)))
    sources = [_resized(_grey(reference), shape) for shape in (small.shape, small.shape[::-1])]
    flipped, turns = max(
        _ORIENTATIONS,
        key=lambda way: round(_best_shift(small, _oriented(sources[way[1] % 2], *way))[0], 6),
    )
    reference = _resized(_oriented(reference, flipped, turns), grey.shape)
    shift = _refined(grey, _grey(reference), _best_shift(grey, _grey(reference))[1])
    moved = [ndimage.shift(plane, shift, mode="nearest") for plane in np.moveaxis(np.atleast_3d(reference), 2, 0)]
    reference = np.clip(np.stack(moved, 2).reshape(reference.shape), 0, 1)
    overlap = _overlap(grey.shape, np.rint(shift))
    pair = grey[overlap], _grey(reference)[overlap]
    chance = chance_of_likeness(*pair, len(_ORIENTATIONS), (2 * _MAX_SHIFT) ** 2)
    moved_by = float(shift[0]), float(shift[1])
    return Registration(reference, flipped, 90 * turns, moved_by, overlap, _correlation(*pair), chance=chance)


def _grey(image: NDArray[Any]) -> Values:
    return np.atleast_3d(image).mean(2, np.float64)


def _oriented(picture: Values, flipped: bool, turns: int) -> Values:
    return np.rot90(picture[:, ::-1] if flipped else picture, turns)


def _resized(picture: Values, shape: tuple[int, ...]) -> Values:
    """Each new pixel is the mean over its area, as a camera's is."""
    if picture.shape[:2] == shape:
        return picture
    return transform.resize_local_mean(picture, shape, preserve_range=True)


def _overlap(shape: tuple[int, ...], shift: Values, margin: int = 0) -> tuple[slice, slice]:
    rows, columns = (
        slice(max(step, 0) + margin, side + min(step, 0) - margin)
        for side, step in zip(shape, shift.astype(int).tolist(), strict=True)
    )
    return rows, columns


def _correlation(first: Values, second: Values) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(np.sum(first * second) / (np.sqrt(np.sum(first**2)) * np.sqrt(np.sum(second**2)) + 1e-300))


def _best_shift(image: Values, reference: Values) -> tuple[float, Values]:
    """The highest correlation of the overlapping parts at any whole shift within reach, and that shift."""
    reach = [int(_MAX_SHIFT * side) for side in image.shape]
    size = [fft.next_fast_len(side + most, real=True) for side, most in zip(image.shape, reach, strict=True)]
    shifts = np.ix_(*(np.arange(-most, most + 1) for most in reach))
    a, b = ((each - each.mean()) / (each.std() + 1e-300) for each in (image, reference))
    ones, a, aa, b, bb = fft.rfft2(np.stack([np.ones_like(a), a, a**2, b, b**2]), size)

    def summed(fixed: NDArray[Any], moving: NDArray[Any]) -> Values:
        return np.asarray(fft.irfft2(fixed * moving.conj(), size)[shifts])

    count = summed(ones, ones)
    sum_a = summed(a, ones)
    sum_b = summed(ones, b)
    spreads = [summed(aa, ones) - sum_a**2 / count, summed(ones, bb) - sum_b**2 / count]
    scores = (summed(a, b) - sum_a * sum_b / count) / np.sqrt(np.maximum(spreads, 1e-3 * count).prod(0))
    scores -= 1e-7 * np.hypot(*shifts)  # of equals, as along stripes, take the shortest
    return float(scores.max()), np.subtract(np.unravel_index(scores.argmax(), scores.shape), reach, dtype=np.float64)


def _refined(image: Values, reference: Values, start: Values) -> Values:
    """The shift to a hundredth of a pixel. Both are blurred, or a half-pixel shift would win by its smoothing."""
    inside = _overlap(image.shape, start, margin=1)
    image, reference = (ndimage.gaussian_filter(each, 1) for each in (image, reference))
    spline = ndimage.spline_filter(reference, mode="nearest")

    def mismatch(shift: Values) -> float:
        return -_correlation(image[inside], ndimage.shift(spline, shift, mode="nearest", prefilter=False)[inside])

    options = {"initial_simplex": start + np.array([[0, 0], [0.4, 0], [0, 0.4]]), "xatol": 0.004}
    bounds = optimize.Bounds(start - 1, start + 1)
    best = optimize.minimize(mismatch, start, method="Nelder-Mead", bounds=bounds, options=options)
    return np.round(best.x, 2) + 0.0  # adding zero turns -0.0 into 0.0
