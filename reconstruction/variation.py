"""Lowers total variation under the readings, by the relaxed primal-dual method of Chambolle and Pock.

The variation is ``|K x|_{2,1}``, where K takes the differences between neighbouring pixels and weighs colour
differences more than brightness.
"""

import torch
from torch import Tensor

from codedlight.reconstruction.problem import Problem

_RELAXATION = 1.8
_LUMA = 0.35  # weight of brightness edges against colour edges


def _weighed(image: Tensor) -> Tensor:
    return torch.add(image, image.sum(1, keepdim=True), alpha=(_LUMA - 1) / 3) if image.shape[1] == 3 else image


def _plus_differences(field: Tensor, image: Tensor) -> Tensor:
    field = field.clone()
    field[0, ..., :-1, :] += image.diff(dim=2)
    field[1, ..., :-1] += image.diff(dim=3)
    return field


def _squared_length(field: Tensor) -> Tensor:
    squares = torch.addcmul(field[0].square(), field[1], field[1])
    return squares.sum(1, keepdim=True) if squares.shape[1] == 3 else squares


def edges(image: Tensor) -> Tensor:
    """Return ``|K x|`` at each pixel; a colour image has one plane."""
    return _squared_length(_plus_differences(image.new_zeros(2, *image.shape), _weighed(image))).sqrt()


class Descent:
    """The method's state, so that one run can carry on from another with new weights."""

    def __init__(self, problem: Problem, start: Tensor) -> None:
        self._problem, self._x = problem, start
        self._dual, self._lift = start.new_zeros(2, *start.shape), torch.zeros_like(start)

    def run(
        self, steps: int, size: Tensor, damping: Tensor, weights: Tensor | None = None, positive: bool = False
    ) -> Tensor:
        """Return the image after `steps` steps of this `size`.

        Without `damping` it meets the readings exactly. `weights` scale each pixel's variation, and a `positive` image
        loses its negative values on the way.
        """
        dual, dual_size = self._dual, 1 / ((9 if positive else 8) * size)
        for _ in range(steps):
            descent = dual[0] + dual[1]
            descent[..., 1:, :] -= dual[0, ..., :-1, :]
            descent[..., 1:] -= dual[1, ..., :-1]
            descent = _weighed(descent)
            moved = torch.addcmul(self._x, size, descent - self._lift if positive else descent)
            moved += self._problem.correction(moved, damping)
            ahead = torch.lerp(self._x, moved, 2.0)
            raised = _plus_differences(dual, _weighed(ahead) * dual_size)
            excess = _squared_length(raised) if weights is None else _squared_length(raised / weights)
            dual.lerp_(raised.mul_(excess.clamp_min_(1).rsqrt_()), _RELAXATION)
            if positive:
                self._lift.lerp_(torch.addcmul(self._lift, ahead, dual_size).clamp_max_(0), _RELAXATION)
            self._x = torch.lerp(self._x, moved, _RELAXATION)
        return moved
