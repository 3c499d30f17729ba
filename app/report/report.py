"""Writes all that is known of a run, and how far its image can be trusted, into one HTML file."""

from collections.abc import Sequence
from pathlib import Path

from codedlight.app.report.analysis import Analysis, analyse
from codedlight.app.report.page import Page
from codedlight.app.report.reference import read_reference
from codedlight.app.report.verdict import findings_of
from codedlight.corrections import ALL, CorrectionChoice, chosen
from codedlight.errors import InputError
from codedlight.files import refuse_overwrite, write_atomically, writing_all
from codedlight.findings import Finding
from codedlight.formats import CalibrationSource, Run, RunSource, as_run
from codedlight.formats.figures import save_figure
from codedlight.pipeline.reconstruct import reconstruct
from codedlight.progress import Progress, quietly
from codedlight.reconstruction.names import SolverChoice
from codedlight.reconstruction.result import Result

FIGURES = (
    "image",
    "uncertainty",
    "resolution",
    "spectra",
    "corrections",
    "grid",
    "held-out",
    "readings",
    "calibration",
)


def report(
    run: RunSource,
    path: str | Path = "report.html",
    reference: str | Path | None = None,
    solvers: Sequence[SolverChoice] | None = None,
    ratios: Sequence[float] | None = None,
    figures: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = quietly,
    corrections: CorrectionChoice = "all",
    calibration: CalibrationSource = None,
    error_bars: bool = True,
) -> tuple[str, ...]:
    """Write the report of a run, and return the text of its findings.

    Parameters
    ----------
    run : Run or path
        If it is unfinished and gives no image yet, the report says why.
    path : path
        The HTML file to write.
    reference : path, optional
        A picture of the same field, for PSNR and SSIM. A simulated run brings its own.
    solvers, ratios : sequences, optional
        The columns of the grid, and its rows below the run's own ratio. By default ``linear``, ``tv`` and ``learned``,
        or for jots ``ml``, ``mlnet`` and ``learned``; and a half and a quarter of that ratio.
    figures : path, optional
        A folder that gets each figure as PDF and as PNG.
    overwrite : bool
        Replace files that exist already.
    progress : callable
        Is given the images made and the images in all.
    corrections : str or sequence of str
        Those that may be applied: ``all``, ``none`` for the readings as recorded, or some by name.
    calibration : Calibration or path, optional
        In place of the run's own, such as one that was made after it. The run file does not change.
    error_bars : bool
        Whether to give the uncertainty and the resolution from halves, which take about half of the time.
    """
    findings = write_report(
        run, path, reference, solvers, ratios, figures, overwrite, progress, corrections, calibration, error_bars
    )
    return tuple(map(str, findings))


@writing_all()
def write_report(
    run: RunSource,
    path: str | Path,
    reference: str | Path | None,
    solvers: Sequence[SolverChoice] | None,
    ratios: Sequence[float] | None,
    figures: str | Path | None,
    overwrite: bool,
    progress: Progress,
    corrections: CorrectionChoice,
    calibration: CalibrationSource = None,
    error_bars: bool = True,
) -> tuple[Finding, ...]:
    """Do what `report` does, and return the findings themselves."""
    path = Path(path)
    folder = None if figures is None else Path(figures)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} must end in .html.")
    for output in (path, *(file for name in FIGURES for file in _figure_files(folder, name))):
        refuse_overwrite(output, overwrite)
    run = as_run(run).calibrated(calibration).keeping_fits()
    picture = None if reference is None else (Path(reference).name, read_reference(Path(reference)))
    allowed = chosen(corrections)
    try:
        result = reconstruct(run, corrections=allowed)
    except InputError as error:
        if run.complete:
            raise
        return _write(path, folder, run, None, error.finding)  # why it stopped is worth a report
    analysis = analyse(run, result, allowed, picture, solvers, ratios, progress, error_bars=error_bars)
    return _write(path, folder, run, analysis)


def brief_report(run: Run, result: Result, path: Path) -> None:
    """Write the report of an image that exists already, with a small grid, replacing any file at `path`."""
    run = run.keeping_fits()
    _write(path, None, run, analyse(run, result, ALL, brief=True))


def _write(
    path: Path, folder: Path | None, run: Run, analysis: Analysis | None, *refusal: Finding
) -> tuple[Finding, ...]:
    """Without an `analysis`, the `refusal` says why there is no image."""
    findings = (*findings_of(run, analysis), *refusal)
    page = Page(run, analysis, findings)
    write_atomically(path, page.html().encode(errors="replace"))
    if folder is not None:
        for name, figure in page.figures():
            for file in _figure_files(folder, name):
                save_figure(figure, file)
    return findings


def _figure_files(folder: Path | None, name: str) -> list[Path]:
    return [] if folder is None else [folder / f"{name}.{suffix}" for suffix in ("pdf", "png")]
