"""Writes all that is known of a run, and how far its image can be trusted, into one HTML file."""

import math
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import codedlight
from codedlight.calibration.registration import Registration
from codedlight.errors import InputError
from codedlight.files import refuse_overwrite, write_atomically
from codedlight.pipeline.bench import quietly
from codedlight.pipeline.camera import Progress
from codedlight.pipeline.imaging.reconstruct import reconstruct
from codedlight.pipeline.reporting import charts
from codedlight.pipeline.reporting.figures import Panel, picture_grid, png_address, save_figure
from codedlight.pipeline.reporting.reference import LEAST_CORRELATION, describe_registration, read_reference, registered
from codedlight.pipeline.reporting.study import Cell, Study, study
from codedlight.pipeline.storage.images import for_viewing, viewable
from codedlight.pipeline.storage.runs import Run, as_run
from codedlight.pipeline.storage.summary import describe_calibration, describe_run
from codedlight.reconstruction.solve import Result

FIGURES = ("image", "grid", "held-out", "readings", "calibration")
_SHARES = (0.5, 0.25)  # of the run's own ratio, in the grid
_MOST_VALUES = 1 << 20  # of an image, or jots of a sensor, on which the slower solvers are compared unasked
_ITERATIVE = ("tv", "ml")
_INVENTING = 1.1  # times the error of a featureless image


def report(
    run: Run | str | Path,
    path: str | Path = "report.html",
    reference: str | Path | None = None,
    solvers: Sequence[str] | None = None,
    ratios: Sequence[float] | None = None,
    figures: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> tuple[str, ...]:
    """Write the report of a run, and return its findings.

    Parameters
    ----------
    reference : path, optional
        A picture of the same field, for PSNR and SSIM. A simulated run brings its own.
    solvers, ratios : sequences, optional
        The columns of the grid, and its rows below the run's own ratio.
    figures : path, optional
        A folder that gets each figure as PDF and as PNG.
    """
    path, folder = Path(path), None if figures is None else Path(figures)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} must end in .html.")
    for output in (path, *(file for name in FIGURES for file in _figure_files(folder, name))):
        refuse_overwrite(output, overwrite)
    run = as_run(run)
    picture = None if reference is None else read_reference(Path(reference))
    result = reconstruct(run)
    compared = study(run, list(dict.fromkeys(solvers or _usual_solvers(run, result))), ratios, _SHARES, progress)
    return _write(path, run, result, compared, picture, "" if reference is None else Path(reference).name, folder)


def brief_report(run: Run, result: Result, path: Path) -> tuple[str, ...]:
    """Write the report of an image that exists already, with a small grid, replacing any file at `path`."""
    quick = [solver for solver in _usual_solvers(run, result) if solver not in _ITERATIVE]
    return _write(path, run, result, study(run, quick, None, _SHARES[:1], quietly))


def _usual_solvers(run: Run, result: Result) -> tuple[str, ...]:
    binary = run.header.camera == "binary"
    values = math.prod(run.header.settings["jots"]) if binary else _single(result.image, result).size
    if values > _MOST_VALUES or "layout" in run.header.settings:
        return ("mlnet" if binary else "linear",)
    return ("ml", "mlnet", "learned") if binary else ("linear", "tv", "learned")


def _single(images: Any, result: Result) -> Any:
    return images[0] if result.series and images is not None else images


