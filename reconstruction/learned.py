"""The solvers `learned` and `best`, for linear operators."""

from pathlib import Path

import torch
from torch import Tensor

from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.stored import load_weights
from codedlight.reconstruction.unrolled import Unrolled


def solve(problem: Problem, weights: Path | str | None = None) -> Tensor:
    return _view(problem, weights, 0)


def solve_best(problem: Problem, weights: Path | str | None = None) -> Tensor:
    """Average over the eight flips and turns in which the network can see the image."""
    return torch.stack([_view(problem, weights, view) for view in range(8)]).mean(0)


def _view(problem: Problem, weights: Path | str | None, view: int) -> Tensor:
    model = load_weights(Unrolled, "learned", weights, problem.coefficients.device)
    return model(problem.system, problem.coefficients, problem.noise, problem.exact, view)
