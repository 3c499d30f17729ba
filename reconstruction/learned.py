"""The solvers `learned` and `best`, for linear operators.

Networks make the first image. If it is like the photographs that they know best, that is the result. Otherwise they
are put on trial beside least squares and total variation, and the readings decide how much of each is kept.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction import blending, fewest_edges, gaussian, linear, tv
from codedlight.reconstruction.agreement import agreeing
from codedlight.reconstruction.controller import STAGES
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.restraint import overreaches, restrained
from codedlight.reconstruction.stored import load_weights
from codedlight.reconstruction.systems import TINY
from codedlight.reconstruction.unrolled import Unrolled, for_benches, for_photographs

Weights = Path | str | None
Pass = Callable[[Unrolled, Problem, int], Tensor]
"""Runs a model on a problem. The number tells the models apart, so that each can see another flip of the image."""

_MOST = 32  # stages
# Nine in ten held-out photographs lie within these bounds. A scene outside them only costs the time of a trial.
_MOST_GRAIN = 0.25  # of the variance, by the readings
_MOST_ROUGHNESS = 0.15  # 1 less the correlation of neighbouring pixels
_FEWEST_EDGES = 0.35  # of the pixels
_FEWEST_READINGS = 150  # with fewer, any scene looks smooth
# What each candidate counts for until the readings speak. The others must earn all their weight.
_USUAL_LINEAR, _USUAL_TV = 0.4, 0.22
_USUAL_MODELS = {1: (0.38,), 2: (0.1, 0.28)}


def solve(problem: Problem, weights: Weights = None, stages: int = STAGES) -> Tensor:
    """With fewer than the usual stages the result is a preview: one model's image, with no trial."""
    if stages not in range(1, _MOST + 1):
        raise InputError(f"The solver `learned` has 1 to {_MOST} stages, not {stages}.")
    models = _models(weights, problem.coefficients.device)
    if stages < STAGES:
        preview: Tensor = models[-1 if problem.noise.any() else 0](problem, stages=stages)
        return preview
    return _solve(problem, models, lambda model, given, view: model(given, view, stages))


def solve_best(problem: Problem, weights: Weights = None) -> Tensor:
    """Run all the stages that help, and average over the four flips in which the networks can see the image."""

    def every_flip(model: Unrolled, given: Problem, _: int) -> Tensor:
        return torch.stack([model(given, view, _MOST) for view in range(4)]).mean(0)

    return _solve(problem, _models(weights, problem.coefficients.device), every_flip)


def _models(weights: Weights, device: torch.device) -> tuple[Unrolled, ...]:
    """Return the model for photographs and the one for benches, or else the user's own, of either size."""
    if weights is None:
        return load_weights(for_photographs, "learned", None, device), load_weights(for_benches, "bench", None, device)
    try:
        return (load_weights(for_benches, "learned", weights, device),)
    except InputError:
        return (load_weights(for_photographs, "learned", weights, device),)


def _solve(problem: Problem, models: Sequence[Unrolled], run: Pass) -> Tensor:
    noisy = bool(problem.noise.any())
    if not noisy and problem.system.invertible:
        return linear.least_squares(problem, problem.damping)
    images = [run(model, problem, view) for view, model in enumerate(models if noisy else models[:1])]
    first = torch.stack(images).mean(0)
    familiar = _like_a_photograph(problem, first) & ~overreaches(problem, first)
    if familiar.all():
        return first
    images += [run(models[view], problem, view) for view in range(len(images), len(models))]
    return restrained(problem, first.where(familiar, _tried(problem, models, images)))


def _like_a_photograph(problem: Problem, image: Tensor) -> Tensor:
    """Say which pictures are neither grainy, nor rough, nor made of flat shapes. Shaped to mask `image`."""
    steps = sum(gaussian.picture_mean(image.diff(dim=axis).square()).nan_to_num() for axis in (2, 3))
    variance = gaussian.picture_mean((image - image.mean((2, 3), keepdim=True)).square())
    smooth = (steps / (4 * variance + TINY) < _MOST_ROUGHNESS) & (problem.graininess[..., None] < _MOST_GRAIN)
    flat = fewest_edges.share_on_edges(image) < fewest_edges.most_edges(problem).clamp_max(_FEWEST_EDGES)
    return smooth & ~flat & (problem.system.count.min() >= _FEWEST_READINGS)


def _tried(problem: Problem, models: Sequence[Unrolled], images: Sequence[Tensor]) -> Tensor:
    """Blend the models' `images` with those of the other solvers."""
    sparse = bool((fewest_edges.share_on_edges(images[-1]) < fewest_edges.most_edges(problem)).any())

    def candidates(given: Problem, learned: Sequence[Tensor]) -> Tensor:
        plain = [linear.least_squares(given, given.damping), given.start]
        priors = [tv.solve(given), *learned]
        if sparse:
            priors.append(fewest_edges.solve(given, learned[-1]))
        return torch.stack([*map(given.clipped, plain), *(agreeing(given, image) for image in priors)])

    def on_trial(given: Problem) -> Tensor:
        return candidates(given, [model(given, view) for view, model in enumerate(models)])

    usual = [_USUAL_LINEAR, 0.0, _USUAL_TV, *_USUAL_MODELS[len(models)], *[0.0] * sparse]
    return blending.blended(problem, candidates(problem, images), blending.trials(problem, on_trial), usual)
