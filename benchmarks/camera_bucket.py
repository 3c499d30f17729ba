"""A projector with a webcam as its bucket, against a photodiode with the same noise, on the virtual bench.

python -m benchmarks.camera_bucket [--size 32] [--seeds 3] [--solver NAME]

The noise is that of the webcam's own sensor, read through a linear camera. So the webcam alone pays for its tone curve,
its eight bits, its automatic controls and its late frames.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import codedlight as cl
from benchmarks.common import psnr, table

Changes = dict[str, Any]
PRESET = "sim-projector-webcam"
PHOTODIODE = {"detector": {"driver": "ni-daqmx", "simulated": True}, "timing": {"samples": 1}}
LINEAR_CAMERA = {"detector": {"driver": "genicam", "simulated": True, "exposure_s": 1 / 60}}
_TRIAL_NOISE = 0.01


def bench_changes(size: int, seed: int, scene: str, flaws: Changes, more: Changes) -> Changes:
    simulation = {"seed": seed, "scene": scene, "flaws": flaws}
    return {
        "region": {"size": size, "pitch": 8},
        "patterns": {"ratio": 1},
        "colour": "grey",
        "simulation": simulation,
    } | more


def relative_noise(changes: Changes, count: int) -> float:
    """The scatter of a reading with half of the sample lit, over the light of all of it."""
    with cl.Bench.open(PRESET, changes) as bench:
        rig = bench.camera.rig
        rig.quick_test()
        half = np.indices(rig.shape).sum(0) % 2 == 0
        rig.modulator.show(half, rig.placement)
        bench.camera.clock.sleep(1)
        readings = [rig.detector.read(rig.timing.samples) for _ in range(count)]
        return float(np.diff(readings).std() / np.sqrt(2) / rig.response.light)


def matching_photodiode(size: int, seed: int, scene: str, flaws: Changes, count: int = 1500) -> Changes:
    """The bench of a photodiode whose readings are as noisy as the sum of the camera's sensor."""

    def photodiode(noise: float) -> Changes:
        return bench_changes(size, seed, scene, {"adc_bits": 16, "shot_noise": 0, "read_noise": noise}, PHOTODIODE)

    wanted = relative_noise(bench_changes(size, seed, scene, flaws, LINEAR_CAMERA), count)
    return photodiode(_TRIAL_NOISE * wanted / relative_noise(photodiode(_TRIAL_NOISE), count))


def score(changes: Changes, solver: str) -> float:
    """Calibrate, capture and reconstruct."""
    with tempfile.TemporaryDirectory() as folder, cl.Bench.open(PRESET, changes) as bench:
        run = bench.capture(Path(folder) / "run.h5", bench.calibrate())
        return psnr(cl.reconstruct(run, solver=solver).image, run.header.scene)


def compared(size: int, seed: int, scene: str, flaws: Changes, solver: str) -> list[float]:
    """The PSNR of the photodiode, of the webcam, and of the webcam with its tone curve left in."""
    benches = [
        matching_photodiode(size, seed, scene, flaws),
        bench_changes(size, seed, scene, flaws, {}),
        bench_changes(size, seed, scene, flaws, {"summing": {"tone_curve": 1}}),
    ]
    scores = []
    for changes in benches:
        try:
            scores.append(score(changes, solver))
        except cl.errors.CalibrationError:  # it is refused as not linear
            scores.append(np.nan)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=32)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--solver", default="linear")
    asked = parser.parse_args()
    sensors = {"usual": {}, "noisy": {"shot_noise": 0.02, "read_noise": 0.003}}
    rows = (
        [name, seed, *compared(asked.size, seed, "camera", flaws, asked.solver)]
        for name, flaws in sensors.items()
        for seed in range(asked.seeds)
    )
    table(["Sensor", "Seed", "Photodiode, dB", "Webcam, dB", "Tone curve left in, dB"], rows)


if __name__ == "__main__":
    main()
