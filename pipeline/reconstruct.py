"""From a run, or from readings and an operator, to an image."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from codedlight.errors import InputError
from codedlight.pipeline.camera import Posed
from codedlight.pipeline.images import viewed
from codedlight.pipeline.runs import Run
from codedlight.reconstruction import solve as linear_solvers
from codedlight.reconstruction.jots import solve as jot_solvers
from codedlight.reconstruction.operators import Jots
from codedlight.reconstruction.solve import Result


def pose(run: Run | str | Path, ratio: float | None = None) -> Posed:
    """Return the corrected readings of a run, their noise, and the effective measurement matrix as an operator."""
    run = run if isinstance(run, Run) else Run.open(run)
    posed: Posed = importlib.import_module(f"codedlight.pipeline.{run.header.camera}.problem").pose(run, ratio)
    unfinished = f"The run is unfinished: {run.blocks_taken} of {run.header.blocks} blocks were taken."
    return replace(
        posed,
        finish=lambda image: viewed(posed.finish(image), run.header.view),
        notes=posed.notes if run.complete else (unfinished, *posed.notes),
    )


def reconstruct(
    source: Any,
    operator: Any = None,
    solver: str = "auto",
    *,
    ratio: float | None = None,
    noise: Any = None,
    **options: Any,
) -> Result:
    """Reconstruct an image.

    Parameters
    ----------
    source : Run, path or array
        A run, or the readings of `operator`. Leading axes of an array are a batch.
    operator : an operator from `codedlight.operators`
        Only with an array.
    solver : str
        ``auto`` is the best for the case. The others are listed in the manual.
    ratio : float, optional
        Use only the first ``ratio * pixels`` patterns of a run.
    noise : float, or one for each channel, optional
        The standard deviation of a reading. By default it comes from the calibration or the readings.
    **options
        For the solver, such as `weights`.
    """
    if not isinstance(source, Run | str | Path):
        if not hasattr(operator, "reading_shape") or ratio is not None:
            raise InputError("An array of readings needs its operator from `codedlight.operators`, and takes no ratio.")
        return _solve(source, operator, solver, noise, **options)
    if operator is not None:
        raise InputError("A run brings its own operator; to choose a solver, write `solver=`.")
    run = source if isinstance(source, Run) else Run.open(source)
    posed = pose(run, ratio)
    result = _solve(posed.readings, posed.operator, solver, posed.noise if noise is None else noise, **options)

    def shown(images: Any, finish: Callable[[Any], Any]) -> Any:
        if images is None:
            return None
        return np.stack([finish(image) for image in images]) if result.series else finish(images)

    orient = partial(viewed, view=run.header.view.model_copy(update={"white_balance": None}))
    return replace(
        result,
        image=shown(result.image, posed.finish),
        saturated=shown(result.saturated, orient),
        preview=shown(result.preview, orient),
        notes=posed.notes + result.notes,
    )


def _solve(readings: Any, operator: Any, solver: str, noise: Any, **options: Any) -> Result:
    if not isinstance(operator, Jots):
        return linear_solvers.solve(readings, operator, solver, noise, **options)
    if noise is not None:
        raise InputError("The noise of a binary sensor follows from its light, so it cannot be given.")
    return jot_solvers.solve(readings, operator, solver, **options)
