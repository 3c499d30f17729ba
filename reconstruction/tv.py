"""The solver `tv`: the least total variation that the readings allow."""

from typing import NamedTuple

from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction import linear
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.variation import PrimalDual

_STEPS = 100
_SHRINKING = 0.88
_FEW_READINGS = 0.21  # for each pixel


class _Tuning(NamedTuple):
    """Chosen on held-out training pictures. The sizes are those of a step, relative to the scene's contrast."""

    first_size: float
    last_size: float
    edge: float  # a typical one, over the geometric mean of the noise and the contrast


_GREY = _Tuning(first_size=0.27, last_size=0.03, edge=1.2)
_COLOUR = _Tuning(first_size=0.7, last_size=0.07, edge=0.7)


def solve(problem: Problem, steps: int = _STEPS, weight: float | None = None) -> Tensor:
    """Minimise ``|A x - y|^2 / 2 + weight * contrast * variation(x)``. By default the noise sets the weight."""
    if steps < 1:
        raise InputError(f"`steps` is {steps}", "give 1 or more")
    tuning = _COLOUR if problem.system.shape[0] == 3 else _GREY
    # The noise that reaches the image, which is more than that of a coefficient where the gains are small.
    relative = problem.noise / problem.contrast
    ratio = problem.system.resolved_share(0 * relative)
    share = problem.system.resolved_share((10 * relative).square()) / ratio
    typical = tuning.edge * (0.1 * (1 / share - 1).clamp(1e-12, 4).sqrt()).sqrt()
    damping = relative.square() / typical if weight is None else linear.stated_weight(problem, weight)
    contrast = problem.contrast[..., None]
    # Long first steps soon smooth the linear image, unless there are too few readings for it to be worth smoothing.
    few = bool(ratio.mean() < _FEW_READINGS)
    # The linear image of a whitened problem lacks the coarse shapes, and the steps bring those back too slowly.
    start = problem.start if few or problem.whitened else linear.least_squares(problem, problem.damping)
    first_size = 0 if few else tuning.first_size
    descent = PrimalDual(problem, start, steps)
    for step in range(steps):
        size = tuning.last_size + first_size * _SHRINKING**step
        image = descent.step(size * contrast, damping / size)
    return image
