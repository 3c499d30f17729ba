"""The tables of docs/results/units.md: the resolutions against a known blur, and how often the intervals hold."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import codedlight as cl
from benchmarks.common import pictures, table

SIDE = 64
SMALL = {
    "sim-spc": {"region": {"size": SIDE, "pitch": 4}},
    "sim-lisens": {"region": {"size": 32, "pitch": 8}},
    "sim-flatcam": {"region": {"size": 16}, "calibration": {"pictures": 8}},
    "sim-binary": {"detector": {"rows": 160, "columns": 160}},
}


def captured(folder: Path, preset: str, **changes: object) -> cl.Run:
    with cl.Bench.open(preset, SMALL[preset] | changes) as bench:
        return bench.capture(folder / "run.h5", bench.calibrate(), overwrite=True)


def resolutions(folder: Path, defocus: float) -> list[str]:
    down, across = np.mgrid[-512:512, -512:512]
    Image.fromarray(np.where(across + 0.1 * down > 20, 220, 40).astype(np.uint8)).save(folder / "edge.png")

    def run_of(scene: object, ratio: float) -> cl.Run:
        simulation = {"scene": str(scene), "flaws": {"defocus": defocus}}
        return captured(folder, "sim-spc", patterns={"ratio": ratio}, simulation=simulation)

    row = [f"{defocus:g}"]
    for ratio in (1, 0.25):
        run = run_of(folder / "edge.png", ratio)
        row += [f"{cl.edge_resolution(cl.reconstruct(run, solver=each)).blur_sigma:.2f}" for each in ("auto", "linear")]
    return [*row, f"{cl.halves_resolution(cl.reconstruct(run_of('camera', 0.25))).period:.1f}"]


def held_and_marked(result: cl.Result, scene: np.ndarray) -> tuple[float, float]:
    """The share of true values in the 90 % intervals, and of the worst twentieth of errors in the map's top quarter."""
    low, high = result.interval(0.9)
    error = np.abs(result.image - scene)
    spread = result.uncertainty()
    marked = spread[error >= np.quantile(error, 0.95)] > np.quantile(spread, 0.75)
    return 100 * np.mean((low <= scene) & (scene <= high)), 100 * np.mean(marked)


def coverage(scenes: list[np.ndarray], solver: str, order: str, ratio: float, noise: float) -> tuple[str, str]:
    operator = cl.operators.Hadamard((SIDE, SIDE), ratio, order)
    operator.sees_light = True
    scores = []
    for seed, scene in enumerate(scenes):
        readings = operator.forward(scene)
        readings += np.random.default_rng(seed).normal(0, noise * SIDE, readings.shape)
        scores.append(held_and_marked(cl.reconstruct(readings, operator, solver, noise=noise * SIDE), scene))
    held, marked = np.transpose(scores)
    return f"{held.mean():.0f} ({held.min():.0f} to {held.max():.0f})", f"{marked.mean():.0f}"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        header = ["Defocus", "Ratio 1", "Ratio 1, linear", "Ratio 0.25", "Ratio 0.25, linear", "Halves' period"]
        table(header, [resolutions(Path(name), each) for each in (0.7, 1.5, 3)])
        runs = ((preset, captured(Path(name), preset)) for preset in SMALL)
        held = [(preset, held_and_marked(cl.reconstruct(run), np.asarray(run.header.scene))[0]) for preset, run in runs]
        table(["Bench", "Held"], [(preset, f"{share:.0f}") for preset, share in held])
    photographs = list(pictures("kodak/*.png", SIDE, grey=True).values())[::5]
    cells = list(pictures("microscopy/*.png", SIDE, grey=True).values())
    rows = []
    for case in itertools.product(("zigzag", "scrambled"), (0.1, 0.5), (0.005, 0.05)):
        learned = [coverage(each, "learned", *case) for each in (photographs, cells)]
        others = [coverage(photographs + cells, each, *case)[0].split()[0] for each in ("tv", "linear")]
        rows.append([*map(str, case), learned[0][0], learned[1][0], *others, f"{learned[0][1]}, {learned[1][1]}"])
    table(["Order", "Ratio", "Noise", "Photographs", "Cells", "tv", "linear", "Marked"], rows)


if __name__ == "__main__":
    main()
