"""Turns the run of a binary sensor into counts and the operator that explains them."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras.binary.layout import SensorLayout
from codedlight.cameras.binary.stuck_jots import stuck_jots
from codedlight.corrections import Corrections
from codedlight.drivers.binary_sensor import Packed, count_ones
from codedlight.findings import Finding
from codedlight.formats import Calibration, Run
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.jots.alignment import merged
from codedlight.reconstruction.jots.counts import Counts, Series
from codedlight.reconstruction.operators import Jots


def pose(run: Run, corrections: Corrections) -> InverseProblem:
    layout = SensorLayout.of(run.header)
    operator = jots_operator(layout, run.header.calibration)
    frames = run.shape_of("readings")[0]
    frames_per_image = layout.frames_per_image or frames
    rows, columns = operator.reading_shape
    findings = []
    if (rows, columns) != layout.jots:
        seen = f"Only the first {rows} x {columns} jots make whole pixels; the others are left out."
        findings.append(Finding("partial-pixels", "corrected", seen))
    if frames % frames_per_image:
        seen = f"The last image has only {frames % frames_per_image} of {frames_per_image} frames, so it is noisier."
        findings.append(Finding("short-last-image", "doubtful", seen, "Leave it out, if all must be alike."))
    if "outliers" in corrections and layout.oversampling > 1:
        findings += _leave_out_stuck_jots(next(_summed(run, frames, operator, aligned=False)), operator)
    counts = partial(_summed, run, frames_per_image, operator, "motion" in corrections)
    readings = Series(layout.images(frames), counts) if layout.frames_per_image else next(counts())
    return InverseProblem(readings, operator, findings=tuple(findings))


def jots_operator(layout: SensorLayout, calibration: Calibration | None) -> Jots:
    maps = {"thresholds": layout.tile}
    if calibration:
        rows, columns = (side * layout.oversampling for side in layout.shape)
        maps = {name: calibration.arrays[name][:rows, :columns] for name in ("thresholds", "dark", "usable")}
    return Jots(layout.shape, layout.oversampling, psf_sigma=layout.psf_sigma, **maps)


def _leave_out_stuck_jots(counts: Counts, operator: Jots) -> list[Finding]:
    stuck = stuck_jots(counts, operator)
    if not stuck.any():
        return []
    operator.leave_out(stuck)
    seen = f"{stuck.sum():,} of {stuck.size:,} jots never or always fire, against all around them, and were left out."
    return [Finding("stuck-jots", "corrected", seen, "Some can remain as dots; `codedlight calibrate` finds them all.")]


def _summed(run: Run, frames: int, operator: Jots, aligned: bool) -> Iterator[Counts]:
    """Yield the counts of every so many frames, and then of any that are left."""
    rows, columns = operator.reading_shape
    total = run.shape_of("readings")[0]

    def ones_in(packed: Packed) -> NDArray[np.int64]:
        return count_ones(packed[:, :rows], columns)

    def parts() -> Iterator[tuple[int, Packed]]:
        first = 0
        for piece in run.stream("readings"):
            for part in np.split(piece, range(frames - first % frames, len(piece), frames)):
                yield first // frames, part
                first += len(part)

    for image, group in groupby(parts(), itemgetter(0)):
        pieces = map(itemgetter(1), group)
        count = min(frames, total - image * frames)
        yield merged(pieces, count, ones_in, operator) if aligned else Counts(sum(map(ones_in, pieces)), count)
