"""`auto` beside `linear` and `tv`, on scenes unlike the training's, through every operator.

python -m benchmarks.trust [--cases 1000] [--seed 0]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.linalg import toeplitz
from scipy.ndimage import gaussian_filter, gaussian_filter1d

import codedlight as cl
from benchmarks.common import Picture, table
from benchmarks.specimens import KINDS, specimen
from codedlight.patterns import ORDERS

ops = cl.operators
CEILING_DB = 60.0  # beyond a 10-bit converter; differences above it are round-off
BEHIND_LINEAR_DB, BEHIND_TV_DB = 0.3, 0.5
SHAPES = ((16, 16), (32, 32), (32, 32), (30, 50), (48, 48), (64, 64), (64, 64), (45, 81), (128, 128))
_LARGEST_MATRIX = 48 * 48  # pixels


def _shadows(rng: Generator, side: int) -> Picture:
    """One side of a FlatCam: shifted copies of a blurred code, on a sensor half as large again."""
    code = gaussian_filter1d(rng.choice((-1.0, 1.0), 3 * side), rng.uniform(0.3, 1.2))
    return toeplitz(code[side - 1 : side - 1 + 3 * side // 2], code[side - 1 :: -1])


def _caustics(rng: Generator, shape: tuple[int, ...]) -> Picture:
    lines = np.abs(gaussian_filter(rng.normal(size=shape[:2]), 1.5))
    return gaussian_filter(1.0 * (lines < np.quantile(lines, 0.08)), rng.uniform(0.2, 0.7))


def _count(ratio: float, unknowns: int) -> int:
    return max(1, round(ratio * unknowns))


def _matrix(rng: Generator, shape: tuple[int, ...], ratio: float) -> ops.LinearOperator:
    size = (_count(ratio, shape[0] * shape[1]), shape[0] * shape[1])
    return ops.Matrix(rng.normal(size=size) if rng.random() < 0.5 else rng.random(size) < 0.5, shape)


def _blocks(rng: Generator, shape: tuple[int, ...], ratio: float) -> ops.LinearOperator:
    down, across = (max(part for part in range(1, 17) if side % part == 0) for side in shape[:2])
    return ops.Blocks(rng.normal(size=(_count(ratio, down * across), down * across)), shape, (down, across))


def _separable_sum(rng: Generator, shape: tuple[int, ...], _: float) -> ops.LinearOperator:
    left, right = ([_shadows(rng, side), 0.2 * _shadows(rng, side)] for side in shape[:2])
    return ops.SeparableSum(left, right, shape)


def _illuminated(rng: Generator, shape: tuple[int, ...], ratio: float) -> ops.LinearOperator:
    light = 1 - 0.5 * np.linspace(-1, 1, shape[0]) ** 2
    return ops.Illuminated(ops.Hadamard(shape, ratio, "zigzag"), (np.ones(shape).T * light).T)


Camera = Callable[[Generator, tuple[int, ...], float], ops.LinearOperator]


def _hadamard(order: str) -> Camera:
    return lambda rng, shape, ratio: ops.Hadamard(shape, ratio, order, int(rng.integers(1000)))


CAMERAS: dict[str, Camera] = {
    **{order: _hadamard(order) for order in ORDERS},
    "fourier": lambda rng, shape, ratio: ops.Fourier(shape, ratio),
    "matrix": _matrix,
    "blocks": _blocks,
    "line": lambda rng, shape, ratio: ops.Line(rng.normal(size=(_count(ratio, shape[0]), shape[0])), shape),
    "mask": lambda rng, shape, ratio: ops.Mask(rng.random(shape[:2]) < ratio, shape),
    "separable": lambda rng, shape, _: ops.Separable(_shadows(rng, shape[0]), _shadows(rng, shape[1]), shape),
    "separable sum": _separable_sum,
    "convolution": lambda rng, shape, _: ops.Convolution(_caustics(rng, shape), shape),
    "illuminated": _illuminated,
}


@dataclass(frozen=True)
class Case:
    """A scene and its readings. `noise` is what the solvers are told, and `noise_level` is against the contrast."""

    kind: str
    camera: str
    ratio: float
    noise_level: float
    scene: Picture
    operator: ops.LinearOperator
    readings: Picture
    noise: float | None

    def psnr(self, image: Picture) -> float:
        """Without clipping, for a peak of 1."""
        return min(CEILING_DB, -10 * np.log10(np.mean((image - self.scene) ** 2) + 1e-30))

    def score(self, solver: str) -> float:
        return self.psnr(cl.reconstruct(self.readings, self.operator, solver, noise=self.noise).image)


def draw_case(seed: int, index: int, shapes: Sequence[tuple[int, int]] = SHAPES) -> Case:
    """A third of the cases have no noise. Of the others, the solvers are told the noise in three of four."""
    rng = np.random.default_rng([seed, index])
    kind, camera = str(rng.choice(list(KINDS))), str(rng.choice(list(CAMERAS)))
    sizes = [each for each in shapes if camera != "matrix" or each[0] * each[1] <= _LARGEST_MATRIX]
    shape = sizes[rng.integers(len(sizes))] + (3,) * (rng.random() < 0.2)
    ratio = float(rng.choice((0.03, 0.1, 0.25, 0.25, 0.5, 0.75, 1, 1)))
    scene, operator = specimen(rng, kind, shape), CAMERAS[camera](rng, shape, ratio)
    level = float(rng.choice((0, 0, 0.01, 0.05, 0.2, 1)))
    noise = level * scene.std() * operator.forward(rng.normal(size=shape)).std()
    readings = operator.forward(scene) + rng.normal(0, noise, operator.reading_shape)
    return Case(kind, camera, ratio, level, scene, operator, readings, noise if noise and rng.random() < 0.75 else None)


def _rows(labels: Sequence[str], over_linear: Picture, over_tv: Picture) -> Iterator[list[object]]:
    for label in (*sorted(set(labels)), "All"):
        these = np.array([label in (each, "All") for each in labels])
        linear, tv = over_linear[these], over_tv[these]
        behind = (linear < -BEHIND_LINEAR_DB).sum(), (tv < -BEHIND_TV_DB).sum()
        yield [label, these.sum(), linear.mean(), linear.min(), behind[0], tv.mean(), tv.min(), behind[1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    kinds, cameras, scores = [], [], []
    for index in range(arguments.cases):
        case = draw_case(arguments.seed, index)
        kinds.append(case.kind)
        cameras.append(case.camera)
        scores.append([case.score(solver) for solver in ("auto", "linear", "tv")])
    auto, linear, tv = np.transpose(scores)
    columns = [
        "Over `linear`",
        "Least",
        f"{BEHIND_LINEAR_DB} dB behind",
        "Over `tv`",
        "Least",
        f"{BEHIND_TV_DB} dB behind",
    ]
    for name, labels in (("Scene", kinds), ("Camera", cameras)):
        table([name, "Cases", *columns], _rows(labels, auto - linear, auto - tv))


if __name__ == "__main__":
    main()
