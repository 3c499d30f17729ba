"""Gives an image back what its prior took and the noise of the bits cannot account for."""

import torch
from torch import Tensor

from codedlight.reconstruction.agreement import Chance
from codedlight.reconstruction.gaussian import gaussian_noise
from codedlight.reconstruction.jots.evidence import Evidence

_ROUNDS = 4


def agreeing(evidence: Evidence, v: Tensor) -> Tensor:
    """Return `v`, after the steps that the bits clearly ask of it."""
    optics = evidence.optics
    draw = gaussian_noise(tuple(side * optics.oversampling for side in v.shape), v.device)
    chance = Chance((optics.gather(draw) / optics.gather(torch.ones_like(draw)).sqrt())[None, None])
    v = evidence.bounded(v)
    for _ in range(_ROUNDS):
        step, information = evidence.step(v, evidence.sharpness(4))
        step = evidence.bounded(v + step) - v
        missing = chance.signal_in((step * information.sqrt())[None, None])[0, 0]
        if not missing.any():
            break
        v = evidence.bounded(v + (missing * information.rsqrt()).clamp(-step.abs(), step.abs()))
    return v
