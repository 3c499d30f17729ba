"""Chooses a solver for a binary sensor, and runs it on one image or on a series."""

import time
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from codedlight.errors import CodedlightError, InputError
from codedlight.reconstruction.arrays import like
from codedlight.reconstruction.jots.agreement import agreeing
from codedlight.reconstruction.jots.counts import Counts, Readings, Series, counted
from codedlight.reconstruction.jots.evidence import Evidence
from codedlight.reconstruction.jots.preview import tone_mapped
from codedlight.reconstruction.operators.jots import Jots
from codedlight.reconstruction.solve import Result, Solver, choose, on_best_device


def solve(readings: Readings, operator: Jots, solver: str = "auto", **options: object) -> Result:
    """Reconstruct photons per jot and frame.

    Parameters
    ----------
    readings : bits of (frames, rows, columns), `Counts` or `Series`
        Bits of (images, frames, rows, columns) are a series too.
    **options
        For the solver: `iterations`, `mu` or `weights`.
    """
    name, method = choose(solver, options, jots=True)
    series = _series(readings, operator)
    source = series if isinstance(series, Series) else counted(series, operator.reading_shape)
    given = readings.ones if isinstance(readings, Counts) else () if isinstance(readings, Series) else readings
    return on_best_device(partial(_solve, source, operator, name, partial(method, **options)), given)


@torch.no_grad()
def _solve(series: Counts | Series, operator: Jots, name: str, method: Solver, device: torch.device) -> Result:
    started = time.perf_counter()
    each = series.counts() if isinstance(series, Series) else iter([series])
    first = next(each)
    home = first.ones.device if isinstance(first.ones, Tensor) else None
    images = torch.zeros(series.length if isinstance(series, Series) else 1, *operator.shape, device=home)
    saturated, dark = torch.zeros_like(images, dtype=torch.bool), 0
    for image, marks, counts in zip(images, saturated, chain([first], each), strict=True):
        evidence = Evidence(counts, operator, device)
        if evidence.silent:
            dark += 1
            continue
        image.copy_(evidence.image(agreeing(evidence, method(evidence))))
        marks.copy_(evidence.saturated())
        if not image.sum().isfinite():
            raise CodedlightError(f"The solver {name!r} diverged on these readings; try --solver ml.")

    notes = []
    if dark:
        where = f" in {dark} of {len(images)} images" if len(images) > 1 else ""
        notes.append(f"No jot fired{where}; give more light or more frames, or lower the thresholds.")
    if saturated.any():
        notes.append(
            f"{int(saturated.sum()):,} of {saturated.numel():,} pixels are saturated, and red in the preview: all "
            "their jots fired in every frame. Give less light or more frames, or raise the thresholds."
        )
    if not isinstance(series, Series):
        images, saturated = images[0], saturated[0]
    return Result(
        like(images, first.ones),
        name,
        0.0,
        time.perf_counter() - started,
        tuple(notes),
        saturated=like(saturated, first.ones),
        preview=like(tone_mapped(images, saturated), first.ones),
        series=isinstance(series, Series),
    )


def _series(readings: Readings, operator: Jots) -> Readings:
    """Turn bits with four axes into a `Series`, and leave anything else as it is."""
    if isinstance(readings, Counts | Series):
        return readings
    bits = readings if isinstance(readings, Tensor) else np.asarray(readings)
    if bits.ndim != 4:
        return bits
    if not len(bits):
        raise InputError("The series holds no image; give bits of (images, frames, rows, columns).")
    return Series(len(bits), lambda: (counted(frames, operator.reading_shape) for frames in bits))
