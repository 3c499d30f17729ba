"""Carries the frames of a film to the solver, and their images back."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, cast

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction import learned
from codedlight.reconstruction.arrays import Array, like
from codedlight.reconstruction.assumptions import settled
from codedlight.reconstruction.film.solve import FILM_SOLVERS, in_shots, solve_window, windows
from codedlight.reconstruction.film.systems import film_problem
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.names import LINEAR, SolverChoice, SolverName, own_solver
from codedlight.reconstruction.operators import LinearOperator
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.result import Result
from codedlight.reconstruction.solve import guarded, on_best_device, require_finite, scaled_problem, wants_gradients


def solve_frames(
    frames: Iterable[InverseProblem],
    solver: SolverChoice = "auto",
    nonnegative: bool | None = None,
    together: bool = True,
    **options: object,
) -> Iterator[tuple[InverseProblem, Result[Any]]]:
    """Yield each of the `frames`, which have one shape, with its solver's own image. One window is held at a time."""
    coming = iter(frames)
    first = list(islice(coming, 2))
    if not (together and len(first) == 2 and _suits(first[0], solver, options)):
        for frame in chain(first, coming):
            yield frame, frame.solve(solver, nonnegative, together=together, **options)
        return
    name = LINEAR.resolve(solver)
    weights = cast(learned.Weights, options.get("weights"))
    operator = _operator(first[0])
    for window, counted in windows(chain(first, coming), operator.channels * operator.height * operator.width):
        work = partial(_solve, window, name, nonnegative, weights)
        with torch.set_grad_enabled(any(wants_gradients(frame.readings, _operator(frame)) for frame in window)):
            result = on_best_device(work, cast(Array, window[0].readings))
        kept = window[counted]
        for frame, image in zip(kept, result.image[counted], strict=True):
            yield frame, replace(result, image=image, seconds=result.seconds / len(kept))


def _suits(frame: InverseProblem, solver: SolverChoice, options: dict[str, object]) -> bool:
    """Spectra have their own way to share, and the error of a measured operator is the same in every frame."""
    operator = frame.operator
    if not isinstance(operator, LinearOperator) or operator.channels not in (1, 3) or options.keys() - {"weights"}:
        return False
    if own_solver(solver):
        return False
    system = operator.system(torch.device("cpu"))
    return LINEAR.resolve(solver) in FILM_SOLVERS and not (system.mixes_channels or system.model_error)


def _operator(frame: InverseProblem) -> LinearOperator:
    if not isinstance(frame.operator, LinearOperator):
        raise InputError("The frames of a film must all have linear operators, or none of them.")
    return frame.operator


def _solve(
    frames: Sequence[InverseProblem],
    name: SolverName,
    nonnegative: bool | None,
    weights: learned.Weights,
    device: torch.device,
) -> Result[Any]:
    started = time.perf_counter()
    operators = [_operator(frame) for frame in frames]
    readings = [_planes(frame).to(device) for frame in frames]
    scaled = list(map(scaled_problem, readings, operators, [frame.noise for frame in frames]))
    units = [unit / problem.system.norm for problem, unit in scaled]

    def solved(shot: Sequence[int]) -> Tensor:
        common = max((units[each] for each in shot), key=float)
        if len(shot) == 1:
            alone = guarded(name, operators[shot[0]].sees_light, nonnegative, weights=weights)
            return alone(scaled[shot[0]][0]) * common[..., None]
        problems = [
            _in_unit(settled(scaled[each][0], nonnegative, operators[each].sees_light), float(units[each] / common))
            for each in shot
        ]
        film = solve_window(film_problem(problems), name == "best", weights)
        return film.reshape(len(problems), *problems[0].system.shape) * common[..., None]

    contrasts = [
        problem.contrast.mean() * unit.squeeze() * given.any()
        for (problem, _), unit, given in zip(scaled, units, readings, strict=True)
    ]
    solution = in_shots(range(len(frames)), torch.stack(contrasts), solved)
    require_finite(solution, name)
    planes = solution.to(readings[0].dtype).split(1)
    images = [
        each.image_from(each.scene_planes(plane * given.any()), ())
        for each, plane, given in zip(operators, planes, readings, strict=True)
    ]
    noise = sum(float((problem.noise * unit).mean()) for problem, unit in scaled) / len(frames)
    image = like(torch.stack(images), cast(Array, frames[0].readings))
    return Result(image, name, noise, time.perf_counter() - started)


def _planes(frame: InverseProblem) -> Tensor:
    operator = _operator(frame)
    planes, batch = operator.reading_planes(cast(Array, frame.readings))
    if batch:
        raise InputError(f"The readings of a frame must have the shape {operator.reading_shape}, with no leading axis.")
    return planes


def _in_unit(problem: Problem, factor: float) -> Problem:
    return replace(problem, coefficients=factor * problem.coefficients, noise=factor * problem.noise)
