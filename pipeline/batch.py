"""Reconstructs run files into image files. One that fails does not stop the others."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codedlight.errors import FORESEEN, InputError, finding_of, message_of
from codedlight.findings import Finding
from codedlight.formats import Run, as_calibration
from codedlight.formats.images import ANIMATED, FPS, check_image_path, save_image
from codedlight.formats.run_folders import runs_in
from codedlight.pipeline.cluster import on_cluster
from codedlight.reconstruction.result import Result, checked_pixel_size

Work = Callable[[Run, dict[str, Any]], Result]
Outcomes = Generator[Result | Exception, None, None]


@dataclass(frozen=True)
class Done:
    """What became of one run, or of a series: the `files` that were written, or an `error`."""

    run: Path
    files: Sequence[Path] = ()
    error: str | None = None
    solver: str | None = None
    seconds: float = 0.0
    findings: tuple[Finding, ...] = ()


def reconstruct_files(
    runs: Sequence[Path],
    output: Path,
    overwrite: bool = False,
    video: bool = False,
    fps: float = FPS,
    scheduler: str | None = None,
    pixel_size_um: str | None = None,
    **options: Any,
) -> Iterator[Done]:
    """Write `output` for one run, or for several ``<run>-<output>``. The options are those of `reconstruct`.

    A folder stands for the runs in it. With `video`, or an animated `output`, all go into one series. With the
    address of a Dask `scheduler`, its workers do the reconstruction. `pixel_size_um` replaces that of each run.
    """
    options["calibration"] = as_calibration(options.get("calibration"))  # once, and here: workers may not see this disk
    pixel_size = checked_pixel_size(pixel_size_um) if pixel_size_um else None
    runs = runs_in(runs)
    video = video or output.suffix.lower() in ANIMATED

    def outcomes(work: Work, paths: Sequence[Path]) -> Outcomes:
        made = on_cluster(scheduler, work, paths, options) if scheduler else _here(work, paths, options)
        with closing(made):
            for each in made:
                yield replace(each, pixel_size_um=pixel_size) if pixel_size and isinstance(each, Result) else each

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
            yield _failed(run, error)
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
    raise InputError("Two of the runs would give images of the same name", "list each run once")


def _image(run: Run, options: dict[str, Any]) -> Result:
    from codedlight.pipeline.reconstruct import reconstruct  # torch loads only for a run that opens

    return reconstruct(run, **options)


def _frames(run: Run, options: dict[str, Any]) -> Result:
    from codedlight.pipeline.series import reconstruct_series

    return reconstruct_series(run, **options)


def _here(work: Work, runs: Sequence[Path], options: dict[str, Any]) -> Outcomes:
    for path in runs:
        try:
            yield work(Run.open(path), options)
        except FORESEEN as error:
            yield error


def _joined(runs: Sequence[Path], results: Outcomes, output: Path, overwrite: bool, fps: float) -> Iterator[Done]:
    """Report each run that has to be left out, and write the series of the others."""
    from codedlight.pipeline.series import Frames

    series = Frames()
    joined = 0
    for run, result in zip(runs, results, strict=True):
        try:
            if isinstance(result, Exception):
                raise result
            series.add(result, run)
            joined += 1
        except FORESEEN as error:
            yield _failed(run, error)
    if not joined:
        return
    whole = series.result()
    if joined < len(runs):
        seen = f"The series lacks {len(runs) - joined} of {len(runs)} runs."
        lacking = Finding("missing-frames", "doubtful", seen, "Mend the runs that failed, and join them again.")
        whole = replace(whole, findings=(*whole.findings, lacking))
    yield _saved(runs[0], output, whole, overwrite, fps)


def _failed(run: Path, error: Exception) -> Done:
    return Done(run, error=message_of(error), findings=(finding_of(error),))


def _saved(run: Path, image: Path, result: Result | Exception, overwrite: bool, fps: float) -> Done:
    if isinstance(result, Exception):
        return _failed(run, result)
    try:
        files = save_image(image, result, overwrite, fps)
    except FORESEEN as error:
        return _failed(run, error)
    return Done(run, files, None, result.solver, result.seconds, result.findings)
