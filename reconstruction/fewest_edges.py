"""Looks for the image of light with the fewest edges that meets the readings, by reweighted total variation.

Clean readings settle flat shapes, and points on black, far better this way than a learned prior does.
"""

from torch import Tensor

from codedlight.reconstruction.gaussian import picture_mean
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import TINY
from codedlight.reconstruction.variation import Descent, edges

_ROUNDS, _STEPS = 5, 30
_FIRST_SIZE, _SHRINKING = 0.03, 0.65  # of a step, against a typical edge
_CAUTION = 100  # times the damping of least squares, as the errors that are left are a tenth of the contrast
_EDGES_PER_READING = 1.6  # a first image has more edges than the scene
_KNEE = 0.3  # an edge of this size, against a typical one, costs half as much for its height as a faint one


def solve(problem: Problem, start: Tensor) -> Tensor:
    """Improve on `start`. The image is taken to be light, unless the problem says that it is signed."""
    if problem.nonnegative is None:
        problem = problem.with_sign(nonnegative=True)
    descent, image = Descent(problem, start), start
    for turn in range(_ROUNDS):
        strengths = edges(image)
        typical = _typical(strengths)
        size = _FIRST_SIZE * _SHRINKING**turn * typical
        weights = 1 / (1 + strengths / (_KNEE * typical))
        for _ in range(_STEPS):
            image = descent.step(size, _CAUTION * problem.damping, weights)
    return image


def most_edges(problem: Problem) -> Tensor:
    """Return the `share_on_edges` up to which a first image has few enough edges for the clean readings."""
    return _EDGES_PER_READING * picture_mean(problem.system.share(_CAUTION * problem.damping)[..., None])


def share_on_edges(image: Tensor) -> Tensor:
    """Return the share of each picture's pixels whose edge is over a tenth of a typical one."""
    strengths = edges(image)
    return picture_mean((strengths > _typical(strengths) / 10).float())


def _typical(strengths: Tensor) -> Tensor:
    """The mean edge, when each is weighed by its strength."""
    return picture_mean(strengths.square()) / (picture_mean(strengths) + TINY) + TINY**0.5
