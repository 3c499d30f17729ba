"""Hypotheses in which single readings are not what the light gave: dropouts, spikes and markers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.calibration.corrections.correction import Correction
from codedlight.calibration.corrections.engine import Hypothesis
from codedlight.calibration.corrections.plausibility import is_led_by_all_on
from codedlight.calibration.corrections.recording import Recording
from codedlight.calibration.corrections.trial import SIGNED, Trial
from codedlight.calibration.edges import edge_shares
from codedlight.calibration.level import WINDOW, running_median
from codedlight.calibration.likelihood import MARGIN, TINY, outlier_cost, robust_scale
from codedlight.calibration.pair_sums import moving_sum_errors, sum_errors, unpaired_evidence
from codedlight.calibration.scenes import highlights
from codedlight.findings import Finding
from codedlight.readings import Values

_OUTSTANDING = 5.0  # standard deviations
_BEYOND_ANY_SCENE = 20.0  # times the other readings
_OVERLOAD = 1e30  # instruments send about 9.9e37
_COARSE = 1 / 8  # edges for each pixel
_REMEDY = "Look at them in the report, and take them again if the image shows their patterns."


def faulty_sums(recording: Recording) -> Iterator[Hypothesis]:
    """A pair whose sum is far from its neighbours' has a dropout or a spike."""
    errors, support = sum_errors(recording.sums, recording.uniform, recording.floor)
    faulty = errors != 0
    if faulty.any() and recording.has_image:  # the sums of neighbours differ where their patterns do
        unexplained = recording.unexplained_sums(recording.places)
        faulty &= np.abs(unexplained - running_median(unexplained)) > np.abs(errors) / 2
    if not faulty.any():
        return
    yield _of_faulty_pairs(recording, errors, faulty, support)


def faulty_sums_in_a_film(recording: Recording) -> Iterator[Hypothesis]:
    """A pair with a cut between its halves is left out too, though that is no fault."""
    errors, jumps = moving_sum_errors(recording.sums, recording.uniform, recording.floor)
    if errors.any():
        yield _of_faulty_pairs(recording, errors, errors != 0, SIGNED)
    elif (straddling := _spoiled(recording, jumps, jumps != 0)).any():
        yield Hypothesis(None, (Correction(rejected=recording.kept[straddling].ravel()),), SIGNED)


