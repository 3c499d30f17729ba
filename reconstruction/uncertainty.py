"""The standard deviation of each pixel's error, for any solver.

The solver runs again in two ways. Simulated readings of its own image show what the noise does. The first part of
the real readings shows where detail changes as more are read, and the readings that were kept back say how much is
still missing. No constant here sets the size of the error: the readings do.
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage, special
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction.arrays import Array, as_tensor
from codedlight.reconstruction.error_law import ErrorLaw, Misses
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.jots.counts import Counts
from codedlight.reconstruction.operators import Jots
from codedlight.reconstruction.operators.jot_counts import counted
from codedlight.reconstruction.repeats import Repeats, Solve

_DRAWS = 4
_GIVEN = (1 / 4, 1 / 2, 3 / 4, 7 / 8)  # the shares of the readings from which the image is solved again
_FEWEST = 32  # coefficients, of which the last eighth is then four
_POOLING = 1.5  # pixels; neighbours stand in for more draws
_EVEN = 0.15  # the share of the missing detail that may lie anywhere, as nothing that was read hints at it


def standard_deviation(problem: InverseProblem, solve: Solve, image: Array) -> NDArray[Any]:
    """Return the map for the `image` that `solve` made of `problem`. Leading axes are a batch."""
    images = as_tensor(image, "image").numpy(force=True)
    operator = problem.operator
    if isinstance(operator, Jots):
        return _of_binary_sensor(problem, operator, solve, images)
    readings = as_tensor(cast(Array, problem.readings), "readings").numpy(force=True)
    each = zip(readings.reshape(-1, *operator.reading_shape), images.reshape(-1, *operator.shape), strict=True)
    maps = [_of_linear_camera(Repeats(replace(problem, readings=one), solve), solved) for one, solved in each]
    return np.reshape(maps, images.shape)


def _of_linear_camera(repeats: Repeats, image: NDArray[Any]) -> NDArray[Any]:
    if repeats.system.count.min() < _FEWEST:
        raise InputError(f"An uncertainty needs at least {_FEWEST} readings, so that some can be kept back.")
    planes = repeats.planes(image)
    rng = np.random.default_rng(0)
    ranks = _ranks(repeats, rng)
    folds = [repeats.system.detail & (ranks > share * repeats.system.count) for share in _GIVEN]
    earlier = [repeats.without(fold) for fold in folds]
    squares = torch.stack([repeats.coefficients - repeats.predicted(each) for each in earlier]).double().square()
    noise = repeats.noise.double().numpy()
    misses = Misses(squares.numpy(), torch.stack(folds).numpy(), np.array(_GIVEN), noise, ranks.numpy())
    law = ErrorLaw.fitted(repeats.system, misses)

    draws = _DRAWS if repeats.noise.any() else 1
    errors = repeats.redrawn(planes, draws, rng) - planes
    simulated = _pooled(errors.square().mean(0).numpy())
    total = law.unread + _error_of_the_read(repeats, law, misses, planes, errors)
    missing = np.maximum(total[:, None, None] / repeats.system.unknowns - simulated.mean((1, 2), keepdims=True), 0)
    variance = simulated + missing * _whereabouts(planes, earlier)
    return repeats.image(torch.from_numpy(np.sqrt(variance)).float()[None])


def _ranks(repeats: Repeats, rng: np.random.Generator) -> Tensor:
    """Each coefficient's place in the order of reading, from 1. Without an order, the strongest lead."""
    system = repeats.system
    gains = system.gains.expand_as(repeats.coefficients).numpy(force=True)
    order = -gains.round(6) if system.read_order is None else system.read_order.expand(gains.shape).numpy()
    return torch.from_numpy(np.lexsort((rng.random(gains.shape), order, gains == 0)).argsort()) + 1


def _error_of_the_read(
    repeats: Repeats, law: ErrorLaw, misses: Misses, planes: Tensor, errors: Tensor
) -> NDArray[np.float64]:
    """The summed variance of the coefficients that were read: the largest of three lower bounds."""
    system = repeats.system
    power = (system.norm * system.gains.double()).square().numpy(force=True)
    noise = misses.noise**2
    if repeats.problem.noise is None:  # if it is unknown, it may be all of the last readings' miss
        last = (misses.squares[-1] * misses.back[-1]).sum(1) / np.maximum(misses.back[-1].sum(1), 1)
        noise = np.where(noise > 0, noise, last[:, None])
    # No solver does better than to weigh each reading against its own guess of it.
    best = (law.guessed * noise / (power * (noise + law.guessed) + 1e-300)).sum(1)
    best *= np.minimum(system.unknowns / system.count.numpy()[:, 0], 1)

    def energy(coefficients: Tensor) -> NDArray[np.float64]:
        image = system.solve(coefficients / system.norm, repeats.damping).double()
        return image.square().sum((2, 3)).mean(0).reshape(len(noise), -1).sum(1).numpy(force=True)

    simulated = energy(system.norm * system.apply(errors))
    chance = torch.randn(1, *law.guessed.shape, generator=torch.Generator().manual_seed(0)) * repeats.noise
    misfit = energy((repeats.coefficients - repeats.predicted(planes))[None]) - energy(chance)
    return np.max([best, simulated, misfit], axis=0)


def _whereabouts(planes: Tensor, earlier: list[Tensor]) -> NDArray[np.float64]:
    """Where the missing detail lies, with a mean of 1: where the later readings changed the image, and at its edges."""
    changes = [(planes - each)[0].double().square().numpy() for each in earlier[1:]]
    image = planes[0].double().numpy()
    edges = sum(np.gradient(image, axis=axis) ** 2 for axis in (1, 2) if image.shape[axis] > 1)
    hints = np.mean([_with_mean_one(each) for each in changes], axis=0)
    return _EVEN + (1 - _EVEN) * _pooled(hints + _with_mean_one(edges + 0 * image)) / 2


def _with_mean_one(planes: NDArray[np.float64]) -> NDArray[np.float64]:
    mean = planes.mean((1, 2), keepdims=True)
    return np.divide(planes, mean, out=np.ones_like(planes), where=mean > 0)


def _pooled(planes: NDArray[Any], axes: tuple[int, int] = (1, 2)) -> NDArray[np.float64]:
    return ndimage.gaussian_filter(planes.astype(np.float64), _POOLING, axes=axes)


def _of_binary_sensor(problem: InverseProblem, jots: Jots, solve: Solve, image: NDArray[Any]) -> NDArray[Any]:
    """Every pixel is read, so its error is that of the photons, and the detail that the solver smooths away."""
    frames = counted(cast(Counts, problem.readings), jots.reading_shape).frames
    chance = special.gammainc(jots.thresholds.numpy(), jots.rates(image))
    rng = np.random.default_rng(0)
    draws = (Counts(rng.binomial(frames, chance), frames) for _ in range(_DRAWS))
    errors = [solve(replace(problem, readings=each)).image - image for each in draws]
    return np.sqrt(_pooled(np.mean(np.square(errors), axis=0), (0, 1))).astype(np.float32)
