"""The detector's span from all off to all on, from four held patterns: its polarity, and whether it saturates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.cameras.patterned.light_checks import LARGEST_BEND
from codedlight.drivers.contracts import Readings
from codedlight.readings import Values, mean_levels

_FALSE_ALARMS = 1e-3  # of each verdict


def span_frames(shape: tuple[int, int]) -> list[NDArray[np.bool_]]:
    """Return all off, every other row, the remaining rows, and all on."""
    half = np.indices(shape)[0] % 2 == 0
    return [np.zeros_like(half), half, ~half, np.ones_like(half)]


@dataclass(frozen=True)
class LightSpan:
    """What all off and all on read.

    Attributes
    ----------
    off, on : float
        In counts, turned over if the detector is `inverted`.
    inverted : bool
        Whether more light reads less.
    at_end : bool
        Whether all on reaches the end of the ADC's range.
    bent : bool
        Whether it reads less than its two halves together, as with an amplifier that clips before the ADC does.
    """

    off: float
    on: float
    inverted: bool
    at_end: bool
    bent: bool
    full_scale: float

    @classmethod
    def of(cls, readings: Sequence[Readings], full_scale: float, step: float) -> Self:
        """Judge the `readings` of each of the `span_frames`, from a detector with this `full_scale` and `step`."""
        levels = [mean_levels(each.values) for each in readings]
        means = np.array([each.mean() for each in levels])
        chance = _chance(levels) + step
        inverted = bool(means[0] - means[-1] > chance)
        off, half, other, on = full_scale - means if inverted else means
        at_end = readings[-1].floored if inverted else readings[-1].clipped
        bent = half + other - on - off > LARGEST_BEND * (on - off) + chance
        return cls(float(off), float(on), inverted, bool(at_end.any()), bool(bent), full_scale)

    def upright(self, values: Values) -> Values:
        """Turn raw readings over if more light reads less."""
        return self.full_scale - values if self.inverted else values


def _chance(levels: Sequence[Values]) -> float:
    """How far noise alone can move a sum or a difference of the groups' means, by Student's t."""
    freedom = sum(len(group) - 1 for group in levels)
    if not freedom:
        return 0.0
    variance = sum(len(group) * group.var() for group in levels) / freedom
    error = np.sqrt(variance * sum(1 / len(group) for group in levels))
    return float(scipy.special.stdtrit(freedom, 1 - _FALSE_ALARMS) * error)