def _spoiled(recording: Recording, errors: Values, faulty: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A coefficient that is larger than its error is still better than none."""
    sizes = np.abs(np.diff(recording.levels)[:, 0])
    usual = _usual_size(sizes, faulty)
    return faulty & ((sizes < 2 * np.abs(errors)) & (2 * usual < np.abs(errors)) | (sizes < 5 * recording.noise))


def _of_faulty_pairs(recording: Recording, errors: Values, faulty: NDArray[np.bool_], support: float) -> Hypothesis:
    spoiled = _spoiled(recording, errors, faulty)
    if spoiled.any():
        return leaving_out(recording, spoiled, "a dropout or a spike", support)
    named = recording.numbered(recording.kept[faulty])
    seen = f"{named} do not add up as pairs should, but are too large to leave out."
    return Hypothesis(Finding("faulty-pairs", "doubtful", seen, _REMEDY), (), support)


def faulty_all_on(recording: Recording) -> Iterator[Hypothesis]:
    """The first reading of a log is often spoiled. Then one half of its pair is on the wrong side of the others."""
    if not recording.uniform.any():
        return
    shot = int(recording.uniform.argmax())
    rows = recording.kept[shot]
    near = np.flatnonzero(~recording.uniform)[max(0, shot - WINDOW) :][: 2 * WINDOW]
    usual = np.median(recording.readings.values[recording.kept[near]].sum(1), axis=0)
    reach = (recording.levels[shot] - usual.mean() / 2) * recording.table.sign[rows]
    is_absurd = np.abs(reach).max() > _BEYOND_ANY_SCENE * max(np.abs(reach).min(), abs(usual.mean()) / 2)
    lacks_light = recording.sums[shot] < 0.75 * usual.mean()  # more than the other pairs have is no fault
    if not (is_absurd or (lacks_light and np.count_nonzero(reach < 0) == 1)):
        return
    bad = int(np.abs(reach).argmax() if is_absurd else reach.argmin())
    change = Correction(rows=rows[[bad]], rebuilt=usual - recording.readings.values[rows[1 - bad]])
    seen = f"{recording.numbered(rows[[bad]])} cannot be right for all on or all off, and was rebuilt from the sums."
    evidence = SIGNED if is_absurd else Trial(recording, change).light_gain(0.0)
    yield Hypothesis(Finding("rejected-readings", "corrected", seen), (change,), evidence)


def markers(recording: Recording) -> Iterator[Hypothesis]:
    """In a scan any reading may be bright, but none is far darker than black, or beyond what a detector holds."""
    levels = recording.sums
    is_marker = np.abs(levels) > _OVERLOAD
    darkest, brightest = np.quantile(levels[~is_marker], [0.1, 1]) if not is_marker.all() else (0, 0)
    is_marker |= levels < min(darkest, 0) - 3 * (brightest - min(darkest, 0))
    if is_marker.any():
        yield leaving_out(recording, is_marker, "they look like markers of no reading", SIGNED)


def not_pairs(recording: Recording) -> Iterator[Hypothesis]:
    errors = recording.unexplained_sums(recording.places)
    usual = ~recording.uniform
    evidence = unpaired_evidence((errors - running_median(errors))[usual], np.diff(recording.levels)[usual, 0])
    seen = "The readings do not add up as pairs do, so the image is doubtful."
    remedy = "Check that each pattern is followed by its complement."
    yield Hypothesis(Finding("not-pairs", "doubtful", seen, remedy), (), evidence)


def faulty_readings(recording: Recording) -> Iterator[Hypothesis]:
    """Without pairs only the image can tell a faulty reading from a large coefficient.

    Unless the patterns look like noise, the reading may be a grating. Then only negative light speaks against it.
    """
    projection = recording.projection
    # Bright points are in every reading, and hide a faulty one. They are cut out of the image first.
    image = projection.image(recording.coefficients)
    rest = projection.coefficients(image - highlights(image))
    sizes = np.abs(rest - np.median(rest))[recording.pattern] / max(robust_scale(rest), recording.floor)
    sizes[recording.uniform] = 0
    largest = np.argsort(-sizes)[: max(WINDOW, len(sizes) // 5) + 1]
    gaps = sizes[largest[:-1]] / (sizes[largest[1:]] + 1)
    for last in np.argsort(-gaps)[:2]:
        if sizes[largest[last]] < _OUTSTANDING or gaps[last] < 1:
            continue
        chosen = np.isin(np.arange(len(sizes)), largest[: last + 1])
        price = float(outlier_cost(sizes[largest[last]], len(sizes))) * (last + 1)
        plain = leaving_out(recording, chosen, "a dropout, a spike or a marker of no reading", 0.0)
        most_from_scene = np.inf if projection.is_scrambled else price - np.log(last + 1)
        trial = Trial(recording, *plain.changes)
        judged = trial.hypothesis(plain.finding, -price, most_from_scene)
        if recording.meaning == "masks" and _outshine_all_on(trial, chosen):
            judged = replace(judged, evidence=max(judged.evidence, SIGNED))
        if judged.evidence > MARGIN:
            yield replace(judged, caution=plain.caution + _caution(recording, chosen), doubt=plain.doubt)


def _outshine_all_on(trial: Trial, chosen: NDArray[np.bool_]) -> bool:
    """No mask passes more light than all on, or less than none."""
    before = trial.before
    if not is_led_by_all_on(before.projection, trial.after.coefficients):
        return False
    sizes = np.abs(before.values - np.median(before.values))
    all_on = sizes[before.uniform].max()
    return bool(sizes[chosen].min() > 1.5 * all_on + min(_OUTSTANDING * before.noise, all_on))


def _caution(recording: Recording, chosen: NDArray[np.bool_]) -> float:
    """The few large coefficients of a signed scene are scattered among the stripes and the coarse patterns."""
    values = recording.values - np.median(recording.values)
    heights = (np.abs(values) / (_usual_size(values, chosen | recording.uniform) + TINY))[chosen]
    shares = edge_shares(recording.projection.patterns)[:, recording.pattern[chosen]]
    is_simple = (shares.min(0) == 0) | (shares.max(0) < _COARSE)
    beyond_any_scene = np.abs(values[chosen]).min() > _BEYOND_ANY_SCENE * np.abs(values[~chosen]).max()
    may_be_signal = np.median(heights) < _OUTSTANDING or (is_simple.mean() >= 0.5 and not beyond_any_scene)
    return np.inf if may_be_signal else 0.0


def _usual_size(coefficients: Values, faulty: NDArray[np.bool_]) -> Values:
    """The RMS of the sound coefficients around each, which is about the error of leaving it out."""
    squares = scipy.ndimage.uniform_filter1d(np.where(faulty, 0, coefficients**2), 2 * WINDOW + 1)
    return np.sqrt(squares.clip(0))


def leaving_out(recording: Recording, shots: NDArray[np.bool_], cause: str, support: float) -> Hypothesis:
    rows = recording.kept[shots].ravel()
    named = recording.numbered(rows)
    seen = f"{named} {'were' if len(rows) > 1 else 'was'} left out of the fit: {cause}."
    return Hypothesis(
        Finding("rejected-readings", "corrected", seen),
        (Correction(rejected=rows),),
        support,
        caution=np.inf if recording.meaning == "values" else 0.0,  # signed values are taken as given
        doubt=Finding("faulty-readings", "doubtful", f"{named} may be faulty: {cause}.", _REMEDY),
    )
