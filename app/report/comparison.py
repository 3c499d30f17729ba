"""Reconstructs a run with several solvers at several ratios, and tests each on readings that it was not given."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from codedlight.app.facts import patterns_taken
from codedlight.corrections import Corrections
from codedlight.errors import InputError
from codedlight.formats import Run
from codedlight.pipeline.reconstruct import pose, presented
from codedlight.progress import Progress, quietly
from codedlight.reconstruction import trials
from codedlight.reconstruction.arrays import Array
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.jots.counts import Counts
from codedlight.reconstruction.names import LINEAR, SolverChoice, own_solver
from codedlight.reconstruction.operators import LinearOperator
from codedlight.reconstruction.result import Result
from codedlight.reconstruction.validation import HeldOutTest

_LEAST_KEPT_BACK = 16  # readings


@dataclass(frozen=True)
class Prediction:
    """Each solver's error on readings that were kept back, and the noise, over the error of an even grey image.

    `kept_back` says which readings those are, and `short` does so for a chart.
    """

    kept_back: str
    short: str
    errors: dict[str, float]
    noise: float | None

    @property
    def believable_noise(self) -> float | None:
        """No image can beat the true noise."""
        return self.noise if self.noise and self.noise <= 1.05 * min(self.errors.values()) else None


class Row(NamedTuple):
    """Each solver's result from the readings that `label` names. `readings` says more of them."""

    label: str
    readings: str
    results: list[Result]


@dataclass(frozen=True)
class Comparison:
    """`grid` has a row for each ratio. Both lists start with the most readings."""

    grid: list[Row]
    predictions: list[Prediction]


@dataclass(frozen=True)
class _Case:
    problem: InverseProblem
    label: str = ""  # of its row in the grid, if it has one
    readings: str = ""
    trial: trials.Trial | None = None
    kept_back: str = ""
    short: str = ""


def compare(
    run: Run,
    whole: InverseProblem,
    corrections: Corrections,
    solvers: Sequence[SolverChoice],
    ratios: Sequence[float] | None,
    shares: Sequence[float],
    progress: Progress,
    solution: Result | None = None,
) -> Comparison:
    """The grid has the `whole` problem, and then `ratios` or else `shares` of the run's own ratio.

    `solution` is what one solver has already made of `whole`.
    """
    patterns = run.header.patterns
    cases = [_Case(whole, "All readings")]
    if ratios or (patterns is not None and patterns.starts_coarse):
        cases = _pattern_cases(run, whole, corrections, ratios, shares)
    return _compared(run, whole, cases, solvers, progress, solution)


def solved_and_tested(run: Run, problem: InverseProblem, solvers: Sequence[SolverChoice]) -> Comparison:
    """The grid has only this `problem` of the run. If it can be tested, that is on a random part of its readings."""
    return _compared(run, problem, [_Case(problem, "All readings")], solvers, quietly)


def _compared(
    run: Run,
    whole: InverseProblem,
    cases: list[_Case],
    solvers: Sequence[SolverChoice],
    progress: Progress,
    solution: Result | None = None,
) -> Comparison:
    test = None
    if isinstance(whole.operator, LinearOperator):
        test = HeldOutTest(cast(Array, whole.readings), whole.operator, whole.noise)
    elif math.prod(whole.operator.reading_shape) * trials.SHARE >= _LEAST_KEPT_BACK:
        trial = trials.random_jots(whole.operator, cast(Counts, whole.readings))
        cases.append(
            _Case(
                trial.given,
                trial=trial,
                kept_back="A random tenth of the jots (pixels of one bit)",
                short="random tenth",
            )
        )
    tests = [test] if test is not None and test.possible else []

    total = (len(cases) + len(tests)) * len(solvers)
    steps = itertools.count(1)
    found = Comparison([], [])
    for case in cases:
        results = []
        for solver in solvers:
            known = solution if solution and case.problem is whole and solver == solution.solver else None
            results.append(known or case.problem.solve(solver))
            progress(next(steps), total)
        if case.label:
            images = [presented(each, case.problem, run.header.view) for each in results]
            found.grid.append(Row(case.label, case.readings, images))
        if case.trial is not None and case.trial.featureless > 0:
            unit = case.trial.featureless
            errors: dict[str, float] = {each.solver: case.trial.error(each.image) / unit for each in results}
            found.predictions.append(Prediction(case.kept_back, case.short, errors, (case.trial.noise or 0) / unit))
    for test in tests:  # the one that every reconstruction of a run gets
        errors = {}
        for solver in solvers:
            own = own_solver(solver)
            errors[own.name if own else LINEAR.resolve(solver)] = test.error_of(solver)
            progress(next(steps), total)
        found.predictions.append(Prediction("A random eighth of the measurements", "random eighth", errors, test.noise))
    return found


def _pattern_cases(
    run: Run, whole: InverseProblem, corrections: Corrections, ratios: Sequence[float] | None, shares: Sequence[float]
) -> list[_Case]:
    """Below the run's ratio the later patterns are kept back anyway. At it, the last tenth is."""
    if run.header.patterns is None:
        raise InputError(f"{run.path} was taken without patterns, so it has no ratio", "leave out `ratios=`")
    pixels = run.header.patterns.pixels
    readings = np.asarray(whole.readings)
    taken = readings.shape[whole.pattern_axis]
    shown = ratios or [max(1, round(share * taken)) / pixels for share in shares]
    recorded = patterns_taken(run)
    cases = {taken: _Case(whole, f"Ratio {recorded / pixels:.3g}", _which_patterns("all", recorded, taken))}
    for ratio in (*shown, round((1 - trials.SHARE) * taken) / pixels):
        given = pose(run, ratio, corrections)
        count = np.asarray(given.readings).shape[whole.pattern_axis]
        enough = (taken - count) * (readings.size // taken) >= _LEAST_KEPT_BACK
        if count not in cases and (enough or ratio in shown):
            trial = trials.later_patterns(whole, given) if enough else None
            label = f"Ratio {ratio:.3g}" if ratio in shown else ""
            which = _which_patterns("the first", round(ratio * pixels), count)
            kept_back = (
                f"The last {taken - count:,} of {taken:,} {'usable patterns' if taken < recorded else 'patterns'}"
            )
            cases[count] = _Case(given, label, which, trial, kept_back, f"last {taken - count:,}")
    return [cases[count] for count in sorted(cases, reverse=True)]


def _which_patterns(which: str, recorded: int, usable: int) -> str:
    left_out = f", less {recorded - usable:,} that could not be used" if usable < recorded else ""
    return f"{which} {recorded:,} patterns{left_out}"
