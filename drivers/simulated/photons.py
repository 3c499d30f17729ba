"""The pulses of a photon detector."""

import numpy as np
from numpy.typing import NDArray

_SLIGHT = 1e-6  # a share of dead time that changes no count


def counted(
    rate_hz: NDArray[np.float64], span_s: NDArray[np.float64] | float, dead_time_s: float, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Draw the pulses in spans of time, from photons that arrive at random and are lost for a time after each pulse.

    The time between pulses is the dead time plus an exponential wait. Their number then has the mean of such a renewal
    process, and a variance that is less by the square of the share of time spent waiting. A binomial draw has both.
    """
    waiting = 1 / (1 + rate_hz * dead_time_s)
    mean = rate_hz * waiting * span_s
    if np.all(1 - waiting < _SLIGHT):
        return rng.poisson(mean)
    tries = np.ceil(mean / np.maximum(1 - waiting**2, _SLIGHT))
    return rng.binomial(tries.astype(np.int64), mean / np.maximum(tries, 1))
