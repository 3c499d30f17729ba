"""The figures of docs/results/detectors.md and docs/results/patterns.md, from the virtual bench."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.fft import dct

import codedlight as cl

SIDE = 32
SEEDS = range(3)
STREAM = {"driver": "ni-daqmx", "simulated": True, "mode": "stream", "trigger_input": "ai3", "grounded_input": "ai2"}
SCREEN = {"driver": "screen", "simulated": True}


def measure(label, preset, flaws, own=None, **sections):
    """Print the PSNR of the linear image after the best gain, the frames, and the bench's time, as means of seeds."""
    rows = []
    for seed in SEEDS:
        simulation = {"seed": seed, "flaws": {"vignetting": 0, "unevenness": 0, **flaws}}
        changes = {"region": {"size": SIDE, "pitch": 8}, "patterns": {"ratio": 1}, "simulation": simulation}
        changes |= {"accept_flicker": True, "complements": "uploaded", **sections}
        with tempfile.TemporaryDirectory() as folder, cl.Bench.open(preset, changes) as bench:
            run = bench.capture(Path(folder) / "run.h5", patterns=own)
            image = cl.reconstruct(run, solver="linear").image.astype(float)
            scene = run.header.scene
            error = image * np.vdot(image, scene) / np.vdot(image, image) - scene
            rows.append((-10 * np.log10(np.mean(error**2)), len(run.readings), np.ptp(run.column("times_s"))))
    psnr, frames, seconds = np.mean(rows, axis=0)
    print(f"{label:44} {psnr:5.1f} dB {frames:6.0f} frames {seconds:6.1f} s", flush=True)


def main():
    lamps = {
        "steady": {"ripple": 0, "drift": 0},
        "10 % at 100 Hz": {"ripple": 0.1, "drift": 0},
        "20 % in 0.3 s": {"ripple": 0, "drift": 0.2, "drift_period_s": 0.3},
        "10 % in 5 s": {"ripple": 0, "drift": 0.1, "drift_period_s": 5},
    }
    for name, flaws in lamps.items():
        measure(f"{name}, one photodiode", "sim-spc", flaws)
        measure(f"{name}, with a reference", "sim-reference", flaws)

    timing = {"samples": 16}
    measure("pairs in turn", "sim-spc", {"light_level": 0.6}, detector=STREAM, timing=timing)
    for gain in (1, 0.75, 0.2):
        measure(
            f"balanced, second gain {gain}", "sim-balanced", {"light_level": 0.6, "second_gain": gain}, timing=timing
        )

    waves = dct(np.eye(SIDE), axis=0)
    cosines = np.einsum("ai,bj->abij", waves, waves).reshape(-1, SIDE, SIDE)
    cosines /= np.abs(cosines).max((1, 2), keepdims=True)
    measure("cosines, DMD", "sim-spc", {}, cosines)
    measure("cosines, screen", "sim-spc", {}, cosines, modulator=SCREEN)
    measure("cosines, dithering screen", "sim-spc", {}, cosines, modulator=SCREEN, patterns={"grey": "dithered"})


if __name__ == "__main__":
    main()
