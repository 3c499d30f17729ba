"""The checks of a modulator and its detector, with whatever is in view."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import detector
from codedlight.cameras import checks, judged
from codedlight.cameras.patterned import light_checks, settling
from codedlight.cameras.patterned.blocks import LONGEST_LAG
from codedlight.cameras.patterned.rig import Rig
from codedlight.cameras.patterned.warm_up import light_now
from codedlight.config.schema import Timing
from codedlight.errors import ClippingError, TriggerError
from codedlight.findings import Finding
from codedlight.readings import Values, mean_levels

_FULL_BLOCKS = 3
_BANDS = 8
_LEAST_CONTRAST = 1.0  # the light over the dark level
_LEAST_SIGNAL = 2.0  # the light over the noise
_DIM = 0.02  # of the brightest band


def check_rig(rig: Rig) -> Iterator[Finding]:
    channel = rig.middle_channel
    yield from rig.detector.survey()
    triggers = _triggers(rig, channel)
    response = rig.flash([channel])
    brightest = float(rig.take(rig.uniform(np.ones(4, np.bool_)), channel).values.max())
    yield triggers
    yield _contrast(rig)
    if not response.seen:
        return
    yield from _response_findings(rig)
    if response.droop or response.lag > LONGEST_LAG:
        return
    started_s = rig.clock.now()
    first, chance = light_now(rig, channel)
    yield _settling(rig, channel)
    yield light_checks.flicker(rig, channel)
    yield from _range(rig, channel, brightest)
    yield _lit_region(rig, channel)
    rig.clock.sleep(started_s + checks.DRIFT_TEST_S - rig.clock.now())
    yield checks.drift(first, light_now(rig, channel)[0], chance, rig.clock.now() - started_s)


def _triggers(rig: Rig, channel: int) -> Finding:
    """Play full blocks, without the retries that a capture makes."""
    if rig.stepped:
        return judged("triggers", "none are used, as the computer paces the patterns")
    rig.load(rig.prepare(rig.uniform(np.zeros(rig.capacity, np.bool_))), channel)
    for _ in range(_FULL_BLOCKS):
        try:
            rig.play()
        except TriggerError as error:
            return error.finding
        except ClippingError:  # an inverting amplifier may be at its top in the dark
            break
    return judged("triggers", f"one for each of {_FULL_BLOCKS * rig.capacity} patterns, evenly spaced")


def _contrast(rig: Rig) -> Finding:
    response = rig.response
    light = abs(response.light)
    dark = float(rig.upright(np.array(response.dark)))
    measured = f"all on is {light:.4g} counts above all off at {dark:.4g}, with a noise of {response.noise:.2g}"
    faint = light < _LEAST_SIGNAL * response.noise and not rig.readout.counting  # a counter is made for that
    if not response.seen or faint:
        return judged("contrast", measured, True, "Check the lamp, the lens cap and the alignment, or raise the gain.")
    remedy = "Shut out stray light, and keep the light of the off mirrors away from the detector."
    stray = 0 < 0.1 * rig.detector.full_scale < dark and light < _LEAST_CONTRAST * dark and not response.droop
    return judged("contrast", measured, stray, remedy)


def _response_findings(rig: Rig) -> Iterator[Finding]:
    response = rig.response
    if response.second_channel:
        yield response.second_channel
    yield judged(
        "polarity",
        "more light reads less" if response.inverted else "more light reads more",
        response.inverted,
        "A capture corrects this. Better, move the detector to the on side, or use an amplifier that does not invert.",
        "doubtful",
    )
    droop = f"the signal droops by {response.droop:.1%} in ten patterns"
    latency = (
        f"; the screen is given {rig.modulator.latency_s:.2g} s" if rig.stepped and rig.modulator.latency_s else ""
    )
    yield judged(
        "lag",
        f"readings are {response.lag} patterns late{latency}",
        response.lag,
        f"Turn off any buffering or averaging in the detector. A capture corrects up to {LONGEST_LAG}.",
        "failed" if response.lag > LONGEST_LAG else "doubtful",
    )
    yield judged(
        "coupling",
        droop if response.droop else "the signal holds its level",
        response.droop,
        "The amplifier is AC-coupled; switch it to DC.",
    )
    if not rig.stepped:
        yield judged(
            "transient",
            f"an upload disturbs {response.disturbed} readings",
            response.disturbed,
            "A capture waits for it. Better, keep the detector's cable and supply away from the modulator's.",
            "doubtful",
        )


def _settling(rig: Rig, channel: int) -> Finding:
    rate = f"{_per_second(rig.pace_s)} patterns a second"
    if rig.detector.exposure_s or rig.stepped or abs(rig.response.light) < 50 * rig.response.noise:
        return judged("settling", f"not measured with these devices or this little light; they give {rate}")
    rig.memory = settling.measured_memory(rig, channel)
    needed_s = detector.settling_time(**settling.sweep(rig, channel))
    fastest = [rig.timed(Timing(settle_s=needed_s, samples=count)).dwell_s or 0 for count in (rig.timing.samples, 1)]
    return judged(
        "settling",
        f"{needed_s:.2g} s, so it settles fully at up to {_per_second(fastest[0])} patterns a second "
        f"({_per_second(fastest[1])} with one sample each); the bench file gives {rate}",
        rig.carry_over > 0.01,
        f"Raise `timing.settle_s` from {rig.timing.settle_s:g} to {needed_s:.2g}, or lower the amplifier's gain.",
    )


def _per_second(period_s: float) -> str:
    return f"{float(f'{1 / period_s:.3g}'):,g}"


def _range(rig: Rig, channel: int, brightest: float) -> Iterator[Finding]:
    """Tell clipping from nonlinearity: only with clipping does the last sixteenth of the light add almost nothing."""
    excess, light, error = light_checks.halves_against_whole(rig, channel)
    if light < error:
        yield judged("nonlinearity", "not measured with this little light")
        return
    bend = checks.nonlinearity(excess, light, error, "Dim the light or lower the gain. With pairs it is corrected.")
    clips = False
    if excess > 0 and not bend.sound:
        down, across = np.indices(rig.shape)
        sixteenths = np.array([0, 1, 15, 16])[:, None, None]
        levels = _levels(rig, channel, (across + 3 * down) % 16 < sixteenths)
        clips = levels[3] - levels[2] < 0.1 * (levels[1] - levels[0])
    full_scale = rig.detector.full_scale
    level = f"{brightest / full_scale:.0%} of full scale" if full_scale else f"{brightest:.4g}"  # a spectrum's peak
    measured = f"all on {'stops' if clips else 'is'} at {level}"
    yield judged("clipping", measured, clips, "The amplifier clips before the ADC does; dim the light.")
    if not clips:
        yield bend


def _lit_region(rig: Rig, channel: int) -> Finding:
    spans = []
    dark = 0.0
    for axis, name in enumerate(("rows", "columns")):
        size = rig.shape[axis]
        count = min(_BANDS, size)
        band_of_pixel = np.indices(rig.shape)[axis] * count // size
        bands = band_of_pixel == np.arange(-1, count)[:, None, None]  # band -1 is all off
        off, *levels = _levels(rig, channel, bands)
        lights = np.array(levels) - off
        if _DIM * lights.max() < 3 * rig.response.noise:
            return judged("lit-region", "not measured with this little light")
        lit = np.flatnonzero(lights > _DIM * lights.max())
        spans.append(f"{name} {math.ceil(lit[0] * size / count)} to {math.ceil((lit[-1] + 1) * size / count) - 1}")
        dark = max(dark, 1 - (lit[-1] + 1 - lit[0]) / count)
    return judged(
        "lit-region",
        f"{' and '.join(spans)} of {rig.shape[0]} x {rig.shape[1]}",
        dark > 0.3,
        "Unless the sample is black there, centre the beam, or move and shrink `region` to the light.",
    )


def _levels(rig: Rig, channel: int, frames: NDArray[np.bool_]) -> Values:
    """The settled reading of each frame."""
    hold = 1 if rig.stepped else 6
    levels = mean_levels(rig.take(frames.repeat(hold, axis=0), channel).values)
    return levels.reshape(-1, hold)[:, hold // 2 :].mean(1)
