"""How every calibration is judged: by its error on readings that it was not fitted to."""

import numpy as np
from numpy.typing import NDArray

ERRORS = ("held_out_error", "uncalibrated_error", "noise_floor")


def error_at_best_gain(predicted: NDArray[np.float64], found: NDArray[np.float64]) -> NDArray[np.float64]:
    """The RMS error along the first axis. A gain is fitted, because the lamp drifts between two measurements."""
    gain = (predicted * found).sum(0) / np.maximum((predicted**2).sum(0), 1e-300)
    return np.sqrt(np.mean((gain * predicted - found) ** 2, axis=0))
