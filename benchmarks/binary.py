"""The tables and the plot of docs/results/binary.md. Needs the extra `exr` for `hdr`, and Linux for `memory`.

python -m benchmarks.binary [low-light] [hdr] [iterations] [sensors] [calibration] [speed] [memory]
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy import special

import codedlight as cl
from benchmarks import cost
from benchmarks.common import Picture, data_folder, pictures, psnr, seconds, table
from benchmarks.parts import run_parts
from codedlight.patterns.thresholds import threshold_tile
from codedlight.pictures import read_picture
from codedlight.reconstruction.jots import ml, sparse
from codedlight.reconstruction.jots.evidence import Evidence
from codedlight.reconstruction.jots.mlnet import LAYERS, MLNet
from codedlight.reconstruction.jots.solve import solve
from codedlight.reconstruction.operators.jot_counts import Counts, counted
from codedlight.reconstruction.operators.jots import Jots
from codedlight.reconstruction.stored import load_weights

PLOT = Path(__file__).parent.parent / "docs" / "figures" / "binary-iterations.png"
CONVERGED = 200  # iterations of ML
SOLVERS = ("fista", "mlnet", "learned")


@dataclass
class Case:
    """A scene in photons, a sensor, and its counts. Without a `peak` the score is that of log10, with peak 5."""

    scene: Picture
    sensor: Jots
    counts: Counts
    peak: float | None

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.counts, self.sensor)

    def score(self, image: Picture) -> float:
        if self.peak:
            return psnr(image / self.peak, self.scene / self.peak)
        return psnr(np.log10(np.maximum(image, 1)) / 5, np.log10(self.scene) / 5)

    def solved(self, solver: str) -> float:
        return self.score(solve(self.counts, self.sensor, solver).image)

    def curve(self, iterates: Callable[[Evidence], Iterator[torch.Tensor]], steps: int) -> list[float]:
        return [self.score(self.evidence.image(v).numpy()) for v in islice(iterates(self.evidence), steps + 1)]


def protocol(scene: Picture, high: int, frames: int, peak: float | None) -> Case:
    """5 x 5 jots a pixel, a blur of 2.5 jots, and a shuffled tile of thresholds from 1 to `high`."""
    tile = np.random.default_rng(0).permutation(threshold_tile(1, high, 5).ravel()).reshape(5, 5)
    sensor = Jots(scene.shape, 5, tile, 2.5)
    return Case(scene, sensor, counted(sensor.forward(scene, frames), sensor.reading_shape), peak)


def low_light_case(name: str, side: int = 256) -> Case:
    """The middle `side` pixels of a picture of Set11."""
    (picture,) = pictures(f"set11/{name}*", 256, grey=True).values()
    middle = slice(128 - side // 2, 128 + side // 2)
    return protocol(10 * picture[middle, middle], 10, 4, 10)


def hdr_case(path: Path) -> Case:
    red, green, blue = np.moveaxis(read_picture(path).colours.clip(0), 2, 0)
    luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    height, width = (side // 4 for side in luminance.shape)
    scene = luminance[: 4 * height, : 4 * width].reshape(height, 4, width, 4).mean((1, 3))
    return protocol((scene * 1e5 / np.percentile(scene, 99.9)).clip(1, 1e5), 100_000, 1, None)


def compare(cases: dict[str, Case]) -> None:
    def rows() -> Iterator[list[object]]:
        curves = np.array([case.curve(ml.iterates, CONVERGED) for case in cases.values()])
        yield ["`ml`, converged", *curves[:, -1], curves[:, -1].mean()]
        yield ["`ml`, at each image's best iteration", *curves.max(1), curves.max(1).mean()]
        for solver in SOLVERS:
            scores = [case.solved(solver) for case in cases.values()]
            yield [f"`{solver}`", *scores, np.mean(scores)]

    table(["PSNR (dB)", *cases, "Mean"], rows())


def low_light() -> None:
    compare({name: low_light_case(name) for name in ("cameraman", "house", "peppers")})


def hdr() -> None:
    paths = sorted((data_folder() / "hdr").glob("*.exr"))
    compare({path.stem: hdr_case(path) for path in paths})


def iterations() -> None:
    case, steps = low_light_case("cameraman", 128), 200 * LAYERS
    curves = {
        "ML": case.curve(ml.iterates, steps),
        "ISTA": case.curve(lambda evidence: sparse.iterates(evidence, False), steps),
        "FISTA": case.curve(lambda evidence: sparse.iterates(evidence, True), steps),
        "MLNet": case.curve(load_weights(MLNet, "mlnet", None, torch.device("cpu")).iterates, steps),
    }
    shown = (1, LAYERS, 10 * LAYERS, 100 * LAYERS, steps)
    rows = ([name, *(curve[k] if k < len(curve) else "" for k in shown), max(curve)] for name, curve in curves.items())
    table(["PSNR (dB) after step", *map(str, shown), "Best"], rows)
    figure = Figure(figsize=(6, 3.6), dpi=100, layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.semilogx(range(1, len(curve)), curve[1:], "o-" if name == "MLNet" else "-", label=name)
    axes.set(xlabel="Iterations or layers", ylabel="PSNR (dB)")
    axes.grid(alpha=0.3)
    axes.legend()
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT)


def sensors() -> None:
    """Other sensors than the protocol's, on peppers at 128 x 128."""
    (picture,) = pictures("set11/peppers*", 128, grey=True).values()
    settings = [  # oversampling, the tile's side and highest threshold, blur, frames, photons at white
        (1, 1, 1, 0, 16, 1),
        (1, 1, 1, 0, 10_000, 0.1),
        (4, 1, 1, 1, 1, 2),
        (2, 7, 30, 0, 8, 30),
        (5, 5, 10, 2.5, 1000, 10),
        (8, 8, 2000, 6, 1, 2000),
    ]

    def rows() -> Iterator[list[object]]:
        for oversampling, side, high, blur, frames, peak in settings:
            sensor = Jots(picture.shape, oversampling, threshold_tile(1, high, side, "linear"), blur)
            chances = special.gammainc(sensor.thresholds.numpy(), sensor.rates(peak * picture))
            case = Case(
                peak * picture, sensor, Counts(np.random.default_rng(0).binomial(frames, chances), frames), peak
            )
            scores = max(case.curve(ml.iterates, 20)), *map(case.solved, SOLVERS)
            thresholds = f"1 to {high}, {side} x {side}" if high > 1 else "1"
            yield [oversampling, thresholds, *(f"{value:g}" for value in (blur, frames, peak)), *scores]

    header = ["Oversampling", "Thresholds", "Blur", "Frames", "White", "`ml` at best"]
    table([*header, *(f"`{solver}`" for solver in SOLVERS)], rows())


