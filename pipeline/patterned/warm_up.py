"""Waits for a lamp to settle before a long run."""

import math
from dataclasses import replace

import numpy as np

from codedlight.pipeline.patterned.references import trace
from codedlight.pipeline.patterned.rig import Rig

_LONG_RUN_S, _USUAL_WAIT_S = 1200.0, 1800.0
_INTERVAL_S, _STEADY = 30.0, 2e-3


def light_now(rig: Rig, channel: int) -> tuple[float, float]:
    """Return all on less all off, and its standard error."""
    lit = np.arange(8 if rig.stepped else 32) % 4 >= 2
    levels = trace(rig.take(rig.uniform(lit), channel).values)
    lights = levels[3::4] - levels[1::4]
    return float(np.median(lights)), 2 * rig.habits.noise / np.sqrt(len(lights))


def wait_for_warm_up(rig: Rig, channel: int, frames: int = 0) -> None:
    """Return when the light is steady, or after `timing.warm_up_s`. Unless that is set, only long runs wait."""
    longest_s = rig.timing.warm_up_s
    if longest_s is None:
        longest_s = _USUAL_WAIT_S * (frames * ((rig.timing.dwell_s or 0) + rig.modulator.latency_s) > _LONG_RUN_S)
    if not longest_s:
        return
    started_s, (light, error), looks = rig.clock.now(), light_now(rig, channel), 0
    while rig.clock.now() - started_s < longest_s:
        rig.clock.sleep(min(_INTERVAL_S, longest_s))
        before, light, looks = light, light_now(rig, channel)[0], looks + 1
        rig.habits = replace(rig.habits, light=math.copysign(light, rig.habits.light))
        if abs(light - before) < _STEADY * abs(light) + 4 * error:
            if looks > 1:
                rig.note(f"The light took {rig.clock.now() - started_s:.0f} s to warm up, and that was waited for.")
            return
    rig.note(f"The light was still changing after the {longest_s:g} s of `timing.warm_up_s`.")
