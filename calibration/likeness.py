"""Tells whether two aligned pictures share more detail than unrelated ones would.

Their plain correlation cannot: a bright sky over dark ground correlates well with any other landscape, because such
broad shapes amount to only a few independent values.
"""

import numpy as np
from scipy import fft, ndimage, special

from codedlight.readings import Values

_BLURS = (0, 1, 2)  # pixels; noise drowns the finest detail, and a low ratio leaves none
_LEAST_PER_SIDE = 1 / 4  # independent values for each pixel of the side


def chance_of_likeness(image: Values, reference: Values, orientations: int, share_of_shifts: float) -> float:
    """Return how often the best alignment of an unrelated picture would have slopes that agree as well as these.

    The search has tried so many `orientations`, and in each this share of all shifts. The correlation of the slopes
    gets Student's test, and its probability is multiplied by the number of independent tries.
    """
    chances = []
    for blur in _BLURS:
        first, second = _slopes(image, blur), _slopes(reference, blur)
        values = _independent_values(first, second)
        correlation = np.clip(np.vdot(first, second), -1, 1)
        freedom = (values - 2) / 2
        one_try = special.betainc(freedom, freedom, (1 - correlation) / 2)
        chances.append(one_try * orientations * share_of_shifts * values)
    return min(1.0, len(_BLURS) * float(min(chances)))


def _slopes(picture: Values, blur: float) -> Values:
    """The slopes down and across each square of four pixels, with a mean of 0 and a norm of 1."""
    picture = ndimage.gaussian_filter(picture, blur, mode="nearest")
    down, across = np.diff(picture, axis=0), np.diff(picture, axis=1)
    slopes = np.stack([down[:, 1:] + down[:, :-1], across[1:] + across[:-1]])
    slopes -= slopes.mean((1, 2), keepdims=True)
    return slopes / (np.linalg.norm(slopes) + 1e-300)


def _independent_values(first: Values, second: Values) -> float:
    """One over the variance of the correlation across all cyclic shifts, which is Bartlett's formula.

    That takes both spectra as given, so it counts a grating as two or three values, which can prove nothing. But
    unrelated pictures do not even share a period, so a grating counts as much as any other stripes.
    """
    cross_spectrum = np.sum(fft.fft2(first) * fft.fft2(second).conj(), 0)
    variance = np.mean(np.abs(cross_spectrum) ** 2) / cross_spectrum.size
    return max(1 / max(float(variance), 1 / first.size), _LEAST_PER_SIDE * min(first.shape[1:]), 3)
