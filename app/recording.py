"""The command that records a series of runs."""

from pathlib import Path
from typing import Annotated

import typer

from codedlight.app import terminal
from codedlight.app.bench import BenchName, CalibrationFile, Resume, open_bench
from codedlight.app.terminal import Overwrite


def record(
    bench: BenchName,
    frames: Annotated[int, typer.Option(help="How many runs to take.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the runs.")] = Path("recording"),
    calibration: CalibrationFile = None,
    interval: Annotated[float, typer.Option(help="The least seconds from the start of a frame to the next.")] = 0.0,
    resume: Resume = False,
    overwrite: Overwrite = False,
) -> None:
    """Capture the sample again and again, for a video or a time lapse."""
    from codedlight.pipeline import video

    with open_bench(bench) as opened, terminal.stage("Recording") as progress:
        video.record(opened, output, frames, calibration, interval, resume, overwrite, progress)
    terminal.say(f"Wrote {frames} runs into {output}. Next: codedlight reconstruct {output} -o video.gif")
