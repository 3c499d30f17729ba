"""Keeps readings back from a solver, and scores how well its image predicts them.

Detail that a prior adds is either in the scene or invented. Only readings that the solver never saw can tell which.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from codedlight.pipeline.camera import Posed
from codedlight.reconstruction.arrays import as_tensor
from codedlight.reconstruction.operators import Jots, LinearOperator
from codedlight.reconstruction.systems import IterativeSystem, System

if TYPE_CHECKING:
    from torch import Tensor, device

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


def _linear_trial(whole: Posed, given: Posed, kept_back: Callable[[NDArray[Any]], NDArray[Any]]) -> Trial:
    def error(image: NDArray[Any]) -> float:
        return _rms(kept_back(whole.operator.forward(image) - whole.readings))

    white = np.ones(whole.operator.shape)
    seen = given.operator.forward(white)
    each_colour = tuple(range(seen.ndim - (seen.shape[-1:] == white.shape[2:])))
    level = np.sum(seen * given.readings, each_colour) / (np.sum(seen**2, each_colour) + 1e-300)
    return Trial(given, error, error(level * white), None if whole.noise is None else _rms(whole.noise))


def later_patterns(whole: Posed, given: Posed, axis: int) -> Trial:
    """`given` has the first patterns of `whole`, which lie along `axis` of the readings."""
    return _linear_trial(whole, given, lambda readings: np.split(readings, [given.readings.shape[axis]], axis)[1])


def random_readings(whole: Posed) -> Trial:
    """For a camera without patterns: a fixed random `SHARE` of its jots, or of its independent measurements."""
    if isinstance(whole.operator, Jots):
        return _random_jots(whole)
    operator = _Withheld(whole.operator, whole.readings)
    return _linear_trial(whole, replace(whole, operator=operator), operator.kept_back)


def _random_jots(whole: Posed) -> Trial:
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


class _Withheld(LinearOperator):
    """An operator whose solvers do not see some of its coefficients. Their noise is independent of the others'."""

    def __init__(self, operator: LinearOperator, readings: NDArray[Any]) -> None:
        super().__init__(operator.shape, operator.reading_shape[: -1 if len(operator.shape) == 3 else None])
        planes, _ = operator.reading_planes(readings)
        self._whole, self._full = operator, operator.system(planes.device)
        back = np.random.default_rng(0).random(self._full.rotate(planes.float()).shape[-1]) < SHARE
        if len(gains := self._full.gains.numpy().min(0)) == len(back):
            back &= (gains > 0) & (gains <= np.quantile(gains, 0.95))  # the few strongest would outweigh all others
        self._back, self._keep = back, as_tensor(~back, "mask").float()

    def kept_back(self, readings: NDArray[Any]) -> NDArray[Any]:
        return self._full.rotate(self.reading_planes(readings)[0].float()).numpy()[..., self._back]

    def scene_planes(self, solution: "Tensor") -> "Tensor":
        return self._whole.scene_planes(solution)

    def noise_in(self, readings: "Tensor") -> "Tensor":
        return self._whole.noise_in(readings)

    def _forward(self, image: "Tensor") -> "Tensor":
        return self._whole._forward(image)

    def _adjoint(self, readings: "Tensor") -> "Tensor":
        return self._whole._adjoint(readings)

    def _system(self, device: "device") -> System:
        full, keep = self._full, self._keep
        gains = full.gains * keep if full.gains.shape[-1] == len(keep) else full.gains
        system = replace(full, gains=gains, rotate=lambda readings: keep * full.rotate(readings))
        if not isinstance(system, IterativeSystem):
            return system
        inverse = system.approximate_inverse
        return replace(
            system,
            analyse=lambda image: keep * full.analyse(image),
            synthesise=lambda coefficients: full.synthesise(keep * coefficients),
            approximate_inverse=lambda coefficients, damping: keep * inverse(keep * coefficients, damping),
        )
