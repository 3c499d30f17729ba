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
from codedlight.reconstruction.jots.alignment import BlockSums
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
    follows_motion = "motion" in corrections
    seeks_stuck_jots = "outliers" in corrections and layout.oversampling > 1
    readings: Counts | Series
    if layout.frames_per_image:
        if seeks_stuck_jots:  # all images share the operator, so they are found before the first
            findings += _leave_out_stuck_jots(next(_sums(run, frames, operator, follows_motion=False)).plain, operator)
        readings = Series(layout.images(frames), partial(_each_image, run, frames_per_image, operator, follows_motion))
    else:
        sums = next(_sums(run, frames, operator, follows_motion))
        if seeks_stuck_jots:
            findings += _leave_out_stuck_jots(sums.plain, operator)
        readings = sums.aligned(operator)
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


def _each_image(run: Run, frames: int, operator: Jots, follows_motion: bool) -> Iterator[Counts]:
    return map(partial(BlockSums.aligned, operator=operator), _sums(run, frames, operator, follows_motion))


def _sums(run: Run, frames: int, operator: Jots, follows_motion: bool) -> Iterator[BlockSums]:
    """Yield the sums of every so many frames, and then of any that are left."""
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
        yield BlockSums(pieces, count, ones_in, operator.reading_shape, follows_motion)
