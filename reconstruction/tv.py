"""The solver `tv`: total variation, by the relaxed primal-dual method of Chambolle and Pock.

It minimises ``|K x|_{2,1} + b |A x - y|^2 / (2 noise^2)``, where K takes the differences between neighbouring pixels
and weighs colour differences more than brightness. Without noise the readings are met exactly.
"""

import torch
from torch import Tensor

from codedlight.reconstruction.problem import Problem

_STEPS = 100
_RELAXATION = 1.8
_LUMA = 0.35  # weight of brightness edges against colour edges
# For grey and for colour, chosen on held-out training pictures:
_PRIMAL_STEP = (0.03, 0.07)  # against the scene's contrast
_GRADIENT = (1.2, 0.7)  # b over the geometric mean of the noise and the contrast


def solve(problem: Problem, steps: int = _STEPS) -> Tensor:
    x = problem.start
    colour = x.shape[1] == 3
    primal_step = _PRIMAL_STEP[colour] * problem.contrast[..., None]
    dual_step = 1 / (8 * primal_step)
    # The noise that reaches the image, which is more than that of a coefficient where the gains are small.
    relative = problem.noise / problem.contrast
    share = problem.system.share((10 * relative).square()) / problem.system.share(0 * relative)
    typical = _GRADIENT[colour] * (0.1 * (1 / share - 1).clamp(1e-12, 4).sqrt()).sqrt()
    damping = relative.square() / (typical * _PRIMAL_STEP[colour])

    def weigh(image: Tensor) -> Tensor:
        return torch.add(image, image.sum(1, keepdim=True), alpha=(_LUMA - 1) / 3) if colour else image

    dual = x.new_zeros(2, *x.shape)
    for _ in range(steps):
        descent = dual[0] + dual[1]
        descent[..., 1:, :] -= dual[0, ..., :-1, :]
        descent[..., 1:] -= dual[1, ..., :-1]
        moved = torch.addcmul(x, primal_step, weigh(descent))
        moved += problem.correction(moved, damping)
        ahead = weigh(torch.lerp(x, moved, 2.0)) * dual_step
        raised = dual.clone()
        raised[0, ..., :-1, :] += ahead.diff(dim=2)
        raised[1, ..., :-1] += ahead.diff(dim=3)
        raised *= raised.square().sum((0, 2) if colour else 0, keepdim=True).clamp_min_(1).rsqrt_()
        dual.lerp_(raised, _RELAXATION)
        x = torch.lerp(x, moved, _RELAXATION)
    return moved
