"""Reconstructs a run with several solvers at several ratios, and tests each on readings that it was not given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns import BlockPatterns, pattern_count
from codedlight.pipeline import report_held_out as held_out
from codedlight.pipeline.camera import Posed, Progress
from codedlight.pipeline.images import viewed
from codedlight.pipeline.reconstruct import pose, reconstruct
from codedlight.pipeline.runs import Run
from codedlight.reconstruction.jots.counts import Series

_LEAST_KEPT_BACK = 16  # readings


@dataclass(frozen=True)
class Cell:
    """One solver's image, and its own preview if it has one."""

    solver: str
    image: NDArray[Any]
    preview: NDArray[Any] | None


@dataclass(frozen=True)
class Prediction:
    """Each solver's error on readings that were kept back, and the noise, over the error of a featureless image."""

    given: str
    kept_back: str
    errors: dict[str, float]
    noise: float | None


@dataclass(frozen=True)
class Study:
    """`grid` has a label and a cell of each solver for each ratio. Both lists start with the most readings."""

    grid: list[tuple[str, list[Cell]]]
    predictions: list[Prediction]


@dataclass(frozen=True)
class _Case:
    posed: Posed
    label: str
    shown: bool = True
    trial: held_out.Trial | None = None
    kept_back: str = ""


def study(
    run: Run, solvers: Sequence[str], ratios: Sequence[float] | None, shares: Sequence[float], progress: Progress
) -> Study:
    """The grid has all the readings and `ratios`, or else `shares` of the run's own ratio. Of a series, the first."""
    whole = _first_image(pose(run))
    cases = [_Case(whole, "All readings")]
    if run.header.patterns is not None:
        cases = _pattern_cases(run, whole, ratios, shares)
    else:
        for ratio in ratios or ():
            pose(run, ratio)  # the camera says why it has no ratio
        if np.prod(whole.operator.reading_shape) * held_out.SHARE >= _LEAST_KEPT_BACK:
            trial, what = held_out.random_readings(whole), "jots" if run.header.camera == "binary" else "measurements"
            cases.append(_Case(trial.given, f"{1 - held_out.SHARE:.0%}", False, trial, f"a random tenth of the {what}"))

    found, steps = Study([], []), iter(range(1, len(cases) * len(solvers) + 1))
    for case in cases:
        cells, errors = _solved(case, solvers, run, lambda: progress(next(steps), len(cases) * len(solvers)))
        if case.shown:
            found.grid.append((case.label, cells))
        if errors and (trial_made := case.trial) is not None:
            noise = trial_made.noise and trial_made.noise / trial_made.featureless
            found.predictions.append(Prediction(case.label, case.kept_back, errors, noise))
    return found


def _pattern_cases(run: Run, whole: Posed, ratios: Sequence[float] | None, shares: Sequence[float]) -> list[_Case]:
    """Below the run's ratio the later patterns are kept back anyway. At it, the last tenth is."""
    assert run.header.patterns is not None
    pixels, axis = run.header.patterns.pixels, int(isinstance(run.header.patterns, BlockPatterns))
    taken = whole.readings.shape[axis]
    shown = {max(1, round(share * taken)) for share in shares}
    if ratios is not None:
        shown = {pattern_count(ratio, pixels, taken) for ratio in ratios}
    cases = [_Case(whole, f"Ratio {taken / pixels:.3g}")]
    for count in sorted((shown | {round((1 - held_out.SHARE) * taken)}) - {taken}, reverse=True):
        given = _first_image(pose(run, count / pixels))
        enough = whole.readings.size - given.readings.size >= _LEAST_KEPT_BACK
        trial = held_out.later_patterns(whole, given, axis) if enough else None
        kept_back = f"the last {taken - count:,} of {taken:,} patterns"
        cases.append(_Case(given, f"Ratio {count / pixels:.3g}", count in shown, trial, kept_back))
    return [case for case in cases if case.shown or case.trial]


def _solved(
    case: _Case, solvers: Sequence[str], run: Run, step: Callable[[], object]
) -> tuple[list[Cell], dict[str, float]]:
    posed, unbalanced = case.posed, run.header.view.model_copy(update={"white_balance": None})
    cells, errors = [], {}
    for solver in solvers:
        result = reconstruct(posed.readings, posed.operator, solver, noise=posed.noise)
        preview = None if result.preview is None else viewed(result.preview, unbalanced)
        cells.append(Cell(result.solver, posed.finish(result.image), preview))
        if case.trial is not None and case.trial.featureless > 0:
            errors[result.solver] = case.trial.error(result.image) / case.trial.featureless
        step()
    return cells, errors


def _first_image(posed: Posed) -> Posed:
    if isinstance(posed.readings, Series):
        return replace(posed, readings=next(posed.readings.counts()))
    if np.ndim(posed.readings) > len(posed.operator.reading_shape):
        return replace(posed, readings=posed.readings[0])
    return posed
