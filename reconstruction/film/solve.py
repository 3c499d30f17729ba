"""Runs the film model on overlapping windows of frames, or of channels that each have their own patterns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import TypeVar

import torch
from torch import Tensor

from codedlight.reconstruction import learned
from codedlight.reconstruction.agreement import agreeing
from codedlight.reconstruction.assumptions import settled
from codedlight.reconstruction.film.model import FilmModel
from codedlight.reconstruction.film.motion import optical_flow, sampling_grid, warped
from codedlight.reconstruction.film.systems import selected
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
    """Yield overlapping windows of `frames`, each with the part of it that counts. One window is held at a time."""
    length = min(max(_PIXELS // pixels, _SHORTEST), _LONGEST)
    coming = iter(frames)
    held = list(islice(coming, length + _MARGIN))
    first = 0
    while len(held) == length + _MARGIN:
        yield held[:length], slice(first, length - _MARGIN)
        held = [*held[length - 2 * _MARGIN :], *islice(coming, length - 2 * _MARGIN)]
        first = _MARGIN
    yield held, slice(first, None)


def in_shots(frames: Sequence[T], contrasts: Tensor, solve: Callable[[Sequence[T]], Tensor]) -> Tensor:
    """Solve frames together, except across a cut, where a flat image predicts a frame as well as its neighbour does.

    Such a neighbour has nothing to give, and the little that the model lets through would drown a dim frame.
    Twice the contrast proves a cut beforehand. The other cuts show in the images, and their shots are solved again.

    Parameters
    ----------
    contrasts : Tensor, shape (frames,)
    solve : callable
        From successive frames, or only one, to (frames, colours, height, width). All are in one unit.
    """
    parts: list[Tensor] = []
    for span in _split(frames, contrasts.diff().abs() >= _lesser(contrasts)):
        film = solve(span)
        shots = _split(span, _cuts(film)) if len(span) > 1 else [span]
        parts += [film] if len(shots) == 1 else map(solve, shots)
    return torch.cat(parts)


@torch.no_grad()
def _cuts(film: Tensor) -> Tensor:
    """Say which pairs of successive frames differ, after their motion, by as much as one of them varies."""
    varying = film - film.mean((2, 3), keepdim=True)
    varying = (varying / varying.abs().max().clamp_min(torch.finfo(film.dtype).tiny)).float()
    grey = varying.mean(1, keepdim=True)
    predicted = warped(varying[:-1], sampling_grid(optical_flow(grey[1:], grey[:-1])))
    misses, sizes = (each.square().sum((1, 2, 3)) for each in (varying[1:] - predicted, varying))
    return misses >= _lesser(sizes)


def _lesser(values: Tensor) -> Tensor:
    return torch.minimum(values[:-1], values[1:])


def _split(frames: Sequence[T], is_cut: Tensor) -> list[Sequence[T]]:
    edges = [0, *(is_cut.nonzero()[:, 0] + 1).tolist(), len(frames)]
    return [frames[start:stop] for start, stop in pairwise(edges)]


def solve_window(problem: Problem, thorough: bool = False, weights: learned.Weights = None) -> Tensor:
    """Solve a problem whose channels are frames, and hold the result to the readings."""
    if problem.system.shape[0] == 3:  # which every solver takes for a colour image
        return solve_window(selected(problem, [0, 1, 2, 1]), thorough, weights)[:, :3]
    model = load_weights(FilmModel, "film", weights, problem.coefficients.device)
    return agreeing(problem, learned.solve_with(problem, [model], learned.every_stage if thorough else learned.once))


def solve_channels_as_film(
    alone: Callable[[Problem], Tensor], thorough: bool, sees_light: bool, nonnegative: bool | None, problem: Problem
) -> Tensor:
    """Neighbouring wavelengths are alike, as neighbouring frames are. `alone` solves those that are not."""

    def solved(numbers: Sequence[int]) -> Tensor:
        span = slice(numbers[0], numbers[-1] + 1)
        system = subsystem(problem.system, span, shared=False)
        part = Problem(system, problem.coefficients[:, span], problem.noise[:, span], problem.exact)
        cube = alone(part) if len(numbers) == 1 else solve_window(settled(part, nonnegative, sees_light), thorough)
        return cube.transpose(0, 1)

    channels, height, width = problem.system.shape
    contrasts = problem.contrast.flatten() * problem.coefficients[0].any(1)
    parts = [
        in_shots(window, contrasts[window], solved)[counted]
        for window, counted in windows(range(channels), height * width)
    ]
    return torch.cat(parts).transpose(0, 1)
