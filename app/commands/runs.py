"""The commands that read run files."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from codedlight.app import terminal
from codedlight.app.commands.bench import File, Solver
from codedlight.app.spelling import for_commands
from codedlight.app.terminal import Json, Overwrite
from codedlight.corrections import CorrectionName, chosen

Corrections = Annotated[
    str,
    typer.Option(
        metavar="NAMES",
        help=f"all; none, for the readings as recorded; or some of {','.join(get_args(CorrectionName))}.",
    ),
]
OtherCalibration = Annotated[
    Path | None,
    typer.Option(
        "--calibration", help="In place of the run's own, such as one made after it. The run does not change."
    ),
]
Reference = Annotated[
    Path | None, typer.Option(help="A picture of the same field, for PSNR and SSIM. A simulated run brings its own.")
]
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
            help=".npy, .tif, .ome.tif, .hdr (ENVI) and .mat keep the values, .png is for viewing, .pdf and .svg are "
            "a figure with its bars, and .gif and .apng are videos. With several images, each run's "
            "name is put in front.",
        ),
    ] = Path("image.png"),
    solver: Solver = "auto",
    ratio: Annotated[float | None, typer.Option(help="Use only the first RATIO x pixels patterns.")] = None,
    noise: Annotated[
        float | None,
        typer.Option(help="The standard deviation of a reading. By default the calibration or the readings give it."),
    ] = None,
    calibration: OtherCalibration = None,
    corrections: Corrections = "all",
    weights: Annotated[Path | None, typer.Option(help="Weights from `codedlight train`.")] = None,
    weight: Annotated[
        float | None,
        typer.Option(help="How much linear or tv smooths, such as 0.01. By default the noise decides."),
    ] = None,
    nonnegative: Annotated[
        bool | None,
        typer.Option(
            "--nonnegative/--signed",
            help="Allow no negative pixel, or never constrain the sign. By default the readings decide.",
            show_default=False,
        ),
    ] = None,
    separately: Annotated[
        bool, typer.Option("--separately", help="Solve each band of a spectrum, or each frame of a film, by itself.")
    ] = False,
    video: Annotated[
        bool, typer.Option("--video", help="Join the runs, or their repetitions, into one stack.")
    ] = False,
    pixel_size_um: Annotated[
        str | None, typer.Option(metavar="SIZE", help="In place of the run's own, such as 12.5, or 12.5x25.")
    ] = None,
    fps: Annotated[float, typer.Option(help="Frames a second of a .gif or .apng.")] = 10.0,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster, such as tcp://HOST:8786.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Reconstruct the image of each run.

    A run that fails is reported, the others go on, and the command ends with status 1.
    """
    from codedlight.pipeline.batch import reconstruct_files

    options: dict[str, object] = {"solver": solver, "ratio": ratio, "noise": noise, "calibration": calibration}
    options["corrections"] = chosen(corrections)
    options["together"] = not separately
    stated = {"weights": weights, "weight": weight, "nonnegative": nonnegative}
    options |= {name: value for name, value in stated.items() if value is not None}
    outcomes = []
    for done in reconstruct_files(runs, output, overwrite, video, fps, scheduler, pixel_size_um, **options):
        outcomes.append(done)
        if as_json:
            continue
        if done.error:
            terminal.show_error(done.error if runs == [done.run] else f"{done.run}: {done.error}")
        else:
            terminal.show_findings(done.findings)
            more = f" and {len(done.files) - 1} more" if len(done.files) > 1 else ""
            terminal.say(f"Wrote {done.files[0]}{more} (solver {done.solver}, {done.seconds:.2f} s).")
    if as_json:
        terminal.show_json([vars(done) | {"error": done.error and for_commands(done.error)} for done in outcomes])
    raise typer.Exit(1 if any(done.error for done in outcomes) else 0)


def report(
    run: RunFile,
    output: File = Path("report.html"),
    reference: Reference = None,
    solver: Annotated[
        list[str] | None,
        typer.Option(
            help="A column of the grid. Repeat it for more. By default linear, tv and learned; for jots ml, mlnet "
            "and learned."
        ),
    ] = None,
    ratio: Annotated[
        list[float] | None,
        typer.Option(
            help="A row of the grid, below the run's own ratio. Repeat it for more. By default a half and a quarter "
            "of the run's."
        ),
    ] = None,
    figures: Annotated[
        Path | None,
        typer.Option(
            help="A folder that gets each figure as PDF and PNG: image, uncertainty, resolution, spectra, "
            "corrections, grid, held-out, readings and calibration."
        ),
    ] = None,
    calibration: OtherCalibration = None,
    corrections: Corrections = "all",
    error_bars: Annotated[bool, typer.Option(help="Give the uncertainty, which takes half of the time.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """Write one HTML file that shows the image and how far it can be trusted."""
    from codedlight.app.report import report

    with terminal.progress_bar("Comparing") as progress:
        findings = report.write_report(
            run,
            output,
            reference,
            solver,
            ratio or None,
            figures,
            overwrite,
            progress,
            corrections,
            calibration,
            error_bars,
        )
    terminal.show_findings(findings)
    terminal.say(f"Wrote {output}{f', and its figures in {figures}' if figures else ''}.")


def export(
    run: RunFile,
    output: Annotated[Path, typer.Option("--output", "-o", help=".mat for the whole run, .csv for its readings.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a run's raw readings for MATLAB or a spreadsheet."""
    from codedlight.formats.export import export

    terminal.say(f"Wrote {export(run, output, overwrite)}.")


def info(
    file: Annotated[Path, typer.Argument(metavar="RUN", help="A run or a calibration.")], as_json: Json = False
) -> None:
    """Describe a run or a calibration."""
    from codedlight.app.facts import describe
    from codedlight.formats import Run, summary

    stored = summary.open_run_or_calibration(file)
    if as_json:
        terminal.show_json(summary.plain_summary(stored))
        return
    terminal.show_facts(describe(stored))
    terminal.show_findings(stored.findings)
    if isinstance(stored, Run) and stored.header.calibration:
        terminal.show_findings(stored.header.calibration.findings)
