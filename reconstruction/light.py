"""Fits the readings with an image that is nowhere negative, and tests whether such an image exists."""

from collections.abc import Iterator
from itertools import count, islice

import torch
from torch import Tensor

from codedlight.reconstruction.gaussian import colour_mean, white_noise
from codedlight.reconstruction.iterate import momentum
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import TINY, Map, largest_eigenvalue

ROUND_OFF = 0.01
"""A misfit below this fraction of the signal may come from rounding, or from ending the search early."""
_STEPS = 150
_STEPS_BETWEEN_TESTS = 5
_POWER_STEPS = 10
_STRONG = 30  # times the mean squared gain; such coefficients would shorten the steps of all the others


def clipped_fits(problem: Problem, start: Tensor) -> Iterator[Tensor]:
    """Yield ever better fits to the readings that keep to the problem's floor, by FISTA from `start`."""
    descent = _descent(problem)
    image = ahead = problem.clipped(start)
    for step in count():
        yield image
        before = image
        image = problem.clipped(ahead + descent(problem.residual(ahead)))
        ahead = image + momentum(step) * (image - before)


def _descent(problem: Problem) -> Map:
    """Return the map from a residual to the longest safe step. The strong coefficients are evened out first."""
    system = problem.system
    damping = (_STRONG * system.energy / system.count).expand_as(problem.noise)

    def direction(residual: Tensor) -> Tensor:
        return system.adjoint(system.precondition(residual, damping))

    if system.is_iterative:
        probe = white_noise((1, *system.shape), damping.device)
        # The margin is there because the power method falls a little short.
        largest = 1.2 * largest_eigenvalue(lambda image: direction(system.apply(image)), probe, _POWER_STEPS)
    else:
        largest = system.precondition(system.gains.square(), damping).amax((1, 2))[:, None, None, None]
    return lambda residual: direction(residual) / largest


@torch.no_grad()
def misfit(problem: Problem, noise_shares: Tensor | None = None) -> Tensor:
    """Return the RMS misfit of the best non-negative image, beyond the noise, as a fraction of the signal.

    Parameters
    ----------
    noise_shares : Tensor, shaped like the coefficients, optional
        The part of each coefficient's error that is noise. The rest is the model's, and only that rest is examined.
    """
    problem = problem.with_sign(nonnegative=True)
    noise = problem.coefficient_noise.square()
    counted = (problem.system.gains > 0).float()
    if noise_shares is not None:
        noise = noise * noise_shares
        counted = counted * (1 - noise_shares)

    def total(values: Tensor) -> Tensor:
        return colour_mean((values * counted).sum(-1, keepdim=True))

    signal = total(problem.system.level(problem.coefficients)[1].square()) + TINY
    for image in islice(clipped_fits(problem, problem.start), 0, _STEPS + 1, _STEPS_BETWEEN_TESTS):
        missed = (total(problem.residual(image).square() - noise).clamp_min(0) / signal).sqrt()
        if bool((missed < ROUND_OFF).all()):
            break
    return missed.expand_as(problem.noise)
