"""Reweighted total variation: looks for the non-negative image with the fewest edges that fits the readings.

From clean readings, this recovers flat shapes and points on black far better than a learned prior does.
"""

from torch import Tensor

from codedlight.reconstruction.gaussian import picture_mean
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import TINY
from codedlight.reconstruction.variation import PrimalDual, edges

_ROUNDS = 5
_STEPS = 30  # in each round
_FIRST_SIZE = 0.03  # of a step, relative to a typical edge
_SHRINKING = 0.65  # of the step, in each round
_DAMPING_FACTOR = 100  # times the damping of least squares, as the errors that are left are a tenth of the contrast
_EDGES_PER_READING = 1.6  # a first image has more edges than the scene
_KNEE = 0.3  # an edge of this size, relative to a typical one, costs half as much for its height as a faint one


def solve(problem: Problem, start: Tensor) -> Tensor:
    """Improve on `start`. The image is taken to be light, unless the problem says that it is signed."""
    if problem.nonnegative is None:
        problem = problem.with_sign(nonnegative=True)
    descent = PrimalDual(problem, start, _ROUNDS * _STEPS)
    image = start
    for index in range(_ROUNDS):
        strengths = edges(image.detach())
        typical = _typical_edge(strengths)
        size = _FIRST_SIZE * _SHRINKING**index * typical
        weights = 1 / (1 + strengths / (_KNEE * typical))
        for _ in range(_STEPS):
            image = descent.step(size, _DAMPING_FACTOR * problem.damping, weights)
    return image


def most_edges(problem: Problem) -> Tensor:
    """Return the `share_on_edges` up to which a first image has few enough edges for the clean readings."""
    resolved = problem.system.resolved_share(_DAMPING_FACTOR * problem.damping)
    return _EDGES_PER_READING * picture_mean(resolved[..., None])


def share_on_edges(image: Tensor) -> Tensor:
    """Return the share of each picture's pixels whose edge is over a tenth of a typical one."""
    strengths = edges(image.detach())
    return picture_mean((strengths > _typical_edge(strengths) / 10).float())


def _typical_edge(strengths: Tensor) -> Tensor:
    """The mean edge, when each is weighted by its strength."""
    return picture_mean(strengths.square()) / (picture_mean(strengths) + TINY) + TINY**0.5
