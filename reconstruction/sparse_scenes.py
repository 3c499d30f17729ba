"""Finishes images of flat shapes, or of points on black, which clean readings settle better than a learned prior does.

Reweighted total variation looks for the image with the fewest edges that meets the readings and is nowhere negative.
Nearly any readings need more edges than there are readings, so an image that does with fewer is very likely the scene.
"""

import torch
from torch import Tensor

from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import TINY
from codedlight.reconstruction.variation import Descent, edges

_ROUNDS, _STEPS = 6, 35
# Chosen on drawn scenes and held-out training pictures.
_NOISY = 0.04  # against the scene's contrast
_BUSY = 0.35  # the share of pixels on clear edges
_DARK = 0.35  # mean over standard deviation, below which the black may settle an image that looks busy
_WORTH_TRYING = 1.6  # clear edges for each reading, in the image given
_CERTAIN, _FEW, _FEWISH, _HOPELESS = 0.2, 0.75, 0.9, 1.4  # even faint edges for each reading, in the image found
_SETTLED, _SETTLING = 0.02, 0.06  # the last round's change against that of all rounds
_NEGATIVE = 0.06  # what may be left below zero, against the standard deviation


def _mean(planes: Tensor) -> Tensor:
    """Average over each picture. Three channels are one picture, and any others a picture each."""
    return planes.mean((1, 2, 3) if planes.shape[1] == 3 else (2, 3), keepdim=True)


def _typical(strengths: Tensor) -> Tensor:
    return _mean(strengths.square()) / (_mean(strengths) + TINY) + TINY**0.5


def _rms(planes: Tensor) -> Tensor:
    return _mean(planes.square()).sqrt()


def _share_on_edges(planes: Tensor, faintest: float) -> Tensor:
    strengths = edges(planes)
    return _mean((strengths > faintest * _typical(strengths)).float())


def finish(problem: Problem, image: Tensor) -> Tensor:
    """Return a better image where the readings speak for one, and `image` otherwise."""
    noise = problem.noise / problem.contrast
    damping = (10 * noise).square()
    ratio, mean = _mean(problem.system.share(damping)[..., None]), _mean(image)
    spread = _rms(image - mean)
    dark = (mean > 0) & (mean < _DARK * spread)
    plain = _share_on_edges(image, 0.1) < (_WORTH_TRYING * ratio).clamp_max(_BUSY)
    hopeful = (dark | plain) & (_mean(noise[..., None]) < _NOISY)
    descent, found = Descent(problem, image, positive=True), image
    for turn in range(_ROUNDS):
        if not hopeful.any():
            return image
        before, strengths = found, edges(found)
        typical = _typical(strengths)
        size, weights = 0.03 * 0.7**turn * typical, 1 / (1 + strengths / (0.3 * typical))
        for _ in range(_STEPS):
            found = descent.step(size, damping, weights)
        count = _share_on_edges(found, 0.01) / ratio
        hopeful &= dark | (count < _HOPELESS)
    # Noise that nobody declared, or a scene with negative values, leaves no positive image that meets the readings.
    hopeful &= _rms(found.clamp_max(0)) < _NEGATIVE * spread
    # A smooth or noisy scene is never fitted well by flat shapes, so each round moves their edges again.
    moving = _rms(found - before) / (_rms(found - image) + TINY)
    sure, likely = (count < _CERTAIN) | (moving < _SETTLED) & (count < _FEW), (moving < _SETTLING) & (count < _FEWISH)
    # Half of a likely image helps, except on black, where it would square off blurred stars.
    return torch.lerp(image, found, hopeful * torch.where(sure, 1, 0.5 * (likely & ~dark)))
