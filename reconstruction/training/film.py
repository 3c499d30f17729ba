"""How the solver for films is trained: from the shipped model for benches, on a new film and camera each step."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from codedlight.patterns import HadamardPatterns, pattern_count
from codedlight.patterns.film import film_schedule
from codedlight.reconstruction.film.model import FilmModel
from codedlight.reconstruction.film.systems import film_problem
from codedlight.reconstruction.operators import Hadamard, LinearOperator
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.stored import load_weights
from codedlight.reconstruction.systems import System
from codedlight.reconstruction.training import learned
from codedlight.reconstruction.training.cameras import log_uniform, random_camera
from codedlight.reconstruction.training.films import Films
from codedlight.reconstruction.training.images import Photographs
from codedlight.reconstruction.training.loop import Phase
from codedlight.reconstruction.unrolled import for_benches

_SIZES = {(6, 64): 0.55, (8, 32): 0.35, (14, 32): 0.1}  # frames, and pixels on a side
_AS_SPECTRUM = 0.07  # of the steps
_CAMERAS = {"film": 0.6, "scrambled": 0.24, "ordered": 0.08, "line": 0.03, "mask": 0.02, "full": 0.03}


def phases(model: FilmModel, photographs: Photographs, seconds: float) -> list[Phase]:
    device = next(model.parameters()).device
    model.load_state_dict(load_weights(for_benches, "bench", None, device).state_dict(), strict=False)
    films = Films(photographs)

    def loss(rng: np.random.Generator) -> Tensor:
        frames, side = rng.choice(list(_SIZES), p=list(_SIZES.values())).tolist()
        film = films.draw(rng, frames, side).to(device)[:, None]
        return learned.negative_psnr(model(_problem(rng, film))[0, :, None], film)

    def optimisers() -> list[torch.optim.Optimizer]:
        groups = [{"params": [model.listen, model.gate], "lr": 3e-3}, {"params": [model.fusion], "lr": 2e-2}]
        return [*learned.optimisers(model, 5e-4), torch.optim.Adam(groups, betas=(0.9, 0.99))]

    return [Phase("film", seconds, loss, optimisers)]


def _problem(rng: np.random.Generator, film: Tensor) -> Problem:
    relative = log_uniform(rng, 0.005, 0.06) if rng.random() < 0.65 else log_uniform(rng, 0.06, 1)
    noise = (rng.random() < 0.93) * relative * (film.std() + 1e-3).reshape(1, 1, 1)
    is_light = rng.random() < 0.4
    if rng.random() < _AS_SPECTRUM:
        side = film.shape[-1]
        system = Hadamard((side, side, len(film)), _ratio(rng), seed=int(rng.integers(2**31))).system(film.device)
        return _measured(system, film.transpose(0, 1), noise).with_sign(is_light)
    systems = [camera.system(film.device) for camera in _cameras(rng, len(film), film.shape[-1])]
    frames = [_measured(system, frame[None], noise) for system, frame in zip(systems, film, strict=True)]
    return film_problem(frames).with_sign(is_light)


def _measured(system: System, image: Tensor, noise: Tensor) -> Problem:
    coefficients = system.apply(image)
    coefficients += noise * torch.randn_like(coefficients) * (system.gains > 0)
    return Problem(system, coefficients, noise.expand(1, image.shape[1], 1))


def _ratio(rng: np.random.Generator) -> float:
    return log_uniform(rng, 0.07, 0.2) if rng.random() < 0.7 else log_uniform(rng, 0.03, 0.6)


def _cameras(rng: np.random.Generator, frames: int, side: int) -> list[LinearOperator]:
    kind = str(rng.choice(list(_CAMERAS), p=list(_CAMERAS.values())))
    ratio = _ratio(rng)
    if kind == "scrambled":
        return [Hadamard((side, side), ratio, seed=int(rng.integers(2**31))) for _ in range(frames)]
    if kind == "film":
        skipped = int(rng.integers(16))
        schedule = film_schedule(_whole_set(side), pattern_count(ratio, side**2, side**2), skipped + frames)
        return [Hadamard.from_patterns(_whole_set(side).take(numbers)) for numbers in schedule[skipped:]]
    return [random_camera(rng, kind, side, side, 1)] * frames


@cache
def _whole_set(side: int) -> HadamardPatterns:
    return HadamardPatterns.make((side, side))
