"""Hypotheses in which readings were never measured, and hold padding or a stale value."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.calibration.corrections.correction import Correction
from codedlight.calibration.corrections.engine import Hypothesis
from codedlight.calibration.corrections.outliers import leaving_out
from codedlight.calibration.corrections.recording import Recording
from codedlight.calibration.corrections.trial import Trial, has_negative_light
from codedlight.calibration.level import WINDOW
from codedlight.calibration.likelihood import scatter
from codedlight.findings import Finding

_SHORTEST_RUN = 4
_MOST_COMPLETED = 8  # pairs


def frozen(recording: Recording) -> Iterator[Hypothesis]:
    """Readings that repeat one value, far more often than the others do, were never measured."""
    levels = recording.levels.ravel()
    starts = np.flatnonzero(np.diff(levels, prepend=np.nan))
    lengths = np.diff(starts, append=len(levels))
    runs = lengths >= _SHORTEST_RUN
    values, which = np.unique(levels[starts[runs]], return_inverse=True)
    for commonest in np.argsort(-np.bincount(which, lengths[runs]))[:3]:
        value = values[commonest]
        yield from _stuck_at(recording, value, np.repeat(runs & (levels[starts] == value), lengths))


def _stuck_at(recording: Recording, value: float, stuck: NDArray[np.bool_]) -> Iterator[Hypothesis]:
    levels = recording.levels.ravel()
    if recording.meaning == "pairs":
        stuck = stuck | (recording.levels == value).all(1).repeat(2)
    others = stuck.reshape(recording.levels.shape).sum(1) == 0
    if others.sum() < 3:
        return
    if recording.has_sums:  # a coefficient of zero, without noise, repeats the usual level
        usual = np.median(recording.sums[others])
        noise = scatter(recording.sums[others])
        possible = abs(2 * value - usual) < recording.floor and noise < recording.floor
    else:
        possible = (value == 0 and recording.meaning != "masks") or value == np.median(levels)
    if possible:
        return
    rest = levels[~stuck]
    chance = (np.count_nonzero(np.diff(rest) == 0) + 1) / len(rest)
    chance = max(chance, np.mean(rest == value))
    stretches = scipy.ndimage.label(stuck)[1]
    support = -(stuck.sum() - stretches) * np.log(chance) - stretches * np.log(len(levels))
    cause = f"they all read {value:g}, as after a short read, without light, or where nothing was measured"
    if value == levels.max() > np.median(rest):
        if recording.meaning == "masks" and not has_negative_light(recording):
            return
        seen = f"{recording.numbered(recording.kept[~others].ravel())} all read {value:g}, the most of any."
        finding = Finding("clipping", "doubtful", seen, "If the detector clips there, dim the light.")
        yield Hypothesis(finding, (), support)
        return
    hypothesis = leaving_out(recording, ~others, cause, support)
    if recording.has_sums:
        hypothesis = replace(hypothesis, changes=(*hypothesis.changes, *_completed(recording, stuck, others)))
    if recording.meaning == "masks" and value == levels.min():  # masks that miss a point source are dark too
        price = stretches * np.log(len(levels)) * 2
        hypothesis = Trial(recording, *hypothesis.changes).hypothesis(hypothesis.finding, -price)
    yield hypothesis


def _completed(recording: Recording, stuck: NDArray[np.bool_], sound: NDArray[np.bool_]) -> Iterator[Correction]:
    """Where only one half of a pair is stuck, the sums give it, unless they vary more than the differences."""
    stuck = stuck.reshape(-1, 2)
    above = np.abs(recording.sums - 2 * recording.levels[stuck][0])
    places = np.flatnonzero(sound & (above >= np.quantile(above[sound], 0.9) / 2))  # dark counts are no guide
    for shot in np.flatnonzero(stuck.sum(1) == 1)[:_MOST_COMPLETED]:
        near = places[np.argsort(np.abs(places - shot))[:WINDOW]]
        middle = np.median(recording.sums[near]) / 2
        noise = np.std(recording.sums[near])
        implied = abs(recording.levels[shot][~stuck[shot]][0] - middle)
        is_sound = abs(recording.sums[shot] - 2 * middle) < 4 * noise
        is_usual = implied < 1.5 * np.abs(recording.levels[near] - middle).max()  # else it has dropped out too
        if is_sound or (is_usual and noise < np.std(recording.values[near])):
            rows = recording.kept[shot]
            measured = recording.readings.values[rows[~stuck[shot]]]
            usual = np.median(recording.readings.values[recording.kept[near]].sum(1), axis=0)
            yield Correction(rows=rows, rebuilt=np.where(stuck[shot, :, None], usual - measured, measured))
