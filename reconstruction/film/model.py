"""The learned solver for films: each stage averages the frames along their motion before it denoises them.

A Kalman filter runs forwards and backwards through the noisy frames. Each pixel has its own process noise, which is
the local difference of the aligned estimates, corrected by the network. So a cut or an uncovered background passes
nothing on, and a still one gathers the readings of every frame.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate

from codedlight.reconstruction.blur import blurred
from codedlight.reconstruction.controller import STAGES
from codedlight.reconstruction.film.motion import optical_flow, sampling_grid, warped
from codedlight.reconstruction.film.systems import FilmSystem
from codedlight.reconstruction.network import WIDTHS, packed
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.unrolled import Prior, Stage, Unrolled

_FRESH_FLOW = (0, 3, 6)  # the stages at which the motion is searched for
_REFINED_FLOW = (9, 12)
_NEAR = (1.5, 1.5)  # sigma of the window in which aligned frames are compared, in pixels
_HINTS = 4


class FilmModel(Unrolled):
    """An `Unrolled` whose channels are grey frames, or the colours of each frame of a `FilmSystem`."""

    views = 1

    def __init__(self) -> None:
        super().__init__(networks=2)
        self.listen = nn.Parameter(torch.zeros(len(self.denoisers), WIDTHS[0], 4 * _HINTS, 1, 1))
        self.gate = nn.Parameter(torch.zeros(len(self.denoisers), 2, WIDTHS[0], 1, 1))
        # The logarithms of the factor on the process noise, of its floor, and of the power by which the level falls.
        self.fusion = nn.Parameter(torch.tensor([1.0, -3.0, -0.9]).repeat(STAGES, 1))

    def prior(self, problem: Problem, view: int) -> Prior:
        return _FilmPrior(self, problem)


class _FilmPrior(Prior):
    """Works on (frames, colours, height, width) in the film's own unit. Pairs are each frame with the one before it,
    and then each frame with the one after it."""

    def __init__(self, model: FilmModel, problem: Problem) -> None:
        super().__init__(model, problem.coefficients.device, view=0)
        system = problem.system
        self._model = model
        self._frames = len(system.frames) if isinstance(system, FilmSystem) else system.shape[0]
        self._scale = problem.contrast.reshape(-1, 1, 1, 1)
        self._flow = torch.empty(0)
        self._grid = torch.empty(0)
        self._distrust: Tensor | float = 0.0

    def __call__(self, stage: Stage) -> Tensor:
        x, noisy, z, level = (self._as_film(each) for each in (stage.x, stage.x + stage.z, stage.z, stage.level))
        factor, floor, power = self._model.fusion[stage.number].exp()
        self._follow_motion(stage.number, x)
        target, source = _pairs(x)
        difference = target - warped(source, self._grid)
        variance = _pairs(level.square())[0]
        process = (factor * blurred(difference.square(), _NEAR) / variance + floor) * torch.exp(
            torch.as_tensor(self._distrust)
        )
        in_view = (self._grid.abs().amax(3) < 1)[:, None]
        before, after, weights = self._filtered(noisy, process, in_view)
        count = 1 + weights.sum(0)
        fused = noisy + (weights[0] * (before - noisy) + weights[1] * (after - noisy)) / count
        # Frames that have the same patterns have the same errors, which no averaging removes.
        shared = _correlation(z)
        fused_level = level * (shared + (1 - shared) / count) ** power

        hints = torch.stack([noisy - fused, *_by_side(difference), level - fused_level], 2)
        heard = conv2d(packed(hints.flatten(0, 1) / self._scale), self._model.listen[self.network(stage)])
        self.memory = heard.to(self.dtype) + (0 if self.memory is None else self.memory)
        half_level = packed(self._as_pictures(fused_level)).mean(1, keepdim=True)
        result = self.denoised(stage, self._as_pictures(fused), half_level)
        self._distrust = self._gates(stage)
        return result

    def _as_film(self, pictures: Tensor) -> Tensor:
        return (pictures * self._scale).reshape(self._frames, -1, *pictures.shape[2:])

    def _as_pictures(self, film: Tensor) -> Tensor:
        return film.flatten(0, 1)[:, None] / self._scale

    def _follow_motion(self, number: int, x: Tensor) -> None:
        if number in _FRESH_FLOW + _REFINED_FLOW:
            start = None if number in _FRESH_FLOW else self._flow
            self._flow = optical_flow(*_pairs(x.mean(1, keepdim=True)), start)
            self._grid = sampling_grid(self._flow)

    def _filtered(self, noisy: Tensor, process: Tensor, in_view: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each frame as the earlier and the later ones predict it, and how many frames each is worth."""
        seen = torch.stack([noisy, noisy.flip(0)], 1)
        means = [seen[0]]
        weights = [torch.zeros_like(seen[0])]
        for frame, grid, added, inside in zip(seen, *map(_in_step, (self._grid, process, in_view)), strict=False):
            count = weights[-1] + 1
            means.append(warped(means[-1] + (frame - means[-1]) / count, grid))
            weights.append(inside / (warped(1 / count, grid, "nearest") + added))
        mean, weight = torch.stack(means, 1), torch.stack(weights, 1)
        return mean[0], mean[1].flip(0), torch.stack([weight[0], weight[1].flip(0)])

    def _gates(self, stage: Stage) -> Tensor:
        """Return the network's correction to the logarithm of each pair's process noise."""
        assert self.memory is not None
        logarithms = conv2d(self.memory, self._model.gate[self.network(stage)].to(self.dtype)).float() / stage.level
        height, width = stage.x.shape[2:]
        maps = interpolate(4 * torch.tanh(logarithms / 4), scale_factor=2, mode="bilinear")[..., :height, :width]
        sides = maps.reshape(self._frames, -1, 2, height, width)
        return torch.cat([sides[1:, :, 0], sides[:-1, :, 1]])


def _pairs(film: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([film[1:], film[:-1]]), torch.cat([film[:-1], film[1:]])


def _in_step(pairs: Tensor) -> Tensor:
    """Arrange pairs as (steps, 2, ...), for a pass forwards and one backwards."""
    forwards, backwards = pairs.chunk(2)
    return torch.stack([forwards, backwards.flip(0)], 1)


def _by_side(pairs: Tensor) -> tuple[Tensor, Tensor]:
    """Give each frame the value of its pair with the frame before, and with the frame after, or zero at the ends."""
    with_earlier, with_later = pairs.chunk(2)
    nothing = torch.zeros_like(pairs[:1])
    return torch.cat([nothing, with_earlier]), torch.cat([with_later, nothing])


def _correlation(film: Tensor) -> Tensor:
    """The mean correlation of successive frames, from 0 to 1."""
    return torch.cosine_similarity(film[1:].flatten(1), film[:-1].flatten(1), eps=1e-20).mean().clamp(0, 1).detach()
