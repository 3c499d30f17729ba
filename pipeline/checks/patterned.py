"""The checks of a modulator and its detector, with whatever is in view."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from codedlight.calibration import detector
from codedlight.config.schema import Timing
from codedlight.errors import TriggerError
from codedlight.pipeline.checks import findings, light_checks
from codedlight.pipeline.checks.findings import Finding, judged
from codedlight.pipeline.patterned.camera import PatternedCamera
from codedlight.pipeline.patterned.pacing import Clipped
from codedlight.pipeline.patterned.references import trace
from codedlight.pipeline.patterned.rig import Rig
from codedlight.pipeline.patterned.schedule import LONGEST_LAG
from codedlight.pipeline.patterned.warm_up import light_now
from codedlight.pipeline.spc import settling

_FULL_BLOCKS, _WATCH_S, _BANDS = 3, 20.0, 8
_LEAST_CONTRAST, _LEAST_SIGNAL = 1.0, 2.0  # the light over the dark level, and over the noise
_DIM = 0.02  # of the brightest band


def findings_of(camera: PatternedCamera[Any]) -> Iterator[Finding]:
    rig, channel = camera.rig, 1 if camera.rig.passes == 3 else 0
    try:
        triggers, habits = _triggers(rig, channel), rig.flash([channel])
        rig.take(rig.uniform(np.ones(4, np.bool_)), channel)
    except Clipped as error:
        yield Finding.from_error("clipping", error)
        return
    except TriggerError as error:
        yield Finding.from_error("triggers", error)
        return
    yield triggers
    yield _contrast(rig)
    if not habits.seen:
        return
    yield from _habits(rig)
    if habits.droop or habits.lag > LONGEST_LAG:
        return
    started_s, (first, chance) = rig.clock.now(), light_now(rig, channel)
    yield _settling(rig, channel)
    yield light_checks.flicker(rig, channel)
    yield from _range(rig, channel)
    yield _lit_region(rig, channel)
    rig.clock.sleep(started_s + _WATCH_S - rig.clock.now())
    yield findings.drift(first, light_now(rig, channel)[0], chance, rig.clock.now() - started_s)


def _triggers(rig: Rig, channel: int) -> Finding:
    """Whole blocks, and no second try."""
    if rig.stepped:
        return Finding("triggers", "none are used, as the computer paces the patterns")
    rig.load(rig.prepare(rig.uniform(np.zeros(rig.capacity, np.bool_))), channel)
    for _ in range(_FULL_BLOCKS):
        try:
            rig.play()
        except TriggerError as error:
            return Finding.from_error("triggers", error)
        except Clipped:  # an inverting amplifier may be at its top in the dark
            break
    return Finding("triggers", f"one for each of {_FULL_BLOCKS * rig.capacity} patterns, evenly spaced")


def _contrast(rig: Rig) -> Finding:
    habits = rig.habits
    light, dark = abs(habits.light), float(rig.upright(np.array(habits.dark)))
    measured = f"all on is {light:.4g} counts above all off at {dark:.4g}, with a noise of {habits.noise:.2g}"
    if not habits.seen or light < _LEAST_SIGNAL * habits.noise:
        return Finding("contrast", measured, "Check the lamp, the lens cap and the alignment, or raise the gain.")
    remedy = "Shut out stray light, and keep the light of the off mirrors away from the detector."
    stray = dark > 0.1 * rig.detector.full_scale and light < _LEAST_CONTRAST * dark and not habits.droop
    return judged("contrast", measured, stray, remedy)


def _habits(rig: Rig) -> Iterator[Finding]:
    habits = rig.habits
    yield judged(
        "polarity",
        "more light reads less" if habits.inverted else "more light reads more",
        habits.inverted,
        "A capture corrects this. Better, move the detector to the on side, or use an amplifier that does not invert.",
    )
    latency = f"; the screen is given {rig.modulator.latency_s:.2g} s" * bool(rig.modulator.latency_s)
    yield judged(
        "lag",
        f"readings are {habits.lag} patterns late{latency}",
        habits.lag,
        f"Turn off any buffering or averaging in the detector. A capture corrects up to {LONGEST_LAG}.",
    )
    yield judged(
        "coupling",
        f"the signal droops by {habits.droop:.1%} in ten patterns" if habits.droop else "the signal holds its level",
        habits.droop,
        "The amplifier is AC-coupled; switch it to DC.",
    )
    if not rig.stepped:
        yield judged(
            "transient",
            f"an upload disturbs {habits.disturbed} readings",
            habits.disturbed,
            "A capture waits for it. Better, keep the detector's cable and supply away from the modulator's.",
        )


def _settling(rig: Rig, channel: int) -> Finding:
    rate = f"{1 / ((rig.timing.dwell_s or 0) + rig.modulator.latency_s):.3g} patterns a second"
    if rig.detector.exposure_s or rig.stepped or abs(rig.habits.light) < 50 * rig.habits.noise:
        return Finding("settling", f"not measured with these devices or this little light; they give {rate}")
    rig.memory = settling.measured_memory(rig, channel)
    needed_s = detector.settling_time(**settling.sweep(rig, channel))
    fastest = [rig.timed(Timing(settle_s=needed_s, samples=count)).dwell_s or 0 for count in (rig.timing.samples, 1)]
    return judged(
        "settling",
        f"{needed_s:.2g} s, so the fastest safe rate is {1 / fastest[0]:.3g} patterns a second "
        f"({1 / fastest[1]:.3g} with one sample each); the bench file gives {rate}",
        rig.memory.carry_over.max() > 0.01,
        f"Raise `timing.settle_s` from {rig.timing.settle_s:g} to {needed_s:.2g}, or lower the amplifier's gain.",
    )


def _range(rig: Rig, channel: int) -> Iterator[Finding]:
    """Tell a rail from a bend: only a rail flattens the last sixteenth of the field against the first."""
    excess, light, error = light_checks.halves_against_whole(rig, channel)
    bend = findings.nonlinearity(excess, light, error, "Dim the light or lower the gain. With pairs it is corrected.")
    railed = False
    if excess > 0 and not bend.sound:
        down, across = np.indices(rig.shape)
        levels = _levels(rig, channel, (across + 3 * down) % 16 < np.array([0, 1, 15, 16])[:, None, None])
        railed = levels[3] - levels[2] < 0.1 * (levels[1] - levels[0])
    top = float(rig.upright(np.array(rig.habits.dark + rig.habits.light))) / rig.detector.full_scale
    measured = f"all on {'stops' if railed else 'is'} at {top:.0%} of full scale"
    yield judged("clipping", measured, railed, "The amplifier clips before the ADC does; dim the light.")
    if not railed:
        yield bend


def _lit_region(rig: Rig, channel: int) -> Finding:
    spans, dark = [], 0.0
    for axis, name in enumerate(("rows", "columns")):
        size, count = rig.shape[axis], min(_BANDS, rig.shape[axis])
        bands = np.indices(rig.shape)[axis] * count // size == np.arange(-1, count)[:, None, None]
        off, *levels = _levels(rig, channel, bands)
        lights = np.array(levels) - off
        if _DIM * lights.max() < 3 * rig.habits.noise:
            return Finding("lit region", "not measured with this little light")
        lit = np.flatnonzero(lights > _DIM * lights.max())
        spans.append(f"{name} {-(-lit[0] * size // count)} to {-(-(lit[-1] + 1) * size // count) - 1}")
        dark = max(dark, 1 - (lit[-1] + 1 - lit[0]) / count)
    return judged(
        "lit region",
        f"{' and '.join(spans)} of {rig.shape[0]} x {rig.shape[1]}",
        dark > 0.3,
        "Unless the sample is black there, centre the beam, or move and shrink `region` to the light.",
    )


def _levels(rig: Rig, channel: int, frames: Any) -> findings.Values:
    """The settled reading of each frame."""
    hold = 1 if rig.stepped else 6
    return trace(rig.take(frames.repeat(hold, axis=0), channel).values).reshape(-1, hold)[:, hold // 2 :].mean(1)
