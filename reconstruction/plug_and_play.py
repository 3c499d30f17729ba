"""The solver `plug-and-play`: ADMM with the user's denoiser as the prior, at a falling noise level.

Each step is ``z = denoiser(x + u, sigma)``, then ``x`` = the image nearest to ``z - u`` that explains the readings,
and ``u = memory * (u + x - z)``.
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction.arrays import as_tensor
from codedlight.reconstruction.problem import Problem, as_pictures

_STEPS = 40
_FIRST_SIGMA, _LAST_SIGMA = 0.2, 0.02  # the denoiser's noise level, for an image in 0..1
_DAMPING = 0.3
_MEMORY = 0.7  # 1 is plain ADMM, which diverges with such denoisers as a median filter


def solve(problem: Problem, denoiser: Callable[..., Any] | None = None, steps: int = _STEPS) -> Tensor:
    if not callable(denoiser):
        raise InputError(
            "The solver 'plug-and-play' needs a function, so it runs only from Python: "
            "reconstruct(..., solver='plug-and-play', denoiser=f), where f(image, sigma) returns the clean image."
        )
    if steps < 1:
        raise InputError(f"`steps` is {steps}", "give 1 or more")
    start = problem.start
    contrast, noise = (as_pictures(each[..., None]).mean(1, keepdim=True) for each in (problem.contrast, problem.noise))
    # Denoisers expect 0..1. The start is too rough to take the range from, so it comes from the mean and the contrast.
    x = as_pictures(start)
    span = 5 * contrast
    low = x.mean((1, 2, 3), keepdim=True) - span / 2
    noise = noise / span
    last_sigma = noise.clamp(_LAST_SIGMA, _FIRST_SIGMA)
    dual = torch.zeros_like(x)
    for step in range(steps):
        sigma = _FIRST_SIGMA * (last_sigma / _FIRST_SIGMA) ** (step / max(1, steps - 1))
        damping = problem.per_channel(_DAMPING * (noise / sigma).square())
        clean = low + span * _denoised(denoiser, (x + dual - low) / span, sigma.flatten().tolist())
        clean = as_pictures(problem.clipped(clean.reshape(start.shape)))
        x = clean - dual
        x = x + as_pictures(problem.correction(x.reshape(start.shape), damping))
        dual = _MEMORY * (dual + x - clean)
    clean = clean.reshape(start.shape)
    return clean + problem.correction(clean, damping)


def _denoised(denoiser: Callable[..., Any], pictures: Tensor, sigmas: list[float]) -> Tensor:
    """Give a torch module (1, channels, height, width), and a function a NumPy image with its channels last."""
    is_module = isinstance(denoiser, torch.nn.Module)
    takes_sigma = _takes_sigma(denoiser)
    results = []
    for picture, sigma in zip(pictures, sigmas, strict=True):
        given: Any = picture[None] if is_module else picture.movedim(0, -1).squeeze(-1).contiguous().cpu().numpy()
        result = denoiser(given, sigma) if takes_sigma else denoiser(given)
        clean = as_tensor(result, "denoiser's result").to(picture)
        if clean.shape != given.shape:
            raise InputError(
                f"The denoiser turned shape {tuple(given.shape)} into {tuple(clean.shape)}; it must keep the shape."
            )
        results.append(clean[0] if is_module else torch.atleast_3d(clean).movedim(-1, 0))
    return torch.stack(results)


def _takes_sigma(denoiser: Callable[..., Any]) -> bool:
    function = denoiser.forward if isinstance(denoiser, torch.nn.Module) else denoiser
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return False
    except ValueError:  # a compiled function has no signature to read
        pass
    return True
