"""Says how well the image of a capture's earlier readings predicts its later ones."""

import math

import numpy as np

from codedlight.reconstruction.inverse_problem import InverseProblem

_STANDARD_ERRORS = 2


def prediction_error(earlier: InverseProblem, later: InverseProblem) -> float:
    """Return an upper bound on what the image of `earlier` misses in the readings of `later`, beyond their noise.

    It is given as the RMS error of each pixel that would cause such a miss, over the RMS of the image.
    """
    image = earlier.solve().image
    missed = np.asarray(later.readings) - later.operator.forward(image)
    noise = 0.0 if later.noise is None else np.mean(np.square(later.noise))
    squares = np.square(missed, dtype=np.float64)
    excess = max(squares.mean() - noise, 0) + _STANDARD_ERRORS * squares.std() / math.sqrt(squares.size)
    grain = np.random.default_rng(0).choice([-1.0, 1.0], image.shape)
    whole = np.mean(np.square(later.operator.forward(grain))) * np.mean(np.square(image, dtype=np.float64))
    return math.sqrt(excess / whole) if whole else math.inf
