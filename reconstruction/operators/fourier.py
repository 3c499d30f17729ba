"""The single-pixel camera with cosine and sine fringes."""

import math
from typing import Self

import torch
from torch import Tensor

from codedlight.patterns import FourierPatterns
from codedlight.reconstruction.operators.base import LinearOperator
from codedlight.reconstruction.operators.harmonics import Harmonics
from codedlight.reconstruction.systems import IterativeSystem, System, in_turn

_POWER_STEPS = 20
_MOST_STEPS = 200  # of conjugate gradients, which stop by themselves: after about 5 with 16 cells, and 50 with one


class Fourier(LinearOperator):
    """Coefficients of fringes that run from -1 to 1: ``y[k] = sum(P[k] * x)``, for each channel, by one FFT.

    Dithered patterns, given to `from_patterns`, have the rounded weights that the mirrors show.

    Parameters
    ----------
    shape : (height, width) or (height, width, channels)
    ratio : float
        There are ``round(ratio * height * width)`` patterns, by rising frequency.
    """

    def __init__(self, shape: tuple[int, ...], ratio: float = 1.0) -> None:
        self._use(FourierPatterns.make(shape, ratio), shape)

    @classmethod
    def from_patterns(cls, patterns: FourierPatterns, channels: int | None = None) -> Self:
        """Make the operator of a set of distinct patterns, for a grey image unless `channels` is given."""
        operator = cls.__new__(cls)
        operator._use(patterns, (*patterns.shape, channels) if channels else patterns.shape)
        return operator

    def _use(self, patterns: FourierPatterns, shape: tuple[int, ...]) -> None:
        super().__init__(shape, (len(patterns),))
        self.patterns = patterns
        u, v, sine = torch.tensor(patterns.waves).T
        self._half = self.height, self.width // 2 + 1, 2
        self._places = (u % self.height * self._half[1] + v) * 2 + sine
        self._signs = 1 - 2 * sine
        self._harmonics = Harmonics(patterns) if patterns.cells else None
        self._gains = torch.where((2 * u % self.height == 0) & (2 * v % self.width == 0), 1, math.sqrt(0.5))

    def _forward(self, image: Tensor) -> Tensor:
        if self._harmonics:
            return self._harmonics.forward(image)
        spectrum = torch.view_as_real(torch.fft.rfft2(image)).flatten(2)
        return spectrum[..., self._places.to(image.device)] * self._signs.to(image)

    def _adjoint(self, readings: Tensor) -> Tensor:
        if self._harmonics:
            return self._harmonics.adjoint(readings)
        spectrum = readings.new_zeros(*readings.shape[:2], math.prod(self._half))
        spectrum = spectrum.index_add(2, self._places.to(readings.device), readings * self._signs.to(readings))
        half = torch.view_as_complex(spectrum.unflatten(2, self._half))
        return torch.fft.ifft2(half, s=self.shape[:2], norm="forward").real

    def _system(self, device: torch.device) -> System:
        gains, norm = self._gains.to(device)[None], math.sqrt(self.patterns.pixels)
        if self._harmonics:
            return self._dithered_system(norm * gains)
        lengths = norm * gains
        return System(
            shape=self._planes,
            gains=gains,
            norm=norm,
            analyse=lambda image: self._forward(image) / lengths,
            synthesise=lambda coefficients: self._adjoint(coefficients / lengths),
            rotate=lambda readings: readings,
            turns=in_turn(len(self.patterns), device),
            coarse_first=True,
        )

    def _dithered_system(self, lengths: Tensor) -> System:
        """Rounding spoils the orthogonality. The `lengths` of the exact fringes are near the singular values."""
        norm = max(self._largest_singular_value(lengths.device), float(lengths.max()))
        return IterativeSystem(
            shape=self._planes,
            gains=lengths / norm,
            norm=norm,
            analyse=lambda image: self._forward(image) / norm,
            synthesise=lambda coefficients: self._adjoint(coefficients) / norm,
            rotate=lambda readings: readings,
            turns=in_turn(len(self.patterns), lengths.device),
            coarse_first=True,
            steps=_MOST_STEPS,
            least_damping=1e-9,
        )

    def _largest_singular_value(self, device: torch.device) -> float:
        """Estimate it by power iteration."""
        readings = torch.ones(1, 1, len(self.patterns), device=device)
        for _ in range(_POWER_STEPS):
            readings = self._forward(self._adjoint(readings / readings.norm()))
        return math.sqrt(readings.norm())
