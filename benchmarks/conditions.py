"""`learned` beside deepinv on what benches really give: grey, noise, Walsh prefixes, other sizes and other scenes.

python -m benchmarks.conditions
"""

from dataclasses import dataclass

import numpy as np

import codedlight as cl
from benchmarks import peer
from benchmarks.common import Picture, pictures, psnr, table
from benchmarks.scenes import scenes


@dataclass(frozen=True)
class Condition:
    """A single-pixel camera. `noise` is on each orthonormal coefficient, and the peer gets its best of `lasts`."""

    order: str = "scrambled"
    ratio: float = 0.25
    side: int = 128
    grey: bool = False
    shared: bool = False
    noise: float = 0
    lasts: tuple[float, ...] = (0.02,)

    def readings(self, scene: Picture) -> tuple[Picture, cl.operators.LinearOperator, float]:
        operator = cl.operators.Hadamard(scene.shape, self.ratio, self.order, shared=self.shared)
        noise = self.noise * len(scene)
        return (
            operator.forward(scene) + np.random.default_rng(0).normal(0, noise, operator.reading_shape),
            operator,
            noise,
        )

    def scores(self, scene: Picture) -> list[float]:
        readings, operator, noise = self.readings(scene)
        theirs = max(psnr(peer.solve(readings, operator, noise, last=last), scene) for last in self.lasts)
        ours = cl.reconstruct(readings, operator, "learned", noise=noise or None).image
        return [theirs, psnr(ours, scene)]


# A single last level is the best on held-out training pictures.
PHOTOGRAPHS = {
    "Grey": Condition(grey=True, lasts=(0.07,)),
    "Noise 0.03": Condition(noise=0.03, lasts=(0.07,)),
    "Grey, noise 0.1": Condition(grey=True, noise=0.1, lasts=(0.2,)),
    "Zigzag": Condition("zigzag", lasts=(0.14,)),
    "Zigzag 10 %, grey, noise 0.03": Condition("zigzag", 0.1, grey=True, noise=0.03, lasts=(0.1,)),
    "Colours share the patterns": Condition(shared=True, lasts=(0.07,)),
    "32 x 32": Condition(side=32, lasts=(0.02, 0.05)),
    "64 x 64": Condition(side=64, lasts=(0.02, 0.05)),
    "256 x 256": Condition(side=256),
    "512 x 512, grey": Condition(side=512, grey=True, lasts=(0.07,)),
}
DRAWN = {
    "": Condition(lasts=(0.04, 0.07, 0.1)),
    ", zigzag, noise 0.03": Condition("zigzag", noise=0.03, lasts=(0.04, 0.07, 0.1)),
}


def row(name: str, condition: Condition, shown: list[Picture]) -> list[object]:
    theirs, ours = np.mean([condition.scores(scene) for scene in shown], 0).tolist()
    return [name, len(shown), theirs, ours, f"{ours - theirs:+.2f}"]


def main() -> None:
    cases = [
        (name, each, list(pictures("kodak/*", each.side, each.grey).values())[:: 3 if each.side <= 128 else 8])
        for name, each in PHOTOGRAPHS.items()
    ]
    shown = scenes()
    cases += [(name + how, each, [shown[name]]) for name in ("Bars", "Text", "Points") for how, each in DRAWN.items()]
    table(["Condition", "Pictures", "deepinv", "`learned`", "Gain"], (row(*case) for case in cases))


if __name__ == "__main__":
    main()
