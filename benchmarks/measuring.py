"""Fourier patterns and raster scans on the virtual bench, and the memory that spectra take. Needs Linux.

python -m benchmarks.measuring [quality] [memory]
"""

import tempfile
from pathlib import Path

import numpy as np

import codedlight as cl
from benchmarks import cost
from benchmarks.common import psnr, table
from benchmarks.parts import run_parts

SOLVERS = ("linear", "tv", "learned")
SETS = [("zigzag", 64, 0.1), ("fourier", 64, 0.1), ("zigzag", 64, 0.25), ("fourier", 64, 0.25)]
SETS += [("zigzag", 64, 1), ("fourier", 64, 1), ("raster", 16, 1), ("raster", 32, 1)]


def quality_row(folder: Path, order: str, side: int, ratio: float) -> list[object]:
    with cl.Bench.open("sim-spc", {"region": {"size": side}, "patterns": {"order": order, "ratio": ratio}}) as bench:
        run = bench.capture(folder / "run.h5", bench.calibrate(), overwrite=True)
    scores = [psnr(cl.reconstruct(run, solver=solver).image, run.header.scene) for solver in SOLVERS]
    return [f"`{order}`", f"{side} x {side}", f"{ratio:g}", *scores]


def memory_row(folder: Path, solver: str, channels: int) -> list[object]:
    """Reconstruct noisy float64 spectra in a process of its own."""
    rng, op = np.random.default_rng(0), cl.operators.Hadamard((64, 64), order="zigzag")
    sums = op.forward(np.hypot(*np.indices(op.shape)) % 20)
    light = (sums[0] + np.outer(sums, [1, -1]).ravel()) / 2
    np.save(folder / "y.npy", rng.normal(np.outer(light, np.linspace(1, 2, channels)), 10))
    options = {"patterns": "walsh", "size": 64, "order": "zigzag", "pairs": True, "overwrite": True}
    run = cl.import_file(folder / "y.npy", folder / "run.h5", channels=channels, **options)
    peak = cost.of_command("reconstruct", run.path, "--solver", solver, "-o", folder / f"{solver}.tif").megabytes
    return [f"`{solver}`", channels, peak]


def quality() -> None:
    with tempfile.TemporaryDirectory() as name:
        header = ["`order`", "Pixels", "Ratio", *(f"`{solver}`" for solver in SOLVERS)]
        table(header, (quality_row(Path(name), *each) for each in SETS))


def memory() -> None:
    with tempfile.TemporaryDirectory() as name:
        table(["Solver", "Channels", "MB"], (memory_row(Path(name), solver, 2048) for solver in SOLVERS))


if __name__ == "__main__":
    run_parts(quality, memory)
