"""Lowers total variation under the readings, by the relaxed primal-dual method of Chambolle and Pock.

The variation is ``|K x|_{2,1}``, where K takes the differences between neighbouring pixels and weighs colour
differences more than brightness.
"""

import torch
from torch import Tensor

from codedlight.reconstruction.problem import Problem

_RELAXATION = 1.9
_LUMA = 0.35  # weight of brightness edges against colour edges


def _weighed(image: Tensor) -> Tensor:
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
    return _squared_length(_plus_differences(image.new_zeros(2, *image.shape), _weighed(image))).sqrt()


class Descent:
    """The method's state. The step's size and the weights may change from one step to the next."""

    def __init__(self, problem: Problem, start: Tensor) -> None:
        self._problem, self._x, self._moved = problem, start, start
        self._dual = start.new_zeros(2, *start.shape)
        self._lift = None if problem.floor is None else torch.zeros_like(start)

    def step(self, size: Tensor, damping: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return the next image. Without `damping` it meets the readings exactly; `weights` scale each pixel's edge."""
        dual, lift = self._dual, self._lift
        ahead = torch.lerp(self._x, self._moved, 2.0).div_(size * (8 if lift is None else 9))
        raised = _plus_differences(dual, _weighed(ahead))
        excess = _squared_length(raised if weights is None else raised / weights)
        down, across = dual.lerp_(raised.mul_(excess.clamp_min_(1).rsqrt_()), _RELAXATION)
        descent = down + across
        descent[..., 1:, :].sub_(down[..., :-1, :])
        descent[..., 1:].sub_(across[..., :-1])
        descent = _weighed(descent)
        if lift is not None:
            wanted = ahead.add_(lift)
            descent -= lift.lerp_(wanted - self._problem.clipped(wanted), _RELAXATION)
        self._x = torch.lerp(self._x, self._moved, _RELAXATION)
        moved = torch.addcmul(self._x, size, descent)
        self._moved = moved.add_(self._problem.correction(moved, damping))
        return self._moved
