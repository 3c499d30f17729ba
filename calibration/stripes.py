"""A FlatCam's two matrices and its rotation, from Hadamard stripes (after Asif et al., IEEE TCI 2017).

Level stripes ``h 1^T`` give the frame ``(P h) (Q 1)^T``, and upright ones give its counterpart. Functions here take
frames and patterns of the level kind; upright ones are transposed first.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import hadamard
from scipy.optimize import minimize_scalar

from codedlight.calibration import mosaic
from codedlight.calibration.separable_terms import Terms
from codedlight.errors import CalibrationError
from codedlight.patterns import walsh

WIDEST_ANGLE_DEG = 5.0
_FIRST_CROP = 96


def codes(side: int) -> NDArray[np.int8]:
    """The +1/-1 stripes, (count, side), of which the first is uniform. Their columns are orthogonal."""
    return np.asarray(hadamard(walsh.padded(side), np.int8)[:, :side])


def shared_vectors(frames: NDArray[Any]) -> NDArray[Any]:
    """The leading right singular vector of frames (count, planes, rows, columns), for each plane."""
    stacked = frames.swapaxes(0, 1).reshape(frames.shape[1], -1, frames.shape[3])
    vectors = np.take_along_axis(stacked, np.square(stacked).sum(2).argmax(1)[:, None, None], 1)
    for _ in range(8):
        vectors = _unit((stacked @ _unit(vectors).mT).mT @ stacked)
    return vectors[:, 0]


def _unit(vectors: NDArray[Any]) -> NDArray[Any]:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)


def _rank_one_residual(frames: NDArray[Any]) -> float:
    (vector,) = shared_vectors(frames)
    return float(np.sum((frames - (frames @ vector)[..., None] * vector) ** 2, dtype=np.float64))


def rotation(level: NDArray[Any], upright: NDArray[Any]) -> float:
    """The angle at which frames of both kinds, (count, rows, columns) as the sensor gave them, are nearest rank 1.

    The peak narrows as the frame grows, so the search starts on the middle of it.
    """

    def misfit(crop: tuple[int, ...], angle_deg: float) -> float:
        inner = mosaic.whole_crop(crop, reach + abs(best))
        turned = [mosaic.rotated(mosaic.middle(frames, crop), angle_deg) for frames in (level, upright)]
        down, across = (mosaic.centred(mosaic.middle(frames, inner))[:, None] for frames in turned)
        return _rank_one_residual(down) + _rank_one_residual(across.mT)

    level, upright = (frames - frames.mean((1, 2), keepdims=True) for frames in (level, upright))
    best = 0.0
    reach = WIDEST_ANGLE_DEG + 1
    side = _FIRST_CROP
    while True:
        score = partial(misfit, tuple(min(side, whole) for whole in level.shape[1:]))
        step = math.degrees(2 / side)
        angles = best + step * np.arange(-(reach // step), reach // step + 1)
        best = float(min(angles, key=score))
        if side >= max(level.shape[1:]):
            break
        reach = 1.1 * step
        side = 2 * side
    best = float(minimize_scalar(score, bounds=(best - step, best + step), options={"xatol": 1e-3 * step}).x)
    if abs(best) > WIDEST_ANGLE_DEG:
        raise CalibrationError(
            f"The mask is turned by more than {WIDEST_ANGLE_DEG:g} degrees against the sensor, or casts no separable "
            "shadow",
            "mount it square, and the screen square to it",
        )
    return best


class Projected(NamedTuple):
    """A summary of stripe frames, so that the frames themselves need not be kept in memory.

    Attributes
    ----------
    profiles : ndarray, shape (count, planes, rows)
        Each frame times one shared vector. A vector of each frame's own would give it an arbitrary sign.
    levels : ndarray, shape (count, planes)
    shared : ndarray, shape (count, planes, columns)
        Each frame's part of a better shared vector.
    energy, noise : ndarray, shape (count, planes)
        The mean square of each frame, and of its white noise.
    """

    profiles: NDArray[Any]
    levels: NDArray[Any]
    shared: NDArray[Any]
    energy: NDArray[Any]
    noise: NDArray[Any]


def projected(frames: Iterable[tuple[mosaic.Planes, NDArray[Any]]], vectors: NDArray[Any]) -> Projected:
    """Reduce each pair of planes and levels as it comes."""
    rows = []
    for planes, levels in frames:
        profiles = (planes @ vectors[..., None]).mT
        noise = mosaic.fine_noise(mosaic.middle(planes, tuple(np.minimum(planes.shape[1:], 64)))) ** 2
        rows.append((profiles[:, 0], levels, (profiles @ planes)[:, 0], np.mean(planes**2, (1, 2)), noise))
    return Projected(*map(np.array, zip(*rows, strict=True)))


class Estimate(NamedTuple):
    """One separable term for each plane, the variance of its two matrices' entries, and the frames' share of rank 1."""

    terms: list[Terms]
    variances: NDArray[Any]
    rank_one_share: float


def estimate(
    kinds: list[Projected],
    vectors: list[NDArray[Any]],
    white: mosaic.Planes,
    white_levels: NDArray[Any],
    shape: tuple[int, int],
) -> Estimate:
    """Join the level and the upright stripes, from the second code on, with a white frame less a black one.

    A white frame also shows the sensor's fixed pattern, so only its part along the stripes' shared vectors is used.
    """
    across, down = (_unit(kind.shared.sum(0)) for kind in kinds)
    ideal = np.einsum("pr,prc,pc->p", down, white, across)[:, None, None] * down[:, :, None] * across[:, None]
    pattern = (white - ideal) / white_levels[:, None, None]
    sides = []
    variances = []
    for kind, vector, side, product in zip(kinds, vectors, shape, ("prc,pc->pr", "prc,pr->pc"), strict=True):
        first, leak = (np.einsum(product, planes, vector) for planes in (ideal, pattern))
        profiles = np.concatenate([first[None], kind.profiles - kind.levels[..., None] * leak])
        sides.append(np.moveaxis(profiles, 0, 2) @ codes(side).astype(np.float32) / len(profiles))
        variances.append(kind.noise.mean(0) / len(profiles))
    scales = np.einsum("pr,prc,pc->p", vectors[1], ideal, vectors[0])
    terms = [
        Terms(left[None] * np.sign(scale) / np.sqrt(abs(scale)), right[None] / np.sqrt(abs(scale)))
        for left, right, scale in zip(*sides, scales, strict=True)
    ]
    along = sum(np.sum(np.mean(kind.profiles**2, 2) - kind.noise) / kind.shared.shape[2] for kind in kinds)
    share = along / sum(np.sum(kind.energy - kind.noise) for kind in kinds)
    return Estimate(terms, np.transpose(variances) / np.abs(scales)[:, None], float(min(share, 1)))
