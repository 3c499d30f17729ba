"""The single-pixel camera: what calibration gains on simulated benches, and the solvers on real recordings.

python -m benchmarks.single_pixel
"""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

import codedlight as cl
from benchmarks.common import Picture, data_folder, psnr, table


def calibration_row(folder: Path, bits: int, vignetting: float, seeds: range) -> list[object]:
    """PSNR with no calibration, with ours and with the true response. Each image is given its best gain."""
    scores = []
    for seed in seeds:
        flaws = {"adc_bits": bits, "vignetting": vignetting, "unevenness": vignetting / 10}
        with cl.Bench.open("sim-spc", {"simulation": {"seed": seed, "flaws": flaws}}) as bench:
            found = bench.calibrate()
            run = bench.capture(folder / "run.h5", found, overwrite=True)
            true = replace(found, arrays=found.arrays | {"response": bench.virtual.true_response()[..., None]})
        scene = run.header.scene
        runs = [cl.Run(run.path, replace(run.header, calibration=each)) for each in (None, found, true)]
        images = [cl.reconstruct(each).image for each in runs]
        scores.append([psnr(image * (image * scene).sum() / (image**2).sum(), scene) for image in images])
    none, ours, best = np.transpose(scores)
    return [bits, f"{vignetting:.0%}", none.mean(), ours.mean(), best.mean(), (ours - none).min(), (ours - best).min()]


def recording_row(folder: Path, path: Path) -> list[object]:
    """PSNR at a ratio of 25 % against the fully sampled linear image, whose range is the peak."""
    options = {"patterns": "walsh", "size": "64x64", "order": "zigzag", "pairs": True}
    run = cl.import_file(path, folder / f"{path.stem}.h5", **options)
    full = cl.reconstruct(run, solver="linear").image

    def score(image: Picture) -> float:
        return float(10 * np.log10(np.ptp(full) ** 2 / np.mean((image - full) ** 2)))

    linear, tv, auto = (cl.reconstruct(run, solver=name, ratio=0.25).image for name in ("linear", "tv", "auto"))
    blurred = max(score(gaussian_filter(linear, sigma)) for sigma in np.arange(0, 2, 0.05))
    return [path.stem, score(linear), blurred, score(tv), score(auto)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recordings = sorted((data_folder() / "real/spc/walsh64_text").glob("*_*.txt"))
        header = ["Recording", "`linear`", "`linear`, best blur", "`tv`", "`auto`"]
        table(header, (recording_row(folder, path) for path in recordings))
        benches = enumerate(itertools.product((8, 10, 16), (0, 0.3, 0.6)))
        header = ["ADC bits", "Vignetting", "None", "Calibrated", "True", "Worst against none", "Worst against true"]
        table(header, (calibration_row(folder, *bench, range(2 * k, 2 * k + 2)) for k, bench in benches))


if __name__ == "__main__":
    main()
