"""The solver `linear`: least squares, with Tikhonov damping set by the noise."""

from torch import Tensor

from codedlight.reconstruction.problem import Problem


def solve(problem: Problem) -> Tensor:
    """Minimise ``|A x - y|^2 / noise^2 + |x - mean|^2 / contrast^2``."""
    level, varying = problem.system.level(problem.coefficients)
    return level + problem.system.solve(varying, (problem.noise / problem.contrast).square())
