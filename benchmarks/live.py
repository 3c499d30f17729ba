"""The frame rate of the live path: from one preview's readings to the JSON that the page receives."""

import json

import numpy as np
import skimage.data
import torch
from PIL import Image

from benchmarks.common import seconds, shrunk, table
from codedlight.app.live.board import Board
from codedlight.app.live.pictures import Preview
from codedlight.cameras.patterned.live import PREVIEW_RATIO
from codedlight.config.schema import View
from codedlight.reconstruction import operators
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.names import LINEAR

SIDE, FRAMES = 128, 40


def frames_a_second(solver: str, grey: bool) -> float:
    """Every frame has new readings of a moving scene, and the operator is kept, as in a preview."""
    scene, rng, board = shrunk(Image.fromarray(skimage.data.astronaut()), SIDE, grey), np.random.default_rng(0), Board()
    operator = operators.Hadamard(scene.shape, PREVIEW_RATIO, "zigzag")
    moving = (operator.forward(np.roll(scene, step, 1)) for step in range(FRAMES + 1))
    frames = iter([InverseProblem(readings + rng.normal(0, 2, readings.shape), operator, 2.0) for readings in moving])

    preview = Preview(solver, LINEAR.previews[solver], View())

    def show() -> None:
        board.post(**preview.of(next(frames)))
        json.dumps(board.since())

    return 1 / seconds(show, FRAMES)


def main() -> None:
    print(f"Frames a second at {SIDE} x {SIDE}, on {torch.get_num_threads()} threads")
    solvers = ("linear", "tv", "learned")
    rows = ([f"`{solver}`", *(f"{frames_a_second(solver, grey):.0f}" for grey in (True, False))] for solver in solvers)
    table(["Solver", "Grey", "Colour"], rows)


if __name__ == "__main__":
    main()
