"""Gaussian blur of (batch, channels, height, width), as two matrix products."""

import math
from functools import lru_cache

import torch
from torch import Tensor


def blurred(planes: Tensor, sigmas: tuple[float, float]) -> Tensor:
    """Apply a Gaussian blur down and across. An infinite one takes the mean, and leaves an axis of length 1."""
    for axis, sigma in zip((2, 3), sigmas, strict=True):
        if sigma == math.inf:
            planes = planes.mean(axis, keepdim=True)
        elif sigma:
            rows = _gaussian_rows(planes.shape[axis], sigma, planes.device)
            planes = rows @ planes if axis == 2 else planes @ rows.T
    return planes


@lru_cache(maxsize=32)
def _gaussian_rows(side: int, sigma: float, device: torch.device) -> Tensor:
    places = torch.arange(side, device=device)
    weights = torch.softmax(-0.5 * ((places[:, None] - places) / sigma).square(), 1)
    return weights.where(weights > 1e-7, 0)
