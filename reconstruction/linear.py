"""The solver `linear`: least squares, with Tikhonov damping set by the noise."""

import math
from numbers import Real

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import WarmStart

_STEPS = 100
_PENALTY = 0.05  # of ADMM, relative to the mean squared gain


def solve(problem: Problem, weight: float | None = None) -> Tensor:
    """Minimise ``|A x - y|^2 + weight |x - mean|^2``. The default weight is ``(noise / contrast)^2``."""
    damping = problem.damping if weight is None else stated_weight(problem, weight)
    image = least_squares(problem, damping)
    return image if problem.floor is None else _nonnegative_least_squares(problem, damping, image)


def least_squares(problem: Problem, damping: Tensor) -> Tensor:
    """Return the damped least-squares image about the mean level, whatever its sign."""
    level, varying = problem.system.level(problem.coefficients)
    return level + problem.system.solve(varying, damping)


def _nonnegative_least_squares(problem: Problem, damping: Tensor, start: Tensor) -> Tensor:
    """Minimise the same sum among the images that are nowhere negative, by ADMM."""
    system = problem.system
    level = system.level(problem.coefficients)[0]
    penalty = _PENALTY * system.energy / system.count + damping
    pull = (damping / (damping + penalty))[..., None]
    image = problem.clipped(start)
    dual = torch.zeros_like(start)
    warm = WarmStart()
    for _ in range(_STEPS):
        target = torch.lerp(image - dual, level, pull)
        fitted = target + problem.correction(target, damping + penalty, warm) + dual
        image = problem.clipped(fitted)
        dual = fitted - image
    return image


def stated_weight(problem: Problem, weight: float) -> Tensor:
    """Return the user's weight of a penalty, shaped like the noise."""
    if not isinstance(weight, Real) or not 0 <= weight < math.inf:
        raise InputError(f"`weight` is {weight!r}", "give a number from 0 up, such as 0.01")
    return torch.full_like(problem.noise, weight)
