"""The solver `learned`, for linear operators."""

from pathlib import Path

from torch import Tensor

from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.stored import load_weights
from codedlight.reconstruction.unrolled import Unrolled


def solve(problem: Problem, weights: Path | str | None = None) -> Tensor:
    model = load_weights(Unrolled, "learned", weights, problem.coefficients.device)
    return model(problem.system, problem.coefficients, problem.noise, problem.exact)
