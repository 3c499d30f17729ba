"""A virtual bench with a second photodiode: a reference in front of the mirrors, or the other arm of a pair."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.flaws import Flaws
from codedlight.drivers.simulated.mirrors import Playback


class TwoChannelFlaws(Flaws):
    """The further flaws of a bench with two photodiodes."""

    second_gain: float = Field(0.75, ge=0, description="The second photodiode's gain, over that of the first.")
    second_offset: float = Field(0.035, description="Its amplifier's output in the dark.")


class _TwoChannelBench(VirtualBench):
    """A detector with two channels reads the second and third of the bench's four, which are given this light."""

    actual: TwoChannelFlaws
    wired_channels = 2
    _sees_the_off_mirrors: ClassVar[bool]

    def _pattern_levels(self, playback: Playback) -> NDArray[np.float64]:
        levels = super()._pattern_levels(playback)
        passed = self._passed_colours(playback.leds)
        lamp = self._lamp(playback.starts_s)[:, None] * self._gains * passed / np.maximum(passed.sum(1), 1)[:, None]
        second = lamp.sum(1)
        if self._sees_the_off_mirrors:  # all the light on the array, also outside the region, that the first lacks
            second = (lamp * self._on_and_total(playback)[1]).sum(1) * (1 + 1 / self.actual.contrast) - levels[:, 0]
        levels[:, 1] = levels[:, 0]
        levels[:, 2] = self.actual.second_gain * second
        return levels

    def _noisy(self, light: NDArray[np.float64]) -> NDArray[np.float64]:
        is_second = np.arange(light.shape[-1]) == 1
        return super()._noisy(light) + is_second * (self.actual.second_offset - self.actual.offset)


class ReferenceBench(_TwoChannelBench):
    """The second photodiode sees the lamp."""

    _sees_the_off_mirrors = False


class BalancedBench(_TwoChannelBench):
    """The second photodiode sees the mirrors that are off."""

    _sees_the_off_mirrors = True


BENCHES = {"reference": ReferenceBench, "complement": BalancedBench}
"""By what the second channel sees."""
