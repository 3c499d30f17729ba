"""The solver `tv`. It minimises ``variation(x) + b |A x - y|^2 / (2 noise^2)``, and meets exact readings exactly."""

from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.variation import Descent

_STEPS = 100
# For grey and for colour, chosen on held-out training pictures:
_PRIMAL_STEP = (0.03, 0.07)  # against the scene's contrast
_GRADIENT = (1.2, 0.7)  # b over the geometric mean of the noise and the contrast


def solve(problem: Problem, steps: int = _STEPS) -> Tensor:
    if steps < 1:
        raise InputError(f"`steps` is {steps}; give 1 or more.")
    colour = problem.system.shape[0] == 3
    # The noise that reaches the image, which is more than that of a coefficient where the gains are small.
    relative = problem.noise / problem.contrast
    share = problem.system.share((10 * relative).square()) / problem.system.share(0 * relative)
    typical = _GRADIENT[colour] * (0.1 * (1 / share - 1).clamp(1e-12, 4).sqrt()).sqrt()
    damping = relative.square() / (typical * _PRIMAL_STEP[colour])
    return Descent(problem, problem.start).run(steps, _PRIMAL_STEP[colour] * problem.contrast[..., None], damping)
