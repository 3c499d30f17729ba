"""The solvers `learned` and `best`, for linear operators."""

from pathlib import Path

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction.controller import STAGES
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.stored import load_weights
from codedlight.reconstruction.unrolled import Unrolled


def solve(problem: Problem, weights: Path | str | None = None, stages: int = STAGES) -> Tensor:
    if stages not in range(1, STAGES + 1):
        raise InputError(f"The solver `learned` has 1 to {STAGES} stages, not {stages}.")
    return _view(problem, weights, 0, stages)


def solve_best(problem: Problem, weights: Path | str | None = None) -> Tensor:
    """Average over the four flips in which the network can see the image."""
    return torch.stack([_view(problem, weights, view) for view in range(4)]).mean(0)


def _view(problem: Problem, weights: Path | str | None, view: int, stages: int = STAGES) -> Tensor:
    model = load_weights(Unrolled, "learned", weights, problem.coefficients.device)
    return model(problem, view, stages)
