"""How often a reference of the same scene is accepted, and one of another scene: python -m benchmarks.references"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

from benchmarks.common import Picture, pictures, table
from codedlight.calibration.registration import LEAST_CORRELATION, register
from codedlight.drivers.simulated import load_scene
from codedlight.reconstruction import operators

SIDES = (16, 32, 64, 128)
Fault = Callable[[Picture, np.random.Generator], Picture]


def noisy(share: float) -> Fault:
    return lambda scene, rng: scene + rng.normal(0, share * scene.std(), scene.shape)


def few_patterns(order: str, ratio: float) -> Fault:
    def back_projected(scene: Picture, rng: np.random.Generator) -> Picture:
        operator = operators.Hadamard(scene.shape, ratio, order)
        return operator.adjoint(operator.forward(scene - scene.mean()))

    return back_projected


def shifted(scene: Picture, rng: np.random.Generator) -> Picture:
    return np.rot90(ndimage.shift(scene, rng.uniform(-0.15, 0.15, 2) * len(scene), order=1, mode="reflect"))


def badly_lit(scene: Picture, rng: np.random.Generator) -> Picture:
    across = np.linspace(-1, 1, len(scene)) ** 2
    return scene**2.2 * (1 - 0.3 * (across + across[:, None]))


FAULTS: dict[str, Fault] = {
    "shifted and turned": shifted,
    "gamma and vignetting": badly_lit,
    "noise as strong as the scene": noisy(1),
    "blurred by 1.5 pixels": lambda scene, rng: ndimage.gaussian_filter(scene, 1.5),
    "zigzag, ratio 0.1": few_patterns("zigzag", 0.1),
    "scrambled, ratio 0.4, no prior": few_patterns("scrambled", 0.4),
}


def spoilt(scene: Picture, fault: Fault, rng: np.random.Generator) -> Picture:
    """Every image has a little noise too."""
    return noisy(0.05)(fault(scene, rng), rng)


def charts(side: int) -> list[Picture]:
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    shapes = [np.hypot(down, across) < 0.5, across > 0.1 * down, np.maximum(abs(down), abs(across)) < 0.4]
    return [*(load_scene(name, (side, side)) for name in ("bars", "points", "text")), *map(np.float64, shapes)]


def scenes(side: int) -> list[Picture]:
    found = [pictures(pattern, side, grey=True) for pattern in ("kodak/*", "set11/*", "microscopy/*")]
    return [scene.astype(np.float64) for each in found for scene in each.values()]


def unrelated(all_scenes: list[Picture], count: int, rng: np.random.Generator) -> Iterator[tuple[Picture, Picture]]:
    faults = list(FAULTS.values())
    for number in range(count):
        first, second = rng.choice(len(all_scenes), 2, replace=False)
        yield spoilt(all_scenes[first], faults[number % len(faults)], rng), all_scenes[second]


def accepted(pairs: Iterator[tuple[Picture, Picture]]) -> str:
    found = [register(image, reference) for image, reference in pairs]
    correlating = sum(each.correlation >= LEAST_CORRELATION for each in found)
    return f"{sum(each.matches for each in found)} ({correlating}) of {len(found)}"


def rows() -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    by_side = {side: scenes(side) for side in SIDES}
    for name, fault in FAULTS.items():
        chosen = [[*each[::3], *charts(side)] for side, each in by_side.items()]
        yield [name, *(accepted((spoilt(scene, fault, rng), scene) for scene in each) for each in chosen)]
    yield ["another scene", *(accepted(unrelated(each, 200, rng)) for each in by_side.values())]


if __name__ == "__main__":
    print("Accepted, and in brackets those that the correlation alone would accept.")
    table(["Image", *(f"{side} x {side}" for side in SIDES)], rows())
