"""The figures of docs/results/streaming.md, on the virtual bench's clock and with its usual flaws."""

import tempfile
from pathlib import Path

import numpy as np

import codedlight as cl
from benchmarks.common import psnr, table
from codedlight.drivers.video import PLANES

SEEDS = range(3)
PATTERNS = 8192
REFRESH_HZ = 60
UPLOADED = {"modulator": {"driver": "dlpc900", "simulated": True}}
LOST = {"video_drops": 0.01, "video_repeats": 0.01}


def measure(preset, flaws, sections):
    """Return the mean and the longest seconds of a capture, and the mean PSNR of its linear and its default image."""
    rows = []
    for seed in SEEDS:
        changes = {"simulation": {"seed": seed, "flaws": flaws}, **sections}
        with tempfile.TemporaryDirectory() as folder:
            with cl.Bench.open(preset, changes) as bench:
                calibration = bench.calibrate()
            with cl.Bench.open(preset, changes) as bench:  # anew, so that measuring the planes' order is counted
                began_s = bench.camera.clock.now()
                run = bench.capture(Path(folder) / "run.h5", calibration)
                seconds = bench.camera.clock.now() - began_s
            images = (cl.reconstruct(run, solver="linear").image, cl.reconstruct(run).image)
            rows.append((seconds, *(psnr(image, run.header.scene) for image in images)))
    seconds, linear, default = np.transpose(rows)
    return float(seconds.mean()), float(seconds.max()), float(linear.mean()), float(default.mean())


def main():
    with cl.Bench.open("sim-stream") as bench:
        dwell_s = bench.camera.rig.timing.dwell_s
    cases = {
        "Uploaded, at the same dwell": ("sim-stream", {}, UPLOADED | {"timing": {"dwell_s": dwell_s}}),
        "Streamed": ("sim-stream", {}, {}),
        "1 % of the frames dropped and 1 % repeated": ("sim-stream", LOST, {}),
        "And 1 % torn": ("sim-stream", LOST | {"video_tears": 0.01}, {}),
        "LightCrafter 4500": ("sim-lightcrafter4500", {}, {}),
    }
    header = ("Capture", "Mean s", "Longest s", "Linear dB", "Default dB")
    table(header, ((name, *measure(*case)) for name, case in cases.items()))
    print(f"\nThe limit of {PLANES} planes at {REFRESH_HZ} Hz is {PATTERNS / PLANES / REFRESH_HZ:.2f} s.")


if __name__ == "__main__":
    main()
