"""Chooses the coefficients that a solver is not given, so that its image can be tested on them."""

from itertools import accumulate

import torch
from torch import Tensor

from codedlight.reconstruction.systems import System

SHARE = 1 / 8
_MOST_FOLDS = 4
_ENOUGH = 200  # coefficients, which give an RMS error to about 5 %


def at_random(system: System) -> list[Tensor]:
    """Return masks, shaped like the gains, of which each marks another eighth of the coefficients."""
    count = system.gains.shape[1]
    turns = torch.rand(count, generator=torch.Generator().manual_seed(0)).to(system.gains.device)
    return _last(system, turns, SHARE)


def like_the_unread(system: System) -> list[Tensor]:
    """Return masks of coefficients that are as hard to predict as those that were never read.

    Where the order matters, each mask takes in the one before, so that a solver is never helped by later readings.
    """
    if system.turns is None:
        return at_random(system)
    parts = _last(system, system.turns, max(SHARE, 1 - float(system.turns.max())))
    return list(accumulate(parts, torch.logical_or))


def _last(system: System, turns: Tensor, share: float) -> list[Tensor]:
    """Cut parts of `share` from the end of the turns, until they hold enough. The first half is never kept back."""
    part = ((1 - turns) / share - 1e-3).floor()
    folds: list[Tensor] = []
    for index in range(_MOST_FOLDS):
        fold = system.detail & (part == index) & (turns >= 0.5)
        if fold.any(-1).all() and sum(int(each.sum()) for each in folds) < _ENOUGH:
            folds.append(fold)
    return folds
