"""The learned solver: a few stages of approximate message passing around small networks.

With ``d`` the correction that makes ``x`` fit the readings, a stage is::

    d = A^T (A A^T + (noise / t)^2)^-1 (y - A x)
    z = a d + b z
    x = denoiser(x + z, level = c rms(z) + e)

A small controller sets ``t, a, b, c, e`` and the network's gains for each stage, from the operator's features and from
how the corrections shrink. A non-negative image is clipped at zero after each stage.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from codedlight.reconstruction.controller import STAGES, Controller
from codedlight.reconstruction.network import Denoiser, fast_dtype
from codedlight.reconstruction.operator_features import ACROSS, DOWN
from codedlight.reconstruction.orientations import oriented, restored
from codedlight.reconstruction.problem import Problem, as_pictures


def _rms(images: Tensor) -> Tensor:
    return torch.linalg.vector_norm(images.flatten(1), dim=1, keepdim=True) * images[0].numel() ** -0.5 + 1e-5


def _schedule(stages: int) -> list[int]:
    """Spread fewer stages evenly over the trained ones; for more, repeat mostly the later ones."""
    progress = np.linspace(0, 1, stages)
    if stages <= STAGES:
        return [round(place) for place in progress * (STAGES - 1)]
    return [min(step, round(place)) for step, place in enumerate(progress**0.7 * (STAGES - 1))]


class Stage(NamedTuple):
    """What a stage gives its prior, with one picture in each row. ``x + z`` is to be denoised at `level`."""

    number: int
    x: Tensor
    z: Tensor
    d: Tensor
    level: Tensor
    gains: Tensor


class Prior:
    """Denoises at each stage of one solution, and carries the network's features from one stage to the next."""

    def __init__(self, model: "Unrolled", device: torch.device, view: int) -> None:
        self.dtype = fast_dtype(device)
        self.memory: Tensor | None = None
        self._denoisers = model.denoisers
        self._kernels = [denoiser.kernels(self.dtype) for denoiser in model.denoisers]
        self._view = view

    def __call__(self, stage: Stage) -> Tensor:
        return self.denoised(stage, stage.x + stage.z, stage.level)

    def network(self, stage: Stage) -> int:
        return stage.number * len(self._denoisers) // STAGES

    def denoised(self, stage: Stage, noisy: Tensor, level: Tensor) -> Tensor:
        noisy, z, d = (oriented(each, self._view) for each in (noisy, stage.z, stage.d))
        index = self.network(stage)
        x, self.memory = self._denoisers[index](self._kernels[index], noisy, level, stage.gains, (z, d), self.memory)
        return restored(x, self._view)


class Unrolled(nn.Module):
    """Reconstructs an image from the coefficients of any linear system. The stages are shared out among `networks`."""

    views = 4
    """In how many flips it can see an image."""

    def __init__(self, networks: int) -> None:
        super().__init__()
        self.denoisers = [Denoiser() for _ in range(networks)]
        self.networks = nn.ModuleList(self.denoisers)
        self.controller = Controller()

    def prior(self, problem: Problem, view: int) -> Prior:
        return Prior(self, problem.coefficients.device, view)

    def forward(self, problem: Problem, view: int = 0, stages: int = STAGES) -> Tensor:
        """Return (batch, channels, height, width).

        Parameters
        ----------
        view : int
            Which of the four flips of the image the networks see. Each gives slightly different errors.
        stages : int
            How many to run. More are slower, and up to a point better.
        """
        system = problem.system
        scale = problem.contrast
        batch = len(scale)
        channels = system.shape[0]

        def as_planes(pictures: Tensor) -> Tensor:
            return pictures.reshape(batch, *system.shape)

        coefficients = problem.coefficients / scale[:, : problem.coefficients.shape[1]]
        noise = problem.noise / scale
        x = as_pictures(problem.start / scale[..., None])
        features, randomness = (as_pictures(part)[:, 0] for part in problem.operator_features)
        edges = x - x.roll((1, 1), (2, 3))
        detail = _rms(edges) + 1e-3
        colourful = (_rms(edges - edges.mean(1, keepdim=True)) / detail + 0.03).log() + 1.7
        description = torch.cat([features, detail.log() + 0.7, colourful * (channels == 3)], 1)
        # The network was trained on line sensors of one direction only, so it sees the other direction transposed.
        if (description[:, ACROSS] - description[:, DOWN]).mean() > 0.3:
            description[:, [DOWN, ACROSS]] = description[:, [ACROSS, DOWN]]
            view += 4

        states, errors = self.controller.plan(description)
        prior = self.prior(problem, view)
        dampings = (as_pictures(noise) / errors[..., None]).square().reshape(-1, channels, 1)
        shares = as_pictures(system.resolved_share(dampings)).mean(1).unflatten(0, (STAGES + 1, -1))
        step_lengths = 1 + randomness * (shares.clamp_min(0.01) ** -0.5 - 1)
        inertia = 0.1 + 0.5 * randomness[..., None, None]
        z = torch.zeros_like(x)
        # The RMS of the latest correction, of an early one, and of what the denoiser removed.
        size = first_size = removed = detail
        for step, stage in enumerate((*_schedule(stages), STAGES)):
            damping = dampings[stage * batch : (stage + 1) * batch]
            share = shares[stage]
            # The mean level is fitted separately, because a long step along the constant image diverges.
            level, residual = system.level(coefficients - system.apply(as_planes(x)))
            x = as_pictures(as_planes(x) + level)
            d = as_pictures(system.solve(residual, damping))
            last_size = size
            size = (_rms(d) / share.sqrt()).detach()
            if step == 1:
                first_size = size
            indicators = [size * 10, size / last_size, size / first_size, size / removed, share.detach() * 4]
            steering = self.controller(stage, states[stage], (torch.cat(indicators, 1) + 1e-3).log() / 2)
            if stage == STAGES:
                break

            a, b, c, e = steering[:, :4, None, None].exp().split(1, 1)
            z = torch.addcmul(a * step_lengths[stage, ..., None, None] * d, b * inertia, z)
            floor = 0.3 * 0.8**stage * detail
            noise_level = c * _rms(z)[..., None, None] + e * floor[..., None, None]
            noisy = x + z
            x = prior(Stage(stage, x, z, d, noise_level, 1 + steering[:, 4:]))
            x = as_pictures(problem.clipped(as_planes(x)))
            removed = _rms(x - noisy).detach()
        # Readings whose noise is not known are fitted exactly.
        trust = torch.sigmoid(3 + 3 * steering[:, :1, None, None]).where(as_pictures(noise[..., None]) > 0, 1)
        return as_planes(x + trust * d) * scale[..., None]


def for_photographs() -> Unrolled:
    """Make the model that is trained mostly on photographs, through cameras without noise."""
    return Unrolled(networks=3)


def for_benches() -> Unrolled:
    """Make the model that is trained mostly under noise, and on scenes that are unlike photographs."""
    return Unrolled(networks=2)
