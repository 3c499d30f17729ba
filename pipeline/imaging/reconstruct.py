"""From a run, or from readings and an operator, to an image."""

import importlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.pipeline.camera import Posed
from codedlight.pipeline.storage.calibrations import CalibrationSource
from codedlight.pipeline.storage.images import viewed
from codedlight.pipeline.storage.parts import Part, channel_count
from codedlight.pipeline.storage.runs import Run, as_run
from codedlight.reconstruction import solve as linear_solvers
from codedlight.reconstruction.jots import solve as jot_solvers
from codedlight.reconstruction.jots import validation as jot_validation
from codedlight.reconstruction.operators import Jots
from codedlight.reconstruction.pieces import channel_spans
from codedlight.reconstruction.solve import Result
from codedlight.reconstruction.validation import HeldOutTest

_READINGS_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class RunResult(Result):
    """The reconstruction of a run.

    Attributes
    ----------
    wavelengths_nm : ndarray, optional
        Of each channel.
    times_s : ndarray, optional
        When each frame of a series began, on the clock of its run.
    """

    wavelengths_nm: Any = None
    times_s: Any = None


def pose(run: Run | str | Path, ratio: float | None = None) -> Posed:
    """Return the corrected readings of a run, their noise, and the effective measurement matrix as an operator."""
    run = as_run(run)
    posed: Posed = importlib.import_module(f"codedlight.pipeline.{run.header.camera}.problem").pose(run, ratio)
    posed.operator.sees_light = _is_of_light(run)
    settings = run.header.settings
    notes = []
    if not run.complete:
        notes.append(f"The run is unfinished: {run.blocks_taken} of {run.header.blocks} blocks were taken.")
    if "repetition" in run.names and (count := len(np.unique(run.column("repetition")))) > 1:
        notes.append(f"The run's {count} repetitions are averaged; --video gives an image of each.")
    return replace(
        posed,
        finish=lambda image: viewed(_laid_out(posed.finish(image), settings.get("layout")), run.header.view),
        notes=(*notes, *settings.get("notes", ()), *posed.notes),
    )


def _is_of_light(run: Run) -> bool:
    """Imported values and coefficients may be anything. All other readings are of light."""
    return not (run.header.source and run.header.settings.get("meaning") == "values")


def _laid_out(image: NDArray[Any], layout: dict[str, list[int]] | None) -> NDArray[Any]:
    """Put the first pixels, counted row by row, at their places in a picture that is otherwise dark."""
    if layout is None:
        return image
    picture = np.zeros((*layout["shape"], *image.shape[2:]), image.dtype)
    places = layout["places"]
    picture[np.unravel_index(places, layout["shape"])] = image.reshape(-1, *image.shape[2:])[: len(places)]
    return picture


def reconstruct(
    source: Any,
    operator: Any = None,
    solver: str = "auto",
    *,
    ratio: float | None = None,
    noise: Any = None,
    calibration: CalibrationSource = None,
    nonnegative: bool | None = None,
    **options: Any,
) -> RunResult:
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
    calibration : Calibration or path, optional
        For a run, in place of its own.
    nonnegative : bool, optional
        Whether the image is light, and so nowhere negative. By default that is assumed where the camera measures
        light and the readings allow it, except by ``linear``.
    **options
        For the solver, such as the `weight` of ``linear`` and ``tv``, or the `denoiser` of ``plug-and-play``.
    """
    options["nonnegative"] = nonnegative
    if not isinstance(source, Run | str | Path):
        if not hasattr(operator, "reading_shape") or ratio is not None or calibration is not None:
            raise InputError("An array needs its operator from `codedlight.operators`, and no ratio or calibration.")
        return RunResult(**vars(_solve(source, operator, solver, noise, **options)))
    if operator is not None:
        raise InputError("A run brings its own operator; to choose a solver, write `solver=`.")
    run = as_run(source).calibrated(calibration)
    settings = run.header.settings
    if "layout" in settings and solver == "auto":  # neighbours in the patterns are no neighbours in the scene
        solver = "linear"
    channels = channel_count(run)
    spans = channel_spans(channels, max(4, _READINGS_AT_ONCE // run.shape_of("readings")[0])) if channels > 1 else []
    if len(spans) < 2 or run.header.calibration:
        result, findings = _reconstruct_run(run, solver, ratio, noise, options)
    else:
        if np.size(noise) not in (1, channels):
            raise InputError(f"The noise is one number, or one for each of the run's {channels} channels.")
        noises = [noise if np.size(noise) == 1 else np.ravel(noise)[span] for span in spans]
        solved = [
            _reconstruct_run(Part(run, channels=span), solver, ratio, own, options)
            for span, own in zip(spans, noises, strict=True)
        ]
        parts = [part for part, _ in solved]
        findings = min((found for _, found in solved), key=len)  # a dark part of a spectrum is no fault
        result = replace(
            parts[0],
            image=np.dstack([part.image for part in parts]),
            noise=float(np.average([part.noise for part in parts], weights=[span.stop - span.start for span in spans])),
            seconds=sum(part.seconds for part in parts),
            notes=joined_notes(parts),
        )
    wavelengths = np.array(settings["wavelengths_nm"]) if "wavelengths_nm" in settings else None
    result = replace(result, notes=result.notes + findings)
    return RunResult(**vars(result), wavelengths_nm=wavelengths)


def joined_notes(results: Sequence[Result]) -> tuple[str, ...]:
    """Keep the first of the notes that differ only in their numbers."""
    kinds: dict[str, str] = {}
    for note in (note for result in results for note in result.notes):
        kinds.setdefault(re.sub(r"[\d.]+", "", note), note)
    return tuple(kinds.values())


def _reconstruct_run(
    run: Run, solver: str, ratio: float | None, noise: Any, options: dict[str, Any]
) -> tuple[Result, tuple[str, ...]]:
    """Return the result, and what the test of the model finds."""
    posed = pose(run, ratio)
    if noise is not None:
        posed = replace(posed, noise=noise)
    result = _solve(posed.readings, posed.operator, solver, posed.noise, **options)
    findings = () if "layout" in run.header.settings else _model_findings(posed, result)

    def shown(images: Any, finish: Callable[[Any], Any]) -> Any:
        if images is None:
            return None
        return np.stack([finish(image) for image in images]) if result.series else finish(images)

    orient = partial(viewed, view=run.header.view.unbalanced)
    result = replace(
        result,
        image=shown(result.image, posed.finish),
        saturated=shown(result.saturated, orient),
        preview=shown(result.preview, orient),
        notes=posed.notes + result.notes,
    )
    return result, findings


def _model_findings(posed: Posed, result: Result) -> tuple[str, ...]:
    if not isinstance(posed.operator, Jots):
        return HeldOutTest(posed.readings, posed.operator, posed.noise).findings()
    if result.series:
        return jot_validation.findings(next(posed.readings.counts()), posed.operator, result.image[0])
    return jot_validation.findings(posed.readings, posed.operator, result.image)


def _solve(readings: Any, operator: Any, solver: str, noise: Any, nonnegative: bool | None, **options: Any) -> Result:
    if not isinstance(operator, Jots):
        return linear_solvers.solve(readings, operator, solver, noise, nonnegative, **options)
    if noise is not None:
        raise InputError("The noise of a binary sensor follows from its light, so it cannot be given.")
    if nonnegative is not None and not nonnegative:
        raise InputError("A binary sensor counts photons, so its image cannot be signed.")
    return jot_solvers.solve(readings, operator, solver, **options)
