"""`auto` against the better of `linear` and `tv`, on scenes unlike photographs and at every ratio; and Set11.

python -m benchmarks.scenes
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import codedlight as cl
from benchmarks.common import Picture, data_folder, pictures, psnr, table
from codedlight.drivers.simulated import load_scene

SIDE = 64
ORDERS = ("scrambled", "zigzag")
RATIOS = (0.01, 0.05, 0.25, 0.6, 1.0)


def scenes() -> dict[str, Picture]:
    page = Image.new("L", (SIDE, SIDE), 230)
    ImageDraw.Draw(page).text((3, 4), "Coded\nlight 42\nf/2.8", 20, ImageFont.load_default(15))
    made = {name: load_scene(name, (SIDE, SIDE), 1) for name in ("bars", "points")}
    made = {
        name: np.asarray(Image.fromarray(scene.squeeze().astype(np.float32)).resize((SIDE, SIDE), Image.Resampling.BOX))
        for name, scene in made.items()
    }
    return {"Grey parrot": pictures("parrot.jpg", SIDE, grey=True)["parrot"], "Text": np.asarray(page) / 255} | {
        name.capitalize(): scene for name, scene in made.items()
    }


def scores(scene: Picture, operator: cl.operators.LinearOperator) -> tuple[float, float]:
    """The PSNR of `auto`, and of the better of `linear` and `tv`."""
    readings = operator.forward(scene)
    auto, *others = (
        min(99, psnr(cl.reconstruct(readings, operator, s).image, scene)) for s in ("auto", "linear", "tv")
    )
    return auto, max(others)


def cell(scene: Picture, order: str, ratio: float) -> str:
    return "{:.1f} / {:.1f}".format(*scores(scene, cl.operators.Hadamard(scene.shape, ratio, order)))


def set11(ratio: float) -> float:
    """The mean PSNR, with each picture at its own size."""
    scores = []
    for path in sorted((data_folder() / "test/set11").iterdir()):
        scene = np.asarray(Image.open(path).convert("L"), np.float32) / 255
        operator = cl.operators.Hadamard(scene.shape, ratio)
        scores.append(psnr(cl.reconstruct(operator.forward(scene), operator).image, scene))
    return float(np.mean(scores))


def main() -> None:
    rows = (
        [name, f"`{order}`", *(cell(scene, order, ratio) for ratio in RATIOS)]
        for name, scene in scenes().items()
        for order in ORDERS
    )
    table(["Scene", "Order", *(f"{ratio:.0%}" for ratio in RATIOS)], rows)
    table(["Set11", "10 %", "25 %"], [["`learned`", set11(0.1), set11(0.25)]])


if __name__ == "__main__":
    main()
