"""The command that scores runs against solvers and ratios."""

from pathlib import Path
from typing import Annotated

import typer

from codedlight.app import terminal
from codedlight.app.commands.runs import Corrections, OtherCalibration, Reference
from codedlight.app.terminal import Overwrite
from codedlight.errors import InputError


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run files, or folders such as a sweep's.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The table: .csv or .json.")] = Path("comparison.csv"),
    solver: Annotated[
        list[str] | None,
        typer.Option(help="One of ours, or a plugin's. Repeat it for more. By default those of a report."),
    ] = None,
    ratio: Annotated[
        list[float] | None,
        typer.Option(
            help="Use only the first RATIO x pixels patterns, of each run that has so many. Repeat it for more. A "
            "run that reaches none is used whole."
        ),
    ] = None,
    reference: Reference = None,
    figure: Annotated[
        Path | None, typer.Option(help="The curves: .pdf, .svg or .png. By default a PDF beside the table.")
    ] = None,
    score: Annotated[
        str | None,
        typer.Option(
            help="What the curves show, such as ssim. By default psnr_db, or without a reference held_out_error."
        ),
    ] = None,
    against: Annotated[
        str | None, typer.Option(help="The column along the bottom, such as capture_s. By default the ratio.")
    ] = None,
    pictures: Annotated[
        Path | None, typer.Option(help="Also draw the images side by side, with their scores, into this file.")
    ] = None,
    calibration: OtherCalibration = None,
    corrections: Corrections = "all",
    overwrite: Overwrite = False,
) -> None:
    """Score runs against solvers and ratios, as a table and a figure."""
    from codedlight.app.compare.compare import compare
    from codedlight.app.compare.figures import require_score
    from codedlight.app.compare.table import FIGURE_ENDINGS, TABLE_ENDINGS, checked_output
    from codedlight.files import writing_all

    checked_output(output, TABLE_ENDINGS, overwrite)
    figure = figure or output.with_suffix(".pdf")
    drawn = [checked_output(path, FIGURE_ENDINGS, overwrite) for path in (figure, pictures) if path]
    if pictures and pictures.resolve() == figure.resolve():
        raise InputError(f"{figure} is the name of the figure too", "choose another for `pictures=`")
    if score:
        require_score(score)
    with terminal.progress_bar("Comparing") as progress:
        table = compare(
            runs, solver, ratio or None, reference, calibration=calibration, corrections=corrections, progress=progress
        )
    terminal.say(str(table))
    doubts = {each.code: each for row in table for each in row.findings if each.severity in ("doubtful", "failed")}
    terminal.show_findings(doubts.values())
    with writing_all():
        table.save(output, overwrite)
        if pictures:
            table.save_pictures(pictures, overwrite)
        try:
            table.save_figure(figure, score, against, overwrite)
        except InputError as error:
            error.add_note(f"The table is in {output}.")
            raise
    terminal.say(f"Wrote {', '.join(map(str, [output, *drawn]))}.")
