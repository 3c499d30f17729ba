"""Draws the pictures of the README and the tutorial into docs/figures: python -m benchmarks.figures

The tutorial's are made by following it. The README's needs the real recordings.
"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest
from PIL import Image

import codedlight as cl
from benchmarks.common import data_folder
from codedlight.app.report.pictures import on_one_scale
from codedlight.formats.figures import Panel, picture_grid
from tests.docs.reader import ROOT, Reader

_WIDEST = 900
_PLAIN, _OURS = "Plain inverse", "codedlight"


def keep(source: str, name: str) -> None:
    with Image.open(source) as picture:
        picture.thumbnail((_WIDEST, _WIDEST), Image.Resampling.LANCZOS)
        picture.convert("RGB").save(ROOT / "docs" / "figures" / name, optimize=True)


def draw(rows: list[list[Panel]], name: str) -> None:
    picture_grid(rows, inches=2.4).savefig("drawn.png")
    keep("drawn.png", name)


def both_images(run: str, ratio: float | None = None) -> list[Panel]:
    results = [cl.reconstruct(run, solver=solver, ratio=ratio) for solver in ("linear", "auto")]
    return list(zip((_PLAIN, _OURS), on_one_scale(results), strict=True))


def command(*arguments: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "codedlight", *arguments], text=True)


def tutorial() -> None:
    with pytest.MonkeyPatch.context() as patches:
        for chapter in ("first-image", "your-recording", "figure"):
            Reader(command, patches).follow(ROOT / "docs" / "tutorial" / f"{chapter}.md")
    draw([both_images("run.h5")], "first-image.png")
    draw([[*both_images("log.h5"), ("With the wrong order", both_images("wrong.h5")[1][1])]], "your-recording.png")
    keep("figures/image.png", "report-image.png")
    keep("pictures.png", "compare-pictures.png")
    keep("profile.png", "profile.png")


def real_recordings(real: Path) -> None:
    target = real / "spc" / "walsh64_text" / "usaf1_271125.txt"
    cl.import_file(target, "target.h5", patterns="walsh", size=64, order="zigzag", pairs=True, turn=180)
    blocks = real / "spc" / "arizona_blocks"
    cl.import_file(
        blocks / "Parrots_cs_meas_0_10.mat",
        "parrot.h5",
        matrix=blocks / "phi_0_10_1089.mat",
        block=33,
        column_major=True,
        block_rows=blocks / "y_blk_ind.mat",
        block_columns=blocks / "x_blk_ind.mat",
        rows_upward=True,
        only_rows="8-15",
        only_columns="23-30",
        turn=90,
    )
    draw([[*both_images("target.h5", 0.25), *both_images("parrot.h5")]], "real-recordings.png")


if __name__ == "__main__":
    recordings = data_folder().resolve() / "real"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        tutorial()
        real_recordings(recordings)
