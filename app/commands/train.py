"""The command that makes weights."""

from pathlib import Path
from typing import Annotated

import typer

from codedlight.app import terminal
from codedlight.app.terminal import Overwrite


def train(
    folder: Annotated[Path, typer.Argument(help="A folder of up to 4000 pictures; subfolders count too.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path("weights.safetensors"),
    model: Annotated[
        str,
        typer.Option(
            help="learned, bench, film, film-compact, pixelcnn or pixelcnn-paper; for binary sensors jots, mlnet or "
            "dictionary."
        ),
    ] = "learned",
    minutes: Annotated[float, typer.Option(help="How long to train.")] = 120,
    start: Annotated[Path | None, typer.Option(help="Weights to improve on, in place of a fresh start.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Draws the first weights and the examples.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train a solver's weights. The same command carries on after an interruption."""
    from codedlight.reconstruction.training.train import train as training

    with terminal.progress_bar("Training") as progress:
        for step in training(folder, output, model, minutes, seed, overwrite, start):
            progress(int(min(step.seconds, step.total_seconds)), int(step.total_seconds))
    terminal.say(f"Wrote {output}. Use it with: codedlight reconstruct RUN --weights {output}")
