"""How far a solver misses a coefficient that it is not given, as a law that reaches those that were never read.

What it misses is taken as a random picture whose power falls as ``frequency^-slope``. Its level goes as
``given^-learning``, where `given` is the share of the readings that the solver had. The slope, the level and the
learning are fitted to readings that were kept back. Sample pictures carry the law through the operator, so it holds for
any patterns in any order.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import optimize
from torch import Tensor

from codedlight.reconstruction import gaussian
from codedlight.reconstruction.systems import System

Floats = NDArray[np.float64]
_SLOPES = np.linspace(0, 4, 13)
_USUAL_SLOPE, _SLOPE_SPREAD = 2.0, 1.0  # of natural scenes; this decides where the readings cannot
_MOST_LEARNING = 4.0
_LOG_RANGE = 25.0  # of a level, either side of the mean square of its misses
_SAMPLE_VALUES = 1 << 17
_BINS_AN_OCTAVE = 8  # of the place in the order, within which the samples' coefficients are pooled


@dataclass(frozen=True, repr=False)
class Misses:
    """What was missed of the coefficients that were kept back.

    Attributes
    ----------
    squares, back : ndarray, shape (solutions, channels, count)
        The square of each miss, and whether that coefficient was kept back.
    given : ndarray, shape (solutions,)
    noise : ndarray, shape (channels, 1)
        The standard deviation of a coefficient.
    ranks : ndarray, shape (channels, count)
        Of each coefficient in the order of reading, from 1.
    """

    squares: Floats
    back: NDArray[np.bool_]
    given: Floats
    noise: Floats
    ranks: NDArray[np.intp]


@dataclass(frozen=True, repr=False)
class ErrorLaw:
    """The law for a solver that has all the readings.

    Attributes
    ----------
    guessed : ndarray, shape (channels, count)
        The variance with which it would guess each coefficient from the others.
    unread : ndarray, shape (channels,)
        The summed variance of all that the operator does not measure.
    """

    guessed: Floats
    unread: Floats

    @classmethod
    def fitted(cls, system: System, misses: Misses) -> "ErrorLaw":
        """Try each slope, and keep the likeliest."""

        def tried(slope: float) -> tuple[float, float, Floats]:
            cost, levels = _fitted_levels(_responses(system, _samples(system, slope), misses.ranks), misses)
            return cost + ((slope - _USUAL_SLOPE) / _SLOPE_SPREAD) ** 2, slope, levels

        _, slope, levels = min(map(tried, _SLOPES), key=lambda each: each[0])
        samples = _samples(system, slope)
        unseen = samples - system.solve(system.apply(samples), torch.zeros(len(samples), system.shape[0], 1))
        unread = unseen.double().square().sum((2, 3)).mean(0).reshape(len(levels), -1).sum(1).numpy(force=True)
        return cls(levels[:, None] * _responses(system, samples, misses.ranks), levels * unread)


def _samples(system: System, slope: float) -> Tensor:
    """Return random pictures with this slope. They are the same ones at each call."""
    channels, height, width = system.shape
    count = min(64, max(1, _SAMPLE_VALUES // (channels * height * width)))
    white = torch.randn(count, *system.shape, generator=torch.Generator().manual_seed(0))
    frequencies = gaussian.frequencies(height, width, white.device)
    amplitudes = frequencies.clamp_min(4 / max(height, width)) ** (-slope / 2) * (frequencies > 0)
    return torch.fft.irfft2(torch.fft.rfft2(white) * amplitudes, s=(height, width))


def _responses(system: System, samples: Tensor, ranks: NDArray[np.intp]) -> Floats:
    """Return the variance that such pictures give each coefficient."""
    squares = (system.norm * system.apply(samples).double()).square().mean(0).numpy(force=True)
    power = np.broadcast_to(system.gains.double().square().numpy(force=True), squares.shape)
    bins = (_BINS_AN_OCTAVE * np.log2(ranks)).astype(np.intp)
    bins += (bins.max() + 1) * np.arange(len(bins))[:, None]
    pooled = np.bincount(bins.ravel(), squares.ravel()) / (np.bincount(bins.ravel(), power.ravel()) + 1e-300)
    return np.asarray(power * pooled[bins], np.float64)


def _fitted_levels(responses: Floats, misses: Misses) -> tuple[float, Floats]:
    """Return twice the negative log-likelihood of Gaussian misses, and each channel's level.

    The root of a level has a flat prior, so detail that the noise hides is not taken to be absent.
    """
    solution, channel, place = np.nonzero(misses.back)
    squares = misses.squares[misses.back]
    noise = misses.noise[channel, 0] ** 2
    fewer = -np.log(misses.given[solution])

    def per_channel(values: Floats) -> Floats:
        return np.bincount(channel, values, len(responses)).astype(np.float64)

    usual = per_channel(squares) / (per_channel(responses[channel, place]) + 1e-300)
    scale = usual[channel] * responses[channel, place] + 1e-200

    def cost(parameters: Floats) -> tuple[float, Floats]:
        signal = scale * np.exp(parameters[1:][channel] + parameters[0] * fewer)
        total = signal + noise
        slopes = (1 - squares / total) * signal / total
        value = np.sum(np.log(total) + squares / total) - parameters[1:].sum()
        return float(value), np.append(fewer @ slopes, per_channel(slopes) - 1)

    bounds = [(0.0, _MOST_LEARNING)] + [(-_LOG_RANGE, _LOG_RANGE)] * len(responses)
    best = optimize.minimize(cost, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)
    return float(best.fun), usual * np.exp(best.x[1:])
