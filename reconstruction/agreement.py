"""Gives an image back what its prior took and the noise cannot account for.

The residual is carried into the image's plane, and so is a draw of pure noise. Both are looked at through several
windows. Where the residual is stronger than the noise is anywhere, it holds signal, and is added with Wiener's gain.
"""

from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from codedlight.reconstruction.gaussian import gaussian_noise
from codedlight.reconstruction.light import clipped_fits
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import TINY


class _Window(NamedTuple):
    """The residual is blurred by `blur` pixels, and its power is then averaged over `reach`."""

    blur: float
    reach: float


_WINDOWS = (
    _Window(0, 1e4),  # grain over the whole field
    _Window(0, 6),  # grain in a part of it
    _Window(0, 2),
    _Window(0, 0),  # a point
    _Window(1.2, 0),  # a faint spot
    _Window(3, 0),  # a faint patch
)
_ROUNDS = 3
_CLIPPING_STEPS = 20


def agreeing(problem: Problem, image: Tensor) -> Tensor:
    """Return `image`, changed so that it fits the readings to within their noise. Without noise it fits already."""
    if problem.noise.any():
        shape = (1, *problem.coefficients.shape[1:])
        draw = gaussian_noise(shape, image.device) * problem.coefficient_noise
        chance = Chance(problem.system.solve(draw, problem.damping))
        for _ in range(_ROUNDS):
            missing = chance.signal_in(problem.correction(image, problem.damping))
            if not missing.any():
                break
            image = problem.clipped(image + missing)
    elif problem.floor is not None:
        image = next(islice(clipped_fits(problem, image), _CLIPPING_STEPS, None))
    return problem.clipped(image)


class Chance:
    """What pure noise looks like through each window. Images are (batch, channels, height, width)."""

    def __init__(self, noise: Tensor) -> None:
        powers = [_power(_blurred(noise, blur), reach) for blur, reach in _WINDOWS]
        self._means = [power.mean((2, 3), keepdim=True) for power in powers]
        self._peaks = [power.amax((2, 3), keepdim=True) for power in powers]

    def signal_in(self, residual: Tensor) -> Tensor:
        """Return the part of `residual` that is no noise."""
        signal = torch.zeros_like(residual)
        for (blur, reach), mean, peak in zip(_WINDOWS, self._means, self._peaks, strict=True):
            seen = _blurred(residual - signal, blur)
            power = _power(seen, reach)
            if (found := power > peak).any():
                gain = found * (1 - mean / (power + TINY))
                side = 2 * round(2 * blur) + 1  # a spot's flanks belong to it
                signal = torch.addcmul(signal, max_pool2d(gain, side, 1, side // 2), seen)
        return signal


def _power(planes: Tensor, reach: float) -> Tensor:
    return _blurred(planes.square(), reach)


def _blurred(planes: Tensor, sigma: float) -> Tensor:
    if not sigma:
        return planes
    down, across = (_gaussian_rows(side, sigma, planes.device) for side in planes.shape[2:])
    return down @ planes @ across.T


@lru_cache(maxsize=32)
def _gaussian_rows(side: int, sigma: float, device: torch.device) -> Tensor:
    places = torch.arange(side, device=device)
    weights = torch.softmax(-0.5 * ((places[:, None] - places) / sigma).square(), 1)
    return weights.where(weights > 1e-7, 0)
