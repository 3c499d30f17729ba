"""Limits the detail that a prior adds beyond the end of a coarse-to-fine order.

The coefficients that were never read are no stronger than those read last. If the last ones are zero, as for a grating
or a band-limited scene, then the unread ones are zero too, whatever the prior predicts.
"""

import torch
from torch import Tensor

from codedlight.reconstruction.gaussian import colour_mean
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import TINY

_STANDARD_ERRORS = 2
_HARMLESS = 0.05  # of the energy of the noise in the plain inverse, which costs 0.2 dB


def adds_too_much(problem: Problem, image: Tensor) -> Tensor:
    """Say which pictures add more than the very last readings hold. That suggests an error, but does not prove one."""
    if not _applies(problem):
        return torch.zeros_like(problem.noise, dtype=torch.bool)[..., None]
    return _allowed_share(problem, _unread(problem, image), last=1 / 16, margin=1) < 1


def limit_unread(problem: Problem, image: Tensor) -> Tensor:
    """Return `image`, with the part that no reading measures scaled down if it is clearly too strong."""
    if not _applies(problem):
        return image
    unread = _unread(problem, image)
    share = _allowed_share(problem, unread, last=1 / 4, margin=4)
    # A guess that is far too strong is unlikely to have the right shape, so it is scaled by the share and not its root.
    return image - (1 - share.clamp_max(1)) * unread


def _applies(problem: Problem) -> bool:
    return problem.system.coarse_first and not problem.system.determined


def _unread(problem: Problem, image: Tensor) -> Tensor:
    varying = image - image.mean((2, 3), keepdim=True)
    return varying - problem.system.solve(problem.system.apply(varying), 0 * problem.noise)


@torch.no_grad()
def _allowed_share(problem: Problem, unread: Tensor, last: float, margin: float) -> Tensor:
    """Return the energy that the `last` part of the readings allows, times `margin`, over that of `unread`.

    The readings' signal is taken to be as large as their noise allows.
    """
    system = problem.system
    assert system.read_order is not None
    chosen = system.detail & (system.read_order >= (1 - last) * system.read_order.max())
    count = chosen.sum(-1, keepdim=True).clamp_min(1)
    power = (problem.coefficients.square() * chosen).sum(-1, keepdim=True) / count
    noise = problem.noise.square()
    # Readings that are quieter than their noise have been rounded to nothing, and may hide as much.
    signal = (power - noise).abs() + _STANDARD_ERRORS * noise * (2 / count).sqrt()
    allowed = margin * signal * (system.unknowns - system.count) + _HARMLESS * noise * system.count
    squared_gain = system.energy / system.count
    unread_energy = unread.square().sum((2, 3))[..., None]
    return (colour_mean(allowed / squared_gain) / (colour_mean(unread_energy) + TINY))[..., None]
