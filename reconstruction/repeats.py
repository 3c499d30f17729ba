"""Solves one image again, by the same solver, from other readings: fewer of them, or newly drawn ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from codedlight.reconstruction.arrays import Array, as_tensor
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.operators import LinearOperator
from codedlight.reconstruction.operators.custom import LeftOut
from codedlight.reconstruction.result import Result
from codedlight.reconstruction.solve import scaled_problem
from codedlight.reconstruction.systems import System

Solve = Callable[..., Result[Any]]
"""Is given an `InverseProblem`, and any further options of its solver."""


@dataclass(frozen=True, repr=False)
class Repeats:
    """The linear `problem` of one image, and its solver.

    Images here are planes of (1, channels, height, width) that include the uneven light, as a `System` takes them.
    Coefficients are (channels or 1, count), in the unit of the readings.
    """

    problem: InverseProblem
    solve: Solve

    @property
    def operator(self) -> LinearOperator:
        return cast(LinearOperator, self.problem.operator)

    @cached_property
    def system(self) -> System:
        with torch.no_grad():
            return self.operator.system(torch.device("cpu"))

    @cached_property
    def coefficients(self) -> Tensor:
        return self.system.rotate(self._readings)[0]

    @cached_property
    def noise(self) -> Tensor:
        """The standard deviation of a coefficient, shaped (channels or 1, 1). Zero where it is not known."""
        return self._noise_and_damping[0]

    @cached_property
    def damping(self) -> Tensor:
        """The noise's variance over the scene's, as `System.solve` takes it."""
        return self._noise_and_damping[1]

    def planes(self, image: Array) -> Tensor:
        """Turn an image, as a solver returns it, into planes."""
        planes = self.operator.image_planes(image)[0].detach().cpu().float()
        return planes / self.operator.scene_planes(torch.ones_like(planes))

    def image(self, planes: Tensor) -> NDArray[Any]:
        """Undo `planes`."""
        return self.operator.image_from(self.operator.scene_planes(planes), ()).numpy(force=True)

    def predicted(self, planes: Tensor) -> Tensor:
        """Return the coefficients that an image would give."""
        return self.system.norm * self.system.apply(planes)[0].detach()

    def without(self, fold: Tensor) -> Tensor:
        """Solve without the coefficients that `fold` marks."""
        operator = LeftOut(self.operator, fold)
        readings = operator.readings_from(operator.hidden(self._readings), ()).numpy(force=True)
        return self.planes(self.solve(replace(self.problem, readings=readings, operator=operator)).image)

    def redrawn(self, planes: Tensor, draws: int, rng: np.random.Generator) -> Tensor:
        """Solve a batch of simulated readings, each with new noise, of a scene that is these `planes`."""
        clean = self.operator.reading_planes(self.operator.forward(self.image(planes)))[0]
        noise = as_tensor(rng.standard_normal((draws, *clean.flatten(2).shape[1:]), np.float32), "noise") * self.noise
        readings = self.operator.readings_from(clean + noise.reshape(draws, *clean.shape[1:]), (draws,)).numpy(
            force=True
        )
        return self.planes(self.solve(replace(self.problem, readings=readings)).image)

    @cached_property
    def _readings(self) -> Tensor:
        return self.operator.reading_planes(cast(Array, self.problem.readings))[0].detach().cpu().float()

    @cached_property
    @torch.no_grad()
    def _noise_and_damping(self) -> tuple[Tensor, Tensor]:
        scaled, unit = scaled_problem(self._readings, self.operator, self.problem.noise)
        return (scaled.coefficient_noise * unit)[0].float(), scaled.damping
