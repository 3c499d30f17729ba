"""Blends the images of several solvers, with the weights that best predict readings which they were not given.

A trial solves the problem again, with an eighth of the coefficients left out and a little noise added to the others.
Those left out show how well each solver fills in what was never read. Subtracting the added noise gives an independent
copy of the others, which shows how well each removes noise. So the two parts of the image get weights of their own.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import nnls
from torch import Tensor

from codedlight.reconstruction import folds
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import TINY

Candidates = Callable[[Problem], Tensor]
"""Gives one image from each solver, stacked along a new first axis. The first is the plain inverse."""

_ADDED_NOISE = 0.5  # times the noise that is there
_WELL_DETERMINED = 0.9  # the share of the image's dimensions
_MOST_EVIDENCE = 100  # readings; a larger number says no more about those that were never read
_MOST_TRIALS = 3
_ROUND_OFF = 1e-9  # of a squared error
_SPREAD = 0.2  # of a weight about its usual value


class Trial(NamedTuple):
    """Each candidate's errors, shaped (candidates, batch, channels, count). Either kind may be missing."""

    unread: Tensor | None
    read: Tensor | None


@torch.no_grad()
def trials(problem: Problem, candidates: Candidates) -> list[Trial]:
    """Make one trial, or a few if each leaves few coefficients out."""
    system = problem.system
    if problem.noise.any() and system.determined and system.resolved_share(problem.damping).min() > _WELL_DETERMINED:
        return [_trial(problem, candidates, torch.zeros_like(system.detail), seed=1)]
    most = _MOST_TRIALS if system.shape[0] <= 3 else 1  # spectra would take too long
    chosen = folds.like_the_unread(system)[:most]
    return [_trial(problem, candidates, fold, seed) for seed, fold in enumerate(chosen, 1)]


def blended(problem: Problem, images: Tensor, found: Sequence[Trial], usual: Sequence[float]) -> Tensor:
    """Blend the candidates' `images`. Where the trials say little, the weights stay near the `usual` ones."""
    if not found:  # without a trial there is no evidence for any prior
        return images[0]
    read_errors = [trial.read for trial in found]
    read = _evidence(problem, read_errors, most=np.inf)
    unread = _evidence(problem, [trial.unread for trial in found], most=_MOST_EVIDENCE)
    # A solver that removes a scene's noise well is also more likely to fill it in well.
    hints = read if problem.system.determined else _evidence(problem, read_errors, most=_MOST_EVIDENCE)
    filled = _blend(images, _weights(unread + hints, usual))
    if not read:
        return filled
    denoised = _blend(images, _weights(read, usual))
    return filled + problem.system.solve(problem.system.apply(denoised - filled), problem.damping)


def _trial(problem: Problem, candidates: Candidates, fold: Tensor, seed: int) -> Trial:
    system = problem.system
    draw = problem.noise_draw(seed)
    given = replace(
        problem,
        coefficients=problem.coefficients + _ADDED_NOISE * draw * (system.gains > 0),
        noise=problem.noise * (1 + _ADDED_NOISE**2) ** 0.5,
    ).weighted((~fold).float())
    residuals = [problem.residual(image) for image in candidates(given)]
    unread = read = None
    if fold.any():
        scale = (system.gains.square() + system.effective_damping(problem.damping)).rsqrt()
        unread = (torch.stack(residuals) * scale * fold)[..., fold.any(0)]
    if problem.noise.any():
        copies = ((residual - draw / _ADDED_NOISE) * ~fold for residual in residuals)
        read = torch.stack([given.system.solve(copy, problem.damping).flatten(2) for copy in copies])
    return Trial(unread, read)


def _evidence(problem: Problem, errors: Sequence[Tensor | None], most: float) -> list[Tensor]:
    """Turn each trial's errors into G, shaped (pictures, candidates, candidates).

    The log-likelihood of weights w is ``-w G w / 2``, with the best candidate's error taken as the trial's noise.
    All trials together count for at most `most` readings.
    """
    one_picture = problem.system.shape[0] == 3 or problem.system.mixes_channels
    present = [each.double() for each in errors if each is not None]
    by_picture = [(each.flatten(2) if one_picture else each.flatten(1, 2)).transpose(0, 1) for each in present]
    counts = [(each != 0).any(1).sum(-1)[:, None, None] for each in by_picture]
    evidence = []
    for each, count in zip(by_picture, counts, strict=True):
        gram = each @ each.mT
        sizes = gram.diagonal(dim1=1, dim2=2)[..., None]
        noise = sizes.amin(1, keepdim=True) + _ROUND_OFF * sizes.amax(1, keepdim=True) + TINY
        trust = (most / torch.stack(counts).sum(0).clamp_min(1)).clamp_max(1)
        evidence.append(trust * count * gram / noise)
    return evidence


def _weights(evidence: Sequence[Tensor], usual: Sequence[float]) -> Tensor:
    """Return the most likely weights (pictures, candidates), which are not negative and add up to 1."""
    total = torch.stack(list(evidence)).sum(0)
    weights = [_on_simplex(gram, np.array(usual)) for gram in total.numpy(force=True)]
    return torch.tensor(np.stack(weights)).to(total)


def _on_simplex(gram: NDArray[np.float64], usual: NDArray[np.float64]) -> NDArray[np.float64]:
    """Minimise ``w G w + |w - usual|^2 / spread^2``. As the weights add up to 1, that is one quadratic form."""
    offsets = (np.eye(len(usual)) - usual[:, None]) / _SPREAD
    form = gram + offsets.T @ offsets
    values, vectors = np.linalg.eigh(form / form.diagonal().min())
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    weights = nnls(np.vstack([root, np.ones(len(usual))]), np.eye(len(usual) + 1)[-1])[0]
    return np.asarray(weights / weights.sum())


def _blend(images: Tensor, weights: Tensor) -> Tensor:
    return (images * weights.T.to(images).reshape(*images.shape[:2], -1, 1, 1)).sum(0)