def _write(
    path: Path,
    run: Run,
    result: Result,
    compared: Study,
    reference: NDArray[Any] | None = None,
    reference_name: str = "",
    folder: Path | None = None,
) -> tuple[str, ...]:
    main = Cell(result.solver, _single(result.image, result), _single(result.preview, result))
    calibration, found = run.header.calibration, registered(main.image, reference, run.header)
    findings = tuple(dict.fromkeys(_findings(run, result, compared, found)))
    trusted = found if found and found.correlation >= LEAST_CORRELATION else None
    pictures = _main_pictures(main, trusted, reference_name or "Simulated scene")
    shown = iter(_on_one_scale([cell for _, cells in compared.grid for cell in cells]))
    grid = [
        (label, [(cell.solver, next(shown), _scored(cell, trusted)) for cell in row]) for label, row in compared.grid
    ]
    drawn = {
        "held-out": charts.prediction_figure(compared.predictions) if compared.predictions else None,
        "readings": charts.readings_figure(run),
        "calibration": charts.calibration_figure(calibration) if calibration else None,
    }
    quality = describe_calibration(calibration) if calibration else []
    page = _template().render(
        version=codedlight.__version__,
        run=run,
        main=main,
        series=len(result.image) if result.series else 0,
        pictures=pictures,
        scores=trusted and trusted.scores(main.image),
        registration=describe_registration(trusted, main.image) if trusted else [],
        findings=findings,
        grid=grid,
        predictions=compared.predictions,
        inventing=_INVENTING,
        charts=drawn,
        quality=[fact for fact in quality if fact[0] != "Note"],
        facts=[fact for fact in describe_run(run) if fact not in quality],
    )
    write_atomically(path, page.encode(errors="replace"))
    if folder is not None:
        rows = [[(f"{label}, {name}\n{scores}".strip(), image) for name, image, scores in row] for label, row in grid]
        _save_figures(
            folder, {"image": picture_grid([pictures], run.header.sample), "grid": picture_grid(rows), **drawn}
        )
    return findings


def _findings(run: Run, result: Result, compared: Study, found: Registration | None) -> Iterator[str]:
    yield from result.notes
    yield from run.header.calibration.notes if run.header.calibration else ()
    if compared.predictions:
        for solver, error in compared.predictions[0].errors.items():
            if error > _INVENTING:
                yield (
                    f"The image of `{solver}` misses readings that it was not given by {error:.0%} of what a "
                    "featureless one does, so part of its finest detail is not in the scene; take more readings "
                    "before you rely on it."
                )
    if found and found.correlation < LEAST_CORRELATION:
        yield (
            f"The reference does not match the image (correlation {found.correlation:.2f} at best), so there is no "
            "PSNR or SSIM. Crop it to the camera's field, and straighten it."
        )


def _main_pictures(main: Cell, found: Registration | None, name: str) -> list[Panel]:
    pictures = [(f"Image ({main.solver})", viewable(main))]  # type: ignore[arg-type]
    if found is None:
        return pictures
    matched, reference = (_displayable(each) for each in (found.matched(main.image), found.reference))
    difference = np.zeros_like(reference)
    difference[found.overlap] = np.abs(np.clip(matched, 0, 1) - reference)[found.overlap]
    if main.image.shape == found.reference.shape:
        pictures = [(pictures[0][0], matched)]
    if main.preview is not None and np.abs(main.preview.mean(2) - matched).mean() > 0.1:  # high dynamic range
        pictures.insert(0, ("Tone-mapped", main.preview))
    return [*pictures, (name, reference), ("Difference \N{MULTIPLICATION SIGN} 4", 4 * difference)]


def _displayable(image: NDArray[Any]) -> NDArray[Any]:
    return image.mean(2) if image.shape[2:] not in ((), (3,)) else image


def _on_one_scale(cells: Sequence[Cell]) -> Sequence[NDArray[Any]]:
    if cells[0].preview is not None:
        return [np.asarray(cell.preview) for cell in cells]
    return np.split(for_viewing(np.concatenate([_displayable(cell.image) for cell in cells])), len(cells))


def _scored(cell: Cell, found: Registration | None) -> str:
    return "" if found is None else "{:.2f} dB, SSIM {:.3f}".format(*found.scores(cell.image))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["png"] = png_address
    return environment.from_string((files("codedlight.pipeline.reporting") / "report.html").read_text("utf-8"))


def _figure_files(folder: Path | None, name: str) -> list[Path]:
    return [] if folder is None else [folder / f"{name}.{suffix}" for suffix in ("pdf", "png")]


def _save_figures(folder: Path, figures: dict[str, Figure | None]) -> None:
    for name, figure in figures.items():
        if figure is not None:
            for file in _figure_files(folder, name):
                save_figure(figure, file)
