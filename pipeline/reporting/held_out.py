"""Keeps readings back from a solver, and scores how well its image predicts them.

Detail that a prior adds is either in the scene or invented. Only readings that the solver never saw can tell which.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from codedlight.pipeline.camera import Posed
from codedlight.reconstruction.operators import Jots

SHARE = 0.1
"""Of the readings, kept back."""


@dataclass(frozen=True)
class Trial:
    """A problem with some readings kept back.

    Attributes
    ----------
    error : callable
        The RMS by which an image, as the solver returns it, misses them.
    featureless : float
        The error of an even grey image, against which the others are given.
    noise : float, optional
        The error that the true scene would have.
    """

    given: Posed
    error: Callable[[NDArray[Any]], float]
    featureless: float
    noise: float | None


def _rms(values: Any) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def later_patterns(whole: Posed, given: Posed, axis: int) -> Trial:
    """`given` has the first patterns of `whole`, which lie along `axis` of the readings."""

    def error(image: NDArray[Any]) -> float:
        missed = whole.operator.forward(image) - whole.readings
        return _rms(np.split(missed, [given.readings.shape[axis]], axis)[1])

    white = np.ones(whole.operator.shape)
    seen = given.operator.forward(white)
    each_colour = tuple(range(seen.ndim - (seen.shape[-1:] == white.shape[2:])))
    level = np.sum(seen * given.readings, each_colour) / (np.sum(seen**2, each_colour) + 1e-300)
    return Trial(given, error, error(level * white), None if whole.noise is None else _rms(whole.noise))


def random_jots(whole: Posed) -> Trial:
    """Keep a fixed random `SHARE` of a binary sensor's jots back."""
    jots, counts = whole.operator, whole.readings
    usable, thresholds, shares = jots.usable.numpy(), jots.thresholds.numpy(), counts.ones / counts.frames
    drawn = np.random.default_rng(0).random(usable.shape) < SHARE
    given, back = usable & ~drawn, usable & drawn
    operator = Jots(jots.shape, jots.oversampling, thresholds, jots.psf_sigma, dark=jots.dark, usable=given)

    def error(image: NDArray[Any]) -> float:
        return _rms(special.gammainc(thresholds[back], jots.rates(image)[back]) - shares[back])

    fired, present = (np.bincount(thresholds[given], each, thresholds.max() + 1) for each in (shares[given], None))
    featureless = _rms((fired / np.maximum(present, 1))[thresholds[back]] - shares[back])
    noise = None if counts.frames < 2 else _rms(np.sqrt(shares * (1 - shares) / (counts.frames - 1))[back])
    return Trial(replace(whole, operator=operator), error, featureless, noise)
