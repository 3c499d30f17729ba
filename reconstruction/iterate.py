"""What the iterative solvers share."""

from collections.abc import Iterator
from itertools import islice
from numbers import Integral

from torch import Tensor

from codedlight.errors import InputError

_CONVERGED = 1e-6


def momentum(iteration: int) -> float:
    """Nesterov's weight of the last move, for iterations counted from 0."""
    return iteration / (iteration + 3)


def run(iterates: Iterator[Tensor], iterations: int) -> Tensor:
    """Return the estimate after so many steps from the start, or an earlier one if it has stopped changing."""
    if not isinstance(iterations, Integral) or iterations < 0:
        raise InputError(f"`iterations` is {iterations!r}", "give a whole number from 0 up")
    last = next(iterates)
    for estimate in islice(iterates, iterations):
        change = (estimate - last).abs().max()
        last = estimate
        if change < _CONVERGED:
            break
    return last
