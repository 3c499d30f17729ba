"""Chooses a solver, and carries the readings to it and the image back."""

import inspect
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from codedlight.errors import CodedlightError, InputError
from codedlight.findings import Finding
from codedlight.reconstruction import learned, linear, plug_and_play, tv
from codedlight.reconstruction.agreement import agreeing
from codedlight.reconstruction.arrays import Array, as_tensor, fastest_device, like
from codedlight.reconstruction.assumptions import settled, settled_for_least_squares
from codedlight.reconstruction.film.solve import FILM_SOLVERS, solve_channels_as_film
from codedlight.reconstruction.gradients import TrackedSystem
from codedlight.reconstruction.names import LINEAR, SolverChoice, SolverName
from codedlight.reconstruction.operators import LinearOperator
from codedlight.reconstruction.pieces import solve_in_pieces
from codedlight.reconstruction.pixelcnn import inference
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.result import Result
from codedlight.reconstruction.spectra.solve import SpectralSolver

Solver = Callable[..., Tensor]
SOLVERS: dict[SolverName, Solver] = {
    "linear": linear.solve,
    "tv": tv.solve,
    "learned": learned.solve,
    "best": learned.solve_best,
    "pixelcnn": inference.solve,
    "plug-and-play": plug_and_play.solve,
}
_DIFFERENTIABLE = ("linear", "tv", "learned", "best")
_STAY_PUT = ("linear", "plug-and-play")  # one is over before a GPU has started; the other calls the user's code


def require_options(name: SolverName, method: Solver, options: Mapping[str, object]) -> None:
    """Refuse options that a solver does not take."""
    known = list(inspect.signature(method).parameters)[1:]
    if unknown := sorted(set(options) - set(known)):
        raise InputError(f"The solver {name!r} has no option {unknown[0]!r}; it takes: {', '.join(known) or 'none'}.")


def require_finite(image: Tensor, name: SolverName, plain: SolverName = "linear") -> None:
    """Refuse the image of a solver that has diverged, and point to the `plain` one."""
    if not image.sum().isfinite():
        raise CodedlightError(f"The solver {name!r} diverged on these readings", f"try `solver={plain!r}`")


def on_best_device(work: Callable[[torch.device], Result[Any]], given: Array, move: bool = True) -> Result[Any]:
    """Work on tensors where they are, and on arrays on a GPU, if there is one and it is up to the job."""
    home = given.device if isinstance(given, Tensor) else torch.device("cpu")
    if isinstance(given, Tensor) or not move or fastest_device() == home:
        return work(home)
    try:
        return work(fastest_device())
    except RuntimeError as error:  # torch's own, such as a full GPU or one that it has no kernels for
        reason = str(error).partition("\n")[0]
    result = work(home)
    seen = f"The GPU failed ({reason}), so the CPU was used."
    finding = Finding("gpu-failed", "corrected", seen, "CUDA_VISIBLE_DEVICES=-1 skips the attempt.")
    return replace(result, findings=(*result.findings, finding))


def solve(
    readings: Array,
    operator: LinearOperator,
    solver: SolverChoice = "auto",
    noise: Array | None = None,
    nonnegative: bool | None = None,
    together: bool = True,
    **options: object,
) -> Result[Any]:
    """Reconstruct an image. `codedlight.reconstruct` documents the arguments."""
    name = LINEAR.resolve(solver)
    method: Solver = partial(solve_in_pieces, guarded(name, operator.sees_light, nonnegative, **options))
    is_cube = operator.channels > 3 and not operator.learns
    if together and is_cube and name != "linear" and options.get("weight") is None:
        signed = partial(solve_in_pieces, guarded(name, False, False, **options))
        method = SpectralSolver(method, signed, operator.sees_light, nonnegative)
        if name in FILM_SOLVERS and options.get("weights") is None:
            film = partial(solve_channels_as_film, method.alone, name == "best", operator.sees_light, nonnegative)
            method = replace(method, unshared=film)
    wanted = wants_gradients(readings, operator)
    if wanted and name not in _DIFFERENTIABLE:
        raise InputError(f"Gradients do not pass through the solver {name!r}", "call it under `torch.no_grad()`")
    with torch.set_grad_enabled(wanted):
        work = partial(_solve, readings, operator, name, method, noise)
        return on_best_device(work, readings, move=name not in _STAY_PUT)


