"""`learned` beside deepinv on the simulated FlatCam, for every third Kodak picture.

python -m benchmarks.flatcam_peer
"""

import numpy as np

import codedlight as cl
from benchmarks import peer
from benchmarks.common import pictures, psnr, table
from benchmarks.flatcam import best_tikhonov, simulated_case

PEER = {"steps": 50, "last": 0.07, "trust": 1.0}  # the best of those tried on a held-out training picture


def main() -> None:
    scores = []
    for seed, picture in list(enumerate(pictures("kodak/*", 256).values()))[::3]:
        readings, operator, noise = simulated_case(picture, seed)
        images = peer.solve(readings, operator, noise, **PEER), cl.reconstruct(readings, operator).image
        scores.append([best_tikhonov(readings, picture), *(psnr(image, picture) for image in images)])
    table(["Tikhonov at its best weight", "deepinv with FFDNet", "`learned`"], [np.mean(scores, 0).tolist()])


if __name__ == "__main__":
    main()
