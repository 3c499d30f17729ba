"""What the benchmarks share: the test pictures, the protocol's cameras, timing and tables."""

import os
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from codedlight.calibration.registration import psnr as psnr
from codedlight.reconstruction import operators
from codedlight.reconstruction.training.cameras import orthonormal_rows as orthonormal_rows

Picture = NDArray[np.floating]


def data_folder() -> Path:
    """Return the third-party data, which is no part of the repository."""
    if "CODEDLIGHT_DATA" not in os.environ:
        raise SystemExit(
            "Set CODEDLIGHT_DATA to the folder of test data; docs/development/benchmarks.md lists what it holds."
        )
    return Path(os.environ["CODEDLIGHT_DATA"])


def shrunk(picture: Image.Image, side: int, grey: bool = False) -> Picture:
    """Return the central square, shrunk bicubically, in 0..1."""
    short = min(picture.size)
    left, top = (picture.width - short) // 2, (picture.height - short) // 2
    square = picture.convert("L" if grey else "RGB").crop((left, top, left + short, top + short))
    return np.asarray(square.resize((side, side), Image.Resampling.BICUBIC), np.float32) / 255


def pictures(pattern: str, side: int = 128, grey: bool = False) -> dict[str, Picture]:
    """Load test pictures by name, such as ``parrot.jpg`` or ``kodak/*``."""
    paths = sorted((data_folder() / "test").glob(pattern))
    return {path.stem: shrunk(Image.open(path), side, grey) for path in paths}


def camera(task: str, shape: tuple[int, ...], ratio: float, seed: int = 0) -> operators.LinearOperator:
    """Return the protocol's ``spc``, ``lisens`` or ``inpainting`` camera. Only inpainting treats colours alike."""
    rng = np.random.default_rng(seed)
    if task == "spc":
        return operators.Hadamard(shape, ratio, "scrambled", seed)
    if task == "lisens":
        channels = shape[2] if len(shape) == 3 else 1
        return operators.Line(
            [orthonormal_rows(rng, round(ratio * shape[0]), shape[0]) for _ in range(channels)], shape
        )
    pixels = shape[0] * shape[1]
    return operators.Mask(rng.permutation(pixels).reshape(shape[:2]) < round(ratio * pixels), shape)


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """Return the median time of warm calls."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, row by row as the rows are worked out."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(f'{cell:.2f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)