def wants_gradients(readings: object, operator: LinearOperator) -> bool:
    return torch.is_grad_enabled() and isinstance(readings, Tensor) and (readings.requires_grad or operator.learns)


def guarded(solver: SolverChoice, sees_light: bool, nonnegative: bool | None = None, **options: object) -> Solver:
    """Return a solver that first settles what it may assume, and then holds its image to the readings."""
    weighted = options.get("weight") is not None
    if not weighted:
        options.pop("weight", None)
    name = LINEAR.resolve(solver)
    method = SOLVERS[name]
    require_options(name, method, options)
    if not (nonnegative is None or isinstance(nonnegative, bool | np.bool_)):
        raise InputError(f"`nonnegative` is {nonnegative!r}", "give True, False, or None to let the readings decide")

    def solve_one(problem: Problem) -> Tensor:
        if weighted:  # the user's own formula, and nothing else
            problem = problem.with_sign(bool(nonnegative))
            return problem.clipped(method(problem, **options))
        if name == "linear":
            return method(settled_for_least_squares(problem, nonnegative, sees_light), **options)
        problem = settled(problem, nonnegative, sees_light)
        return agreeing(problem, method(problem, **options))

    return solve_one


def scaled_problem(planes: Tensor, operator: LinearOperator, noise: Array | None) -> tuple[Problem, Tensor]:
    """Return the problem in units of each image's largest reading, which keeps it within float32, and those units."""
    unit = planes.detach().flatten(1).abs().amax(1).double()[:, None, None]
    unit = unit.where(unit > 0, 1)
    scaled = (planes.flatten(2) / unit).float().reshape(planes.shape)
    system = operator.system(planes.device)
    if noise is not None and system.model_error and not system.model_error.size:
        system = replace(system, model_error=None)  # the user has stated all the error that there is
    with torch.no_grad():
        sigma = operator.noise_in(scaled) if noise is None else (given_noise(noise, operator).to(unit) / unit).float()
    sigma = sigma.expand(len(planes), operator.channels, 1)
    coefficients = system.rotate(scaled)
    if isinstance(system, TrackedSystem):
        coefficients = coefficients + system.change_of_range(scaled, operator._adjoint)
    return Problem(system, coefficients, sigma, exact=noise is not None and not bool(sigma.any())), unit


def _solve(
    readings: Array,
    operator: LinearOperator,
    name: SolverName,
    method: Solver,
    noise: Array | None,
    device: torch.device,
) -> Result[Any]:
    started = time.perf_counter()
    planes, batch = operator.reading_planes(readings)
    planes = planes.to(device)
    problem, unit = scaled_problem(planes, operator, noise)
    solution = method(problem)
    solution = solution * planes.flatten(1).any(1)[:, None, None, None]
    require_finite(solution, name)
    scene = operator.scene_planes((solution * (unit[..., None] / problem.system.norm)).to(planes.dtype))
    image = like(operator.image_from(scene, batch), readings)
    return Result(image, name, float((problem.noise * unit).mean()), time.perf_counter() - started)


def given_noise(noise: Array, operator: LinearOperator) -> Tensor:
    """Check the user's noise, and return it as (1, channels or 1, 1)."""
    sigma = as_tensor(noise, "noise").reshape(1, -1, 1)
    if sigma.numel() not in (1, operator.channels) or bool((sigma < 0).any()):
        raise InputError(
            "The noise is the standard deviation of a reading: one number from 0 up, or one for each channel."
        )
    return sigma
