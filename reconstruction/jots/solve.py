"""Chooses a solver for a binary sensor, and runs it on one image or on a series."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.reconstruction.arrays import like
from codedlight.reconstruction.jots import learned, ml, mlnet, sparse
from codedlight.reconstruction.jots.agreement import agreeing
from codedlight.reconstruction.jots.alignment import BlockSums
from codedlight.reconstruction.jots.counts import Counts, Readings, Series
from codedlight.reconstruction.jots.evidence import Evidence
from codedlight.reconstruction.jots.preview import tone_mapped
from codedlight.reconstruction.names import JOTS, SolverChoice, SolverName
from codedlight.reconstruction.operators.jot_counts import counted
from codedlight.reconstruction.operators.jots import Jots
from codedlight.reconstruction.result import Result
from codedlight.reconstruction.solve import Solver, on_best_device, require_finite, require_options

SOLVERS: dict[SolverName, Solver] = {
    "ml": ml.solve,
    "ista": sparse.ista,
    "fista": sparse.fista,
    "mlnet": mlnet.solve,
    "learned": learned.solve,
}
_ALIGNED = Finding(
    "motion",
    "corrected",
    "The scene moved, so its frames were aligned before summing. An image shows it halfway through its frames.",
)


def solve(
    readings: Readings, operator: Jots, solver: SolverChoice = "auto", together: bool = True, **options: object
) -> Result[Any]:
    """Reconstruct photons per jot and frame.

    Parameters
    ----------
    readings : bits of (frames, rows, columns), `Counts` or `Series`
        Bits of (images, frames, rows, columns) are a series too.
    together : bool
        Whether bits are summed along the scene's motion.
    **options
        For the solver: `iterations`, `mu` or `weights`.
    """
    name = JOTS.resolve(solver)
    require_options(name, SOLVERS[name], options)
    source = _counts(readings, operator, together)
    given = source.ones if isinstance(source, Counts) else ()
    if isinstance(readings, Tensor):
        given = readings
    return on_best_device(partial(_solve, source, operator, name, partial(SOLVERS[name], **options)), given)


@torch.no_grad()
def _solve(
    series: Counts | Series, operator: Jots, name: SolverName, method: Solver, device: torch.device
) -> Result[Any]:
    started = time.perf_counter()
    each = series.counts() if isinstance(series, Series) else iter([series])
    first = next(each)
    home = first.ones.device if isinstance(first.ones, Tensor) else None
    images = torch.zeros(series.length if isinstance(series, Series) else 1, *operator.shape, device=home)
    saturated = torch.zeros_like(images, dtype=torch.bool)
    dark = 0
    aligned = False
    for image, marks, counts in zip(images, saturated, chain([first], each), strict=True):
        aligned |= counts.aligned
        evidence = Evidence(counts, operator, device)
        if evidence.silent:
            dark += 1
            continue
        image.copy_(evidence.image(agreeing(evidence, method(evidence))))
        marks.copy_(evidence.saturated())
        require_finite(image, name, "ml")

    findings = (*_findings(dark, saturated), *([_ALIGNED] if aligned else []))
    if not isinstance(series, Series):
        images, saturated = images[0], saturated[0]
    return Result(
        like(images, first.ones),
        name,
        0.0,
        time.perf_counter() - started,
        findings,
        saturated=like(saturated, first.ones),
        preview=like(tone_mapped(images, saturated), first.ones),
        series=isinstance(series, Series),
    )


def _findings(dark_images: int, saturated: Tensor) -> Iterator[Finding]:
    if dark_images:
        where = f" in {dark_images} of {len(saturated)} images" if len(saturated) > 1 else ""
        remedy = "Give more light or more frames, or lower the thresholds."
        yield Finding("no-light", "doubtful", f"No jot fired{where}.", remedy)
    if saturated.any():
        seen = (
            f"{int(saturated.sum()):,} of {saturated.numel():,} pixels are saturated, and red in the preview: all "
            "their jots fired in every frame."
        )
        yield Finding("saturated", "doubtful", seen, "Give less light or more frames, or raise the thresholds.")


def _counts(readings: Readings, operator: Jots, aligned: bool) -> Counts | Series:
    """Sum bits. With four axes they are a `Series`."""
    if isinstance(readings, Counts | Series):
        return readings
    bits = readings if isinstance(readings, Tensor) else np.asarray(readings)
    if bits.ndim != 4:
        return _summed(bits, operator, aligned)
    if not len(bits):
        raise InputError("The series holds no image", "give bits of (images, frames, rows, columns)")
    return Series(len(bits), lambda: (_summed(frames, operator, aligned) for frames in bits))


def _summed(bits: Any, operator: Jots, aligned: bool) -> Counts:
    shape = operator.reading_shape
    is_stack = tuple(bits.shape[1:]) == shape and len(bits) > 1
    if not (aligned and is_stack):
        return counted(bits, shape)
    frames = bits.numpy(force=True) if isinstance(bits, Tensor) else bits
    sums = BlockSums([frames], len(frames), lambda part: np.asarray(counted(part, shape).ones), shape)
    counts = sums.aligned(operator)
    return replace(counts, ones=like(torch.as_tensor(counts.ones), bits))
