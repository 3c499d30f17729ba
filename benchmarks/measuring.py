"""Fourier patterns and raster scans on the virtual bench, and the memory that spectra take. Needs Linux.

python -m benchmarks.measuring [quality|memory]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import codedlight as cl
from benchmarks.common import psnr, table

SOLVERS = ("linear", "tv", "learned")
SETS = [("zigzag", 64, 0.1), ("fourier", 64, 0.1), ("zigzag", 64, 0.25), ("fourier", 64, 0.25)]
SETS += [("zigzag", 64, 1), ("fourier", 64, 1), ("raster", 16, 1), ("raster", 32, 1)]
_MEASURED = """
import re, sys
import codedlight as cl
cl.save_image(sys.argv[2], cl.reconstruct(sys.argv[1], solver=sys.argv[3]), overwrite=True)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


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
    command = [sys.executable, "-c", _MEASURED, run.path, folder / "cube.tif", solver]
    return [f"`{solver}`", channels, round(int(subprocess.check_output(command)) * 1024 / 1e6)]


def main() -> None:
    wanted = sys.argv[1:] or ["quality", "memory"]
    with tempfile.TemporaryDirectory() as name:
        if "quality" in wanted:
            header = ["`order`", "Pixels", "Ratio", *(f"`{solver}`" for solver in SOLVERS)]
            table(header, (quality_row(Path(name), *each) for each in SETS))
        if "memory" in wanted:
            table(["Solver", "Channels", "MB"], (memory_row(Path(name), solver, 2048) for solver in SOLVERS))


if __name__ == "__main__":
    main()
