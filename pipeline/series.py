"""Reconstructs films, and joins the images of several runs into one time series."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from codedlight.corrections import CorrectionChoice
from codedlight.errors import InputError
from codedlight.findings import merged_findings
from codedlight.formats import CalibrationSource, Run, RunSource
from codedlight.formats.parts import repetitions
from codedlight.formats.run_folders import runs_in
from codedlight.pipeline.reconstruct import pose, presented, reconstruct
from codedlight.reconstruction.arrays import Array, stacked
from codedlight.reconstruction.film.frames import solve_frames
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.names import SolverChoice
from codedlight.reconstruction.operators import LinearOperator
from codedlight.reconstruction.result import Result

MAX_VALUES = 500 * 10**6


def reconstruct_series(
    runs: RunSource | Sequence[RunSource] | Sequence[Array] | Array,
    operators: LinearOperator | Sequence[LinearOperator] | None = None,
    solver: SolverChoice = "auto",
    **options: Any,
) -> Result:
    """Reconstruct a film. The first axis of the `image` is time.

    The frames of one run, or of one array, are solved together by ``auto``, ``learned`` and ``best``.

    Parameters
    ----------
    runs : Run or path, or several; or the readings of each frame
        A folder stands for the runs in it.
    operators : operators from `codedlight.operators`
        Only with readings: one for each frame, or one that all share.
    solver, **options
        As for `reconstruct`. With readings, `noise` may also be a list with an entry for each frame.
    """
    if operators is not None:
        return _from_readings(cast(Sequence[Array], runs), operators, solver, **options)
    opened: list[Run] = []
    for source in [runs] if isinstance(runs, Run | str | Path) else cast(Sequence[object], runs):
        if not isinstance(source, Run | str | Path):
            raise InputError("Readings need their operators", "give one for each frame as `operators=`")
        opened += [source] if isinstance(source, Run) else map(Run.open, runs_in([source]))
    if not opened:
        raise InputError("A series needs at least one run.")
    frames = Frames()
    for run in opened:
        parts = repetitions(run)
        if len(parts) > 1 and run.header.channels.kind != "spectral" and not run.header.layout:
            results = _film(parts, solver, **options)
        else:
            results = (reconstruct(part, solver=solver, **options) for part in parts)
        for part, result in zip(parts, results, strict=True):
            started_s = next(part.stream("times_s"))[:1] if "times_s" in part.names else None
            frames.add(replace(result, times_s=started_s), run.path)
    return frames.result()


def _film(
    parts: Sequence[Run],
    solver: SolverChoice,
    *,
    ratio: float | None = None,
    noise: Array | None = None,
    calibration: CalibrationSource = None,
    corrections: CorrectionChoice = "all",
    **options: Any,
) -> Iterator[Result]:
    """Solve the frames of one run. They share their model, so it is tested on the first."""
    posed = (pose(part.calibrated(calibration), ratio, corrections) for part in parts)
    problems = (each if noise is None else replace(each, noise=noise) for each in posed)
    for number, (problem, result) in enumerate(solve_frames(problems, solver, **options)):
        doubts = () if number else problem.model_findings(result)
        yield presented(replace(result, findings=result.findings + doubts), problem, parts[0].header.view)


def _from_readings(
    readings: Sequence[Array],
    operators: LinearOperator | Sequence[LinearOperator],
    solver: SolverChoice,
    *,
    noise: Array | None = None,
    **options: Any,
) -> Result:
    if isinstance(readings, Run | str | Path) or isinstance(operators, str):
        raise InputError("A run brings its own operators; to choose a solver, write `solver=`.")
    each = [operators] * len(readings) if isinstance(operators, LinearOperator) else list(operators)
    if not each or len(each) != len(readings) or not all(isinstance(one, LinearOperator) for one in each):
        raise InputError(
            f"There are readings for {len(readings)} frames, and {len(each)} operators",
            "give a linear operator from `codedlight.operators` for each frame, and at least one",
        )
    if len(shapes := {one.shape for one in each}) > 1:
        raise InputError(f"The operators are for images of {' and '.join(map(str, shapes))}; give them one shape.")
    problems = map(InverseProblem, readings, each, _noise_of_frames(noise, len(each), each[0].channels))
    results = [result for _, result in solve_frames(problems, solver, **options)]
    return _as_series(results, stacked([result.image for result in results]))


def _noise_of_frames(noise: Any, frames: int, channels: int) -> Sequence[Array | None]:
    count = None if noise is None or not np.ndim(noise) else len(noise)
    if count == frames == channels > 1 and np.ndim(noise) == 1:
        raise InputError(
            f"{count} values of `noise` could be for the frames or for the channels", "shape them (frames, channels)"
        )
    if count not in (None, 1, frames, channels):
        raise InputError(f"`noise` has {count} values; give one, or one for each of the {frames} frames.")
    return list(noise) if count == frames else [noise] * frames


def _as_series(results: Sequence[Result], image: Any) -> Result:
    return replace(
        results[0],
        image=image,
        noise=float(np.mean([each.noise for each in results])),
        seconds=sum(each.seconds for each in results),
        findings=merged_findings(each.findings for each in results),
        series=True,
        origin=None,
    )


class Frames:
    """Collects the results that make one series."""

    def __init__(self) -> None:
        self._results: list[Result] = []
        self._values = 0

    def add(self, result: Result, source: Path) -> None:
        """Append an image, or a series of them, unless it differs in kind from the first."""
        first = self._results[0] if self._results else result
        found, wanted = (each.image.shape[1:] if each.series else each.image.shape for each in (result, first))
        if found != wanted:
            raise InputError(f"{source} gives images of shape {found}, and the series has {wanted}; leave it out.")
        if not np.array_equal(np.asarray(result.wavelengths_nm), np.asarray(first.wavelengths_nm)):
            raise InputError(f"{source} has other wavelengths than the series; leave it out.")
        if result.pixel_size_um != first.pixel_size_um:
            raise InputError(f"{source} has another pixel size than the series; leave it out.")
        if self._values + result.image.size > MAX_VALUES:
            raise InputError(f"With {source} the series passes the limit of {MAX_VALUES} values; join fewer runs.")
        self._values += result.image.size
        self._results.append(replace(result, origin=None))

    def result(self) -> Result:
        """Stack the frames. Their previews are dropped, as each has a brightness scale of its own."""
        results = self._results
        image = np.concatenate([each.image if each.series else each.image[None] for each in results])
        masks = [
            each.saturated if each.series else each.saturated[None] for each in results if each.saturated is not None
        ]
        times_s = np.concatenate([[], *(each.times_s for each in results if each.times_s is not None)])
        return replace(
            _as_series(results, image),
            saturated=np.concatenate(masks) if len(masks) == len(results) else None,
            preview=results[0].preview if len(results) == 1 and results[0].series else None,
            times_s=times_s if len(times_s) == len(image) else None,
        )
