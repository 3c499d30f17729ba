"""Finishes images of flat shapes, or of points on black, which exact readings settle better than a learned prior does.

Reweighted total variation looks for the image with the fewest edges that meets the readings and is nowhere negative.
Nearly any readings need more edges than there are readings, so an image that does with fewer is very likely the scene.
"""

import torch
from torch import Tensor

from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import TINY
from codedlight.reconstruction.variation import Descent, edges

_ROUNDS, _STEPS = 6, 35
# Chosen on drawn training scenes and held-out training pictures. Edges for each reading:
_WORTH_TRYING = 1.2  # clear ones, in the image given
_PROVEN, _LIKELY, _HOPELESS = 0.75, 1.1, 2.0  # even faint ones, in the image found
_DARK = 0.35  # mean over standard deviation, below which it is the black that settles the image
_NEGATIVE = 0.05  # what may be left below zero, against the standard deviation


def _mean(planes: Tensor) -> Tensor:
    """Average over each picture. Three channels are one picture, and any others a picture each."""
    return planes.mean((1, 2, 3) if planes.shape[1] == 3 else (2, 3), keepdim=True)


def _typical(strengths: Tensor) -> Tensor:
    return _mean(strengths.square()) / (_mean(strengths) + TINY) + TINY**0.5


def finish(problem: Problem, image: Tensor) -> Tensor:
    """Return a better image where the readings prove one, and `image` otherwise."""
    if problem.noise.all():
        return image
    undamped = torch.zeros_like(problem.noise)
    ratio = _mean(problem.system.share(undamped)[..., None])

    def edges_a_reading(planes: Tensor, faintest: float) -> Tensor:
        strengths = edges(planes)
        return _mean((strengths > faintest * _typical(strengths)).float()) / ratio

    mean = _mean(image)
    spread = _mean((image - mean).square()).sqrt()
    dark = (mean > 0) & (mean < _DARK * spread)
    hopeful = (dark | (edges_a_reading(image, 0.1) < _WORTH_TRYING)) & (_mean(problem.noise[..., None]) == 0)
    hopeful &= ratio < 0.99
    descent, found = Descent(problem, image, positive=True), image
    for turn in range(_ROUNDS):
        if not hopeful.any():
            return image
        strengths = edges(found)
        typical = _typical(strengths)
        weights = 1 / (1 + strengths / (0.3 * typical))
        for _ in range(_STEPS):
            found = descent.step(0.03 * 0.7**turn * typical, undamped, weights)
        count = edges_a_reading(found, 0.01)
        hopeful &= dark | (count < _HOPELESS)
    # Noise that nobody declared, or a scene with negative values, leaves no positive image that meets the readings.
    hopeful &= _mean(found.clamp_max(0).square()).sqrt() < _NEGATIVE * spread
    trust = hopeful * torch.where(dark | (count < _PROVEN), 1, 0.5 * (count < _LIKELY))
    return torch.lerp(image, found, trust)
