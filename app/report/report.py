"""Writes all that is known of a run, and how far its image can be trusted, into one HTML file."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import codedlight
from codedlight.app.report import charts
from codedlight.app.report.comparison import Comparison, compare
from codedlight.app.report.corrections import effects
from codedlight.app.report.reference import LEAST_CORRELATION, describe_registration, read_reference, registered
from codedlight.app.spelling import shown
from codedlight.calibration.registration import Registration
from codedlight.cameras.registry import camera_kind
from codedlight.corrections import ALL, CorrectionChoice, Corrections, chosen
from codedlight.errors import InputError
from codedlight.files import refuse_overwrite, write_atomically, writing_all
from codedlight.findings import Finding
from codedlight.formats import Run, RunSource, as_run
from codedlight.formats.figures import Panel, picture_grid, png_address, save_figure
from codedlight.formats.images import for_viewing, viewable
from codedlight.formats.summary import describe_quality, describe_run
from codedlight.pipeline.reconstruct import pose, reconstruct
from codedlight.progress import Progress, quietly
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.names import SolverName
from codedlight.reconstruction.result import Result

FIGURES = ("image", "corrections", "grid", "held-out", "readings", "calibration")
_SHARES = (0.5, 0.25)  # of the run's own ratio, in the grid
_MOST_VALUES = 1 << 20  # of an image, or jots of a sensor, on which the slower solvers are compared unasked
_INVENTING = 1.1  # times the error of a featureless image


def report(
    run: RunSource,
    path: str | Path = "report.html",
    reference: str | Path | None = None,
    solvers: Sequence[SolverName] | None = None,
    ratios: Sequence[float] | None = None,
    figures: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = quietly,
    corrections: CorrectionChoice = "all",
) -> tuple[str, ...]:
    """Write the report of a run, and return the text of its findings.

    Parameters
    ----------
    run : Run or path
    path : path
        The HTML file to write.
    reference : path, optional
        A picture of the same field, for PSNR and SSIM. A simulated run brings its own.
    solvers, ratios : sequences, optional
        The columns of the grid, and its rows below the run's own ratio.
    figures : path, optional
        A folder that gets each figure as PDF and as PNG.
    overwrite : bool
        Replace files that exist already.
    progress : callable
        Is given the images made and the images in all.
    corrections : str or sequence of str
        Those that may be applied: ``all``, ``none`` for the readings as recorded, or some by name.
    """
    return tuple(
        map(str, write_report(run, path, reference, solvers, ratios, figures, overwrite, progress, corrections))
    )


@writing_all()
def write_report(
    run: RunSource,
    path: str | Path,
    reference: str | Path | None,
    solvers: Sequence[SolverName] | None,
    ratios: Sequence[float] | None,
    figures: str | Path | None,
    overwrite: bool,
    progress: Progress,
    corrections: CorrectionChoice,
) -> tuple[Finding, ...]:
    """Do what `report` does, and return the findings themselves."""
    path = Path(path)
    folder = None if figures is None else Path(figures)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} must end in .html.")
    for output in (path, *(file for name in FIGURES for file in _figure_files(folder, name))):
        refuse_overwrite(output, overwrite)
    run = as_run(run)
    picture = None if reference is None else read_reference(Path(reference))
    allowed = chosen(corrections)
    result = reconstruct(run, corrections=allowed)
    whole = pose(run, corrections=allowed).first_image()
    solvers = list(dict.fromkeys(solvers or _usual_solvers(run, whole, brief=False)))
    comparison = compare(run, whole, allowed, solvers, ratios, _SHARES, progress)
    return _write(
        path,
        run,
        whole,
        allowed,
        result,
        comparison,
        picture,
        "" if reference is None else Path(reference).name,
        folder,
    )


def brief_report(run: Run, result: Result, path: Path) -> None:
    """Write the report of an image that exists already, with a small grid, replacing any file at `path`."""
    whole = pose(run).first_image()
    _write(
        path,
        run,
        whole,
        ALL,
        result,
        compare(run, whole, ALL, _usual_solvers(run, whole, brief=True), None, _SHARES[:1], quietly),
    )


def _usual_solvers(run: Run, problem: InverseProblem, brief: bool) -> tuple[SolverName, ...]:
    family = camera_kind(run.header.camera).solvers
    values = max(math.prod(problem.operator.shape), math.prod(problem.operator.reading_shape))
    if values > _MOST_VALUES or run.header.layout:
        return family.brief[:1]
    return family.brief if brief else family.compared


def _first_image(result: Result) -> Result:
    if not result.series:
        return result
    preview = None if result.preview is None else result.preview[0]
    return replace(result, image=result.image[0], preview=preview, series=False)


def _write(
    path: Path,
    run: Run,
    problem: InverseProblem,
    allowed: Corrections,
    result: Result,
    comparison: Comparison,
    reference: NDArray[Any] | None = None,
    reference_name: str = "",
    folder: Path | None = None,
) -> tuple[Finding, ...]:
    kind = camera_kind(run.header.camera)
    main = _first_image(result)
    calibration = run.header.calibration
    found = registered(main.image, reference, run.header)
    findings = tuple(dict.fromkeys(_findings(run, result, comparison, found)))
    trusted = found if found and found.correlation >= LEAST_CORRELATION else None
    pictures = _main_pictures(main, trusted, reference_name or "Simulated scene")
    scaled = iter(_on_one_scale([cell for _, cells in comparison.grid for cell in cells]))
    grid = [
        (title, [(cell.solver, next(scaled), _scored(cell, trusted)) for cell in row]) for title, row in comparison.grid
    ]
    drawn = {
        "held-out": charts.prediction_figure(comparison.predictions) if comparison.predictions else None,
        "readings": charts.readings_figure(run, kind),
        "calibration": charts.calibration_figure(calibration, kind) if calibration else None,
    }
    corrections = list(effects(run, problem))
    page = _template().render(
        version=codedlight.__version__,
        run=run,
        camera=kind.title,
        main=main,
        series=len(result.image) if result.series else 0,
        pictures=pictures,
        scores=trusted and trusted.scores(main.image),
        registration=describe_registration(trusted, main.image) if trusted else [],
        findings=[shown(finding) for finding in findings],
        corrections=corrections,
        switched_off=sorted(ALL - allowed),
        grid=grid,
        predictions=comparison.predictions,
        inventing=_INVENTING,
        charts=drawn,
        quality=describe_quality(calibration) if calibration else [],
        facts=describe_run(run),
    )
    write_atomically(path, page.encode(errors="replace"))
    if folder is not None:
        rows = [[(f"{title}, {name}\n{scores}".strip(), image) for name, image, scores in row] for title, row in grid]
        steps = [[(f"{each.name}: {title.lower()}", image) for title, image in each.pictures] for each in corrections]
        drawn["corrections"] = picture_grid(steps) if steps else None
        _save_figures(
            folder, {"image": picture_grid([pictures], run.header.sample), "grid": picture_grid(rows), **drawn}
        )
    return findings


def _findings(run: Run, result: Result, comparison: Comparison, found: Registration | None) -> Iterator[Finding]:
    yield from result.findings
    yield from run.header.calibration.findings if run.header.calibration else ()
    errors = comparison.predictions[0].errors if comparison.predictions else {}
    for solver, error in errors.items():
        if error > _INVENTING:
            seen = (
                f"The image of `{solver}` misses readings that it was not given by {error:.0%} of what a featureless "
                "one does, so part of its finest detail is not in the scene."
            )
            yield Finding("invented-detail", "doubtful", seen, "Take more readings before you rely on it.")
    if found and found.correlation < LEAST_CORRELATION:
        seen = (
            f"The reference does not match the image (correlation {found.correlation:.2f} at best), so there is no "
            "PSNR or SSIM."
        )
        yield Finding("wrong-reference", "doubtful", seen, "Crop it to the camera's field, and straighten it.")


def _main_pictures(main: Result, found: Registration | None, name: str) -> list[Panel]:
    pictures = [(f"Image ({main.solver})", viewable(main))]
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


def _on_one_scale(cells: Sequence[Result]) -> Sequence[NDArray[Any]]:
    if cells[0].preview is not None:
        return [np.asarray(cell.preview) for cell in cells]
    return np.split(for_viewing(np.concatenate([_displayable(cell.image) for cell in cells])), len(cells))


def _scored(cell: Result, found: Registration | None) -> str:
    return "" if found is None else "{:.2f} dB, SSIM {:.3f}".format(*found.scores(cell.image))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["png"] = png_address
    return environment.from_string((files("codedlight.app.report") / "report.html").read_text("utf-8"))


def _figure_files(folder: Path | None, name: str) -> list[Path]:
    return [] if folder is None else [folder / f"{name}.{suffix}" for suffix in ("pdf", "png")]


def _save_figures(folder: Path, figures: dict[str, Figure | None]) -> None:
    for name, figure in figures.items():
        if figure is not None:
            for file in _figure_files(folder, name):
                save_figure(figure, file)
