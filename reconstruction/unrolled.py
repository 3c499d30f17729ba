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
from torch.nn.functional import silu

from codedlight.reconstruction import gaussian, traits
from codedlight.reconstruction.network import GAINS, Denoiser, fast_dtype
from codedlight.reconstruction.systems import System

STAGES = 12
_NETWORKS = 3  # for the early, middle and late stages
_HIDDEN = 96
_SIGNS = 5  # what the controller is told of the progress


def _rms(images: Tensor) -> Tensor:
    return (images.square().mean((1, 2, 3))[:, None] + 1e-10).sqrt()


def _turned(images: Tensor, view: int, back: bool = False) -> Tensor:
    flips = ([], [2, 3], [2], [3])[view % 4]
    if view < 4:
        return images.flip(flips) if flips else images
    return images.mT.flip(flips) if back else images.flip(flips).mT


class Controller(nn.Module):
    """Corrects the textbook constants of each stage. It starts by changing nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.stage = nn.Parameter(torch.linspace(-1, 1, STAGES + 1)[:, None, None] * torch.randn(_HIDDEN) * 0.5)
        self.encode = nn.Linear(traits.COUNT + 1, _HIDDEN)
        self.mix = nn.Linear(_HIDDEN, _HIDDEN)
        self.progress = nn.Linear(_SIGNS, _HIDDEN, bias=False)
        self.trust = nn.Linear(_HIDDEN, 1, bias=False)
        self.steer = nn.Linear(_HIDDEN, 4 + sum(GAINS), bias=False)
        self.trust_base = nn.Parameter(torch.linspace(-0.7, -2.2, STAGES + 1)[:, None, None])
        self.steer_base = nn.Parameter(torch.zeros(STAGES + 1, 4 + sum(GAINS)))
        nn.init.zeros_(self.trust.weight)
        nn.init.zeros_(self.steer.weight)

    def plan(self, description: Tensor) -> tuple[Tensor, Tensor]:
        """Return each stage's state, and its expected error ``t`` against the scene's contrast."""
        states = self.mix(silu(self.encode(description) + self.stage)) + self.stage
        return states, (self.trust_base + 0.5 * self.trust(silu(states))).exp()

    def forward(self, stage: int, state: Tensor, signs: Tensor) -> Tensor:
        """Return the logarithms of the corrections to ``a, b, c, e``, then those to the gains."""
        return 3 * torch.tanh((self.steer_base[stage] + 0.3 * self.steer(silu(state + self.progress(signs)))) / 3)


class Unrolled(nn.Module):
    """Reconstructs an image from the coefficients of any linear system."""

    def __init__(self) -> None:
        super().__init__()
        self.denoisers = [Denoiser() for _ in range(_NETWORKS)]
        self.networks = nn.ModuleList(self.denoisers)
        self.controller = Controller()

    def forward(
        self,
        system: System,
        coefficients: Tensor,
        noise: Tensor,
        exact: bool = False,
        view: int = 0,
        stages: int = STAGES,
    ) -> Tensor:
        """Return (batch, channels, height, width).

        Parameters
        ----------
        noise : Tensor, shape (batch, channels, 1)
            The standard deviation of each coefficient, or zero where it is not known.
        exact : bool
            Whether the readings are known to be free of noise.
        view : int
            Which of the four flips of the image the network sees. Each errs a little differently.
        stages : int
            Fewer stages are quicker, and less good.
        """
        batch, (channels, height, width) = len(coefficients), system.shape
        colours = 3 if channels == 3 else 1

        def fold(values: Tensor) -> Tensor:
            """The network sees colour images whole, and any other channels as separate grey images."""
            return values.reshape(-1, colours, *values.shape[2:])

        def unfold(images: Tensor) -> Tensor:
            return images.reshape(batch, channels, height, width)

        with torch.no_grad():
            scale = gaussian.contrast(system, coefficients, noise)
            coefficients, noise = coefficients / scale[:, : coefficients.shape[1]], noise / scale
            x = fold(gaussian.posterior_mean(system, coefficients, noise))
            description, randomness = (fold(part)[:, 0] for part in traits.describe(system, noise))
            detail = _rms(x - x.roll((1, 1), (2, 3))) + 1e-3
            # The network has met line sensors in one direction only, so it sees the other direction transposed.
            if (description[:, traits.ACROSS] - description[:, traits.DOWN]).mean() > 0.3:
                description[:, [traits.DOWN, traits.ACROSS]] = description[:, [traits.ACROSS, traits.DOWN]]
                view += 4
        states, errors = self.controller.plan(torch.cat([description, detail.log() + 0.7], 1))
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
            floor = 0.3 * 0.75**stage * detail
            level = c * _rms(z)[..., None, None] + e * floor[..., None, None]
            noisy = x + z
            seen, *hints = (_turned(each, view) for each in (noisy, z, d))
            turn = stage * _NETWORKS // STAGES
            x, memory = self.denoisers[turn](kernels[turn], seen, level, 1 + steering[:, 4:], tuple(hints), memory)
            x = _turned(x, view, back=True)
            removed = _rms(x - noisy).detach()
        trust = 1.0 if exact else torch.sigmoid(3 + 3 * steering[:, :1, None, None])
        return unfold(x + trust * d) * scale[..., None]
