"""Guesses how large each coefficient of the tiles is, from those that were read. It needs no solver.

A coefficient's variance is the usual one for its function, times a local level. The level is a weighted mean over the
coefficients that were read: in the same tile and its neighbours, and of a like direction and fineness. The constants
were fitted on training photographs, to the errors of the default solver.
"""

import numpy as np

from codedlight.patterns.tiles import FUNCTIONS, SIDE, Cuts, Tiling
from codedlight.readings import Values

_DOWN, _ACROSS = np.divmod(np.arange(FUNCTIONS), SIDE)
USUAL: Values = (np.hypot(_DOWN, _ACROSS) + 0.5 * np.minimum(_DOWN, _ACROSS) + 0.45) ** -2.2
"""The variance of each function in photographs, up to a factor."""
_FINENESS = np.log(np.maximum(np.hypot(_DOWN, _ACROSS), 0.5))
_DIRECTION = np.arctan2(_DOWN + 0.3, _ACROSS + 0.3)
_LIKENESS = np.exp(-np.abs(_FINENESS[:, None] - _FINENESS) / 2 - 4 * np.abs(_DIRECTION[:, None] - _DIRECTION))
_NEIGHBOUR = 0.15  # the weight of the next tile
_WHOLE_IMAGE = 0.02  # and that of the mean over all tiles
_BEND = 0.6  # how much detail a bend in the tiles' means suggests
_BENEFIT_OF_DOUBT = 2  # standard errors that are added to a level, so that noise does not make a tile look empty
_BEYOND_CHANCE = 4  # standard errors by which one function must stand out in the whole image, as that of a grating does
_TINY = 1e-150


def variances(tiles: Tiling, values: Values, precision: Values) -> Values:
    """Return the variance that each coefficient had before it was read, as a mean over the channels.

    Parameters
    ----------
    values : ndarray, shape (channels, tiles, FUNCTIONS)
        The coefficients as they were read. Every tile's mean is among them.
    precision : ndarray, shape (tiles, FUNCTIONS)
        One over the variance of their noise, and zero for those that were not read.
    """
    read = precision > 0
    noise = read / np.maximum(precision, _TINY) / USUAL
    levels = read * (np.mean((values - _smooth(tiles, values)) ** 2, axis=0) / USUAL - noise)
    levels[:, 0] = _BEND * _bends(tiles, values) / USUAL[0]
    typical = max(levels[read].mean(), 0) + _TINY
    weights = read * ((typical + noise[read].min()) / (typical + noise)) ** 2

    total = _pooled(tiles, weights)
    local = np.maximum(_pooled(tiles, weights * levels) / total, 0)
    local += _BENEFIT_OF_DOUBT * np.sqrt(2 * _pooled(tiles, (weights * noise) ** 2, power=2) / len(values)) / total
    beyond = weights * (levels - local)
    everywhere = np.maximum(beyond.sum(0) - _BEYOND_CHANCE * np.linalg.norm(beyond, axis=0), 0) / (weights.sum(0) + 1)
    return (local + everywhere) * USUAL


def _pooled(tiles: Tiling, values: Values, power: int = 1) -> Values:
    """Add up like functions and neighbouring tiles, with the weights raised to `power`."""
    alike = values @ _LIKENESS**power
    padded = np.pad(alike.reshape(*tiles.grid, FUNCTIONS), ((1, 1), (1, 1), (0, 0)))
    rows = padded[1:-1] + _NEIGHBOUR**power * (padded[:-2] + padded[2:])
    near = rows[:, 1:-1] + _NEIGHBOUR**power * (rows[:, :-2] + rows[:, 2:])
    return near.reshape(alike.shape) + (_WHOLE_IMAGE / len(tiles)) ** power * alike.sum(0)


def _bends(tiles: Tiling, values: Values) -> Values:
    """The squared difference between each tile's mean and that of its four neighbours, as a coefficient."""
    means = (values[..., 0] / np.sqrt(tiles.areas)).reshape(-1, *tiles.grid)
    padded = np.pad(means, ((0, 0), (1, 1), (1, 1)), "edge")
    around = (padded[:, :-2, 1:-1] + padded[:, 2:, 1:-1] + padded[:, 1:-1, :-2] + padded[:, 1:-1, 2:]) / 4
    return np.mean((means - around) ** 2, axis=0).ravel() * tiles.areas


def _smooth(tiles: Tiling, values: Values) -> Values:
    """The coefficients of a smooth image with the same means. Any solver predicts these, so they raise no doubt."""
    means = values[..., 0].reshape(-1, *tiles.grid)
    smooth = _interpolation(tiles.down) @ means @ _interpolation(tiles.across).T
    return smooth.reshape(-1, tiles.grid[0], SIDE, tiles.grid[1], SIDE).swapaxes(2, 3).reshape(values.shape)


def _interpolation(cuts: Cuts) -> Values:
    """From the means along one side to all coefficients: kriging with a Matern kernel, about an unknown level."""
    pixel = np.arange(len(cuts.tile))
    distance = np.abs(pixel[:, None] - pixel) / (2 * SIDE)
    covariance = cuts.basis @ (((1 + distance) * np.exp(-distance) + 10) @ cuts.basis[::SIDE].T)
    return np.linalg.solve(covariance[::SIDE], covariance.T).T
