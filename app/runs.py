"""The commands that read run files."""

from pathlib import Path
from typing import Annotated

import typer

from codedlight.app import terminal
from codedlight.app.bench import Solver
from codedlight.app.terminal import Overwrite


def reconstruct(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run files, finished or not.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help=".npy or .tif keep the values, .png is for viewing. With several runs each name is put in front.",
        ),
    ] = Path("image.png"),
    solver: Solver = "auto",
    ratio: Annotated[float | None, typer.Option(help="Use only the first RATIO x pixels patterns.")] = None,
    noise: Annotated[
        float | None, typer.Option(help="The standard deviation of a reading, if you know better.")
    ] = None,
    weights: Annotated[Path | None, typer.Option(help="Weights from `codedlight train`.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Reconstruct the image of each run."""
    from codedlight.pipeline.batch import reconstruct_files

    options = {"solver": solver, "ratio": ratio, "noise": noise} | ({"weights": weights} if weights else {})
    failed = False
    for done in reconstruct_files(runs, output, overwrite, **options):
        terminal.show_notes(done.notes)
        if done.error:
            failed = True
            terminal.errors.print(f"Error: {f'{done.run}: ' if len(runs) > 1 else ''}{done.error}", style="red")
        else:
            terminal.say(f"Wrote {done.image} (solver {done.solver}, {done.seconds:.2f} s).")
    raise typer.Exit(int(failed))


def info(file: Annotated[Path, typer.Argument(metavar="RUN", help="A run or a calibration.")]) -> None:
    """Describe a run or a calibration."""
    from codedlight.pipeline.summary import describe

    terminal.show_facts(describe(file))
