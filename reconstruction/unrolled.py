"""The learned solver: a few stages of approximate message passing around small networks.

With ``d`` the correction that the readings ask of ``x``, a stage is::

    d = A^T (A A^T + (noise / t)^2)^-1 (y - A x)
    z = a d + b z
    x = denoiser(x + z, level = c rms(z) + e)

A small controller sets ``t, a, b, c, e`` and the network's gains for each stage, from the operator's traits and from
how the corrections shrink. A correction that stops shrinking reveals noise that nobody declared.
"""

import torch
from torch import Tensor, nn

from codedlight.reconstruction import traits
from codedlight.reconstruction.controller import STAGES, Controller
from codedlight.reconstruction.network import Denoiser, fast_dtype
from codedlight.reconstruction.problem import Problem

_NETWORKS = 3  # for the early, middle and late stages


def _rms(images: Tensor) -> Tensor:
    return (images.square().mean((1, 2, 3))[:, None] + 1e-10).sqrt()


def _turned(images: Tensor, view: int, back: bool = False) -> Tensor:
    flips = ([], [2, 3], [2], [3])[view % 4]
    if view < 4:
        return images.flip(flips) if flips else images
    return images.mT.flip(flips) if back else images.flip(flips).mT


class Unrolled(nn.Module):
    """Reconstructs an image from the coefficients of any linear system."""

    def __init__(self) -> None:
        super().__init__()
        self.denoisers = [Denoiser() for _ in range(_NETWORKS)]
        self.networks = nn.ModuleList(self.denoisers)
        self.controller = Controller()

    def forward(self, problem: Problem, view: int = 0, stages: int = STAGES) -> Tensor:
        """Return (batch, channels, height, width).

        Parameters
        ----------
        view : int
            Which of the four flips of the image the networks see. Each errs a little differently.
        stages : int
            Fewer stages are quicker, and less good.
        """
        system, scale = problem.system, problem.contrast
        batch, (channels, height, width) = len(scale), system.shape
        colours = 3 if channels == 3 else 1

        def fold(values: Tensor) -> Tensor:
            """The network sees colour images whole, and any other channels as separate grey images."""
            return values.reshape(-1, colours, *values.shape[2:])

        def unfold(images: Tensor) -> Tensor:
            return images.reshape(batch, channels, height, width)

        coefficients, noise = problem.coefficients / scale[:, : problem.coefficients.shape[1]], problem.noise / scale
        x = fold(problem.start / scale[..., None])
        description, randomness = (fold(part)[:, 0] for part in problem.traits)
        edges = x - x.roll((1, 1), (2, 3))
        detail = _rms(edges) + 1e-3
        colourful = (_rms(edges - edges.mean(1, keepdim=True)) / detail + 0.03).log() + 1.7
        description = torch.cat([description, detail.log() + 0.7, colourful * (colours == 3)], 1)
        # The network has met line sensors in one direction only, so it sees the other direction transposed.
        if (description[:, traits.ACROSS] - description[:, traits.DOWN]).mean() > 0.3:
            description[:, [traits.DOWN, traits.ACROSS]] = description[:, [traits.ACROSS, traits.DOWN]]
            view += 4
        states, errors = self.controller.plan(description)
        kernels = [denoiser.kernels(fast_dtype(x.device)) for denoiser in self.denoisers]
        z, memory = torch.zeros_like(x), None
        asked = first = removed = detail
        for stage in (*range(stages), STAGES):
            damping = (fold(noise) / errors[stage, :, :, None]).square().reshape(batch, channels, 1)
            # The mean level is fitted apart, because a long step along the constant image diverges.
            level, residual = system.level(coefficients - system.apply(unfold(x)))
            x, d = fold(unfold(x) + level), fold(system.solve(residual, damping))
            share = fold(system.share(damping)).mean(1)
            before, asked = asked, (_rms(d) / share.sqrt()).detach()
            first = asked if stage == 1 else first
            signs = torch.cat([asked * 10, asked / before, asked / first, asked / removed, share.detach() * 4], 1)
            steering = self.controller(stage, states[stage], (signs + 1e-3).log() / 2)
            if stage == STAGES:
                break
            a, b, c, e = steering[:, :4, None, None].exp().split(1, 1)
            reach = 1 + randomness * (share.clamp_min(0.01) ** -0.5 - 1)
            z = torch.addcmul(a * reach[..., None, None] * d, b * (0.1 + 0.5 * randomness[..., None, None]), z)
            floor = 0.3 * 0.8**stage * detail
            level = c * _rms(z)[..., None, None] + e * floor[..., None, None]
            noisy = x + z
            seen, *hints = (_turned(each, view) for each in (noisy, z, d))
            turn = stage * _NETWORKS // STAGES
            x, memory = self.denoisers[turn](kernels[turn], seen, level, 1 + steering[:, 4:], tuple(hints), memory)
            x = _turned(x, view, back=True)
            removed = _rms(x - noisy).detach()
        trust = 1.0 if problem.exact else torch.sigmoid(3 + 3 * steering[:, :1, None, None])
        return unfold(x + trust * d) * scale[..., None]
