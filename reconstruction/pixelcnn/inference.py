"""The solver `pixelcnn`: the most likely image under an autoregressive prior, after Dave et al. 2019.

With ``p_s`` the prior for images that hold noise ``s``, which falls from step to step, a new random mask ``M`` and
new white noise ``e``::

    z = x + momentum (x - x_before)
    h = z + rate s^2 M grad log p_s(z + e)
    x = clip(data_step(h))
"""

import math
from numbers import Integral, Real
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction import tv
from codedlight.reconstruction.network import fast_dtype
from codedlight.reconstruction.pixelcnn.forms import FORMS, choose_form, data_step
from codedlight.reconstruction.pixelcnn.gradient import turned_gradient
from codedlight.reconstruction.pixelcnn.mixture import LEVEL
from codedlight.reconstruction.pixelcnn.model import PixelCNN, paper_model
from codedlight.reconstruction.problem import Problem, as_pictures
from codedlight.reconstruction.stored import load_weights

MAX_PIXELS = 2048**2
# Chosen on held-out training pictures:
_SMOOTHING = (0.15, 0.022)  # the first and last s, relative to the standard deviation of the scene
_RATE = 0.5
_JITTER = 0.5  # the noise e, in units of s; without it textures break into flat patches and specks
_LONGEST = 2.0  # the most that s^2 grad log p_s may be, in units of s
_PRIOR_WEIGHT = 0.35  # relative to the readings; the full weight washes texture out
_FILL = 0.7  # the part of the 256 levels that the first image spans, which leaves room for detail still to come
_AVERAGED = 0.65  # the last part of the steps, whose images are averaged
_BELOW_ZERO = 0.3  # the rms of the negative values, in units of s, past which they are part of the scene


@torch.inference_mode(False)
@torch.no_grad()
def solve(
    problem: Problem,
    form: str = "auto",
    steps: int = 80,
    dropout: float = 0.25,
    momentum: float = 0.9,
    clip: bool = True,
    seed: int = 0,
    weights: Path | str | None = None,
) -> Tensor:
    """Reconstruct an image.

    Parameters
    ----------
    form : {"auto", "hard", "lagrangian", "soft"}
        How the image is made to fit the readings.
    dropout : float
        The fraction of the pixels whose gradient is left out of each step.
    clip : bool
        Whether to clip an image of unknown sign at zero after each step, unless the readings insist on negative values.
    seed : int
        For the dropout and the noise.
    weights : path, optional
        From `codedlight train`, of either size.
    """
    _check(problem, form, steps, dropout, momentum, seed)
    model = _load(weights, problem.coefficients.device)
    form = choose_form(problem) if form == "auto" else form
    fit_readings = data_step(problem, form, momentum)
    channels, height, width = problem.system.shape

    x = before = as_pictures(tv.solve(problem))
    low, high = x.amin((1, 2, 3), keepdim=True), x.amax((1, 2, 3), keepdim=True)
    spread = (x - x.mean((2, 3), keepdim=True)).square().mean((1, 2, 3), keepdim=True).sqrt()
    spread = torch.maximum(spread, 1e-4 * torch.maximum(high, -low)) + 1e-12
    middle = (low + high) / 2
    span = torch.maximum(high - low, 2 * spread) / _FILL
    rng = np.random.default_rng(seed)
    dtype = fast_dtype(x.device)
    averaged = math.ceil(_AVERAGED * steps)
    total = torch.zeros_like(x)
    for index, smoothing in enumerate(np.geomspace(*_SMOOTHING, steps).tolist()):
        s = smoothing * spread
        ahead = torch.lerp(before, x, 1.0 + momentum)
        jitter = torch.from_numpy(rng.standard_normal(x.shape[1:], np.float32)).to(x)
        levels = ((ahead + _JITTER * s * jitter - middle) / span + 0.5).clamp(LEVEL, 1 - LEVEL)
        slope = turned_gradient(model, levels, s / span, dtype, index) * (s / span)
        kept = torch.from_numpy(rng.random((height, width)) >= dropout).to(x)
        raised = ahead + _RATE * s * kept * slope.clamp(-_LONGEST, _LONGEST)
        step = problem.per_channel(_RATE * (1 - dropout) / _PRIOR_WEIGHT * s.square())
        before = x
        x = as_pictures(problem.clipped(fit_readings(raised.reshape(-1, channels, height, width), step)))
        if clip and problem.nonnegative is None:
            x = _clipped(x, s)
        if index >= steps - averaged:
            total += x
    image = (total / averaged).reshape(-1, channels, height, width)
    return fit_readings(image, step) if form == "hard" else image


def _clipped(images: Tensor, smoothing: Tensor) -> Tensor:
    """Clip slightly negative images at zero. Others are left alone, because a wrong dark level can lower a scene.

    Nothing is clipped at the top, which is not known for a scene in unknown units.
    """
    negative = images.clamp_max(0)
    slight = negative.square().mean((1, 2, 3), keepdim=True).sqrt() < _BELOW_ZERO * smoothing
    return images - slight * negative


def _load(weights: Path | str | None, device: torch.device) -> PixelCNN:
    """Try the shipped size and then the paper's. A file that is neither fails in the same words both times."""
    try:
        return load_weights(PixelCNN, "pixelcnn", weights, device)
    except InputError:
        return load_weights(paper_model, "pixelcnn", weights, device)


def _check(problem: Problem, form: str, steps: int, dropout: float, momentum: float, seed: int) -> None:
    if form not in FORMS:
        raise InputError(f"There is no form {form!r}", f"choose from {', '.join(FORMS)}")
    for name, count, least in (("steps", steps, 1), ("seed", seed, 0)):
        if not isinstance(count, Integral) or count < least:
            raise InputError(f"The option {name} must be a whole number from {least} up, not {count!r}.")
    for name, fraction in (("dropout", dropout), ("momentum", momentum)):
        if not isinstance(fraction, Real) or not 0 <= fraction < 1:
            raise InputError(f"The option {name} must be at least 0 and below 1, not {fraction!r}.")
    height, width = problem.system.shape[1:]
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{height} x {width} is past the limit of {MAX_PIXELS} pixels for the solver 'pixelcnn'", "use 'learned'"
        )
