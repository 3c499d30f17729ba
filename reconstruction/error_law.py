"""How far a solver misses a coefficient that it is not given, as a power law that can be carried past the last one.

``variance = level * place^-steepness * given^-learning``. `place` is the coefficient's place in the order of reading
and `given` is how many the solver had, both over the number that were read. Scrambled patterns have a steepness of
zero. Those that go from coarse to fine have that of the scene's spectrum.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

_STEEPEST = 4.0
_LOG_RANGE = 25.0  # of a level, either side of the mean square of its misses


@dataclass(frozen=True, repr=False)
class Misses:
    """One entry for each coefficient that was kept back from one solution.

    Attributes
    ----------
    squares, gains, noise : ndarray
        The square of the miss. Its expected value is ``gains^2 * variance + noise^2``.
    channel : ndarray of int
        Each channel has its own level.
    """

    squares: NDArray[np.float64]
    gains: NDArray[np.float64]
    noise: NDArray[np.float64]
    place: NDArray[np.float64]
    given: NDArray[np.float64]
    channel: NDArray[np.intp]


@dataclass(frozen=True, repr=False)
class ErrorLaw:
    """The law for a solver that has all the readings. `levels` has one value for each channel."""

    levels: NDArray[np.float64]
    steepness: float

    def variance(self, place: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the variance at places of (channels, count)."""
        return self.levels[:, None] * place**-self.steepness

    @classmethod
    def fitted(cls, misses: Misses, channels: int) -> "ErrorLaw":
        """Fit Gaussian misses, with a flat prior on each level. Detail that the noise hides is then not taken as none."""

        def per_channel(values: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.bincount(misses.channel, values, channels).astype(np.float64)

        usual = per_channel(misses.squares) / np.maximum(per_channel(misses.gains**2), 1e-300)
        scale = usual[misses.channel] * misses.gains**2 + 1e-200
        logs = -np.log([misses.place, misses.given])

        def cost(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            signal = scale * np.exp(parameters[2:][misses.channel] + parameters[:2] @ logs)
            total = signal + misses.noise**2
            slopes = (1 - misses.squares / total) * signal / total
            value = float(np.sum(np.log(total / (scale + misses.noise**2)) + misses.squares / total))
            return value - 2 * parameters[2:].sum(), np.concatenate([logs @ slopes, per_channel(slopes) - 2])

        bounds = [(0.0, _STEEPEST)] * 2 + [(-_LOG_RANGE, _LOG_RANGE)] * channels
        best = optimize.minimize(cost, np.zeros(2 + channels), jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(usual * np.exp(best[2:]), float(best[0]))
