"""The solver `tv`: the least total variation that the readings allow."""

from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction import linear
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.variation import Descent

_STEPS = 100
# For grey and for colour, chosen on held-out training pictures:
_FIRST_SIZE, _LAST_SIZE = (0.27, 0.7), (0.03, 0.07)  # of a step, against the scene's contrast
_SHRINKING = 0.88
_FEW = 0.21  # readings for each pixel
_GRADIENT = (1.2, 0.7)  # a typical edge, over the geometric mean of the noise and the contrast


def solve(problem: Problem, steps: int = _STEPS, weight: float | None = None) -> Tensor:
    """Minimise ``|A x - y|^2 / 2 + weight * contrast * variation(x)``. By default the noise sets the weight."""
    if steps < 1:
        raise InputError(f"`steps` is {steps}; give 1 or more.")
    colour = problem.system.shape[0] == 3
    # The noise that reaches the image, which is more than that of a coefficient where the gains are small.
    relative = problem.noise / problem.contrast
    ratio = problem.system.share(0 * relative)
    share = problem.system.share((10 * relative).square()) / ratio
    typical = _GRADIENT[colour] * (0.1 * (1 / share - 1).clamp(1e-12, 4).sqrt()).sqrt()
    damping = relative.square() / typical if weight is None else linear.stated_weight(problem, weight)
    contrast = problem.contrast[..., None]
    # Long first steps soon smooth the linear image, unless there are too few readings for it to be worth smoothing.
    few = bool(ratio.mean() < _FEW)
    start = problem.start if few else linear.least_squares(problem, problem.damping)
    first_size = 0 if few else _FIRST_SIZE[colour]
    descent = Descent(problem, start)
    for step in range(steps):
        size = _LAST_SIZE[colour] + first_size * _SHRINKING**step
        image = descent.step(size * contrast, damping / size)
    return image
