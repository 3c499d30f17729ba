"""Reconstructs run files into image files. One that fails does not stop the others."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codedlight.errors import FORESEEN, InputError, message_of
from codedlight.pipeline.imaging.cluster import on_cluster
from codedlight.pipeline.storage.calibrations import as_calibration
from codedlight.pipeline.storage.images import ANIMATED, FPS, check_image_path, save_image
from codedlight.pipeline.storage.run_folders import runs_in
from codedlight.pipeline.storage.runs import Run

if TYPE_CHECKING:
    from codedlight.pipeline.imaging.reconstruct import RunResult

Work = Callable[[Run, dict[str, Any]], "RunResult"]
Outcomes = Generator["RunResult | Exception", None, None]


@dataclass(frozen=True)
class Done:
    """What became of one run, or of a series. A series that is written as pictures has `more` than one file."""

    run: Path
    image: Path
    error: str = ""
    solver: str = ""
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    more: int = 0


def reconstruct_files(
    runs: Sequence[Path],
    output: Path,
    overwrite: bool = False,
    video: bool = False,
    fps: float = FPS,
    scheduler: str | None = None,
    **options: Any,
) -> Iterator[Done]:
    """Write `output` for one run, or for several ``<run>-<output>``. The options are those of `reconstruct`.

    A folder stands for the runs in it. With `video`, or an animated `output`, all go into one series. With the
    address of a Dask `scheduler`, its workers do the reconstruction.
    """
    options["calibration"] = as_calibration(options.get("calibration"))  # once, and here: workers may not see this disk
    runs, video = runs_in(runs), video or output.suffix.lower() in ANIMATED

    def outcomes(work: Work, paths: Sequence[Path]) -> Outcomes:
        yield from on_cluster(scheduler, work, paths, options) if scheduler else _here(work, paths, options)

    if video:
        check_image_path(output, overwrite, fps)
        with closing(outcomes(_frames, runs)) as results:
            yield from _joined(runs, results, output, overwrite, fps)
        return
    wanted = []
    for run, image in zip(runs, _image_paths(runs, output), strict=True):
        try:
            check_image_path(image, overwrite)
            wanted.append((run, image))
        except InputError as error:
            yield Done(run, image, message_of(error))
    if wanted:
        with closing(outcomes(_image, [run for run, _ in wanted])) as results:
            for (run, image), result in zip(wanted, results, strict=True):
                yield _saved(run, image, result, overwrite, fps)


def _image_paths(runs: Sequence[Path], output: Path) -> list[Path]:
    """Name each image after its run, and after as many of the run's folders as it takes to tell them apart."""
    if len(runs) == 1:
        return [output]
    parts = [run.resolve().with_suffix("").parts[1:] for run in runs]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["-".join((*each[-depth:], output.name)) for each in parts]
        if len({name.casefold() for name in names}) == len(names):
            return [output.with_name(name) for name in names]
    raise InputError("Two of the runs would give images of the same name; list each run once.")


def _image(run: Run, options: dict[str, Any]) -> "RunResult":
    from codedlight.pipeline.imaging.reconstruct import reconstruct  # torch loads only for a run that opens

    return reconstruct(run, **options)


def _frames(run: Run, options: dict[str, Any]) -> "RunResult":
    from codedlight.pipeline.imaging.series import reconstruct_series

    return reconstruct_series(run, **options)


def _here(work: Work, runs: Sequence[Path], options: dict[str, Any]) -> Outcomes:
    for path in runs:
        try:
            yield work(Run.open(path), options)
        except FORESEEN as error:
            yield error


def _joined(runs: Sequence[Path], results: Outcomes, output: Path, overwrite: bool, fps: float) -> Iterator[Done]:
    """Report each run that has to be left out, and write the series of the others."""
    from codedlight.pipeline.imaging.series import Series

    series, joined = Series(), 0
    for run, result in zip(runs, results, strict=True):
        try:
            if isinstance(result, Exception):
                raise result
            series.add(result, run)
            joined += 1
        except FORESEEN as error:
            yield Done(run, output, message_of(error))
    if joined:
        lacking = [f"The series lacks {len(runs) - joined} of {len(runs)} runs."] * (joined < len(runs))
        yield _saved(runs[0], output, series.result(), overwrite, fps, *lacking)


def _saved(run: Path, image: Path, result: "RunResult | Exception", overwrite: bool, fps: float, *notes: str) -> Done:
    if isinstance(result, Exception):
        return Done(run, image, message_of(result))
    try:
        first, *others = save_image(image, result, overwrite, fps)
    except FORESEEN as error:
        return Done(run, image, message_of(error))
    return Done(run, first, "", result.solver, result.seconds, (*result.notes, *notes), len(others))
