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
from codedlight.reconstruction.problem import Problem, fold

_STEPS = 40
_FIRST, _LAST = 0.2, 0.02  # the denoiser's noise level, for an image in 0..1
_DAMPING = 0.3
_MEMORY = 0.7  # 1 is plain ADMM, which diverges with such denoisers as a median filter


def solve(problem: Problem, denoiser: Callable[..., Any] | None = None, steps: int = _STEPS) -> Tensor:
    if not callable(denoiser):
        raise InputError(
            "The solver 'plug-and-play' needs a function, so it runs only from Python: "
            "reconstruct(..., solver='plug-and-play', denoiser=f), where f(image, sigma) returns the clean image."
        )
    if steps < 1:
        raise InputError(f"`steps` is {steps}; give 1 or more.")
    start = problem.start
    contrast, noise = (fold(each[..., None]).mean(1, keepdim=True) for each in (problem.contrast, problem.noise))
    # Denoisers expect 0..1. The start is too rough to take the range from, so it comes from the mean and the contrast.
    x, span = fold(start), 5 * contrast
    low = x.mean((1, 2, 3), keepdim=True) - span / 2
    noise = noise / span
    last = noise.clamp(_LAST, _FIRST)
    dual = torch.zeros_like(x)
    for step in range(steps):
        sigma = _FIRST * (last / _FIRST) ** (step / max(1, steps - 1))
        damping = (_DAMPING * (noise / sigma).square()).expand(-1, x.shape[1], 1, 1).reshape(problem.noise.shape)
        clean = low + span * _denoised(denoiser, (x + dual - low) / span, sigma.flatten().tolist())
        clean = fold(problem.clipped(clean.reshape(start.shape)))
        x = clean - dual
        x = x + fold(problem.correction(x.reshape(start.shape), damping))
        dual = _MEMORY * (dual + x - clean)
    clean = clean.reshape(start.shape)
    return clean + problem.correction(clean, damping)


def _denoised(denoiser: Callable[..., Any], pictures: Tensor, sigmas: list[float]) -> Tensor:
    """Give a torch module (1, channels, height, width), and a function a NumPy image with its channels last."""
    module, results = isinstance(denoiser, torch.nn.Module), []
    levels = _takes_level(getattr(denoiser, "forward") if module else denoiser)  # noqa: B009
    for picture, sigma in zip(pictures, sigmas, strict=True):
        given: Any = picture[None] if module else picture.movedim(0, -1).squeeze(-1).contiguous().cpu().numpy()
        clean = as_tensor(denoiser(given, sigma) if levels else denoiser(given), "denoiser's result").to(picture)
        if clean.shape != given.shape:
            raise InputError(
                f"The denoiser turned shape {tuple(given.shape)} into {tuple(clean.shape)}; it must keep the shape."
            )
        results.append(clean[0] if module else torch.atleast_3d(clean).movedim(-1, 0))
    return torch.stack(results)


def _takes_level(denoiser: Callable[..., Any]) -> bool:
    try:
        inspect.signature(denoiser).bind(None, None)
    except TypeError:
        return False
    except ValueError:  # a compiled function has no signature to read
        pass
    return True
