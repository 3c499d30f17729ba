"""From a run, or from readings and an operator, to an image."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.cameras.registry import camera_kind
from codedlight.config.schema import View
from codedlight.corrections import CorrectionChoice, chosen
from codedlight.errors import InputError
from codedlight.findings import Finding, merged_findings
from codedlight.formats import CalibrationSource, Run, RunSource, as_calibration, as_run
from codedlight.formats.header import PixelLayout
from codedlight.formats.images import viewed
from codedlight.formats.parts import Part, is_film, repetitions
from codedlight.patterns.registry import unknown_set
from codedlight.pictures.cubes import colour_of_light, true_colour
from codedlight.pipeline.stacks import Frames
from codedlight.reconstruction.arrays import Array
from codedlight.reconstruction.frames import solve_frames
from codedlight.reconstruction.inverse_problem import InverseProblem, Operator
from codedlight.reconstruction.jots.counts import Counts, Readings, Series
from codedlight.reconstruction.names import SolverChoice
from codedlight.reconstruction.operators import LinearOperator
from codedlight.reconstruction.origin import Origin
from codedlight.reconstruction.pieces import channel_spans
from codedlight.reconstruction.repeats import Solve
from codedlight.reconstruction.result import Result

if TYPE_CHECKING:
    from torch import Tensor

_READINGS_AT_ONCE = 1 << 24


def pose(run: RunSource, ratio: float | None = None, corrections: CorrectionChoice = "all") -> InverseProblem:
    """Return the corrected readings of a run, their noise, and the effective measurement matrix as an operator.

    Parameters
    ----------
    run : Run or path
    ratio : float, optional
        Use only the first ``ratio * pixels`` patterns.
    corrections : str or sequence of str
        Those that may be applied: ``all``, ``none`` for the readings as recorded, or some by name.
    """
    run = as_run(run)
    header = run.header
    if header.unknown_patterns:
        raise unknown_set(header.unknown_patterns["kind"])
    if ratio is not None and header.patterns is None:
        raise InputError(f"{run.path} was taken without patterns, so it has no ratio", "leave out `ratio=`")
    problem = camera_kind(header.camera).pose(run, ratio, chosen(corrections))
    if isinstance(problem.operator, LinearOperator):  # so that it gives the same image with the readings as an array
        problem.operator.sees_light = problem.is_light
    return replace(
        problem,
        finish=lambda image: viewed(_laid_out(problem.finish(image), header.layout), header.view),
        findings=(*run.findings, *_repetition_findings(run), *problem.findings),
    )


def _repetition_findings(run: Run) -> Iterator[Finding]:
    count = len(np.unique(run.column("repetition"))) if "repetition" in run.names else 1
    if count > 1:
        seen = f"The run's {count} {'frames' if run.header.film else 'repetitions'} are averaged."
        yield Finding("repetitions", "corrected", seen, "`reconstruct_series` gives an image of each.")


def _laid_out(image: NDArray[Any], layout: PixelLayout | None) -> NDArray[Any]:
    if layout is None:
        return image
    picture = np.zeros((*layout.shape, *image.shape[2:]), image.dtype)
    picture[np.unravel_index(layout.places, layout.shape)] = image.reshape(-1, *image.shape[2:])[: len(layout.places)]
    return picture


@overload
def reconstruct(
    source: Tensor, operator: Operator, solver: SolverChoice = ..., *, noise: Array | None = ..., **options: Any
) -> Result[Tensor]: ...
@overload
def reconstruct(
    source: RunSource | ArrayLike | Counts | Series,
    operator: Operator | None = None,
    solver: SolverChoice = "auto",
    *,
    ratio: float | None = None,
    noise: Array | None = None,
    calibration: CalibrationSource = None,
    corrections: CorrectionChoice = "all",
    nonnegative: bool | None = None,
    together: bool = True,
    **options: object,
) -> Result: ...
def reconstruct(
    source: RunSource | Array | Counts | Series,
    operator: Operator | None = None,
    solver: SolverChoice = "auto",
    *,
    ratio: float | None = None,
    noise: Array | None = None,
    calibration: CalibrationSource = None,
    corrections: CorrectionChoice = "all",
    nonnegative: bool | None = None,
    together: bool = True,
    **options: object,
) -> Result[NDArray[Any] | Tensor]:
    """Reconstruct an image. A film gives a series of them, with time as the first axis.

    Parameters
    ----------
    source : Run, path or array
        A run, or the readings of `operator`. Leading axes of an array are a batch.
    operator : an operator from `codedlight.operators`
        Only with an array.
    solver : str or callable
        ``auto`` is the best for the case. The others are ``linear``, ``tv``, ``learned``, ``best``, ``pixelcnn`` and
        ``plug-and-play``; for a binary sensor ``ml``, ``ista``, ``fista``, ``mlnet`` and ``learned``. Your own is a
        function or a torch module that takes ``(readings, operator, noise)``, or only the first of those, and returns
        the image. It gets one image's readings, and a noise of zero if that is not known.
    ratio : float, optional
        Use only the first ``ratio * pixels`` patterns of a run.
    noise : float, or one for each channel, optional
        The standard deviation of a reading. By default it comes from the calibration or the readings.
    calibration : Calibration or path, optional
        For a run, in place of its own.
    corrections : str or sequence of str
        Those that may be applied to a run: ``all``, ``none`` for the readings as recorded, or some by name.
    nonnegative : bool, optional
        Whether the image is light, and so nowhere negative. By default that is assumed where the camera measures
        light and the readings allow it, except by ``linear``. True holds with any solver, and False never constrains.
    together : bool
        Whether more than three channels, or the frames of a film, help each other. ``linear`` never lets them.
    **options
        For the solver, as below. Your own is given them as keywords.

    Other Parameters
    ----------------
    weight : float
        How much ``linear`` or ``tv`` smooths. Try 0.001 to 1. By default the noise decides.
    steps : int
        By default 100 for ``tv``, 40 for ``plug-and-play`` and 80 for ``pixelcnn``. The time grows with steps x pixels.
    stages : int
        Of ``learned`` for a linear camera, from 1 to 32. The default is 15, and fewer give a preview.
    trial : bool
        False keeps the networks' image of ``learned`` or ``best`` for a linear camera, and never blends it with others.
    weights : path
        A file from ``codedlight train``, in place of the solver's shipped one.
    denoiser : callable
        The prior of ``plug-and-play``. It is given ``(image, sigma)``, or the image alone if it has one parameter.
    iterations : int
        By default 200 for ``ml``, 400 for ``ista`` and 60 for ``fista``.
    mu : float
        The weight of the l1 penalty of ``ista`` and ``fista``, 0.6 by default.
    form : {"auto", "soft", "lagrangian", "hard"}
        How ``pixelcnn`` holds the image to the readings.
    dropout, momentum : float
        The share of the pixels whose gradient ``pixelcnn`` leaves out of each step, 0.25, and its momentum, 0.9.
    clip : bool
        Where the sign is not known, ``pixelcnn`` clips at zero after each step, unless the readings insist on
        negative values. False turns that off.
    seed : int
        For the dropout and the added noise of ``pixelcnn``, 0 by default.
    """
    corrections = chosen(corrections)
    if not isinstance(source, Run | str | Path):
        if not isinstance(operator, Operator) or ratio is not None or calibration is not None:
            raise InputError("An array needs its operator from `codedlight.operators`, and no ratio or calibration.")
        readings = cast("Readings", source)  # a list does too
        given = InverseProblem(readings, operator, noise)
        result = given.solve(solver, nonnegative, together, **options)
        kept = given.kept()
        origin = Origin(lambda: [kept], _solving(solver, nonnegative, together, options)).having_made(result)
        return replace(result, batch_axes=result.image.ndim - len(operator.shape), origin=origin)
    if operator is not None:
        raise InputError("A run brings its own operator", "to choose a solver, write `solver=`")
    run = as_run(source).calibrated(calibration)
    if is_film(run):
        choices = {"ratio": ratio, "noise": noise, "corrections": corrections, "nonnegative": nonnegative}
        return each_frame(run, solver, together=together, **choices, **options)
    if run.header.layout and solver == "auto":  # neighbours in the patterns are no neighbours in the scene
        solver = "linear"

    problems = partial(_problems, run, ratio, corrections, noise)
    origin = Origin(problems, _solving(solver, nonnegative, together, options))
    results = []
    doubts = []
    for problem in problems():
        solution = origin.solve(problem)
        doubts.append(() if run.header.layout else problem.model_findings(solution))
        results.append(presented(solution, problem, run.header.view))
    if len(results) == 1:
        origin = origin.having_made(solution)
    result = _joined_channels(results)
    doubts = [each for each, part in zip(doubts, results, strict=True) if part.image.any()] or doubts
    wavelengths = run.header.channels.wavelengths_nm
    if wavelengths is not None:
        render = true_colour if run.header.calibration else colour_of_light  # only a calibration gives reflectances
        result = replace(result, preview=render(np.atleast_3d(result.image), wavelengths))
    return replace(
        result,
        findings=result.findings + min(doubts, key=len),  # a dark part of a spectrum is no fault
        wavelengths_nm=None if wavelengths is None else np.array(wavelengths),
        origin=origin,
    )


def each_frame(run: Run, solver: SolverChoice = "auto", **options: Any) -> Result:
    """Return the series of a run's frames or repetitions. `reconstruct` describes `solver` and `options`."""
    parts = repetitions(run)
    if len(parts) > 1 and run.header.channels.kind != "spectral" and not run.header.layout:
        results = _film(parts, solver, **options)
    else:
        results = (reconstruct(part, solver=solver, **options) for part in parts)
    frames = Frames()
    for part, result in zip(parts, results, strict=True):
        started_s = next(part.stream("times_s")).min(keepdims=True) if "times_s" in part.names else None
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
    calibration = as_calibration(calibration)
    posed = (pose(part.calibrated(calibration), ratio, corrections) for part in parts)
    problems = (each if noise is None else replace(each, noise=noise) for each in posed)
    for number, (problem, result) in enumerate(solve_frames(problems, solver, **options)):
        doubts = () if number else problem.model_findings(result)
        yield presented(replace(result, findings=result.findings + doubts), problem, parts[0].header.view)


