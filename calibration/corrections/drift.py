"""Hypotheses in which the light of an import is not steady: drift, steps and a dead lamp."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.calibration.corrections.correction import Correction
from codedlight.calibration.corrections.course import Course, courses, levelled, matters
from codedlight.calibration.corrections.engine import Hypothesis
from codedlight.calibration.corrections.recording import Recording
from codedlight.calibration.corrections.trial import SIGNED, Trial, has_negative_light
from codedlight.calibration.level import WINDOW, running_median
from codedlight.calibration.likelihood import MARGIN, TINY, scatter
from codedlight.calibration.pair_sums import FEWEST
from codedlight.findings import Finding
from codedlight.readings import Values

_DARK = 0.15  # of the light, under which the lamp counts as out
_UNSTEADY = Finding(
    "drift",
    "doubtful",
    "The level of the readings changes during the run, which may be the light or the scene.",
    "Record pairs, which cancel a change of the light.",
)


def unsteady(recording: Recording) -> Iterator[Hypothesis]:
    for course in recording.once(courses):
        if np.ptp(course.slow):
            yield from (_with_caution(recording, each) for each in _causes(recording, course))


def _with_caution(recording: Recording, hypothesis: Hypothesis) -> Hypothesis:
    """In some orders a line or a point in the scene moves the level behind masks, but it makes no light negative."""
    if recording.has_sums or hypothesis.evidence <= MARGIN or has_negative_light(recording):
        return hypothesis
    return replace(hypothesis, caution=SIGNED, doubt=_UNSTEADY)


def _causes(recording: Recording, course: Course) -> Iterator[Hypothesis]:
    """A change of level is the lamp's or the amplifier's, and scales the coefficients; or the room's, and does not."""
    out = _without_lamp(recording, course)
    if out.any():
        dark = _without_light(recording, course, out)
        yield dark
        if recording.has_sums or dark.mends:
            return
    most_from_scene = 0.0 if recording.has_sums else np.inf  # the sums prove a change, and the image chooses its cause
    change = f"drifted by {np.ptp(course.light):.0%} during the run"
    if course.level.steps:
        change = f"changed by {np.ptp(course.light):.0%}, with a step at "
        change += recording.numbered(recording.rows[list(course.level.steps), 0]).lower()
    # Room light cannot fall by more than the dark level, of which it is a part. A smooth fall to under half is more
    # like AC coupling than a lamp. In doubt nothing is scaled.
    is_lamp = course.slow[0, 0] - course.slow.min() > max(1.5 * course.dark, np.ptp(course.slow) / 2)
    odds_of_lamp = MARGIN if is_lamp and (course.light.min() > 0.5 or course.level.steps) else -3 * MARGIN
    if course.light.min() >= _DARK:
        scaled = Trial(recording, levelled(recording, course.slow, _gains(recording, course.light)))
        if not (course.level.steps or matters(scaled)):
            return
        finding = Finding("drift", "corrected", f"The light {change}, which was divided out.")
        if odds_of_lamp > 0 or recording.projection.ratio > 0.9:  # a partial image cannot overturn the odds
            yield scaled.hypothesis(finding, course.support + min(odds_of_lamp, 0), most_from_scene)
    remedy = "If the lamp or the gain changed instead, or the amplifier is AC-coupled, take the run again."
    finding = Finding("drift", "doubtful", f"The level {change}. That was subtracted, as for room light.", remedy)
    subtracted = Trial(recording, levelled(recording, course.slow, 1.0))
    yield subtracted.hypothesis(finding, course.support - max(odds_of_lamp, 0), most_from_scene)


def _without_lamp(recording: Recording, course: Course) -> NDArray[np.bool_]:
    """Find the shots that have neither light nor signal. An AC-coupled amplifier loses only the level, and smoothly."""
    low = course.light.max(1) < _DARK
    if not 0 < low.sum() <= len(low) - FEWEST:
        return np.zeros_like(low)
    if not recording.has_sums:  # darkness that comes and goes may be the masks missing a point
        return low & bool(course.level.steps) & (scipy.ndimage.label(low)[1] == 1)
    sums, differences = (recording.levels[low] @ signs for signs in ([1, 1], [1, -1]))
    noise = min(scatter(sums), 2 * recording.noise) if len(sums) > 2 else recording.noise
    silent = np.abs(differences) < 5 * noise + 2 * recording.floor
    beside_a_step = np.isin(recording.places[low], np.add.outer(course.level.steps, [-1, 0]))
    if not (silent | beside_a_step).all():
        return np.zeros_like(low)
    low[low] = silent
    return low


def _without_light(recording: Recording, course: Course, out: NDArray[np.bool_]) -> Hypothesis:
    rows = recording.kept[out].ravel()
    seen = f"{recording.numbered(rows)} had no light, and were left out of the fit."
    finding = Finding("rejected-readings", "corrected", seen)
    if out.sum() > len(out) / 20:
        remedy = "The image lacks their patterns. Check the lamp and the beam, and take the run again."
        finding = Finding("light-changed", "doubtful", seen, remedy)
    changes = (Correction(rejected=rows),)
    if recording.has_sums:
        return Hypothesis(finding, changes, course.support)
    return Trial(recording, *changes).hypothesis(finding, course.support)


def _gains(recording: Recording, light: Values) -> Values:
    """Divide by the light only as far as a coefficient stands above its noise, so that the error falls (Wiener)."""
    noise = recording.noise**2
    levels = recording.levels
    middle = levels.mean(1) if recording.has_sums else running_median(levels[:, 0])
    power = ((levels - middle[:, None]) ** 2).sum(1)
    signal = np.maximum(scipy.ndimage.uniform_filter1d(power * ~recording.uniform, WINDOW) - noise, 0)[:, None]
    gains = light / np.average(light.mean(1), weights=power + TINY)
    return np.where(gains < 1, np.minimum(gains * (signal + noise) / (signal + TINY), 1), gains)
