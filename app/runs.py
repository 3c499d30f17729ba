"""The commands that read run files."""

from pathlib import Path
from typing import Annotated

import typer

from codedlight.app import terminal
from codedlight.app.bench import CalibrationFile, File, Solver
from codedlight.app.terminal import Overwrite

RunFile = Annotated[Path, typer.Argument(metavar="RUN", help="A run file, finished or not.")]


def reconstruct(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run files, finished or not, or folders of them.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help=".npy, .tif and .mat keep the values, .png is for viewing, and .gif and .apng are videos. "
            "With several images, each run's name is put in front.",
        ),
    ] = Path("image.png"),
    solver: Solver = "auto",
    ratio: Annotated[float | None, typer.Option(help="Use only the first RATIO x pixels patterns.")] = None,
    noise: Annotated[
        float | None, typer.Option(help="The standard deviation of a reading, if you know better.")
    ] = None,
    calibration: CalibrationFile = None,
    weights: Annotated[Path | None, typer.Option(help="Weights from `codedlight train`.")] = None,
    weight: Annotated[
        float | None,
        typer.Option(help="How much linear or tv smooths, such as 0.01. By default the noise decides."),
    ] = None,
    nonnegative: Annotated[
        bool | None,
        typer.Option(
            "--nonnegative/--signed",
            help="Whether the image is light, and so nowhere negative. By default the readings decide.",
            show_default=False,
        ),
    ] = None,
    video: Annotated[
        bool, typer.Option("--video", help="Join the runs, or their repetitions, into one stack.")
    ] = False,
    fps: Annotated[float, typer.Option(help="Frames a second of a .gif or .apng.")] = 10.0,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Reconstruct the image of each run."""
    from codedlight.pipeline.imaging.batch import reconstruct_files

    options: dict[str, object] = {"solver": solver, "ratio": ratio, "noise": noise, "calibration": calibration}
    stated = {"weights": weights, "weight": weight, "nonnegative": nonnegative}
    options |= {name: value for name, value in stated.items() if value is not None}
    failed = False
    for done in reconstruct_files(runs, output, overwrite, video, fps, scheduler, **options):
        terminal.show_notes(done.notes)
        if done.error:
            failed = True
            terminal.errors.print(f"Error: {f'{done.run}: ' * (runs != [done.run])}{done.error}", style="red")
        else:
            more = f" and {done.more} more" * bool(done.more)
            terminal.say(f"Wrote {done.image}{more} (solver {done.solver}, {done.seconds:.2f} s).")
    raise typer.Exit(int(failed))


def report(
    run: RunFile,
    output: File = Path("report.html"),
    reference: Annotated[Path | None, typer.Option(help="A picture of the same field, for PSNR and SSIM.")] = None,
    solver: Annotated[list[str] | None, typer.Option(help="A column of the grid. Repeat it for more.")] = None,
    ratio: Annotated[list[float] | None, typer.Option(help="A row of the grid. Repeat it for more.")] = None,
    figures: Annotated[Path | None, typer.Option(help="A folder that gets each figure as PDF and PNG.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one HTML file that shows the image and how far it can be trusted."""
    from codedlight.pipeline.reporting import report

    with terminal.stage("Comparing") as progress:
        findings = report.report(run, output, reference, solver or None, ratio or None, figures, overwrite, progress)
    terminal.show_notes(findings)
    terminal.say(f"Wrote {output}{f', and its figures in {figures}' if figures else ''}.")


def export(
    run: RunFile,
    output: Annotated[Path, typer.Option("--output", "-o", help=".mat for the whole run, .csv for its readings.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a run's raw readings for MATLAB or a spreadsheet."""
    from codedlight.pipeline.storage.export import export

    terminal.say(f"Wrote {export(run, output, overwrite)}.")


def info(file: Annotated[Path, typer.Argument(metavar="RUN", help="A run or a calibration.")]) -> None:
    """Describe a run or a calibration."""
    from codedlight.pipeline.storage.summary import describe

    terminal.show_facts(describe(file))
