"""The solvers `learned` and `best`, for linear operators."""

from pathlib import Path

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction import sparse_scenes
from codedlight.reconstruction.controller import STAGES
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.stored import load_weights
from codedlight.reconstruction.unrolled import Unrolled

_MOST = 32  # stages


def solve(problem: Problem, weights: Path | str | None = None, stages: int = STAGES) -> Tensor:
    if stages not in range(1, _MOST + 1):
        raise InputError(f"The solver `learned` has 1 to {_MOST} stages, not {stages}.")
    model = load_weights(Unrolled, "learned", weights, problem.coefficients.device)
    image: Tensor = model(problem, stages=stages)
    return sparse_scenes.finish(problem, image) if stages >= STAGES else image


def solve_best(problem: Problem, weights: Path | str | None = None) -> Tensor:
    """Run all the stages that help, and average over the four flips in which the networks can see the image."""
    model = load_weights(Unrolled, "learned", weights, problem.coefficients.device)
    return sparse_scenes.finish(problem, torch.stack([model(problem, view, _MOST) for view in range(4)]).mean(0))
