"""Adaptive patterns against zigzag on the virtual bench, and what `patterns.until` does.

python -m benchmarks.adaptive
"""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from skimage import data

import codedlight as cl
from benchmarks.common import Picture, pictures, psnr, shrunk, table

SIDE = 128
RATIO = 0.25
ZIGZAG_RATIOS = (0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7)
BENCHES: dict[str, dict[str, Any]] = {
    "The preset": {},
    "512 samples": {"timing": {"samples": 512}},
    "2 samples": {"timing": {"samples": 2}},
}


def scenes() -> dict[str, dict[str, Picture]]:
    kodak = list(pictures("kodak/*", SIDE, grey=True).items())
    rows, columns = np.indices((SIDE, SIDE))
    disc = np.hypot(rows - 61, columns - 69) < 38  # 28 % of the field
    textures = {name: getattr(data, name)() for name in ("coins", "gravel", "brick")}
    return {
        "Kodak": dict(kodak[::3]),
        "Objects on black": {f"{name} in a disc": picture * disc for name, picture in kodak[1::6]},
        "Even textures": {name: shrunk(Image.fromarray(each), SIDE, grey=True) for name, each in textures.items()},
        "Gratings": {
            "upright": 0.5 + 0.4 * np.sin(2 * np.pi * columns / 5.3),
            "slanted": 0.5 + 0.4 * np.sin(2 * np.pi * (0.6 * columns + 0.8 * rows) / 9),
            "bars": 0.1 + 0.8 * (rows // 3 % 2),
        },
    }


class Trials:
    """Captures on the preset's bench with some `changes`, all under one calibration."""

    def __init__(self, folder: Path, changes: Mapping[str, Any]) -> None:
        self._folder = folder
        self._changes = changes
        with cl.Bench.open("sim-spc", changes) as bench:
            self._calibration = bench.calibrate()

    def capture(self, scene: Picture, **patterns: object) -> tuple[cl.Run, Picture]:
        """Return the run, and the bench's time at its start, after each block and at its end."""
        path = self._folder / "scene.png"
        Image.fromarray(np.rint(255 * scene).astype(np.uint8)).save(path)
        changes = {**self._changes, "patterns": patterns, "simulation": {"scene": str(path)}}
        with cl.Bench.open("sim-spc", changes) as bench:
            clock = bench.camera.clock
            times_s: list[float] = []
            run = bench.capture(
                self._folder / "run.h5",
                self._calibration,
                overwrite=True,
                progress=lambda *_: times_s.append(clock.now()),
            )
            return run, np.array([*times_s, clock.now()]) - times_s[0]

    def zigzag_seconds(self, scene: Picture) -> list[float]:
        """The time does not depend on the scene."""
        return [self.capture(scene, order="zigzag", ratio=ratio)[1][-1] for ratio in ZIGZAG_RATIOS]


def score(run: cl.Run, ratio: float | None = None) -> float:
    result = cl.reconstruct(run, ratio=ratio)
    for finding in result.findings:
        print(f"({run.header.patterns}: {finding.code})")
    return psnr(result.image, run.header.scene)


def compared(trials: Trials, scene: Picture, zigzag_s: list[float] | None) -> list[float]:
    """The PSNR and the seconds of the adaptive capture, and then the PSNR of zigzag at each ratio."""
    run, times_s = trials.capture(scene, order="adaptive", ratio=RATIO)
    adaptive = score(run)
    ratios = ZIGZAG_RATIOS if zigzag_s else (RATIO,)
    run, _ = trials.capture(scene, order="zigzag", ratio=ratios[-1])
    zigzag = [score(run, ratio) for ratio in ratios]
    return [adaptive, times_s[-1], *zigzag]


def rows_of(trials: Trials, name: str) -> Iterator[list[object]]:
    every = scenes()
    zigzag_s = None if name == "2 samples" else trials.zigzag_seconds(every["Gratings"]["bars"])
    for kind, group in every.items():
        with_savings = zigzag_s is not None and kind in ("Kodak", "Objects on black")
        found = np.array([compared(trials, scene, zigzag_s if with_savings else None) for scene in group.values()])
        adaptive, seconds = found[:, :2].T
        zigzag = found[:, 2 + (ZIGZAG_RATIOS.index(RATIO) if with_savings else 0)]
        gains = adaptive - zigzag
        equal = ""
        if zigzag_s and with_savings:
            curve = np.maximum.accumulate(found[:, 2:].mean(0))
            ratio = np.interp(adaptive.mean(), curve, ZIGZAG_RATIOS)
            over = "over " if adaptive.mean() > curve[-1] else ""
            equal = f"{over}{ratio * SIDE**2:,.0f} patterns, {np.interp(ratio, ZIGZAG_RATIOS, zigzag_s):.0f} s"
        yield [name, kind, zigzag.mean(), gains.mean(), gains.min(), f"{seconds.mean():.0f} s", equal]


def until_rows(trials: Trials) -> Iterator[list[object]]:
    scene = shrunk(Image.fromarray(data.camera()), SIDE, grey=True)
    for order in ("zigzag", "adaptive"):
        for until in ({"seconds": 60}, {"error": 0.1}):
            run, times_s = trials.capture(scene, order=order, ratio=0.5, until=until)
            error = np.linalg.norm(cl.reconstruct(run).image - run.header.scene) / np.linalg.norm(run.header.scene)
            patterns = len(np.asarray(cl.pose(run).readings))
            bound = run.header.ending and run.header.ending.error
            errors = [f"{bound:.3f}" if bound else "", f"{error:.3f}"]
            yield [order, str(until).replace("'", ""), f"{patterns:,}", f"{times_s[-1]:.0f} s", *errors]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        benches = {bench: Trials(Path(name), changes) for bench, changes in BENCHES.items()}
        header = ["Order", "`until`", "Patterns", "Time", "Stated bound", "The image's true error"]
        table(header, until_rows(benches["The preset"]))
        header = ["Bench", "Scenes", "Zigzag, dB", "Mean gain", "Least gain", "Adaptive takes", "Zigzag's equal takes"]
        table(header, (row for bench, trials in benches.items() for row in rows_of(trials, bench)))


if __name__ == "__main__":
    main()
