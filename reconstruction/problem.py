"""A linear inverse problem in the form that every solver takes."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from codedlight.reconstruction import gaussian, operator_features
from codedlight.reconstruction.systems import System, WarmStart


def as_pictures(values: Tensor) -> Tensor:
    """Turn (batch, channels, ...) into pictures, as priors see them: colour whole, any other channels one by one."""
    return values.reshape(-1, 3 if values.shape[1] == 3 else 1, *values.shape[2:])


@dataclass(frozen=True)
class Problem:
    """``coefficients = system.apply(x) + noise``. A solver returns x, shaped (batch, channels, height, width).

    Attributes
    ----------
    noise : Tensor, shape (batch, channels, 1)
        The standard deviation of each coefficient; zero where none is known.
    exact : bool
        Whether the user has said that there is no noise.
    nonnegative : Tensor of bool, shaped like `noise`, optional
        Where x cannot be negative. None means that this is not known.
    whitened : bool
        Whether the coefficients are weighted for the model's error, which leaves the strong, coarse ones little weight.
    """

    system: System
    coefficients: Tensor
    noise: Tensor
    exact: bool = False
    nonnegative: Tensor | None = None
    whitened: bool = False

    @property
    def coefficient_noise(self) -> Tensor:
        """The noise, with the channels of the coefficients: one only, where the readings mix them."""
        return self.noise[:, : self.coefficients.shape[1]]

    @cached_property
    @torch.no_grad()
    def contrast(self) -> Tensor:
        """About the standard deviation of the scene, shaped like `noise`."""
        return gaussian.contrast(self.system, self.coefficients, self.noise)

    @cached_property
    def damping(self) -> Tensor:
        """The noise's variance divided by the scene's."""
        return (self.noise / self.contrast).square()

    @cached_property
    @torch.no_grad()
    def graininess(self) -> Tensor:
        """The part of the scene's variance that is white grain, shaped like `noise`."""
        return gaussian.graininess(self.system, self.coefficients, self.noise, self.damping)

    @cached_property
    def start(self) -> Tensor:
        """A good first image: the posterior mean under a Gaussian prior."""
        return gaussian.posterior_mean(self.system, self.coefficients, self.damping, self.graininess)

    @cached_property
    @torch.no_grad()
    def operator_features(self) -> tuple[Tensor, Tensor]:
        """The result of `operator_features.describe` at this noise."""
        return operator_features.describe(self.system, self.noise / self.contrast)

    @cached_property
    def floor(self) -> Tensor | None:
        """The least value of each channel, zero or minus infinity, or None if no channel has one."""
        if self.nonnegative is None or not self.nonnegative.any():
            return None
        return torch.zeros_like(self.noise).where(self.nonnegative, -torch.inf)[..., None]

    def noise_draw(self, seed: int = 0) -> Tensor:
        """Return a repeatable draw of the noise, shaped like the coefficients."""
        shape = (1, *self.coefficients.shape[1:])
        return gaussian.gaussian_noise(shape, self.coefficients.device, seed) * self.coefficient_noise

    def per_channel(self, values: Tensor) -> Tensor:
        """Turn one value for each picture, shaped (pictures, 1, 1, 1), into a tensor shaped like `noise`."""
        return values.expand_as(as_pictures(self.noise[..., None])).reshape(self.noise.shape)

    def clipped(self, image: Tensor) -> Tensor:
        """Return `image` without the negative values that it cannot have."""
        return image if self.floor is None else image.clamp_min(self.floor)

    def residual(self, image: Tensor) -> Tensor:
        """``y - A x``."""
        return self.coefficients - self.system.apply(image)

    def correction(self, image: Tensor, damping: Tensor, warm: WarmStart | None = None) -> Tensor:
        """The step that makes `image` fit the readings: ``A^T (A A^T + damping)^-1 (y - A x)``.

        A loop whose image changes slowly passes the same `warm` each time.
        """
        residual = self.residual(image)
        return self.system.solve_next(residual, damping, warm) if warm else self.system.solve(residual, damping)

    def with_sign(self, nonnegative: bool) -> "Problem":
        """Return the problem with this sign for every channel."""
        return replace(self, nonnegative=torch.full_like(self.noise, nonnegative, dtype=torch.bool))

    def weighted(self, weights: Tensor) -> "Problem":
        """Return the problem in which each coefficient counts for its weight, from 0 to 1."""
        return replace(self, system=self.system.weighted(weights), coefficients=weights * self.coefficients)
