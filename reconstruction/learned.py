"""The solvers `learned` and `best`, for linear operators.

Networks make the first image. If it resembles the photographs that they were trained on, that is the result. Otherwise
it is blended with least squares and total variation, with the weights that best predict held-out readings.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction import blending, gaussian, linear, reweighted_tv, tv
from codedlight.reconstruction.agreement import agreeing
from codedlight.reconstruction.controller import STAGES
from codedlight.reconstruction.extrapolation import adds_too_much, limit_unread
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.stored import load_weights
from codedlight.reconstruction.systems import TINY
from codedlight.reconstruction.unrolled import Unrolled, for_benches, for_photographs

Weights = Path | str | None
RunModel = Callable[[Unrolled, Problem, int], Tensor]
"""Runs a model on a problem. The number is the model's index, so that each can see a different flip of the image."""

_MOST_STAGES = 32
# Nine in ten held-out photographs lie within these bounds. A scene outside them only costs the time of a trial.
_MOST_GRAIN = 0.25  # of the variance, estimated from the readings
_MOST_ROUGHNESS = 0.15  # 1 minus the correlation of neighbouring pixels
_FEWEST_EDGES = 0.35  # of the pixels
_FEWEST_READINGS = 150  # with fewer, any scene looks smooth
# The candidates' weights before any trial. The other candidates start from zero.
_USUAL_LINEAR = 0.4
_USUAL_TV = 0.22
_USUAL_MODELS = {1: (0.38,), 2: (0.1, 0.28)}  # by the number of models


def solve(problem: Problem, weights: Weights = None, stages: int = STAGES, trial: bool = True) -> Tensor:
    """With fewer than the usual stages the result is a preview: one model's image, with no `trial`."""
    if stages not in range(1, _MOST_STAGES + 1):
        raise InputError(f"The solver `learned` has 1 to {_MOST_STAGES} stages, not {stages}.")
    models = _models(weights, problem.coefficients.device)
    if stages < STAGES:
        preview_model = models[-1] if problem.noise.any() else models[0]
        preview: Tensor = preview_model(problem, stages=stages)
        return preview
    return solve_with(problem, models, lambda model, given, view: model(given, view, stages), trial)


def solve_best(problem: Problem, weights: Weights = None, trial: bool = True) -> Tensor:
    """Run all the stages that help, and average over the four flips in which the networks can see the image."""
    return solve_with(problem, _models(weights, problem.coefficients.device), every_stage, trial)


def once(model: Unrolled, problem: Problem, view: int) -> Tensor:
    return model.forward(problem, view)


def every_stage(model: Unrolled, problem: Problem, _: int) -> Tensor:
    return torch.stack([model(problem, view, _MOST_STAGES) for view in range(model.views)]).mean(0)


def _models(weights: Weights, device: torch.device) -> tuple[Unrolled, ...]:
    """Return the model for photographs and the one for benches, or else the user's own, of either size."""
    if weights is None:
        return load_weights(for_photographs, "learned", None, device), load_weights(for_benches, "bench", None, device)
    try:
        return (load_weights(for_benches, "learned", weights, device),)
    except InputError:
        return (load_weights(for_photographs, "learned", weights, device),)


def solve_with(problem: Problem, models: Sequence[Unrolled], run: RunModel, trial: bool = True) -> Tensor:
    noisy = bool(problem.noise.any())
    if not noisy and problem.system.invertible:
        return linear.least_squares(problem, problem.damping)
    first_models = models if noisy else models[:1]
    images = [run(model, problem, view) for view, model in enumerate(first_models)]
    first = torch.stack(images).mean(0)
    if not trial:
        return first
    familiar = _like_a_photograph(problem, first) & ~adds_too_much(problem, first)
    if familiar.all():
        return first
    images += [run(models[view], problem, view) for view in range(len(images), len(models))]
    return limit_unread(problem, first.where(familiar, _blend_by_trial(problem, models, images)))


def _like_a_photograph(problem: Problem, image: Tensor) -> Tensor:
    """Say which pictures are neither grainy, nor rough, nor made of flat shapes. Shaped to mask `image`."""
    steps = sum(gaussian.picture_mean(image.diff(dim=axis).square()).nan_to_num() for axis in (2, 3))
    variance = gaussian.picture_mean((image - image.mean((2, 3), keepdim=True)).square())
    smooth = (steps / (4 * variance + TINY) < _MOST_ROUGHNESS) & (problem.graininess[..., None] < _MOST_GRAIN)
    flat = reweighted_tv.share_on_edges(image) < reweighted_tv.most_edges(problem).clamp_max(_FEWEST_EDGES)
    return smooth & ~flat & (problem.system.count.min() >= _FEWEST_READINGS)


def _blend_by_trial(problem: Problem, models: Sequence[Unrolled], images: Sequence[Tensor]) -> Tensor:
    """Blend the models' `images` with those of the other solvers."""
    sparse = bool((reweighted_tv.share_on_edges(images[-1]) < reweighted_tv.most_edges(problem)).any())

    def candidates(given: Problem, learned: Sequence[Tensor]) -> Tensor:
        plain = [linear.least_squares(given, given.damping), given.start]
        priors = [tv.solve(given), *learned]
        if sparse:
            priors.append(reweighted_tv.solve(given, learned[-1]))
        return torch.stack([*map(given.clipped, plain), *(agreeing(given, image) for image in priors)])

    def trial_candidates(given: Problem) -> Tensor:
        return candidates(given, [model(given, view) for view, model in enumerate(models)])

    usual = [_USUAL_LINEAR, 0.0, _USUAL_TV, *_USUAL_MODELS[len(models)]]
    if sparse:
        usual.append(0.0)
    return blending.blended(problem, candidates(problem, images), blending.trials(problem, trial_candidates), usual)