def calibration() -> None:
    """The demo's bench, with no flaw but its thresholds, and then with every flaw."""
    only_thresholds = {"dark_rate": 0, "hot_jots": 0, "dead_jots": 0}

    def score(flaws: dict[str, float], frames: int, calibrated: bool) -> float:
        changes = {"frames": frames, "simulation": {"flaws": flaws}}
        with tempfile.TemporaryDirectory() as folder, cl.Bench.open("sim-binary", changes) as bench:
            run = bench.capture(Path(folder) / "run.h5", bench.calibrate() if calibrated else None)
            return psnr(cl.reconstruct(run).image / 10, run.header.scene / 10)

    def row(name: str, flaws: dict[str, float], frames: int) -> list[object]:
        ideal = score({**only_thresholds, "wrong_thresholds": 0}, frames, False)
        before, after = score(flaws, frames, False), score(flaws, frames, True)
        return [name, frames, ideal, before, after, f"{100 * (after - before) / (ideal - before):.0f} %"]

    rows = [row("A fifth of the thresholds off by one", only_thresholds, frames) for frames in (4, 64)]
    rows.append(row("Also dark counts, hot and dead jots", {}, 4))
    table(["PSNR (dB)", "Frames", "Flawless", "Uncalibrated", "Calibrated", "Won back"], rows)


def speed() -> None:
    case = low_light_case("cameraman")
    sensor, ones, frames = case.sensor, case.counts.ones.astype(np.float32), case.counts.frames
    thresholds = sensor.thresholds.numpy().astype(np.float32)
    log_factorials = special.gammaln(thresholds)

    def direct_ml() -> None:
        """Fisher scoring on the summed frames, with one call of the incomplete gamma function for each jot."""
        image = torch.full(sensor.shape, 5.0)
        for _ in range(100):
            rates = sensor.optics.spread(image).numpy()
            chance = special.gammainc(thresholds, rates).clip(1e-7, 1 - 1e-7)
            density = np.exp((thresholds - 1) * np.log(rates) - rates - log_factorials)
            weight = density / (chance * (1 - chance))
            parts = weight * (ones - frames * chance), frames * weight * density
            slope, information = (sensor.optics.gather(torch.from_numpy(part)) for part in parts)
            image = (image + slope / information.clamp_min(1e-3)).clamp(1e-3, 30)

    baseline = seconds(direct_ml, 1)
    times = {name: seconds(lambda name=name: solve(case.counts, sensor, name), 3) for name in SOLVERS}
    rows = [[f"`{name}`", time, f"1/{baseline / time:.0f}"] for name, time in times.items()]
    table(["256 x 256 pixels", "Seconds", "Share"], [["100 ML iterations with `gammainc`", baseline, "1"], *rows])


def memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        recording, block = Path(folder) / "recording.bin", np.random.default_rng(0).bytes(1 << 23)
        with recording.open("wb") as file:
            file.writelines([block] * 256)
        peak = cost.of_command("import", recording, "--format", "swissspad2-full", "-o", f"{folder}/run.h5").megabytes
    table(["Recording", "Peak memory (MB)"], [["2 GiB, `swissspad2-full`", peak]])


if __name__ == "__main__":
    run_parts(low_light, hdr, iterations, sensors, calibration, speed, memory)
