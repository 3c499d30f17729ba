"""The learned solver: a few stages of approximate message passing around small networks.

With ``d`` the correction that the readings ask of ``x``, a stage is::

    d = A^T (A A^T + (noise / t)^2)^-1 (y - A x)
    z = a d + b z
    x = denoiser(x + z, level = c rms(z) + e)

A small controller sets ``t, a, b, c, e`` and the network's gains for each stage, from the operator's traits and from
how the corrections shrink. An image of light loses its negative values after each stage.
"""

import numpy as np
import torch
from torch import Tensor, nn

from codedlight.reconstruction import traits
from codedlight.reconstruction.controller import STAGES, Controller
from codedlight.reconstruction.network import Denoiser, fast_dtype
from codedlight.reconstruction.problem import Problem, fold


def _rms(images: Tensor) -> Tensor:
    return torch.linalg.vector_norm(images.flatten(1), dim=1, keepdim=True) * images[0].numel() ** -0.5 + 1e-5


def _turned(images: Tensor, view: int, back: bool = False) -> Tensor:
    flips = ([], [2, 3], [2], [3])[view % 4]
    if view < 4:
        return images.flip(flips) if flips else images
    return images.mT.flip(flips) if back else images.flip(flips).mT


def _schedule(stages: int) -> list[int]:
    """Spread fewer stages evenly over the trained ones; for more, repeat mostly the later ones."""
    places = np.linspace(0, 1, stages) ** (1 if stages <= STAGES else 0.7) * (STAGES - 1)
    return [round(place) if stages <= STAGES else min(step, round(place)) for step, place in enumerate(places.tolist())]


class Unrolled(nn.Module):
    """Reconstructs an image from the coefficients of any linear system. The stages are shared out among `networks`."""

    def __init__(self, networks: int) -> None:
        super().__init__()
        self.denoisers = [Denoiser() for _ in range(networks)]
        self.networks = nn.ModuleList(self.denoisers)
        self.controller = Controller()

    def forward(self, problem: Problem, view: int = 0, stages: int = STAGES) -> Tensor:
        """Return (batch, channels, height, width).

        Parameters
        ----------
        view : int
            Which of the four flips of the image the networks see. Each errs a little differently.
        stages : int
            How many to run. More are slower, and up to a point better.
        """
        system, scale = problem.system, problem.contrast
        batch, (channels, height, width) = len(scale), system.shape

        def unfold(images: Tensor) -> Tensor:
            return images.reshape(batch, channels, height, width)

        coefficients, noise = problem.coefficients / scale[:, : problem.coefficients.shape[1]], problem.noise / scale
        x = fold(problem.start / scale[..., None])
        description, randomness = (fold(part)[:, 0] for part in problem.traits)
        edges = x - x.roll((1, 1), (2, 3))
        detail = _rms(edges) + 1e-3
        colourful = (_rms(edges - edges.mean(1, keepdim=True)) / detail + 0.03).log() + 1.7
        description = torch.cat([description, detail.log() + 0.7, colourful * (channels == 3)], 1)
        # The network has met line sensors in one direction only, so it sees the other direction transposed.
        if (description[:, traits.ACROSS] - description[:, traits.DOWN]).mean() > 0.3:
            description[:, [traits.DOWN, traits.ACROSS]] = description[:, [traits.ACROSS, traits.DOWN]]
            view += 4
        states, errors = self.controller.plan(description)
        kernels = [denoiser.kernels(fast_dtype(x.device)) for denoiser in self.denoisers]
        z, memory = torch.zeros_like(x), None
        asked = first = removed = detail
        dampings = (fold(noise) / errors[..., None]).square().reshape(-1, channels, 1)
        shares = fold(system.share(dampings)).mean(1).unflatten(0, (STAGES + 1, -1))
        reaches = 1 + randomness * (shares.clamp_min(0.01) ** -0.5 - 1)
        inertia = 0.1 + 0.5 * randomness[..., None, None]
        for step, stage in enumerate((*_schedule(stages), STAGES)):
            damping, share = dampings[stage * batch : (stage + 1) * batch], shares[stage]
            # The mean level is fitted apart, because a long step along the constant image diverges.
            level, residual = system.level(coefficients - system.apply(unfold(x)))
            x, d = fold(unfold(x) + level), fold(system.solve(residual, damping))
            before, asked = asked, (_rms(d) / share.sqrt()).detach()
            first = asked if step == 1 else first
            signs = torch.cat([asked * 10, asked / before, asked / first, asked / removed, share.detach() * 4], 1)
            steering = self.controller(stage, states[stage], (signs + 1e-3).log() / 2)
            if stage == STAGES:
                break
            a, b, c, e = steering[:, :4, None, None].exp().split(1, 1)
            z = torch.addcmul(a * reaches[stage, ..., None, None] * d, b * inertia, z)
            floor = 0.3 * 0.8**stage * detail
            level = c * _rms(z)[..., None, None] + e * floor[..., None, None]
            noisy = x + z
            seen, *hints = (_turned(each, view) for each in (noisy, z, d))
            turn = stage * len(self.denoisers) // STAGES
            x, memory = self.denoisers[turn](kernels[turn], seen, level, 1 + steering[:, 4:], tuple(hints), memory)
            x = _turned(x, view, back=True)
            x = fold(problem.clipped(unfold(x)))
            removed = _rms(x - noisy).detach()
        # Readings whose noise is not known are met exactly.
        trust = torch.sigmoid(3 + 3 * steering[:, :1, None, None]).where(fold(noise[..., None]) > 0, 1)
        return unfold(x + trust * d) * scale[..., None]


def for_photographs() -> Unrolled:
    """Make the model that is trained mostly on photographs, through cameras without noise."""
    return Unrolled(networks=3)


def for_benches() -> Unrolled:
    """Make the model that is trained mostly under noise, and on scenes that are unlike photographs."""
    return Unrolled(networks=2)
