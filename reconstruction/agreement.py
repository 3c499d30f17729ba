"""Restores detail that a prior removed, where the readings show it clearly above their noise.

The residual and a draw of pure noise are both mapped to images. They are compared in the Fourier domain, and through
several windows. Where the residual exceeds the peak of the noise it holds signal, which is added with a Wiener gain.
"""

import math
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from codedlight.reconstruction.blur import blurred
from codedlight.reconstruction.light import clipped_fits
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import TINY


class _Window(NamedTuple):
    """The residual is blurred by `blur` pixels down and across. Its power is then averaged over `reach` pixels."""

    blur: tuple[float, float] = (0, 0)
    reach: float = 0


_EVERYWHERE = math.inf
_WINDOWS = (
    _Window(reach=_EVERYWHERE),  # grain over the whole field
    _Window(reach=6),  # grain in a part of it
    _Window(reach=2),
    _Window(),  # a point
    _Window((1.2, 1.2)),  # a faint spot
    _Window((3, 3)),  # a faint patch
    _Window((_EVERYWHERE, 0)),  # a faint column
    _Window((0, _EVERYWHERE)),  # a faint row
)
_FRINGE_MARGIN = 1.2  # a Fourier component is restored in full, so it must be clearly above the noise
_ROUNDS = 3
_CLIPPING_STEPS = 20


def agreeing(problem: Problem, image: Tensor) -> Tensor:
    """Return `image`, changed so that it fits the readings to within their noise. Without noise it fits already."""
    if problem.noise.any():
        noise_floor = NoiseFloor(problem.system.solve(problem.noise_draw(), problem.damping).detach())
        for _ in range(_ROUNDS):
            missing = noise_floor.signal_in(problem.correction(image, problem.damping))
            if not missing.any():
                break
            image = problem.clipped(image + missing)
    elif problem.floor is not None:
        image = next(islice(clipped_fits(problem, image), _CLIPPING_STEPS, None))
    return problem.clipped(image)


class NoiseFloor:
    """The mean and peak power of pure noise through each window. Images are (batch, channels, height, width)."""

    def __init__(self, noise: Tensor) -> None:
        powers = [_power(blurred(noise, blur), reach) for blur, reach in _WINDOWS]
        self._means = [power.mean((2, 3), keepdim=True) for power in powers]
        self._peaks = [power.amax((2, 3), keepdim=True) for power in powers]
        self._strongest_fringe = torch.fft.rfft2(noise).abs().amax((2, 3), keepdim=True)

    def signal_in(self, residual: Tensor) -> Tensor:
        """Return the part of `residual` that is too strong to be noise."""
        spectrum = torch.fft.rfft2(residual)
        fringes = spectrum * (spectrum.abs() > _FRINGE_MARGIN * self._strongest_fringe)
        signal: Tensor = torch.fft.irfft2(fringes, s=residual.shape[2:])
        for (blur, reach), mean, peak in zip(_WINDOWS, self._means, self._peaks, strict=True):
            seen = blurred(residual - signal, blur)
            power = _power(seen.detach(), reach)
            found = power > peak
            if found.any():
                gain = found * (1 - mean / (power + TINY))
                side = 2 * round(2 * min(blur)) + 1  # wide enough to include the flanks of a spot
                signal = torch.addcmul(signal, max_pool2d(gain, side, 1, side // 2), seen)
        return signal


def _power(planes: Tensor, reach: float) -> Tensor:
    return blurred(planes.square(), (reach, reach))
