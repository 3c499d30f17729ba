"""The corrections of a capture, fitted from its pairs and from the references at both ends of each block."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.corrections import outliers, response
from codedlight.calibration.corrections.correction import (
    CorrectedReadings,
    Correction,
    applied,
    drift_finding,
    inverted_polarity,
)
from codedlight.calibration.corrections.engine import Hypothesis, Proposer, corrected, corrected_once
from codedlight.calibration.corrections.inversion import folded
from codedlight.calibration.corrections.recording import Recording
from codedlight.calibration.corrections.references import References, blocks_by_colour
from codedlight.calibration.counting import Counting
from codedlight.calibration.detector import Memory
from codedlight.calibration.likelihood import MARGIN, TINY, excess_variance
from codedlight.calibration.pair_sums import FEWEST
from codedlight.corrections import CorrectionName, Corrections, Step
from codedlight.readings import OFF, ON, Meaning, ReadingTable, Values

_LEAST_DRIFT = 0.02  # of the light, to be worth a finding


def from_a_plain_detector(
    table: ReadingTable, readings: CorrectedReadings, memory: Memory | None, full_scale: float, allowed: Corrections
) -> tuple[ReadingTable, CorrectedReadings]:
    """Undo the detector's polarity and memory, and put the complements of inverted blocks beside their patterns."""
    evidence = _inversion_evidence(table, readings)
    if "polarity" in allowed and evidence > MARGIN:
        readings = replace(applied(inverted_polarity(full_scale), readings), steps=(Step("polarity", evidence),))
    if memory is not None and memory.carry_over.any():
        readings = applied(Correction(response=memory), readings)
    table = folded(replace(table, readings=readings.values))
    plain = CorrectedReadings.uncorrected(table.readings, readings.step)
    return table, replace(plain, findings=readings.findings, steps=readings.steps)


def _inversion_evidence(table: ReadingTable, readings: CorrectedReadings) -> float:
    """The nats by which all off reads more than all on. A pass with flipped mirrors is not asked."""
    straight = table.inverted == 0 if len(table.inverted) else True
    on, off = (readings.levels[(table.pattern == kind) & straight] for kind in (ON, OFF))
    neighbours = np.concatenate([on[::2] - on[1::2], off[::2] - off[1::2]])
    variance = (np.mean(neighbours**2) + readings.step**2 / 6) / len(on)
    return float(max(off.mean() - on.mean(), 0) ** 2 / variance / 2)


def correct_capture(
    readings: CorrectedReadings, table: ReadingTable, meaning: Meaning, allowed: Corrections, counting: Counting | None
) -> tuple[CorrectedReadings, dict[int, float]]:
    """Return the corrected readings, and for each colour the noise of a reading that its references show."""
    noises = {}
    is_film = len(table.repetition) > 0
    for colour, blocks in blocks_by_colour(table).items():
        own = np.flatnonzero((table.channel == colour) & (table.pattern >= OFF))
        recording = Recording(readings, table, own.reshape(-1, 2 if meaning == "pairs" else 1), meaning)
        if is_film:
            recording = recording.after(Correction(rejected=_of_another_moment(recording)))
        if meaning == "pairs" and len(recording.rows) >= FEWEST:
            by_sums: dict[Proposer, CorrectionName] = {response.bent: "nonlinearity", outliers.faulty_sums: "outliers"}
            if is_film:  # motion passes for a bend, so the capture has tested that beforehand
                by_sums = {outliers.faulty_sums_in_a_film: "outliers"}
            recording = corrected(recording, by_sums, allowed)
        references = [References.of(table.pattern[block], recording.readings.values[block]) for block in blocks]
        noises[colour] = float(np.sqrt(np.mean([each.noise**2 for each in references])))
        if counting:  # few counts are often alike, and the dark references hide the noise of the lit ones
            lit = counting.noise(float(np.mean([each.on for each in references])))
            noises[colour] = max(noises[colour], float(lit) / np.sqrt(readings.values.shape[1]))
        if meaning != "pairs":  # the difference of a pair has no offset
            zero = np.mean([_zero(each, meaning) for each in references], (0, 1))
            recording = recording.after(Correction(rows=recording.span, offset=zero))
        drift = partial(_drift_in_a_film if is_film else _drift, blocks, noises[colour])
        readings = corrected_once(recording, drift, "drift", allowed).readings
    return readings, noises


def _of_another_moment(recording: Recording) -> NDArray[np.intp]:
    """The rows that a video stream dropped and showed again later. All on is kept, as no image can do without it."""
    times_s = recording.table.times_s
    late = times_s > np.minimum.accumulate(times_s[::-1])[::-1]
    rows = recording.rows
    return rows[(late & (recording.table.pattern > 0))[rows].any(1)].ravel()


def _zero(references: References, meaning: Meaning) -> Values:
    """What a coefficient of zero reads, at the head and at the tail."""
    return (references.on + references.off) / 2 if meaning == "masks" else references.off


def _drift_in_a_film(blocks: list[slice], noise: float, recording: Recording) -> Iterator[Hypothesis]:
    """Motion changes the light, and that is no fault. Only readings without pairs need their zero to follow it."""
    if recording.meaning != "pairs":
        yield from (replace(each, finding=None) for each in _drift(blocks, noise, recording))


def _drift(blocks: list[slice], noise: float, recording: Recording) -> Iterator[Hypothesis]:
    """The references differ by more than their noise, so the light is taken to run straight from each to the next."""
    readings = recording.readings
    references = [References.of(recording.table.pattern[block], readings.values[block]) for block in blocks]
    lights = np.array([each.light for each in references])
    usual = lights.mean()
    least = max(noise, readings.step / 100)
    support = excess_variance(lights / least)
    # References that hardly stand above their own noise would add more error than they remove.
    slope = usual / (usual**2 + (30 * noise) ** 2 + TINY)
    counts = [block.stop - block.start for block in blocks]
    light = np.concatenate([each.along(each.light, count) for each, count in zip(references, counts, strict=True)])
    correction = Correction(rows=np.r_[tuple(blocks)], gain=np.clip(1 + slope * (light - usual), 0.1, 10)[:, None])
    if recording.meaning != "pairs":
        zeros = [_zero(each, recording.meaning) for each in references]
        offsets = [each.along(zero, count) for each, zero, count in zip(references, zeros, counts, strict=True)]
        correction = replace(correction, offset=np.concatenate(offsets))
        support = max(support, excess_variance(np.mean(zeros, 2) / (least / 2)))
    finding = None
    if np.ptp(lights) > _LEAST_DRIFT * abs(usual) + 15 * noise + 2 * readings.step:
        finding = drift_finding(lights)
    yield Hypothesis(finding, (correction,), support)
