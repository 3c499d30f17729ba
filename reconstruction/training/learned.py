"""How the learned solver is trained: first as a plain denoiser, then unrolled on a new random camera each step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from codedlight.reconstruction.network import fast_dtype
from codedlight.reconstruction.training.cameras import log_uniform
from codedlight.reconstruction.training.examples import Shares, example, random_setting, scenes
from codedlight.reconstruction.training.images import Photographs
from codedlight.reconstruction.training.loop import Phase
from codedlight.reconstruction.unrolled import Unrolled

PHOTOGRAPH_SHARES = (0.6, 0.25, 0.15)
BENCH_SHARES = (0.04, 0.4, 0.56)
_DENOISING = 0.13  # of the time
_ENOUGH = 5e-4  # a squared error, relative to the scene's variance, below which little more is to be gained


def negative_psnr(result: Tensor, images: Tensor) -> Tensor:
    """Minus the mean PSNR."""
    floors = _ENOUGH * images.var((1, 2, 3)) + 1e-7
    return 10 * ((result - images).square().mean((1, 2, 3)) + floors).log10().mean()


def phases(model: Unrolled, photographs: Photographs, seconds: float, shares: Shares) -> list[Phase]:
    device = next(model.parameters()).device
    first = model.denoisers[0]

    def denoising(rng: np.random.Generator) -> Tensor:
        images = scenes(rng, photographs, random_setting(rng, shares), (10, 48, 48)).to(device)
        levels = torch.tensor([log_uniform(rng, 0.012, 0.5) for _ in images], device=device)[:, None, None, None]
        # Five times the image has about the contrast to which the solver scales its scenes.
        noisy = 5 * (images + levels * torch.randn_like(images))
        result, _ = first(first.kernels(fast_dtype(device)), noisy, 5 * levels)
        return negative_psnr(result / 5, images)

    def unrolled(rng: np.random.Generator) -> Tensor:
        problem, images = example(rng, photographs, shares, device)
        return negative_psnr(model(problem), images)

    def copy_the_first() -> None:
        for denoiser in model.denoisers[1:]:
            denoiser.load_state_dict(first.state_dict())

    return [
        Phase("denoising", _DENOISING * seconds, denoising, lambda: optimisers(model, 3e-3), copy_the_first),
        Phase("unrolled", (1 - _DENOISING) * seconds, unrolled, lambda: optimisers(model, 3e-4)),
    ]


def optimisers(model: Unrolled, rate: float) -> list[torch.optim.Optimizer]:
    def share_gradients(*_: object) -> None:
        """Let each network learn as much from the others' stages as from its own. Its gradient is then less noisy."""
        for twins in zip(*(denoiser.parameters() for denoiser in model.denoisers), strict=True):
            gradients = [twin.grad for twin in twins if twin.grad is not None]
            if gradients:
                mean = torch.stack(gradients).mean(0)
                for gradient in gradients:
                    gradient += mean

    matrices = [dict(denoiser.matrices) for denoiser in model.denoisers]
    outer = [each.pop(name) for each in matrices for name in ("head", "tail", "carry")]
    # The resampling weights are small, so the same rate would change them too much.
    resampling = [each.pop(name) for each in matrices for name in ("down_1", "down_2", "up_1", "up_2")]
    blocks = [matrix for each in matrices for matrix in each.values()]
    inner: list[dict[str, Any]] = [{"params": blocks}, {"params": resampling, "lr": 0.3 * rate}]
    groups = [{"params": outer, "lr": 0.3 * rate}, {"params": list(model.controller.parameters()), "lr": rate}]
    muon = torch.optim.Muon(inner, lr=rate, weight_decay=0.03, adjust_lr_fn="match_rms_adamw")
    muon.register_step_pre_hook(share_gradients)
    return [muon, torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)]
