"""A linear inverse problem in the form that every solver takes."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from codedlight.reconstruction import gaussian, traits
from codedlight.reconstruction.systems import System


def fold(values: Tensor) -> Tensor:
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
    """

    system: System
    coefficients: Tensor
    noise: Tensor
    exact: bool = False

    @cached_property
    def contrast(self) -> Tensor:
        """About the standard deviation of the scene, shaped like `noise`."""
        return gaussian.contrast(self.system, self.coefficients, self.noise)

    @cached_property
    def start(self) -> Tensor:
        """A good first image: the posterior mean under a Gaussian prior."""
        return gaussian.posterior_mean(self.system, self.coefficients, self.noise / self.contrast)

    @cached_property
    def traits(self) -> tuple[Tensor, Tensor]:
        """What `traits.describe` finds out about the operator at this noise."""
        return traits.describe(self.system, self.noise / self.contrast)

    def correction(self, image: Tensor, damping: Tensor) -> Tensor:
        """What the readings ask of `image`: ``A^T (A A^T + damping)^-1 (y - A x)``."""
        return self.system.solve(self.coefficients - self.system.apply(image), damping)
