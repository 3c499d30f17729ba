"""`learned` beside deepinv: quality and time on the first paper's five tasks, in one run.

python -m benchmarks.solvers [--photographs FOLDER]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import skimage.data
import torch
from PIL import Image

import codedlight as cl
from benchmarks import peer
from benchmarks.common import Picture, camera, pictures, psnr, shrunk, table
from codedlight.reconstruction import unrolled
from codedlight.reconstruction.network import fast_dtype

TASKS = {
    "Single-pixel 10 %": ("spc", 0.1),
    "Single-pixel 25 %": ("spc", 0.25),
    "LiSens 25 %": ("lisens", 0.25),
    "LiSens 40 %": ("lisens", 0.4),
    "20 % of pixels": ("inpainting", 0.2),
}
BUNDLED = ("astronaut", "chelsea", "coffee", "rocket")


def scored(
    solve: Callable[[Picture], Picture], cases: list[tuple[Picture, Picture]]
) -> tuple[list[float], list[float]]:
    """Return the PSNR and the seconds of each case."""
    scores, times = [], []
    for readings, scene in cases:
        started = time.perf_counter()
        image = solve(readings)
        times.append(time.perf_counter() - started)
        scores.append(psnr(image, scene))
    return scores, times


def in_float32(readings: Picture, operator: cl.operators.LinearOperator) -> Picture:
    """Solve as a CPU without bfloat16 does."""
    with mock.patch.object(unrolled, "fast_dtype", return_value=torch.float32):
        return cl.reconstruct(readings, operator, "learned").image


def compare(task: str, sets: dict[str, list[Picture]]) -> Iterator[list[object]]:
    kind, ratio = TASKS[task]
    operator = camera(kind, (128, 128, 3), ratio)
    fresh = [camera(kind, (128, 128, 3), ratio) for scenes in sets.values() for _ in scenes]  # each is used once
    solvers = {
        "deepinv": lambda y: peer.solve(y, operator),
        "`learned`": lambda y: cl.reconstruct(y, operator, "learned").image,
        "`learned`, fresh operator": lambda y: cl.reconstruct(y, fresh.pop(), "learned").image,
        "`learned`, float32": lambda y: in_float32(y, operator),
        "`best`": lambda y: cl.reconstruct(y, operator, "best").image,
    }
    medians = []
    for name, solve in solvers.items():
        results = [scored(solve, [(operator.forward(scene), scene) for scene in scenes]) for scenes in sets.values()]
        medians.append(np.median(np.concatenate([times for _, times in results])))
        speed = f"{medians[0] / medians[-1]:.1f} x ({medians[-1]:.3f} s)"
        yield [task, name, *(float(np.mean(scores)) for scores, _ in results), speed]


def other_photographs(folder: Path | None) -> Iterator[Image.Image]:
    if folder:
        return (Image.open(path) for path in sorted(folder.iterdir()))
    return (Image.fromarray(getattr(skimage.data, name)()) for name in BUNDLED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photographs", type=Path, help="other photographs; by default scikit-image's")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    arguments = parser.parse_args()
    sets = {
        "Parrot": list(pictures("parrot.jpg").values()),
        "Kodak": list(pictures("kodak/*").values()),
        "Other photographs": [shrunk(picture, 128) for picture in other_photographs(arguments.photographs)],
    }
    print(f"PSNR in dB. {torch.get_num_threads()} threads, {fast_dtype(torch.device('cpu'))}.")
    table(["Task", "Solver", *sets, "Speed"], (row for task in arguments.tasks for row in compare(task, sets)))


if __name__ == "__main__":
    main()
