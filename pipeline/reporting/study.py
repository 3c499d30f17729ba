"""Reconstructs a run with several solvers at several ratios, and tests each on readings that it was not given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.patterns import BlockPatterns, RasterPatterns
from codedlight.pipeline.camera import Posed, Progress
from codedlight.pipeline.imaging.reconstruct import pose, reconstruct
from codedlight.pipeline.reporting import held_out
from codedlight.pipeline.storage.images import viewed
from codedlight.pipeline.storage.runs import Run
from codedlight.reconstruction.jots.counts import Series
from codedlight.reconstruction.names import require_solver
from codedlight.reconstruction.operators import Jots
from codedlight.reconstruction.validation import HeldOutTest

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
    patterns, cases = run.header.patterns, [_Case(whole, "All readings")]
    if ratios or not (patterns is None or isinstance(patterns, RasterPatterns)):  # a short scan is a part of the field
        cases = _pattern_cases(run, whole, ratios, shares)
    elif (
        isinstance(whole.operator, Jots) and np.prod(whole.operator.reading_shape) * held_out.SHARE >= _LEAST_KEPT_BACK
    ):
        trial = held_out.random_jots(whole)
        cases.append(_Case(trial.given, "Nine tenths of the jots", False, trial, "a random tenth"))
    test = None if isinstance(whole.operator, Jots) else HeldOutTest(whole.readings, whole.operator, whole.noise)
    tested = test is not None and test.possible

    total = (len(cases) + tested) * len(solvers)
    found, steps = Study([], []), iter(range(1, total + 1))

    def step() -> None:
        progress(next(steps), total)

    for case in cases:
        cells, errors = _solved(case, solvers, run, step)
        if case.shown:
            found.grid.append((case.label, cells))
        if errors and case.trial is not None:
            noise = case.trial.noise and case.trial.noise / case.trial.featureless
            found.predictions.append(_prediction(case.label, case.kept_back, errors, noise))
    if test is not None and tested:
        found.predictions.append(_default_test(test, solvers, step))
    return found


def _prediction(given: str, kept_back: str, errors: dict[str, float], noise: float | None) -> Prediction:
    believable = noise and noise <= 1.05 * min(errors.values())  # no image can beat the true noise
    return Prediction(given, kept_back, errors, noise if believable else None)


def _default_test(test: HeldOutTest, solvers: Sequence[str], step: Callable[[], object]) -> Prediction:
    """Put each solver to the test that every reconstruction of a run gets."""
    errors = {}
    for solver in solvers:
        errors[require_solver(solver)[0]] = test.error_of(solver)
        step()
    return _prediction("Seven eighths", "a random eighth", errors, test.noise)


def _pattern_cases(run: Run, whole: Posed, ratios: Sequence[float] | None, shares: Sequence[float]) -> list[_Case]:
    """Below the run's ratio the later patterns are kept back anyway. At it, the last tenth is."""
    if (patterns := run.header.patterns) is None:
        raise InputError(f"{run.path} was taken without patterns, so it has no ratio; leave --ratio out.")
    axis = int(isinstance(patterns, BlockPatterns))
    taken = whole.readings.shape[axis]
    shown = ratios or [max(1, round(share * taken)) / patterns.pixels for share in shares]
    cases = {taken: _Case(whole, f"Ratio {taken / patterns.pixels:.3g}")}
    for ratio in (*shown, round((1 - held_out.SHARE) * taken) / patterns.pixels):
        given = pose(run, ratio)
        count, enough = given.readings.shape[axis], whole.readings.size - given.readings.size >= _LEAST_KEPT_BACK
        if count not in cases and (enough or ratio in shown):
            trial = held_out.later_patterns(whole, given, axis) if enough else None
            kept_back = f"the last {taken - count:,} of {taken:,} patterns"
            cases[count] = _Case(given, f"Ratio {ratio:.3g}", ratio in shown, trial, kept_back)
    return [cases[count] for count in sorted(cases, reverse=True)]


def _solved(
    case: _Case, solvers: Sequence[str], run: Run, step: Callable[[], object]
) -> tuple[list[Cell], dict[str, float]]:
    posed, cells, errors = case.posed, [], {}
    for solver in solvers:
        result = reconstruct(posed.readings, posed.operator, solver, noise=posed.noise)
        preview = None if result.preview is None else viewed(result.preview, run.header.view.unbalanced)
        cells.append(Cell(result.solver, posed.finish(result.image), preview))
        if case.trial is not None and case.trial.featureless > 0:
            errors[result.solver] = case.trial.error(result.image) / case.trial.featureless
        step()
    return cells, errors


def _first_image(posed: Posed) -> Posed:
    if isinstance(posed.readings, Series):
        return replace(posed, readings=next(posed.readings.counts()))
    return posed
