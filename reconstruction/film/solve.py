"""Runs the film model on overlapping windows of frames, or of channels that each have their own patterns."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import torch
from torch import Tensor

from codedlight.reconstruction import learned
from codedlight.reconstruction.agreement import agreeing
from codedlight.reconstruction.assumptions import settled
from codedlight.reconstruction.film.model import FilmModel
from codedlight.reconstruction.names import SolverName
from codedlight.reconstruction.pieces import subsystem
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.stored import load_weights

T = TypeVar("T")
FILM_SOLVERS: tuple[SolverName, ...] = ("learned", "best")
_PIXELS = 1 << 19  # in one window
_SHORTEST, _LONGEST = 8, 32  # frames in a window
_MARGIN = 2  # frames at each end of a window, which only help


def windows(frames: Iterable[T], pixels: int) -> Iterator[tuple[list[T], slice]]:
    """Yield overlapping windows of `frames`, each with the part of it that counts. One window is held at a time.

    No window has exactly three frames, unless there are only three.
    """
    length = min(max(_PIXELS // pixels, _SHORTEST), _LONGEST)
    coming = iter(frames)
    held = list(islice(coming, length + _MARGIN))
    first = 0
    while len(held) == length + _MARGIN:
        yield held[:length], slice(first, length - _MARGIN)
        held = [*held[length - 2 * _MARGIN :], *islice(coming, length - 2 * _MARGIN)]
        first = _MARGIN
    yield held, slice(first, None)


def solve_window(problem: Problem, thorough: bool = False, weights: learned.Weights = None) -> Tensor:
    """Solve a problem whose channels are frames, and hold the result to the readings."""
    model = load_weights(FilmModel, "film", weights, problem.coefficients.device)
    return agreeing(problem, learned.solve_with(problem, [model], learned.every_stage if thorough else learned.once))


def solve_channels_as_film(thorough: bool, sees_light: bool, nonnegative: bool | None, problem: Problem) -> Tensor:
    """Neighbouring wavelengths are alike, as neighbouring frames are."""
    channels, height, width = problem.system.shape
    parts = []
    for window, counted in windows(range(channels), height * width):
        span = slice(window[0], window[-1] + 1)
        system = subsystem(problem.system, span, shared=False)
        part = Problem(system, problem.coefficients[:, span], problem.noise[:, span], problem.exact)
        parts.append(solve_window(settled(part, nonnegative, sees_light), thorough)[:, counted])
    return torch.cat(parts, 1)
