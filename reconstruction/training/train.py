"""Trains one of the shipped models on a folder of images."""

import importlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch

from codedlight.errors import InputError
from codedlight.files import refuse_overwrite
from codedlight.reconstruction.arrays import fastest_device
from codedlight.reconstruction.stored import load_weights, save_weights
from codedlight.reconstruction.training.images import Photographs
from codedlight.reconstruction.training.loop import Progress, fit

# Each module has `build()`, which makes the model, and `phases(model, photographs, seconds)`, which plans its training.
RECIPES = {
    "learned": "learned",
    "bench": "bench",
    "pixelcnn": "pixelcnn",
    "pixelcnn-paper": "pixelcnn_paper",
    "jots": "jots",
    "mlnet": "mlnet",
    "dictionary": "dictionary",
}


def train(
    folder: Path,
    output: Path,
    model: str = "learned",
    minutes: float = 120,
    seed: int = 0,
    overwrite: bool = False,
    start: Path | None = None,
) -> Iterator[Progress]:
    """Train on a GPU if there is one, and write the weights. The same call carries on after an interruption.

    From the weights in `start`, all the time goes to the last phase of the training.
    """
    if model not in RECIPES:
        raise InputError(f"There is no model {model!r} to train; choose from {', '.join(RECIPES)}.")
    if not minutes > 0:
        raise InputError(f"Training needs a positive number of minutes, not {minutes}.")
    refuse_overwrite(output, overwrite)
    recipe = importlib.import_module(f"codedlight.reconstruction.training.{RECIPES[model]}")
    torch.manual_seed(seed)
    network = recipe.build().to(fastest_device())
    checkpoint = output.with_name(f"{output.name}.{model}-checkpoint")
    phases = recipe.phases(network, Photographs(folder), 60 * minutes)
    if start:
        network.load_state_dict(load_weights(recipe.build, model, start, torch.device("cpu")).state_dict())
        phases = [replace(phases[-1], seconds=60 * minutes)]
    yield from fit(network, phases, checkpoint, seed)
    save_weights(network, output)
    checkpoint.unlink(missing_ok=True)
