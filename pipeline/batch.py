"""Reconstructs run files into image files. One that fails does not stop the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codedlight.errors import CodedlightError, InputError
from codedlight.pipeline.images import check_image_path, save_image
from codedlight.pipeline.runs import Run


@dataclass(frozen=True)
class Done:
    """What became of one run."""

    run: Path
    image: Path
    error: str = ""
    solver: str = ""
    seconds: float = 0.0
    notes: tuple[str, ...] = ()


def reconstruct_files(runs: Sequence[Path], output: Path, overwrite: bool = False, **options: Any) -> Iterator[Done]:
    """Write `output` for one run, or for several ``<run>-<output>``. The options are those of `reconstruct`."""
    for run, image in zip(runs, _image_paths(runs, output), strict=True):
        yield _reconstruct_file(run, image, overwrite, options)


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


def _reconstruct_file(path: Path, image: Path, overwrite: bool, options: dict[str, Any]) -> Done:
    try:
        check_image_path(image, overwrite)
        run = Run.open(path)
        from codedlight.pipeline.reconstruct import reconstruct  # torch loads only for a run that opens

        result = reconstruct(run, **options)
        image = save_image(image, result, overwrite)[0]
    except (CodedlightError, OSError) as error:
        return Done(path, image, str(error))
    return Done(path, image, "", result.solver, result.seconds, result.notes)
