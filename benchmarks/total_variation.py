"""`tv` beside deepinv's and PyLops' total variation: the time that each needs to reach the same PSNR.

python -m benchmarks.total_variation
"""

from collections.abc import Callable
from functools import partial

import deepinv
import numpy as np
import pylops
import torch
from threadpoolctl import threadpool_limits

import codedlight as cl
from benchmarks import peer
from benchmarks.common import Picture, camera, pictures, psnr, seconds, table
from codedlight.reconstruction.operators import LinearOperator

Solver = Callable[[Picture, LinearOperator, int], Picture]
CASES = {
    "Single-pixel 25 %, grey": ("spc", 0.25, 128, True),
    "Single-pixel 25 %, colour": ("spc", 0.25, 128, False),
    "LiSens 40 %, grey, 256 x 256": ("lisens", 0.4, 256, True),
}
STEPS = np.unique(np.geomspace(1, 128, 30).round().astype(int)).tolist()
SHORT_DB = 0.2


class _Variation(deepinv.optim.TVPrior):
    """Takes its weight from the level, because our exact data step has a step size of zero."""

    def prox(self, x: torch.Tensor, level: float, **_: object) -> torch.Tensor:
        return super().prox(x, gamma=level)


def with_deepinv(
    readings: Picture, operator: LinearOperator, steps: int, weight: float, inner: int, size: float
) -> Picture:
    """ADMM with its `TVPrior`, whose inner steps carry on from the last, and an exact data step."""
    prior = _Variation(n_it_max=inner)
    prior.TVModel.tau, prior.explicit_prior = size, False  # it would spend time on working out the cost
    return peer.admm(readings, operator, prior, np.full(steps, weight), np.zeros(steps))


def with_pylops(
    readings: Picture, operator: LinearOperator, steps: int, weight: float, inner: int, size: float
) -> Picture:
    """Split Bregman from the mean level, through our fast transforms."""
    norm = operator.system(torch.device("cpu")).norm
    matrix = pylops.aslinearoperator(operator.as_scipy()) * (1 / norm)
    flat = operator.forward(np.ones(operator.shape)).ravel()
    start = np.full(matrix.shape[1], flat @ readings.ravel() / (flat @ flat))
    differences = [pylops.FirstDerivative(operator.shape, axis, kind="forward") for axis in (0, 1)]
    settings = {"niter_outer": steps, "niter_inner": 1, "mu": weight * size, "epsRL1s": [size] * 2, "iter_lim": inner}
    image, *_ = pylops.optimization.sparsity.splitbregman(
        matrix, readings.ravel() / norm, differences, start, **settings
    )
    return image.reshape(operator.shape)


def with_ours(readings: Picture, operator: LinearOperator, steps: int) -> Picture:
    return cl.reconstruct(readings, operator, "tv", steps=steps).image


# For each camera, the quickest of about 40 settings on a held-out training picture.
SETTINGS = {
    "spc": (
        partial(with_deepinv, weight=0.05, inner=1, size=0.3),
        partial(with_pylops, weight=100, inner=6, size=0.05),
    ),
    "lisens": (
        partial(with_deepinv, weight=0.1, inner=4, size=0.3),
        partial(with_pylops, weight=30, inner=10, size=0.03),
    ),
}


def quality(solver: Solver, operator: LinearOperator, scene: Picture, steps: int = STEPS[-1]) -> float:
    return psnr(solver(operator.forward(scene), operator, steps), scene)


def time_to(target: float, solver: Solver, operator: LinearOperator, scene: Picture) -> float:
    """Return the seconds of the fewest steps that reach `target`."""
    steps = next((steps for steps in STEPS if quality(solver, operator, scene, steps) >= target), None)
    return seconds(partial(solver, operator.forward(scene), operator, steps), 7) if steps else np.inf


def compare(case: str) -> list[object]:
    kind, ratio, side, grey = CASES[case]
    scenes = list(pictures("kodak/*", side, grey).values())[::6]
    operator = camera(kind, scenes[0].shape, ratio)
    row: list[object] = [case, np.mean([quality(with_ours, operator, scene, 100) for scene in scenes])]
    for solver in SETTINGS[kind]:
        reached = [quality(solver, operator, scene) for scene in scenes]
        ratios = [
            time_to(end - SHORT_DB, solver, operator, scene) / time_to(end - SHORT_DB, with_ours, operator, scene)
            for end, scene in zip(reached, scenes, strict=True)
        ]
        row.append(f"{np.mean(reached):.2f}, {np.median(ratios):.1f} x")
    return row


def main() -> None:
    torch.set_num_threads(1)  # its threads and NumPy's would wait for each other, which slows PyLops thirtyfold
    threadpool_limits(1)
    table(["Case", "`tv`", "deepinv", "PyLops"], map(compare, CASES))


if __name__ == "__main__":
    main()
