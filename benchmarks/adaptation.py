"""Compares an adapted calibration with a fresh one, against the virtual bench's hidden truth.

Both are judged on the same readings, and on a bench whose scene and light stay on the mirrors of the first region.

    python -m benchmarks.adaptation [PRESET ...] [--seeds N]
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import codedlight as cl
from codedlight.calibration.registration import psnr

Changes = dict[str, dict[str, Any]]
FIELD = {"size": 64, "pitch": 16}
REGIONS: dict[str, Changes] = {
    "binned by 2": {"region": {"size": 32, "pitch": 32}},
    "pixels half as large": {"region": {"size": 128, "pitch": 8}},
    "a quarter, in a corner": {"region": {"size": 32, "pitch": 16, "top": 28, "left": 448}},
    "zoom, off the grid": {"region": {"size": 64, "pitch": 11, "top": 301, "left": 555}},
}
CASES: dict[str, dict[str, Changes]] = {
    "sim-spc": REGIONS | {"8 samples": {"timing": {"samples": 8}}, "128 samples": {"timing": {"samples": 128}}},
    "sim-lisens": REGIONS | {"1 sample": {"timing": {"samples": 1}}, "16 samples": {"timing": {"samples": 16}}},
    "sim-spectral": {
        "bands twice as wide": {"detector": {"binning": 96}},
        "500 to 600 nm": {"detector": {"range_nm": [500, 600]}},
    },
    "sim-flatcam": {name: REGIONS[name] for name in ("binned by 2", "a quarter, in a corner")},
}


def score(run: cl.Run, calibration: cl.Calibration | None = None) -> float:
    return psnr(cl.reconstruct(run, solver="linear", calibration=calibration).image, np.asarray(run.header.scene), 1.0)


def compare(preset: str, seed: int, folder: Path) -> dict[str, tuple[float, float]]:
    """Return the PSNR under the adapted and under a fresh calibration, for each change."""
    first: Changes = {"region": FIELD, "simulation": {"seed": seed, "field": FIELD}}
    if preset != "sim-flatcam":
        first["patterns"] = {"ratio": 1}  # so that the calibration's errors are not hidden by missing detail
    with cl.Bench.open(preset, first) as bench:
        original = bench.calibrate()
    scores = {}
    for name, changes in CASES[preset].items():
        with cl.Bench.open(preset, first | changes) as bench:
            run = bench.capture(folder / "run.h5", original, overwrite=True)
            scores[name] = score(run), score(run, bench.calibrate())
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    print("| Bench | Change | Adapted, dB | Fresh, dB | Worst difference, dB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for preset in given.presets:
            seeds = [compare(preset, seed, Path(folder)) for seed in range(given.seeds)]
            for name in CASES[preset]:
                adapted, fresh = np.transpose([scores[name] for scores in seeds])
                figures = f"{adapted.mean():.2f} | {fresh.mean():.2f} | {(adapted - fresh).min():+.2f}"
                print(f"| `{preset}` | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
