"""How plausible an image is as a scene, in nats.

No one model suits points, lines, gratings and photographs. So an image is coded in whichever of several forms is the
shortest for it, and each form keeps volumes, which makes their code lengths comparable.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.calibration.likelihood import code_length, median, robust_scale, sparse_cost
from codedlight.readings import Values


def scene_length(image: Values, floor: float) -> float:
    """The code length of an image: as points, lines, stripes, a falling spectrum, or flat areas with edges.

    No scale under `floor` is fitted.
    """
    image = image - image.mean()
    sparse = [code_length(form, floor) for form in _sparse_forms(image)]
    return min(*sparse, _spectrum_length(image, floor), code_length(_edges(image), floor))


def object_length(change: Values, noise: float) -> float:
    """The nats that it takes to describe a change of an image as one more object in the scene.

    A fault that looks like a point, a line or a grating cannot be told from one by more than this.
    """
    forms = [*_sparse_forms(change), scipy.fft.dctn(change, norm="ortho")]
    return min(sparse_cost(form / noise) for form in forms)


def highlights(image: Values) -> Values:
    """The part of an image that stands far out from the rest, such as bright points."""
    centred = image - median(image)
    return centred * (np.abs(centred) > 4 * robust_scale(centred))


def noise_bound(image: Values) -> float:
    """An upper bound on the white noise in an image: the scale of the form in which the scene is least seen."""
    forms = [image - median(image), np.diff(image, axis=0) / np.sqrt(2), np.diff(image, axis=1) / np.sqrt(2)]
    return min(robust_scale(form) for form in forms if form.size)


def _sparse_forms(image: Values) -> Iterator[Values]:
    """Points, upright lines, level lines and stripes are each a few values in one of these."""
    down, across = (stripe_basis(side) for side in image.shape)
    upright = down @ image
    level = image @ across.T
    yield upright @ across.T
    # The background, not the mean, is zero in these three.
    yield image - median(image.ravel()[:: 1 + image.size // 2048 | 1])
    upright[0] -= median(upright[0])
    yield upright
    level[:, 0] -= median(level[:, 0])
    yield level


@lru_cache(maxsize=4)
def stripe_basis(side: int) -> Values:
    """An orthonormal basis of Walsh functions, or of cosines where the side is no power of two."""
    if side & (side - 1):
        return scipy.fft.dct(np.eye(side), axis=0, norm="ortho")
    return scipy.linalg.hadamard(side) / np.sqrt(side)


def _spectrum_length(image: Values, floor: float) -> float:
    """Code the cosine transform with one scale for each pair of octaves."""
    spectrum = scipy.fft.dctn(image, norm="ortho").ravel()[1:]
    bands, counts = _bands(image.shape)
    scales = np.maximum(np.bincount(bands, np.abs(spectrum)) / np.maximum(counts, 1), floor)
    price = np.log1p(counts).sum() / 2 + len(counts)
    level = np.log(median(scales))  # for the mean, which the other forms pay for too
    return code_length(spectrum / scales[bands], 0.5) + float(counts @ np.log(scales) + price + level)


@lru_cache(maxsize=2)
def _bands(shape: tuple[int, int]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    down, across = (np.log2(np.maximum(np.arange(side), 1)).astype(np.intp) for side in shape)
    bands = (down[:, None] * (across[-1] + 1) + across).ravel()[1:]
    return bands, np.bincount(bands)


def _edges(image: Values) -> Values:
    """What is left of each pixel after the median predictor of lossless JPEG, from its left and upper neighbours."""
    left, above, corner = image[1:, :-1], image[:-1, 1:], image[:-1, :-1]
    predicted = np.clip(left + above - corner, np.minimum(left, above), np.maximum(left, above))
    return np.concatenate([(image[1:, 1:] - predicted).ravel(), np.diff(image[0]), np.diff(image[:, 0]), image[0, :1]])
