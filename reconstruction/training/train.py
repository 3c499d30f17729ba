"""Trains one of the shipped models on a folder of images."""

import importlib
from collections.abc import Iterator
from pathlib import Path

import torch

from codedlight.errors import InputError
from codedlight.files import refuse_overwrite
from codedlight.reconstruction.stored import save_weights
from codedlight.reconstruction.training.images import Photographs
from codedlight.reconstruction.training.loop import Progress, fit

# Each module has `build()`, which makes the model, and `phases(model, photographs, seconds)`, which plans its training.
RECIPES = {
    "learned": "learned",
    "pixelcnn": "pixelcnn",
    "pixelcnn-paper": "pixelcnn_paper",
    "jots": "jots",
    "mlnet": "mlnet",
    "dictionary": "dictionary",
}


def train(
    folder: Path, output: Path, model: str = "learned", minutes: float = 120, seed: int = 0, overwrite: bool = False
) -> Iterator[Progress]:
    """Train on a GPU if there is one, and write the weights. The same call carries on after an interruption."""
    if model not in RECIPES:
        raise InputError(f"There is no model {model!r} to train; choose from {', '.join(RECIPES)}.")
    if not minutes > 0:
        raise InputError(f"Training needs a positive number of minutes, not {minutes}.")
    refuse_overwrite(output, overwrite)
    recipe = importlib.import_module(f"codedlight.reconstruction.training.{RECIPES[model]}")
    torch.manual_seed(seed)
    network = recipe.build().to("cuda" if torch.cuda.is_available() else "cpu")
    checkpoint = output.with_name(f"{output.name}.{model}-checkpoint")
    yield from fit(network, recipe.phases(network, Photographs(folder), 60 * minutes), checkpoint, seed)
    save_weights(network, output)
    checkpoint.unlink(missing_ok=True)
