"""Time and peak memory of each command, at the usual size and at about ten times that. Needs Linux or macOS.

python -m benchmarks.commands
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import codedlight as cl
from benchmarks.common import pictures, table
from codedlight.config.load import CAMERAS, load_bench

COMMANDS = (
    "--help",
    *(f"demo {camera} -o {camera}" for camera in CAMERAS),
    "info spc/run.h5",
    "calibrate sim-spc -o calibration.h5",
    "capture sim-spc -o usual.h5",
    "capture ten-times.yaml -o ten-times.h5",
    "reconstruct usual.h5 -o usual.png",
    "reconstruct ten-times.h5 -o ten-times.png",
    "import 1024.npy --patterns hadamard --order scrambled --size 1024x1024 -o 1024.h5",
    *(f"reconstruct 1024.h5 --solver {solver} -o 1024-{solver}.png" for solver in ("linear", "tv", "learned")),
)


def measured(command: str, folder: Path) -> list[object]:
    # A small parent keeps this process's own memory out of the child's peak.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    started = time.perf_counter()
    arguments = [sys.executable, "-c", script, sys.executable, "-m", "codedlight", *shlex.split(command)]
    peak = int(subprocess.run(arguments, cwd=folder, check=True, capture_output=True).stdout)
    return [f"`{command}`", time.perf_counter() - started, peak >> (20 if sys.platform == "darwin" else 10)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        larger = {"region": {"size": "256x512"}, "patterns": {"ratio": 0.3125}}
        (folder / "ten-times.yaml").write_text(load_bench("sim-spc", larger).text)
        scene = pictures("kodak/kodim05.png", 1024)["kodim05"].mean(2)
        np.save(folder / "1024.npy", cl.operators.Hadamard(scene.shape, 0.1).forward(scene))
        print(f"{os.cpu_count()} cores.")
        table(["Command", "Seconds", "Peak MB"], (measured(command, folder) for command in COMMANDS))


if __name__ == "__main__":
    main()
