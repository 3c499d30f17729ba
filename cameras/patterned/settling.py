"""Measures how fast the detector follows the mirrors."""

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import detector
from codedlight.cameras.patterned.rig import Rig
from codedlight.config.schema import Timing
from codedlight.errors import CaptureError
from codedlight.readings import Arrays

CORRECTABLE = 0.4  # of a reading, that is left from the pattern before
HARMLESS = 0.03
_LONGEST_S = 0.5


def sweep(rig: Rig, channel: int = 0) -> Arrays:
    """Sample ever later after steps between dark and light, until the step stops growing."""
    lit = np.arange(34) % 2 == 1
    delays = []
    steps: list[NDArray[np.float64]] = []
    delay = min(20e-6, rig.timing.settle_s)
    while delay < _LONGEST_S and not (delay > rig.timing.settle_s and detector.has_settled(np.array(steps))):
        timing = Timing(settle_s=delay, samples=1)
        if not rig.keeps_up(timing):
            break
        taken = rig.take(rig.uniform(lit), channel, timing)
        levels = taken.values.reshape(len(lit), -1)
        delays.append(delay)
        steps.append((levels[3::2] - levels[2::2]).mean(1))
        delay = max(1.6 * delay, 20e-6)
    return {"delays_s": np.array(delays), "steps": np.array(steps)}


def needed_s(rig: Rig, channel: int) -> float:
    """Measure the wait after which the detector has settled."""
    return detector.settling_time(**sweep(rig, channel))


def measured_memory(rig: Rig, channel: int = 0) -> detector.Memory:
    """Measure the detector's memory at the working speed."""
    lit = np.arange(9 * 16) % 16 >= 8  # nine cycles of 8 dark and 8 lit frames; the first cycle is not used
    readings = rig.take(rig.uniform(lit), channel).values[16:]
    cycles = readings.reshape(8, 2, 8, -1)
    if rig.detector.channels.is_profile:  # one sensor has one memory, and of many pixels some would show one by chance
        return detector.Memory(*np.repeat(detector.memory(cycles.mean(-1, keepdims=True)), cycles.shape[-1], axis=1))
    return detector.memory(cycles)


def bounded_memory(rig: Rig, limit: float, channel: int = 0) -> detector.Memory:
    """Measure the detector's memory, and refuse more of it than `limit`."""
    found = measured_memory(rig, channel)
    if found.carry_over.max() > limit:
        raise CaptureError(
            f"The detector has not settled when it is read: {found.carry_over.max():.0%} of each reading is left from "
            "the pattern before",
            f"raise `timing.settle_s` from {rig.timing.settle_s:g} to about {needed_s(rig, channel):.2g}",
            code="settling",
        )
    return found
