"""How the learned solver is trained: first as a plain denoiser, then unrolled on a new random camera each step."""

from typing import Any

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor

from codedlight.reconstruction.network import fast_dtype
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.training.cameras import log_uniform, random_camera, random_kind
from codedlight.reconstruction.training.images import Photographs, drawn
from codedlight.reconstruction.training.loop import Phase
from codedlight.reconstruction.unrolled import Unrolled

_DENOISING = 0.13  # of the time
_GREY = 0.22
_DRAWN = (0.05, 0.33)  # of the colour images and of the grey ones, as which benches mostly see their targets
_BATCHES = {(4, 64, 64): 0.56, (2, 128, 64): 0.22, (2, 64, 128): 0.1, (1, 128, 128): 0.09, (12, 32, 32): 0.03}


def build() -> Unrolled:
    return Unrolled()


def phases(model: Unrolled, photographs: Photographs, seconds: float) -> list[Phase]:
    """Plan the training of `model` on the device that holds it."""
    device = next(model.parameters()).device
    first = model.denoisers[0]

    def scenes(rng: np.random.Generator, count: int, height: int, width: int, grey: bool) -> tuple[Tensor, Tensor]:
        """Return images, and for each the squared error below which nothing more is to be gained."""
        synthetic = rng.random(count) < _DRAWN[grey]
        images = torch.stack([(drawn if made else photographs.hard_crop)(rng, height, width) for made in synthetic])
        floors = torch.tensor(np.where(synthetic, 1e-4, 1.5e-5), dtype=torch.float32)
        return (images.mean(1, keepdim=True) if grey else images).to(device), floors.to(device)

    def score(result: Tensor, images: Tensor, floors: Tensor) -> Tensor:
        """Minus the mean PSNR."""
        return 10 * ((result - images).square().mean((1, 2, 3)) + floors).log10().mean()

    def denoising(rng: np.random.Generator) -> Tensor:
        images, floors = scenes(rng, 10, 48, 48, rng.random() < _GREY)
        levels = torch.tensor([log_uniform(rng, 0.012, 0.5) for _ in images], device=device)[:, None, None, None]
        # Five times the image has about the contrast to which the solver scales its scenes.
        noisy = 5 * (images + levels * torch.randn_like(images))
        result, _ = first(first.kernels(fast_dtype(device)), noisy, 5 * levels)
        return score(result / 5, images, floors)

    def unrolled(rng: np.random.Generator) -> Tensor:
        count, height, width = rng.choice(list(_BATCHES), p=list(_BATCHES.values())).tolist()
        kind = random_kind(rng)
        bench = kind == "ordered"  # what real benches mostly give: grey, noisy and a little out of focus
        images, floors = scenes(rng, count, height, width, rng.random() < (0.65 if bench else 0.18))
        if rng.random() < (0.4 if bench else 0.02):
            blur = rng.uniform(0.4, 1.1)
            images = torch.from_numpy(gaussian_filter(images.cpu().numpy(), (0, 0, blur, blur))).to(device)
        system = random_camera(rng, kind, height, width, images.shape[1]).system(device)
        noise = torch.zeros(*images.shape[:2], 1, device=device)
        if kind == "lensless":
            noise += log_uniform(rng, 0.004, 0.22) * system.gains.square().mean().sqrt()
        elif kind == "full" or rng.random() < (0.7 if bench else 0.3):
            noise += log_uniform(rng, 0.004, 0.25 if kind in ("full", "ordered") else 0.12)
        coefficients = system.apply(images)
        coefficients = coefficients + noise * torch.randn_like(coefficients) * (system.gains > 0)
        hidden = kind != "lensless" and rng.random() < 0.22
        declared = noise * (0 if hidden else rng.lognormal(0, 0.15))
        return score(model(Problem(system, coefficients, declared)), images, floors)

    def copy_the_first() -> None:
        for denoiser in model.denoisers[1:]:
            denoiser.load_state_dict(first.state_dict())

    def share_gradients(*_: object) -> None:
        """Let each network learn as much from the others' stages as from its own, which quietens its gradient."""
        for twins in zip(*(denoiser.parameters() for denoiser in model.denoisers), strict=True):
            if gradients := [twin.grad for twin in twins if twin.grad is not None]:
                mean = torch.stack(gradients).mean(0)
                for gradient in gradients:
                    gradient += mean

    def optimisers(rate: float) -> list[torch.optim.Optimizer]:
        matrices = [dict(denoiser.matrices) for denoiser in model.denoisers]
        outer = [each.pop(name) for each in matrices for name in ("head", "tail", "carry")]
        # The resampling weights are small, so the same rate would shake them more.
        resampling = [each.pop(name) for each in matrices for name in ("down_1", "down_2", "up_1", "up_2")]
        blocks = [matrix for each in matrices for matrix in each.values()]
        inner: list[dict[str, Any]] = [{"params": blocks}, {"params": resampling, "lr": 0.3 * rate}]
        groups = [
            {"params": outer, "lr": 0.3 * rate},
            {"params": list(model.controller.parameters()), "lr": rate},
        ]
        muon = torch.optim.Muon(inner, lr=rate, weight_decay=0.03, adjust_lr_fn="match_rms_adamw")
        muon.register_step_pre_hook(share_gradients)
        return [muon, torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)]

    return [
        Phase("denoising", _DENOISING * seconds, denoising, lambda: optimisers(3e-3), copy_the_first),
        Phase("unrolled", (1 - _DENOISING) * seconds, unrolled, lambda: optimisers(6e-4)),
    ]
