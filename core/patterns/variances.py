"""Guesses how large each coefficient of the tiles is, from those that were read. It needs no solver.

A coefficient's variance is that of its function in the image's spectrum, times a local level. The level is a weighted
mean over the coefficients that were read: in the same tile and its neighbours, and of a like direction and fineness.
The constants were fitted on training photographs, to the errors of the default solver.
"""

import math

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns import walsh
from codedlight.patterns.tiles import FUNCTIONS, SIDE, Cuts, Tiling
from codedlight.readings import Values

_DOWN, _ACROSS = np.divmod(np.arange(FUNCTIONS), SIDE)
USUAL: Values = (np.hypot(_DOWN, _ACROSS) + 0.5 * np.minimum(_DOWN, _ACROSS) + 0.45) ** -2.2
"""The variance of each function in photographs, up to a factor."""
_FINENESS = np.log(np.maximum(np.hypot(_DOWN, _ACROSS), 0.5))
_DIRECTION = np.arctan2(_DOWN + 0.3, _ACROSS + 0.3)
_LIKENESS = np.exp(-np.abs(_FINENESS[:, None] - _FINENESS) / 2 - 4 * np.abs(_DIRECTION[:, None] - _DIRECTION))
_NEIGHBOUR = 0.15  # the weight of the next tile
_WHOLE_IMAGE = 0.2  # and that of the mean over all tiles, in a tile that is lit
_BEND = 0.6  # how much detail a bend in the tiles' means suggests
_BENEFIT_OF_DOUBT = 2  # standard errors that are added to a level, so that noise does not make a tile look empty
_USUAL_TILES = 12  # the evidence, in tiles, that the usual spectrum counts for. So many are surveyed for each function
_PASSES = 3  # of fitting the levels and the spectrum in turn
_BEYOND_CHANCE = 2  # standard errors by which one function must stand out in the whole image, as that of a grating does
_HEAVY_TAILS = 1.5  # a solver keeps the few large coefficients under noise that would drown Gaussian ones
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
    noise = read / np.maximum(precision, _TINY)
    power = read * (np.mean((values - _smooth(tiles, values)) ** 2, axis=0) - noise)
    power[:, 0] = _BEND * _bends(tiles, values)
    typical = max(np.mean((power / USUAL)[read]), 0) + _TINY
    weights = read * ((typical + (noise / USUAL)[read].min()) / (typical + noise / USUAL)) ** 2
    share = _WHOLE_IMAGE * brightness(tiles, values)[:, None] ** 2

    def level_of(spectrum: Values, own: float) -> Values:
        """`own` is the weight of a coefficient in its own level."""
        blur = (weights * noise / spectrum) ** 2
        total = _pooled(tiles, weights, share, own) + _TINY
        level = np.maximum(_pooled(tiles, weights * power / spectrum, share, own), 0)
        error = np.sqrt(2 * np.maximum(_pooled(tiles, blur, share, own, power=2), 0) / len(values))
        return (level + _BENEFIT_OF_DOUBT * error) / total + _TINY

    spectrum = USUAL
    for _ in range(_PASSES):
        level = level_of(spectrum, own=0)
        clarity = read * (level * spectrum / (level * spectrum + noise)) ** 2
        found = np.maximum(np.sum(clarity * power / level, axis=0), 0)
        spectrum = (found + _USUAL_TILES * USUAL) / (clarity.sum(0) + _USUAL_TILES)
        spectrum[0] = USUAL[0]
    expected = level_of(spectrum, own=1) * spectrum
    beyond = read * (power - expected)
    everywhere = np.maximum(beyond.sum(0) - _BEYOND_CHANCE * np.linalg.norm(beyond, axis=0), 0) / (read.sum(0) + 1)
    return _HEAVY_TAILS * (expected + everywhere)


def brightness(tiles: Tiling, values: Values) -> Values:
    """Return how far each tile is lit: 0 for black, which can hide no detail, and 1 from half the usual light up."""
    light = np.mean(values[..., 0] ** 2, axis=0) / tiles.areas
    return np.minimum(2 * np.sqrt(light / (light.mean() + _TINY)), 1)


def _pooled(tiles: Tiling, values: Values, share: Values, own: float, power: int = 1) -> Values:
    """Add up like functions and neighbouring tiles, and a `share` of all tiles, with weights raised to `power`."""
    alike = values @ _LIKENESS**power
    padded = np.pad(alike.reshape(*tiles.grid, FUNCTIONS), ((1, 1), (1, 1), (0, 0)))
    rows = padded[1:-1] + _NEIGHBOUR**power * (padded[:-2] + padded[2:])
    near = rows[:, 1:-1] + _NEIGHBOUR**power * (rows[:, :-2] + rows[:, 2:])
    return near.reshape(alike.shape) - (1 - own) * values + (share / len(tiles)) ** power * alike.sum(0)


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


def with_survey(doubt: Values, read: NDArray[np.bool_], lit: NDArray[np.bool_], ratio: float) -> Values:
    """Put first, in a few scattered tiles, each function that a zigzag order would reach at this `ratio`.

    A grating can hide from all coarser functions, so none is taken for empty before it has been tried.
    `read` and `lit` say which coefficients have been read, and which could hold something.
    """
    tiles = len(doubt)
    wanted = math.ceil(min(_USUAL_TILES, tiles / 8))
    first = doubt[:, 1:].max(1)
    urgent = 1.01 * np.maximum(first, np.median(first[lit[:, 0]]) if lit.any() else 0)
    doubt = doubt.copy()
    queue = walsh.shuffled(tiles, 0)
    for function in np.flatnonzero(SIDE * math.sqrt(2 * ratio) > _DOWN + _ACROSS):
        lacking = max(wanted - int(read[:, function].sum()), 0)
        places = np.flatnonzero((lit & ~read)[queue, function])[:lacking]
        doubt[queue[places], function] = urgent[queue[places]]
        queue = np.append(np.delete(queue, places), queue[places])
    return doubt
