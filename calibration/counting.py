"""The statistics of a detector that counts photons."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from codedlight.calibration.pair_sums import Saturation
from codedlight.config.base import Settings
from codedlight.readings import Values

ENOUGH_PHOTONS = 400
"""For a test of the bench. Their number is known to 5 %."""


class Counting(Settings):
    """What follows from a counter's settings, in the units of its readings. A run stores it.

    Attributes
    ----------
    photon : float
        What one photon adds to a reading.
    dead_share : float
        The share of the time for which the detector is blind, for each count of a reading.
    """

    photon: PositiveFloat
    dead_share: NonNegativeFloat = 0.0

    def undone(self, readings: Values) -> Values:
        """Return what a detector without a dead time would have read. Photons in the dead time do not prolong it."""
        return Saturation(0.0, self.dead_share).undone(readings) if self.dead_share else readings

    def noise(self, level: Values | float) -> Values:
        """Return the standard deviation of readings whose mean, with the dead time undone, is `level`."""
        light = np.maximum(level, 0.0)
        return np.sqrt(self.photon * light * (1 + self.dead_share * light))
