"""Trains one of the shipped models on a folder of images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic

import torch

from codedlight.errors import InputError
from codedlight.files import refuse_overwrite
from codedlight.reconstruction.arrays import fastest_device
from codedlight.reconstruction.film.model import FilmModel
from codedlight.reconstruction.jots.patches import Dictionary
from codedlight.reconstruction.pixelcnn.model import PixelCNN, paper_model
from codedlight.reconstruction.stored import Model, load_weights, save_as_changes, save_weights
from codedlight.reconstruction.training import dictionary, film, jots, learned, mlnet, pixelcnn
from codedlight.reconstruction.training.images import Photographs
from codedlight.reconstruction.training.loop import Phase, Progress, fit
from codedlight.reconstruction.unrolled import for_benches, for_photographs


@dataclass(frozen=True)
class Recipe(Generic[Model]):
    """`build` makes a model. `phases` plans its training for a number of seconds, on the device that holds it.

    `save` writes its weights.
    """

    build: Callable[[], Model]
    phases: Callable[[Model, Photographs, float], list[Phase]]
    save: Callable[[Model, Path], None] = save_weights


RECIPES: dict[str, Recipe[Any]] = {
    "learned": Recipe(for_photographs, partial(learned.phases, shares=learned.PHOTOGRAPH_SHARES)),
    "bench": Recipe(for_benches, partial(learned.phases, shares=learned.BENCH_SHARES)),
    "film": Recipe(FilmModel, film.phases),
    "film-compact": Recipe(FilmModel, film.phases, save_as_changes),
    "pixelcnn": Recipe(PixelCNN, pixelcnn.phases),
    "pixelcnn-paper": Recipe(paper_model, pixelcnn.phases),
    "jots": Recipe(jots.build, jots.phases),
    "mlnet": Recipe(mlnet.build, mlnet.phases),
    "dictionary": Recipe(Dictionary, dictionary.phases),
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
        raise InputError(f"There is no model {model!r} to train", f"choose from {', '.join(RECIPES)}")
    if not minutes > 0:
        raise InputError(f"Training needs a positive number of minutes, not {minutes}.")
    refuse_overwrite(output, overwrite)
    recipe = RECIPES[model]
    torch.manual_seed(seed)
    network = recipe.build().to(fastest_device())
    checkpoint = output.with_name(f"{output.name}.{model}-checkpoint")
    phases = recipe.phases(network, Photographs(folder), 60 * minutes)
    if start:
        network.load_state_dict(load_weights(recipe.build, model, start, torch.device("cpu")).state_dict())
        phases = [replace(phases[-1], seconds=60 * minutes)]
    yield from fit(network, phases, checkpoint, seed)
    recipe.save(network, output)
    checkpoint.unlink(missing_ok=True)
