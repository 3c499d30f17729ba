"""Turns the run of a binary sensor into counts and the operator that explains them."""

from collections.abc import Iterator

import numpy as np

from codedlight.drivers.binary_sensor import count_ones
from codedlight.errors import InputError
from codedlight.pipeline.binary.layout import Layout
from codedlight.pipeline.camera import Posed
from codedlight.pipeline.storage.runs import Run
from codedlight.reconstruction.jots.counts import Counts, Series
from codedlight.reconstruction.operators.jots import Jots


def pose(run: Run, ratio: float | None) -> Posed:
    if ratio is not None:
        raise InputError("A binary sensor has no patterns to leave out; leave out --ratio.")
    layout, frames, notes = Layout.from_settings(run.header.settings), run.shape_of("readings")[0], []
    rows, columns = (side * layout.oversampling for side in layout.shape)
    if (rows, columns) != layout.jots:
        notes.append(f"Only the first {rows} x {columns} jots make whole pixels; the others are left out.")
    maps = {"thresholds": layout.thresholds}
    if calibration := run.header.calibration:
        maps = {name: calibration.arrays[name][:rows, :columns] for name in ("thresholds", "dark", "usable")}
    operator = Jots(layout.shape, layout.oversampling, psf_sigma=layout.psf_sigma, **maps)

    def counts() -> Iterator[Counts]:
        return _summed(run, layout.frames_per_image or frames, rows, columns)

    if not layout.frames_per_image:
        return Posed(next(counts()), operator, notes=tuple(notes))
    if rest := frames % layout.frames_per_image:
        notes.append(f"The last image has only {rest} of {layout.frames_per_image} frames, so it is noisier.")
    return Posed(Series(layout.images(frames), counts), operator, notes=tuple(notes))


def _summed(run: Run, frames: int, rows: int, columns: int) -> Iterator[Counts]:
    """Yield the counts of every so many frames, and then of any that are left."""
    ones, taken = np.zeros((rows, columns), np.int64), 0
    for piece in run.stream("readings"):
        for part in np.split(piece, range(frames - taken, len(piece), frames)):
            ones += count_ones(part[:, :rows], columns)
            taken += len(part)
            if taken == frames:
                yield Counts(ones, taken)
                ones, taken = np.zeros_like(ones), 0
    if taken:
        yield Counts(ones, taken)