def _solving(solver: SolverChoice, nonnegative: bool | None, together: bool, options: dict[str, Any]) -> Solve:
    return lambda problem, **more: problem.solve(solver, nonnegative, together, **(options | more))


def _problems(
    run: Run, ratio: float | None, corrections: CorrectionChoice, noise: Array | None
) -> Iterator[InverseProblem]:
    for part, part_noise in _parts(run, noise):
        problem = pose(part, ratio, corrections)
        yield problem if part_noise is None else replace(problem, noise=part_noise)


def presented(result: Result, problem: InverseProblem, view: View) -> Result:
    """Turn a solver's own result into the user's, with the problem's findings."""

    def each_image(images: NDArray[Any], finish: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
        return np.stack([finish(image) for image in images]) if result.series else finish(images)

    orient = partial(viewed, view=view.unbalanced)
    return replace(
        result,
        image=each_image(result.image, problem.finish),
        saturated=None if result.saturated is None else each_image(result.saturated, orient),
        preview=None if result.preview is None else each_image(result.preview, orient),
        findings=problem.findings + result.findings,
        pixel_size_um=view.turned_pixel_um,
    )


def _parts(run: Run, noise: Array | None) -> list[tuple[Run, Array | None]]:
    """Cut a large spectrum into parts that fit in memory, each with its noise. Any other run stays whole."""
    axis = run.header.channels
    if axis.kind != "spectral":
        return [(run, noise)]
    shape = run.shape_of("readings")
    channels = shape[1] if axis.wavelengths_nm is None else len(axis.wavelengths_nm)
    spans = channel_spans(channels, max(4, _READINGS_AT_ONCE // shape[0]))
    if len(spans) == 1:
        return [(run, noise)]
    if noise is None or np.size(noise) == 1:
        return [(Part(run, channels=span), noise) for span in spans]
    if np.size(noise) != channels:
        raise InputError(f"The noise is one number, or one for each of the run's {channels} channels.")
    return [(Part(run, channels=span), np.ravel(noise)[span]) for span in spans]


def _joined_channels(parts: list[Result]) -> Result:
    if len(parts) == 1:
        return parts[0]
    images = [np.atleast_3d(part.image) for part in parts]
    return replace(
        parts[0],
        image=np.dstack(images),
        noise=float(np.average([part.noise for part in parts], weights=[image.shape[2] for image in images])),
        seconds=sum(part.seconds for part in parts),
        findings=merged_findings(part.findings for part in parts),
    )
