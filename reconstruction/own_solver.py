"""Runs a user's own solver: a function or a torch module from readings, operator and noise to an image."""

import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from codedlight.errors import CodedlightError, InputError
from codedlight.reconstruction.arrays import as_tensor, like
from codedlight.reconstruction.names import OwnSolver
from codedlight.reconstruction.operators import Jots, LinearOperator
from codedlight.reconstruction.result import Result
from codedlight.reconstruction.solve import given_noise


def solve(
    solver: OwnSolver, readings: Any, operator: LinearOperator | Jots, noise: Any, **options: object
) -> Result[Any]:
    """Give the solver one image's readings at a time, and return its images unchanged."""
    started = time.perf_counter()
    if isinstance(operator, Jots):
        image = _image(solver, readings, operator, None, options).numpy(force=True)
    else:
        planes, batch = operator.reading_planes(readings)
        sigma = operator.noise_in(planes.detach().float()) if noise is None else given_noise(noise, operator)
        sigma = sigma.mean((0, 2))
        noise = sigma.item() if len(sigma) == 1 else sigma
        each = as_tensor(readings, "readings").reshape(-1, *operator.reading_shape).clone()  # it may change them
        images = torch.stack([_image(solver, like(one, readings), operator, noise, options) for one in each])
        image = like(images.reshape(*batch, *operator.shape), readings)
    level = 0.0 if noise is None else float(as_tensor(noise, "noise").mean())
    return Result(image, solver.name, level, time.perf_counter() - started)


def _image(
    solver: OwnSolver, readings: Any, operator: LinearOperator | Jots, noise: Any, options: dict[str, object]
) -> Tensor:
    function = solver.function
    with _evaluating(function, wants_gradients=isinstance(readings, Tensor)):
        if isinstance(function, nn.Module) and isinstance(operator, LinearOperator):
            readings = as_tensor(readings, "readings").to(next(function.parameters(), torch.empty(0)))
        if isinstance(noise, Tensor):
            noise = noise.to(readings) if isinstance(readings, Tensor) else noise.numpy(force=True)
        arguments = _as_many_as_it_takes(solver, (readings, operator, noise), options)
        try:
            returned = function(*arguments, **options)
        except CodedlightError:
            raise
        except Exception as error:
            raise InputError(
                f"The solver `{solver.name}` raised {type(error).__name__} ({str(error)[:300]})",
                f"it must take readings of shape {operator.reading_shape}",
            ) from error
    image = as_tensor(returned.image if isinstance(returned, Result) else returned, f"image of `{solver.name}`")
    if image.squeeze().shape != tuple(side for side in operator.shape if side > 1):
        raise InputError(
            f"The solver `{solver.name}` returned shape {tuple(image.shape)}",
            f"have it return {operator.shape}, with any channels last",
        )
    return image.reshape(operator.shape)


def _as_many_as_it_takes(solver: OwnSolver, arguments: tuple[Any, ...], options: dict[str, object]) -> tuple[Any, ...]:
    function = solver.function
    signature = inspect.signature(function.forward if isinstance(function, nn.Module) else function)
    for count in (3, 2, 1):
        try:
            signature.bind(*arguments[:count], **options)
        except TypeError:
            continue
        return arguments[:count]
    wanted = ", ".join(["readings", "operator", "noise", *options])
    raise InputError(f"The solver `{solver.name}` takes {signature}", f"have it take ({wanted})")


@contextmanager
def _evaluating(function: Callable[..., Any], wants_gradients: bool) -> Iterator[None]:
    """Given arrays, a module is being used and not trained: its dropout is off, and its statistics stay as they are."""
    if wants_gradients or not isinstance(function, nn.Module):
        yield
        return
    modes = {part: part.training for part in function.modules()}
    function.eval()
    try:
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode
