"""Redoes the experiments of Dave et al. 2019, as the tables of docs/results/pixel-prior.md and as picture grids.

python -m benchmarks.paper -o DIR [--kodak 24] [--only lisens-25] [--redo learned]

Reconstructions are kept in DIR, so a second run only works out what is missing or what --redo names.
"""

import argparse
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from skimage.metrics import structural_similarity

from benchmarks.common import Picture, pictures, psnr, table
from benchmarks.paper_experiments import EXPERIMENTS
from codedlight.files import replacing
from codedlight.formats.figures import picture_grid, save_figure
from codedlight.reconstruction.solve import solve

Columns = dict[str, dict[str, Any]]
SOLVERS: Columns = {name: {"solver": name} for name in ("linear", "tv", "pixelcnn", "learned")}
DROPOUTS: Columns = {f"dropout-{part}": {"solver": "pixelcnn", "dropout": part / 100} for part in (0, 25, 50, 75)}
_SHOWN = 4  # pictures in a grid


def scenes(side: int, kodak: int) -> dict[str, Picture]:
    """Kodak pictures at even steps through the set, after the parrot where its size fits."""
    every = list(pictures("kodak/*", side).items())
    chosen = dict(every[index * len(every) // kodak] for index in range(kodak))
    return (pictures("parrot.jpg") if side == 128 else {}) | chosen


def reconstructions(name: str, truth: Picture, columns: Columns, folder: Path, redo: list[str]) -> Iterator[Picture]:
    experiment = EXPERIMENTS[name]
    operator = cache(experiment.operator)
    for column, options in columns.items():
        path = folder / "kept" / f"{name}-{column}-{len(truth)}.npy"
        if options["solver"] in redo or not path.exists():
            readings = operator().forward(truth)
            rms = np.sqrt(np.square(readings).mean(tuple(range(1, readings.ndim)), keepdims=True))
            readings += experiment.noise * rms * np.random.default_rng(0).standard_normal(readings.shape, np.float32)
            image = solve(readings, operator(), noise=None if experiment.noise else 0, **options).image
            with replacing(path) as temporary:
                np.save(temporary, image)
        yield np.load(path)


def score(image: Picture, truth: Picture) -> tuple[float, float]:
    return psnr(image, truth), structural_similarity(image.clip(0, 1), truth, data_range=1, channel_axis=2)


def cell(figures: Any) -> str:
    return "{:.2f} / {:.3f}".format(*figures)


def rows(name: str, columns: Columns, arguments: argparse.Namespace) -> Iterator[list[str]]:
    """Save one experiment's grid, and yield its rows: the parrot, and the mean over the Kodak pictures."""
    experiment = EXPERIMENTS[name]
    named = scenes(experiment.side, arguments.kodak)
    truth = np.stack(list(named.values()))
    images = np.stack(list(reconstructions(name, truth, columns, arguments.output, arguments.redo)), 1)
    scores = np.array([[score(image, scene) for image in row] for row, scene in zip(images, truth, strict=True)])
    panels = [
        [(title, scene), *((f"{c}: {cell(f)}", image) for c, f, image in zip(columns, figures, row, strict=True))]
        for (title, scene), figures, row in zip(named.items(), scores, images, strict=True)
    ]
    save_figure(picture_grid(panels[:_SHOWN], f"{experiment.title} (PSNR / SSIM)"), arguments.output / f"{name}.png")
    if "parrot" in named:
        printed = ["{:.2f} / {:.2f}".format(*experiment.printed)] if experiment.printed else []
        yield [experiment.title, "parrot", *map(cell, scores[0]), *printed]
    yield [experiment.title, f"Kodak, {experiment.side}", *map(cell, scores[-arguments.kodak :].mean(0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--kodak", type=int, default=2, choices=range(1, 25), metavar="1..24", help="how many pictures")
    parser.add_argument("--only", nargs="+", default=list(EXPERIMENTS), choices=EXPERIMENTS)
    parser.add_argument("--redo", nargs="+", default=[], choices=SOLVERS)
    arguments = parser.parse_args()
    if compared := [name for name in arguments.only if name != "dropout"]:
        header = ["Experiment", "Picture", *(f"`{name}`" for name in SOLVERS), "Paper"]
        table(header, ([*row, ""][: len(header)] for name in compared for row in rows(name, SOLVERS, arguments)))
    if "dropout" in arguments.only:
        header = ["Picture", *(f"Dropout {options['dropout']}" for options in DROPOUTS.values())]
        table(header, (row[1:] for row in rows("dropout", DROPOUTS, arguments)))


if __name__ == "__main__":
    main()
