"""Lowers total variation under the readings, by the relaxed primal-dual method of Chambolle and Pock.

The variation is ``|K x|_{2,1}``, where K takes the differences between neighbouring pixels and weights colour
differences more than brightness.
"""

import torch
from torch import Tensor

from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import WarmStart

_RELAXATION = 1.9
_THOROUGH_STEPS = 8  # at the end; without them, an image from exact readings keeps the errors of the quick ones
_LUMA = 0.35  # weight of brightness edges against colour edges


def _colour_weighted(image: Tensor) -> Tensor:
    return torch.add(image, image.sum(1, keepdim=True), alpha=(_LUMA - 1) / 3) if image.shape[1] == 3 else image


def _plus_differences(field: Tensor, image: Tensor) -> Tensor:
    field = field.clone()
    field[0, ..., :-1, :].add_(image.diff(dim=2))
    field[1, ..., :-1].add_(image.diff(dim=3))
    return field


def _squared_length(field: Tensor) -> Tensor:
    squares = torch.addcmul(field[0].square(), field[1], field[1])
    return squares.sum(1, keepdim=True) if squares.shape[1] == 3 else squares


def edges(image: Tensor) -> Tensor:
    """Return ``|K x|`` at each pixel; a colour image has one plane."""
    return _squared_length(_plus_differences(image.new_zeros(2, *image.shape), _colour_weighted(image))).sqrt()


class PrimalDual:
    """The method's state over so many `steps`. The step's size and the weights may change from one to the next."""

    def __init__(self, problem: Problem, start: Tensor, steps: int) -> None:
        self._problem = problem
        self._x = self._moved = start
        self._dual = start.new_zeros(2, *start.shape)
        self._floor_dual = None if problem.floor is None else torch.zeros_like(start)
        self._warm = WarmStart()
        self._steps_left = steps

    def step(self, size: Tensor, damping: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return the next image. Without `damping` it fits the readings exactly; `weights` scale each pixel's edge."""
        squared_norm = 8 if self._floor_dual is None else 9  # of K, with or without the floor's constraint
        ahead = torch.lerp(self._x, self._moved, 2.0) / (size * squared_norm)
        raised = _plus_differences(self._dual, _colour_weighted(ahead))
        excess = _squared_length(raised if weights is None else raised / weights)
        self._dual = torch.lerp(self._dual, raised * excess.clamp_min(1).rsqrt(), _RELAXATION)
        down, across = self._dual
        descent = down + across
        descent[..., 1:, :].sub_(down[..., :-1, :])
        descent[..., 1:].sub_(across[..., :-1])
        descent = _colour_weighted(descent)
        if self._floor_dual is not None:
            wanted = ahead + self._floor_dual
            self._floor_dual = torch.lerp(self._floor_dual, wanted - self._problem.clipped(wanted), _RELAXATION)
            descent = descent - self._floor_dual
        self._x = torch.lerp(self._x, self._moved, _RELAXATION)
        moved = torch.addcmul(self._x, size, descent)
        self._warm.thorough = self._steps_left <= _THOROUGH_STEPS
        self._steps_left -= 1
        self._moved = moved + self._problem.correction(moved, damping, self._warm)
        return self._moved
