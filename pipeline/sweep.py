"""Captures a run for every combination of some settings, with one calibration and nobody at the bench."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.cameras.adaptation import converted, required_adaptations
from codedlight.cameras.prompter import Ask
from codedlight.cameras.registry import load_bench
from codedlight.config.changes import nested
from codedlight.config.schema import BenchSource
from codedlight.errors import FORESEEN, CalibrationError, CaptureError, InputError, message_of
from codedlight.formats import Calibration, CalibrationSource, Journal, Run, as_calibration
from codedlight.formats.calibrations import flat_settings
from codedlight.pipeline.bench import Bench
from codedlight.pipeline.capture import require_same_capture
from codedlight.pipeline.functions import naming
from codedlight.pipeline.grid import Point, points_of
from codedlight.progress import Progress, quietly

Opener = Callable[[Mapping[str, Any]], Bench]
_SAMPLES = "timing.samples"


def sweep(
    source: BenchSource,
    grid: Mapping[str, Iterable[object]],
    folder: str | Path = "sweep",
    calibration: CalibrationSource = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = quietly,
    *,
    changes: Mapping[str, object] | None = None,
    uncalibrated: bool = False,
    calibration_progress: Progress = quietly,
    ask: Ask | Literal["terminal"] | None = "terminal",
    detector: Callable[[], ArrayLike] | None = None,
    modulator: Callable[[NDArray[np.bool_]], object] | None = None,
    motor: Callable[[float, float], object] | None = None,
) -> list[Path]:
    """Capture a run for every combination of the values in `grid`, and return their paths.

    Every point is checked before the first is captured. A capture that fails does not stop the others:
    one `CaptureError` at the end names each that did.

    Parameters
    ----------
    source : path, str or mapping
        A bench file, a preset or a file's sections, as in `Bench.open`.
    grid : mapping
        The values of each setting, such as ``{"patterns.ratio": [0.1, 0.5]}``. The last setting changes fastest.
    folder : path
        Gets the runs, which are named after their settings, and ``calibration.h5``.
    calibration : Calibration or path, optional
        By default the bench is calibrated first, and somebody then has to put the sample in.
    resume, overwrite : bool
        Keep what is there, with its calibration, and take the rest; or take every point again.
    progress : callable
        Is given the points done and the points in all.
    changes : mapping, optional
        Settings that replace the file's at every point and in the calibration. Its keys may be dotted too.
    uncalibrated : bool
        Use no calibration, so that settings such as a gain can vary, which none could follow.
    calibration_progress : callable
        Is given the steps of the calibration that are done, and its steps in all.
    ask, detector, modulator, motor : callable, optional
        As in `Bench.open`.
    """
    folder = Path(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file", "a sweep needs a folder")
    if uncalibrated and calibration is not None:
        raise InputError("A sweep cannot have a calibration and none", "leave out `calibration=` or `uncalibrated=`")
    functions: dict[str, Any] = {"detector": detector, "modulator": modulator, "motor": motor}
    common = flat_settings(nested((changes or {}).items()))
    points = points_of(grid, common, folder)
    samples = []
    for point in points:
        with _naming(point):
            config = load_bench(source, naming(point.changes, functions)).config
        samples += [flat_settings(config.model_dump())[_SAMPLES]] if _SAMPLES in point.settings else []
    if samples:  # a calibration is as noisy as its own readings
        common[_SAMPLES] = max(samples)

    stored = Journal(folder / "calibration.h5")
    journals = [Journal(point.path) for point in points]
    earlier = [journal.output for journal in journals if journal.begun]
    if earlier and not (resume or overwrite):
        raise InputError(f"{folder} holds a sweep already", "pass `resume=True` to go on with it, or `overwrite=True`")
    begun = resume and bool(earlier)
    given = as_calibration(calibration)
    if begun and given is None and Run.open(earlier[0]).header.calibration is not None:
        if uncalibrated or not stored.finished:
            remedy = "resume it without `uncalibrated=`" if uncalibrated else "give that as `calibration=`"
            raise InputError(f"The sweep in {folder} was begun with a calibration", remedy)
        given = Calibration.open(stored.output)
    is_stored = bool(given and stored.finished and Calibration.open(stored.output).checksum == given.checksum)
    if not is_stored and (given or not resume):
        stored.refuse_overwrite(overwrite)

    open_with: Opener = partial(Bench.open, source, ask=ask, **functions)
    must_calibrate = given is None and not (uncalibrated or begun)
    calibration_changes = nested(common.items())
    expected = _coming_calibration(open_with, calibration_changes) if must_calibrate else None
    distinct = _checked(points, open_with, given, expected, resume)
    if not resume:
        _supersede(journals if is_stored else [*journals, stored])
    if must_calibrate:
        with open_with(calibration_changes) as bench:
            given = bench.calibrate(stored.output, resume, overwrite, calibration_progress)
            bench.camera.prompter.target = "white"  # also when an earlier command finished the calibration
            bench.camera.prompter.place("sample")
        _checked(distinct, open_with, given, None, resume)
    elif given is not None and not is_stored:
        with stored.writing(resume=False, overwrite=True):
            given.save(stored.output, overwrite=True)
    _capture(points, open_with, given, progress)
    return [point.path for point in points]


def _supersede(journals: Iterable[Journal]) -> None:
    """From now on a resume takes none of these old files for a new one. Each stays until it is replaced."""
    for journal in journals:
        if journal.begun:
            with journal.writing(resume=False, overwrite=True):
                pass  # this refuses a file that another process is writing
            journal.supersede()


def _coming_calibration(open_with: Opener, changes: Mapping[str, Any]) -> Calibration:
    """Return a calibration that has only its binding so far."""
    with open_with(changes) as bench:
        bench.camera.prompter.require_somebody_to_swap()
        return Calibration(bench.kind.name, {}, binding=bench.camera.binding())


def _checked(
    points: Sequence[Point], open_with: Opener, given: Calibration | None, expected: Calibration | None, resume: bool
) -> list[Point]:
    """Plan each point on the devices, showing no pattern. Return one point for each way to adapt a calibration."""
    distinct: dict[str, Point] = {}
    for point in points:
        with _naming(point), open_with(point.changes) as bench:
            camera = bench.camera
            distinct.setdefault(json.dumps(camera.binding()), point)
            if expected:
                required_adaptations(camera, expected)
            camera.plan(given and converted(camera, given))
            if resume and Journal(point.path).begun:
                require_same_capture(Run.open(point.path).header, camera, given)
    return list(distinct.values())


def _capture(points: Sequence[Point], open_with: Opener, calibration: Calibration | None, progress: Progress) -> None:
    wanted = [point for point in points if not Journal(point.path).finished]
    failed: dict[str, list[str]] = {}
    progress(len(points) - len(wanted), len(points))
    for done, point in enumerate(wanted, len(points) - len(wanted) + 1):
        try:
            with open_with(point.changes) as bench:
                bench.capture(point.path, calibration, resume=True)
        except FORESEEN as error:
            failed.setdefault(message_of(error), []).append(point.path.name)
        progress(done, len(points))
    if failed:
        count = sum(map(len, failed.values()))
        causes = "".join(f"\n{', '.join(names)}: {message}" for message, names in failed.items())
        raise CaptureError(
            f"{count} of the sweep's {len(points)} points failed, and {len(points) - count} are complete in "
            f"{points[0].path.parent}. Put the causes right, and pass `resume=True` to take the rest.{causes}"
        )


@contextmanager
def _naming(point: Point) -> Iterator[None]:
    try:
        yield
    except FORESEEN as error:
        error.add_note(f"This is at the point {point}. The sweep has captured nothing new.")
        if isinstance(error, CalibrationError):
            error.add_note("With `uncalibrated=True` any setting can vary.")
        raise
