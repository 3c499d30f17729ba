"""Learns binary patterns for a folder of pictures, and shows them on the virtual bench.

python examples/learn_patterns.py FOLDER [STEPS]
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import codedlight as cl

SIDE = 32
COUNT = 102  # a ratio of 10 %
NOISE = 0.1  # of a reading, for a scene from 0 to 1
rng = np.random.default_rng(0)


def crops(pictures, count):
    """Cut squares of two to four times the image's side, and shrink them. Each is the livelier of two."""

    def crop():
        picture = pictures[rng.integers(len(pictures))]
        side = min(rng.integers(2 * SIDE, 4 * SIDE), *picture.size)
        left, top = rng.integers(np.subtract(picture.size, side) + 1)
        return np.asarray(picture.resize((SIDE, SIDE), box=(left, top, left + side, top + side))) / 255

    return np.array([max(crop(), crop(), key=np.std) for _ in range(count)])


def learned_patterns(pictures, steps):
    """Each pattern is the sign of a latent one. The gradient passes through the sign as if it were not there."""
    start = cl.operators.Hadamard((SIDE, SIDE), COUNT / SIDE**2, "zigzag").patterns.matrix()
    latent = torch.tensor(start * rng.uniform(0, 1, start.shape), dtype=torch.float32, requires_grad=True)
    optimiser = torch.optim.Adam([latent], 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        signs = torch.where(latent < 0, -1.0, 1.0) + (latent - latent.detach())
        operator = cl.operators.Matrix(signs, (SIDE, SIDE))
        scenes = torch.tensor(crops(pictures, 12), dtype=torch.float32)
        readings = operator(scenes) + torch.tensor(rng.normal(0, NOISE, (len(scenes), COUNT)), dtype=torch.float32)
        images = cl.reconstruct(readings, operator, noise=NOISE, stages=5).image
        optimiser.zero_grad()
        ((images - scenes).square().mean((1, 2)) + 1e-5).log().mean().backward()
        optimiser.step()
        schedule.step()
        latent.data.clamp_(-1, 1)
    return (latent >= 0).numpy().reshape(COUNT, SIDE, SIDE)


def mean_psnr(operator, scenes):
    readings = operator(scenes) + rng.normal(0, NOISE, (len(scenes), COUNT))
    errors = cl.reconstruct(readings, operator, noise=NOISE).image - scenes
    return -10 * np.log10(np.mean(errors**2, (1, 2))).mean()


def main(folder, steps=1000):
    paths = sorted(path for path in Path(folder).iterdir() if path.suffix.lower() in (".png", ".jpg", ".jpeg"))
    pictures = [Image.open(path).convert("L") for path in paths]
    held_out = crops(pictures[::5], 1 + int(steps) // 10)
    patterns = learned_patterns([each for k, each in enumerate(pictures) if k % 5], int(steps))
    np.save("patterns.npy", patterns)

    operators = {
        order: cl.operators.Hadamard((SIDE, SIDE), COUNT / SIDE**2, order) for order in ("zigzag", "scrambled")
    }
    operators["learned"] = cl.operators.Matrix(2.0 * patterns.reshape(COUNT, -1) - 1, (SIDE, SIDE))
    for name, operator in operators.items():
        print(f"{name}: {mean_psnr(operator, held_out):.2f} dB on {len(held_out)} held-out crops")

    np.save("scene.npy", max(held_out, key=np.std))
    changes = {"region": {"size": SIDE}, "simulation": {"scene": "scene.npy"}}
    with cl.Bench.open("sim-spc", changes) as bench:
        run = bench.capture("learned.h5", bench.calibrate(), overwrite=True, patterns=patterns)
    cl.save_image("learned.png", cl.reconstruct(run), overwrite=True)
    print("Wrote patterns.npy, and their image from the virtual bench: learned.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
