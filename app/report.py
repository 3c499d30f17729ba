"""The command that writes a report."""

from pathlib import Path
from typing import Annotated

import typer

from codedlight.app import terminal
from codedlight.app.bench import File
from codedlight.app.terminal import Overwrite


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run file, finished or not.")],
    output: File = Path("report.html"),
    reference: Annotated[Path | None, typer.Option(help="A picture of the same field, for PSNR and SSIM.")] = None,
    solver: Annotated[list[str] | None, typer.Option(help="A column of the grid. Repeat it for more.")] = None,
    ratio: Annotated[list[float] | None, typer.Option(help="A row of the grid. Repeat it for more.")] = None,
    figures: Annotated[Path | None, typer.Option(help="A folder that gets each figure as PDF and PNG.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one HTML file that shows the image and how far it can be trusted."""
    from codedlight.pipeline import report

    with terminal.stage("Comparing") as progress:
        findings = report.report(run, output, reference, solver or None, ratio or None, figures, overwrite, progress)
    terminal.show_notes(findings)
    terminal.say(f"Wrote {output}{f', and its figures in {figures}' if figures else ''}.")
