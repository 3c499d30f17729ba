"""Scenes of the kinds that a lab looks at. They share no code and no picture with the training."""

from collections.abc import Callable

import numpy as np
import skimage.data
from numpy.random import Generator
from scipy import special
from scipy.spatial import KDTree
from skimage.transform import downscale_local_mean

from benchmarks.common import Picture

Shape = tuple[int, int]


def _centred(rng: Generator, shape: Shape) -> tuple[Picture, Picture]:
    """Coordinates in units of the shorter side, about a point near the middle and turned by any angle."""
    down, across = (np.indices(shape) - np.reshape(rng.uniform(0.35, 0.65, 2) * shape, (2, 1, 1))) / min(shape)
    turned = (across + 1j * down) * np.exp(2j * np.pi * rng.random())
    return turned.real, turned.imag


def speckle(rng: Generator, shape: Shape) -> Picture:
    """The far field of a rough, round pupil, with grains from under one pixel to eight."""
    pupil = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1])) < 0.7 * 0.1 ** rng.random()
    return np.abs(np.fft.fft2(pupil * np.exp(2j * np.pi * rng.random(shape)))) ** 2


def texture(rng: Generator, shape: Shape) -> Picture:
    """Brick, grass or gravel from scikit-image, averaged or aliased."""
    picture = getattr(skimage.data, rng.choice(("brick", "grass", "gravel")))()
    step = int(rng.integers(1, min(8, len(picture) // max(shape)) + 1))
    small = picture[::step, ::step] if rng.random() < 0.5 else downscale_local_mean(picture, step)[:-1, :-1]
    tiled = np.tile(small, (2, 2))
    top, left = rng.integers(max(1, len(small) - max(shape)), size=2)
    return tiled[top : top + shape[0], left : left + shape[1]] * 1.0


def code(rng: Generator, shape: Shape) -> Picture:
    """A matrix code or a bar code, with modules of one to six pixels."""
    module = rng.choice((1, 1, 2, 3, 4, 6))
    down, across = (np.indices(shape) + rng.integers(6)) // module
    bits = rng.random((down.max() + 1, across.max() + 1)) < 0.5
    bits[0, :2] = True, False
    return 1.0 * bits[down * (rng.random() < 0.75), across]


def beads(rng: Generator, shape: Shape) -> Picture:
    """Single bright pixels, on 0.3 % to 30 % of the field."""
    field = rng.random(shape)
    return (field <= max(field.min(), 0.3 * 0.01 ** rng.random())) * rng.uniform(rng.choice((0.2, 1)), 1, shape)


def cells(rng: Generator, shape: Shape) -> Picture:
    """Tissue with bright membranes, or round nuclei on black."""
    seeds = rng.random((int(rng.integers(4, 60)), 2)) * shape
    distances, nearest = KDTree(seeds).query(np.moveaxis(np.indices(shape), 0, -1), k=2)
    stain = rng.uniform(0.2, 1, len(seeds))[nearest[..., 0]]
    if rng.random() < 0.5:
        return 0.3 * stain + np.exp(-((np.diff(distances)[..., 0] / rng.uniform(1, 3)) ** 2))
    return stain * special.expit((rng.uniform(1.5, 5) - distances[..., 0]) / rng.uniform(0.2, 1))


def beam(rng: Generator, shape: Shape) -> Picture:
    """A Hermite-Gauss mode, a Bessel beam, or a Gaussian beam with fringes."""
    x, y = np.array(_centred(rng, shape)) / rng.uniform(0.08, 0.3)
    fields = (
        special.eval_hermite(np.intc(rng.integers(4)), x) * special.eval_hermite(np.intc(rng.integers(4)), y),
        special.jv(rng.integers(3), rng.uniform(3, 12) * np.hypot(x, y)),
        np.cos(rng.uniform(2, 14) * x),
    )
    return fields[rng.integers(3)] ** 2 * np.exp(-(x**2) - y**2)


def signed(rng: Generator, shape: Shape) -> Picture:
    """The difference of two scenes of one kind, or the chirp of a wavefront."""
    if rng.random() < 0.3:
        x, y = _centred(rng, shape)
        return np.sin(rng.uniform(10, 80) * (x**2 + y**2) + rng.uniform(0, 20) * x)
    make = _LIGHT[rng.integers(len(_LIGHT))]
    return _unit(make(rng, shape)) - rng.choice((0.3, 1)) * _unit(make(rng, shape))


def halves(rng: Generator, shape: Shape) -> Picture:
    """One kind of scene on one side of a line, and another on the other."""
    first, second = (_unit(_LIGHT[index](rng, shape)) for index in rng.permutation(len(_LIGHT))[:2])
    return np.where(_centred(rng, shape)[0] > 0, first, second)


def _unit(scene: Picture) -> Picture:
    return scene / np.abs(scene).max()


_LIGHT = (speckle, texture, code, beads, cells, beam)
KINDS: dict[str, Callable[[Generator, Shape], Picture]] = {make.__name__: make for make in (*_LIGHT, signed, halves)}


def specimen(rng: Generator, kind: str, shape: tuple[int, ...]) -> Picture:
    """Return a scene whose largest value has size 1. A colour scene is two specimens, each with its own tint."""
    grey = (shape[0], shape[1])
    if len(shape) == 2:
        return _unit(KINDS[kind](rng, grey))
    return _unit(sum(_unit(KINDS[kind](rng, grey))[..., None] * rng.random(3) * part for part in (1, rng.random())))
