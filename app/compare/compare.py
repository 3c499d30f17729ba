"""Reconstructs several runs with several solvers at several ratios, and scores every image."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.app.compare.metrics import ReferenceSource, reference_picture
from codedlight.app.compare.row import Row
from codedlight.app.compare.settings import differing_settings, in_order
from codedlight.app.compare.table import ScoreTable
from codedlight.app.facts import patterns_taken
from codedlight.app.report.analysis import usual_solvers
from codedlight.app.report.comparison import solved_and_tested
from codedlight.app.report.reference import mismatch, registered
from codedlight.cameras.registry import camera_kind
from codedlight.corrections import CorrectionChoice, Corrections, chosen
from codedlight.errors import InputError
from codedlight.formats import CalibrationSource, Run, RunSource, as_calibration
from codedlight.formats.parts import one_frame
from codedlight.formats.run_folders import runs_in
from codedlight.pipeline.reconstruct import pose
from codedlight.progress import Progress, quietly
from codedlight.reconstruction.names import SolverChoice, distinct_solvers
from codedlight.reconstruction.operators import LinearOperator

_LONG_S = 10  # beside which the time to load a solver does not count


def compare(
    runs: RunSource | Iterable[RunSource],
    solvers: SolverChoice | Iterable[SolverChoice] | Mapping[str, SolverChoice] | None = None,
    ratios: Iterable[float] | None = None,
    reference: ReferenceSource | None = None,
    *,
    calibration: CalibrationSource = None,
    corrections: CorrectionChoice = "all",
    progress: Progress = quietly,
) -> ScoreTable:
    """Return a table with a row for each run, ratio and solver. It saves itself as CSV or JSON, and draws figures.

    Parameters
    ----------
    runs : Run, path, or several
        A folder, such as a sweep's, stands for its runs. One that gives no image gets a row that says why.
    solvers : sequence or mapping, optional
        Names, and your own functions or torch modules. A mapping gives yours their names. By default, the report's.
    ratios : sequence of float, optional
        Use only the first ``ratio * pixels`` patterns, of each run that has so many. A run that has none of these
        ratios is used whole, as every run is by default.
    reference : path or array, optional
        A picture of the same field, for PSNR and SSIM. A simulated run brings its own. One that matches no run
        raises `InputError`.
    calibration : Calibration or path, optional
        In place of the runs' own.
    corrections : str or sequence of str
        Those that may be applied: ``all``, ``none`` for the readings as recorded, or some by name.
    progress : callable
        Is given the runs done and the runs in all.
    """
    calibration = as_calibration(calibration)
    opened = [one_frame(run.calibrated(calibration), 0) for run in _opened(runs)]
    named = distinct_solvers([solvers] if isinstance(solvers, str) or callable(solvers) else solvers or ())
    for run, solver in itertools.product(opened, named):
        camera_kind(run.header.camera).solvers.require(solver)
    wanted = None if ratios is None else sorted(set(np.ravel(ratios if np.isscalar(ratios) else list(ratios)).tolist()))
    for ratio in wanted or ():
        if not any(_pattern_count(run, ratio) for run in opened):
            raise InputError(f"No run has the patterns for a ratio of {ratio:g}", "choose `ratios=` within their own")
    scorer = _Scorer(named, wanted, None if reference is None else reference_picture(reference), chosen(corrections))

    names = [run.path.name for run in opened]
    if len(set(names)) < len(names):
        names = [str(run.path) for run in opened]
    rows: list[Row] = []
    progress(0, len(opened))
    for number, settings in enumerate(differing_settings([run.header for run in opened])):
        rows += scorer.rows(opened[number], Row(names[number], settings))
        progress(number + 1, len(opened))
    if not any(row.result for row in rows):
        raise InputError(f"No run gives an image. {rows[0].run}: {rows[0].findings[-1]}")
    if reference is not None and not any(row.registration for row in rows):
        raise InputError(str(next(row for row in rows if row.result).findings[-1]), code="wrong-reference")
    return ScoreTable(tuple(rows))


def _opened(sources: RunSource | Iterable[RunSource]) -> list[Run]:
    """The runs of a folder are put in the order of their settings."""
    runs: list[Run] = []
    for source in [sources] if isinstance(sources, Run | str | Path) else sources:
        found = [source] if isinstance(source, Run) else [Run.open(path) for path in runs_in([source])]
        keys = [list(map(in_order, each.values())) for each in differing_settings([run.header for run in found])]
        runs += [found[number] for number in sorted(range(len(found)), key=keys.__getitem__)]
    if not runs:
        raise InputError("There is no run to compare", "give run files, or a folder of them")
    return runs


class _Scorer:
    """Makes the rows of one run after another."""

    def __init__(
        self,
        solvers: Sequence[SolverChoice],
        ratios: Sequence[float] | None,
        reference: NDArray[Any] | None,
        corrections: Corrections,
    ) -> None:
        self._solvers = solvers
        self._ratios = ratios
        self._reference = reference
        self._corrections = corrections
        self._loaded: set[tuple[str, str]] = set()

    def rows(self, run: Run, blank: Row) -> list[Row]:
        """All images of a run share one registration, the surest, so that no solver gains by a shift of its own."""
        rows = list(self._solved(run, blank))
        most = max(row.patterns or 0 for row in rows)
        images = [row.result.image for row in rows if row.result and (row.patterns or 0) == most]
        fits = [found for image in images if (found := registered(image, self._reference, run.header))]
        if not fits:
            return rows
        best = max(fits, key=lambda found: (found.matches, found.correlation))
        if not best.matches:
            return [replace(row, findings=(*row.findings, mismatch(best))) for row in rows]
        for number, row in enumerate(rows):
            if row.result:
                psnr_db, ssim = best.scores(row.result.image)
                rows[number] = replace(row, psnr_db=psnr_db, ssim=ssim, registration=best)
        return rows

    def _solved(self, run: Run, blank: Row) -> Iterator[Row]:
        run = run.keeping_fits()  # every ratio has the same corrections
        reached: list[float | None] = [ratio for ratio in self._ratios or () if _pattern_count(run, ratio)]
        for ratio in reached or [None]:
            try:
                problem = pose(run, ratio, self._corrections).first_image()
            except InputError as error:
                yield replace(blank, findings=(*run.findings, error.finding))
                continue
            solvers = self._solvers or usual_solvers(run, problem, brief=False)
            found = solved_and_tested(run, problem, solvers)
            errors = found.predictions[0].errors if found.predictions else {}
            is_linear = isinstance(problem.operator, LinearOperator) and not run.header.layout
            doubts = problem.model_findings(found.grid[0].results[0]) if is_linear else ()  # these need no image
            for solver, result in zip(solvers, found.grid[0].results, strict=True):
                seconds = result.seconds
                if (run.header.camera, result.solver) not in self._loaded and seconds < _LONG_S:
                    self._loaded.add((run.header.camera, result.solver))
                    seconds = problem.solve(solver).seconds  # the first call has loaded its code and its weights
                yield replace(
                    _with_cost(blank, run, ratio),
                    solver=result.solver,
                    held_out_error=errors.get(result.solver),
                    solver_s=seconds,
                    findings=(*result.findings, *doubts),
                    result=result,
                )


def _pattern_count(run: Run, ratio: float) -> int:
    """The patterns that make this `ratio`, or 0 if the run does not have them."""
    if run.header.patterns is None or not np.isfinite(ratio):
        return 0
    count = round(ratio * run.header.patterns.pixels)
    return count if 0 < count <= patterns_taken(run) else 0


def _with_cost(row: Row, run: Run, ratio: float | None) -> Row:
    seconds = _capture_seconds(run)
    if run.header.patterns is None:
        return replace(row, capture_s=seconds)
    taken = patterns_taken(run)
    count = taken if ratio is None else _pattern_count(run, ratio)
    share_s = seconds and seconds * count / taken
    asked = ratio or (run.header.setup or {}).get("patterns", {}).get("ratio")  # alike for images of any size
    is_reached = asked and _pattern_count(run, asked) == count
    ratio = asked if is_reached else count / run.header.patterns.pixels
    return replace(row, ratio=ratio, patterns=count, capture_s=share_s)


def _capture_seconds(run: Run) -> float | None:
    """Of all readings and the waits between blocks. Each wait counts as the usual one, so a pause does not."""
    if "times_s" not in run.names:
        return None
    steps = np.diff(run.column("times_s"))
    if "block" in run.names and (waits := np.diff(run.column("block")) != 0).any():
        steps[waits] = max(0, np.quantile(steps[waits], 0.5, method="lower"))
    return float(steps.sum() + np.median(steps)) if len(steps) and np.isfinite(steps).all() else None
