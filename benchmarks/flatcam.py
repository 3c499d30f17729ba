"""The tables of docs/results/flatcam.md.

python -m benchmarks.flatcam [seeds] [refinement] [solvers] [real] [full-size]
"""

import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import codedlight as cl
from benchmarks.common import Picture, data_folder, pictures, psnr, table
from benchmarks.flatcam_truth import separable_miss, true_calibration
from benchmarks.parts import run_parts
from codedlight.cameras.flatcam.model import SeparableModel
from codedlight.cameras.flatcam.problem import pose_frame
from codedlight.formats.calibrations import Calibration
from codedlight.formats.images import read_image

SEEDS = range(10)
SOLVERS = ("linear", "tv", "learned")
Row = list[object]


@cache
def fitted_calibration() -> Calibration:
    return Calibration.open(data_folder() / "real/flatcam/calibdata_fitted.mat")


@cache
def fitted_matrices() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The red, green and blue matrices of the real camera: (3, 500, 256) and (3, 620, 256)."""
    model = SeparableModel.of(fitted_calibration())
    return model.left[[0, 1, 3], 0], model.right[[0, 1, 3], 0]


def simulated_case(picture: Picture, seed: int) -> tuple[Picture, cl.operators.Separable, float]:
    """Return the readings of a 256 x 256 RGB picture, their operator, and the noise: half the signal's RMS."""
    operator = cl.operators.Separable(*fitted_matrices(), picture.shape)
    clean = operator.forward(picture)
    noise = float(np.sqrt(np.mean(clean**2)) / 2)
    return clean + noise * np.random.default_rng(seed).standard_normal(clean.shape, np.float32), operator, noise


def best_tikhonov(readings: Picture, truth: Picture) -> float:
    """The PSNR of Tikhonov's solution, at the weight that is best for this very picture."""
    (u, s, vt), (w, t, zt) = (np.linalg.svd(side, full_matrices=False) for side in fitted_matrices())
    gains = s[:, :, None] * t[:, None]
    projected = gains * (u.mT @ np.moveaxis(readings, 2, 0) @ w)
    images = (vt.mT @ (projected / (gains**2 + weight)) @ zt for weight in np.geomspace(1e-3, 1, 31, dtype=np.float32))
    return max(psnr(np.moveaxis(image, 0, 2), truth) for image in images)


def solvers() -> None:
    scores = []
    for seed, picture in enumerate(pictures("kodak/*", 256).values()):
        readings, operator, _ = simulated_case(picture, seed)
        found = [psnr(cl.reconstruct(readings, operator, solver).image, picture) for solver in SOLVERS]
        scores.append([best_tikhonov(readings, picture), *found])
    table(["Tikhonov at its best weight", *(f"`{name}`" for name in SOLVERS)], [np.mean(scores, 0).tolist()])


def real() -> None:
    def row(number: int, folder: Path) -> Row:
        source = data_folder() / "real/flatcam"
        fitted_calibration().save(folder / "calibration.h5", overwrite=True)
        run = cl.import_file(
            source / f"fc_{number}.png", folder / f"{number}.h5", calibration=folder / "calibration.h5"
        )
        images = (cl.reconstruct(run, solver=solver).image for solver in SOLVERS)
        theirs = read_image(source / f"rec_{number}.png").ravel()
        return [f"`fc_{number}`", *(f"{np.corrcoef(image.ravel(), theirs)[0, 1]:.3f}" for image in images)]

    with tempfile.TemporaryDirectory() as folder:
        table(["Capture", *(f"`{name}`" for name in SOLVERS)], (row(number, Path(folder)) for number in (6, 7, 8)))


def bench_of(seed: int, flaws: dict[str, Any], **changes: Any) -> cl.Bench:
    return cl.Bench.open("sim-flatcam", {"simulation": {"seed": seed, "flaws": flaws}, **changes})


def scores_on(bench: cl.Bench, calibrations: list[Calibration]) -> list[float]:
    """The PSNR that each calibration gives on one and the same capture."""
    with tempfile.TemporaryDirectory() as folder:
        frame = bench.capture(Path(folder) / "run.h5").readings.mean(0) / bench.detector.full_scale
    problems = (pose_frame(frame, bench.detector.bayer, calibration) for calibration in calibrations)
    images = (cl.reconstruct(posed.readings, posed.operator, noise=posed.noise).image for posed in problems)
    return [psnr(image, bench.virtual.scene) for image in images]


def compared(seed: int, flaws: dict[str, Any]) -> list[float]:
    """The separable model's miss in per cent, and the PSNR with stripes alone, refined, and with the true matrices."""
    with bench_of(seed, flaws, calibration={"pictures": 0}) as bench:
        stripes = bench.calibrate()
    with bench_of(seed, flaws) as bench:
        calibrations = [stripes, bench.calibrate(), true_calibration(bench.virtual)]
        return [100 * separable_miss(bench.virtual), *scores_on(bench, calibrations)]


def over_seeds(results: list[list[float]]) -> None:
    miss, stripes, refined, true = np.transpose(results)
    columns = {
        "One term misses (%)": miss,
        "Stripes alone": stripes,
        "Refined": refined,
        "True matrices": true,
        "Gain of refinement": refined - stripes,
        "Behind the truth": true - refined,
    }
    summaries = {"Mean": np.mean, "Least": np.min, "Most": np.max}
    table(["", *columns], ([name, *(float(of(each)) for each in columns.values())] for name, of in summaries.items()))


def seeds() -> None:
    over_seeds([compared(seed, {}) for seed in SEEDS])


def refinement() -> None:
    def ghost_for(seed: int, miss: float) -> float:
        ghost = miss
        for _ in range(2):
            with bench_of(seed, {"ghost": ghost}) as bench:
                ghost *= miss / separable_miss(bench.virtual)
        return ghost

    over_seeds([compared(seed, {"ghost": ghost_for(seed, 0.1)}) for seed in SEEDS])


def full_size() -> None:
    def rows() -> Iterator[Row]:
        tracemalloc.start()
        with bench_of(0, {}, region={"size": 256}, calibration={"frames": 1}) as bench:
            calibration = bench.calibrate()
            peak = tracemalloc.get_traced_memory()[1] / 1e9
            tracemalloc.stop()
            errors = [calibration.quality[name] for name in ("stripes_error", "held_out_error", "noise_floor")]
            scores = scores_on(bench, [calibration, true_calibration(bench.virtual, 3)])
            yield [peak, *(f"{error:.3f}" for error in errors), *scores]

    errors = ["Stripes' error", "Held-out error", "Noise floor"]
    table(["Peak memory (GB)", *errors, "PSNR", "With the true matrices"], rows())


if __name__ == "__main__":
    run_parts(seeds, refinement, solvers, real, full_size)
