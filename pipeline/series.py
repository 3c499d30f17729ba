"""Reconstructs films, and joins the images of several runs into one time series."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from codedlight.errors import InputError
from codedlight.formats import Run, RunSource
from codedlight.formats.run_folders import runs_in
from codedlight.pipeline.reconstruct import each_frame
from codedlight.pipeline.stacks import Frames, as_series
from codedlight.reconstruction.arrays import Array, stacked
from codedlight.reconstruction.frames import solve_frames
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.names import SolverChoice
from codedlight.reconstruction.operators import LinearOperator
from codedlight.reconstruction.result import Result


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
            raise InputError("Readings need their operators", "give one for each frame, as the second argument")
        opened += [source] if isinstance(source, Run) else map(Run.open, runs_in([source]))
    if not opened:
        raise InputError("A series needs at least one run.")
    frames = Frames()
    for run in opened:
        frames.add(each_frame(run, solver, **options), run.path)
    return frames.result()


def _from_readings(
    readings: Sequence[Array],
    operators: LinearOperator | Sequence[LinearOperator],
    solver: SolverChoice,
    *,
    noise: Array | None = None,
    **options: Any,
) -> Result:
    if isinstance(readings, Run | str | Path) or isinstance(operators, str):
        raise InputError("A run brings its own operators", "to choose a solver, write `solver=`")
    each = [operators] * len(readings) if isinstance(operators, LinearOperator) else list(operators)
    if not each or len(each) != len(readings) or not all(isinstance(one, LinearOperator) for one in each):
        raise InputError(
            f"There are readings for {len(readings)} frames, and {len(each)} operators",
            "give a linear operator from `codedlight.operators` for each frame, and at least one",
        )
    if len(shapes := {one.shape for one in each}) > 1:
        raise InputError(f"The operators are for images of {' and '.join(map(str, shapes))}", "give them one shape")
    noises = _noise_of_frames(noise, len(each), each[0].channels)
    problems = map(InverseProblem, cast(Sequence[Any], readings), each, noises)
    results = [result for _, result in solve_frames(problems, solver, **options)]
    return as_series(results, stacked([result.image for result in results]))


def _noise_of_frames(noise: Any, frames: int, channels: int) -> Sequence[Array | None]:
    count = None if noise is None or not np.ndim(noise) else len(noise)
    if count == frames == channels > 1 and np.ndim(noise) == 1:
        raise InputError(
            f"{count} values of `noise` could be for the frames or for the channels", "shape them (frames, channels)"
        )
    if count not in (None, 1, frames, channels):
        raise InputError(f"`noise` has {count} values", f"give one, or one for each of the {frames} frames")
    return list(noise) if count == frames else [noise] * frames
