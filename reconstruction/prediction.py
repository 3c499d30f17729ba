"""Estimates the error of an image from the readings of random patterns that its solver was not given."""

import math

import numpy as np
from scipy.special import stdtrit

from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.operators import LinearOperator

_CONFIDENCE = 0.975


def prediction_error(given: InverseProblem, held_out: InverseProblem) -> float:
    """Return an upper bound on the RMS error of the image of `given`, over the RMS of that image.

    A random pattern reads every kind of error alike. So what the image misses in the readings `held_out`, beyond their
    noise, is its error, wherever that lies and however fine it is.
    """
    if isinstance(given.operator, LinearOperator):  # as in the reconstruction of the finished run
        given.operator.sees_light = given.is_light
    image = given.solve().image
    missed = np.asarray(held_out.readings) - held_out.operator.forward(image)
    noise = 0.0 if held_out.noise is None else np.mean(np.square(held_out.noise))
    # The channels of one pattern share their error, so only the patterns count as independent.
    squares = np.square(missed, dtype=np.float64).reshape(len(missed), -1).mean(1)
    margin = stdtrit(len(squares) - 1, _CONFIDENCE) * squares.std(ddof=1) / math.sqrt(len(squares))
    excess = max(squares.mean() - noise, 0) + margin
    grain = np.random.default_rng(0).choice([-1.0, 1.0], image.shape)
    whole = np.mean(np.square(held_out.operator.forward(grain))) * np.mean(np.square(image, dtype=np.float64))
    return math.sqrt(excess / whole) if whole else math.inf
