"""A projector with a webcam as its bucket, against a photodiode with the same noise, on the virtual bench.

python -m benchmarks.camera_bucket [--size 32] [--seeds 2] [--solver NAME]

The noise is that of the webcam's own sensor, read through a linear camera. So the webcam alone pays for its tone curve,
its eight bits, its automatic controls and its late frames.
"""

import argparse
import math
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


def with_flaws(bench: Changes, **flaws: object) -> Changes:
    simulation = bench["simulation"]
    return bench | {"simulation": simulation | {"flaws": simulation["flaws"] | flaws}}


def webcam_bench(size: int, seed: int, flaws: Changes) -> Changes:
    """A whole set of patterns, so that only the detector limits the image."""
    simulation = {"seed": seed, "scene": "camera", "flaws": flaws}
    return {"region": {"size": size}, "patterns": {"ratio": 1}, "colour": "grey", "simulation": simulation}


def sensor_noise(webcam: Changes) -> float:
    """The noise of the sensor's sum with half of the sample lit, over the light of all of it."""
    with cl.Bench.open(PRESET, with_flaws(webcam, hot_pixels=0) | LINEAR_CAMERA) as bench:
        rig = bench.camera.rig
        frames = []
        for lit in (np.zeros(rig.shape, bool), np.indices(rig.shape).sum(0) % 2 == 0, np.ones(rig.shape, bool)):
            rig.modulator.show(lit, rig.placement)
            bench.camera.clock.sleep(1)
            frames.append(np.array(list(rig.detector.camera.burst(16)), float))
    weights = np.tile([[1, 0.5], [0.5, 1]], np.array(frames[0].shape[1:]) // 2)  # the two greens count as one
    off, half, on = (weights * each for each in frames)
    return math.sqrt(half.var(0, ddof=1).sum()) / (on - off).mean(0).sum()


def photodiode_bench(webcam: Changes) -> Changes:
    """The same bench with a photodiode, whose readings are as noisy as the sum of the camera's sensor."""
    photodiode = with_flaws(webcam, adc_bits=16, shot_noise=0, read_noise=_TRIAL_NOISE) | PHOTODIODE
    with cl.Bench.open(PRESET, photodiode) as bench:
        virtual = bench.virtual
        light = np.sum(virtual.true_response() * virtual.ground_truth()) / virtual.full_scale
        light /= 1 + virtual.actual.screen_flicker  # the level is that of the flicker's peak
        trial = virtual.actual.read_noise / math.sqrt(bench.camera.rig.timing.samples) / light
    return with_flaws(photodiode, read_noise=_TRIAL_NOISE * sensor_noise(webcam) / trial)


def score(changes: Changes, solver: str, calibrated: bool = True) -> float:
    """Capture and reconstruct. An image that is not `calibrated` is scaled to the scene's mean."""
    with tempfile.TemporaryDirectory() as folder, cl.Bench.open(PRESET, changes) as bench:
        run = bench.capture(Path(folder) / "run.h5", bench.calibrate() if calibrated else None)
        image = cl.reconstruct(run, solver=solver).image
        scene = run.header.scene
        return psnr(image if calibrated else image * scene.mean() / image.mean(), scene)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=32)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--solver", default="linear")
    asked = parser.parse_args()

    def scores(seed: int, flaws: Changes) -> list[float]:
        webcam = webcam_bench(asked.size, seed, flaws)
        benches = [photodiode_bench(webcam), webcam, webcam | {"summing": {"tone_curve": 1}}]
        return [score(changes, asked.solver) for changes in benches]

    sensors = {"usual": {}, "noisy": {"shot_noise": 0.02, "read_noise": 0.003}}
    rows = ([name, seed, *scores(seed, flaws)] for name, flaws in sensors.items() for seed in range(asked.seeds))
    table(["Sensor", "Seed", "Photodiode, dB", "Webcam, dB", "Tone curve left in, dB"], rows)


if __name__ == "__main__":
    main()
