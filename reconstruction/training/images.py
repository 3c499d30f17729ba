"""Training pictures: crops from a folder of photographs, and drawn scenes that are unlike photographs."""

import string
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from codedlight.errors import InputError
from codedlight.pictures import PICTURE_SUFFIXES, read_picture

MAX_PHOTOGRAPHS = 4000
_LONGEST_SIDE = 640
_HELD_OUT = 50  # one picture in so many


class Photographs:
    """Every image in a folder and its subfolders, in memory. A fixed slice is held out for choosing settings."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder)
        paths = sorted(path for path in self.folder.rglob("*") if path.suffix.lower() in PICTURE_SUFFIXES)
        if not paths:
            raise InputError(
                f"There are no images in {folder}", f"give a folder of {', '.join(PICTURE_SUFFIXES)} files"
            )
        if len(paths) > MAX_PHOTOGRAPHS:
            raise InputError(f"{folder} holds {len(paths)} images; the limit is {MAX_PHOTOGRAPHS}.")
        pictures = [_read(path) for path in paths]
        self.held_out = pictures[_HELD_OUT - 1 :: _HELD_OUT]
        self.training = [picture for k, picture in enumerate(pictures, 1) if k % _HELD_OUT]
        self._grey = [picture for picture in self.training if _is_grey(picture)] or self.training

    def crop(self, rng: np.random.Generator, height: int, width: int, grey: bool = False) -> Tensor:
        """Return a colour patch (3, height, width) in 0..1, shrunk by a random factor to wash out the JPEG grid.

        With `grey` it is cut from a picture without colour, such as a micrograph, if the folder has one.
        """
        pictures = self._grey if grey else self.training
        picture = pictures[rng.integers(len(pictures))]
        most = min(picture.height / height, picture.width / width)
        shrink = rng.uniform(1.0, 1.5) if rng.random() < 0.08 else rng.uniform(1.5, 3.8)
        shrink = min(shrink, most)
        top, left = rng.random(2) * (picture.height - shrink * height, picture.width - shrink * width)
        box = (
            max(left, 0),
            max(top, 0),
            min(left + shrink * width, picture.width),
            min(top + shrink * height, picture.height),
        )
        method = (Image.Resampling.BICUBIC, Image.Resampling.LANCZOS, Image.Resampling.BOX)
        patch = planes(picture.resize((width, height), method[rng.choice(3, p=(0.7, 0.15, 0.15))], box))
        patch = patch.flip([axis for axis in (1, 2) if rng.random() < 0.5])
        return patch.mT if height == width and rng.random() < 0.5 else patch

    def hard_crop(self, rng: np.random.Generator, height: int, width: int) -> Tensor:
        """Like `crop`, but richer in what is rare in photographs and hard to recover: strong colours and aliasing."""
        step = 2 if rng.random() < 0.08 else 1
        count = rng.choice((1, 3), p=(0.6, 0.4))
        crops = (self.crop(rng, step * height, step * width)[:, ::step, ::step] for _ in range(count))
        patch = max(crops, key=lambda crop: float(crop.diff(dim=0).std((1, 2)).sum()))
        if rng.random() < 0.25:
            patch = torch.lerp(patch.mean(0), patch[rng.permutation(3)], rng.uniform(1, 1.7)).clamp(0, 1)
        return patch


def planes(picture: Image.Image) -> Tensor:
    """Return an RGB picture as (3, height, width) in 0..1."""
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1) / 255


def _is_grey(picture: Image.Image) -> bool:
    red, green, blue = picture.split()
    return red.tobytes() == green.tobytes() == blue.tobytes()


def _read(path: Path) -> Image.Image:
    picture = Image.fromarray(read_picture(path).levels()).convert("RGB")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return picture


def drawn(rng: np.random.Generator, height: int, width: int) -> Tensor:
    """Return what benches often look at: bar targets, text, shapes or a few bright points."""
    fine = int(rng.choice((1, 2, 4), p=(0.45, 0.3, 0.25)))
    size = np.array([width, height]) * fine

    tinted = rng.random() < 0.4

    def colour(low: int, high: int) -> tuple[int, ...]:
        values = rng.integers(low, high, 3) if tinted else np.repeat(rng.integers(low, high), 3)
        return tuple(values.tolist())

    kind = rng.choice(("points", "bars", "text", "shapes"), p=(0.17, 0.33, 0.38, 0.12))
    paper = colour(0, int(rng.choice((1, 50))))
    ink = colour(140, 256)
    if kind != "points" and rng.random() < 0.4:
        paper, ink = ink, paper
    canvas = Image.new("RGB", tuple(size.tolist()), paper)
    pen = ImageDraw.Draw(canvas)
    for _ in range(rng.integers(3, 14) * (2 if kind == "bars" else 1)):
        x, y = (rng.random(2) * size).astype(int).tolist()
        step = int(fine * rng.uniform(1, 6))
        if kind == "points":
            pen.rectangle((x, y, x + step // 3, y + step // 3), colour(60, 256))
        elif kind == "bars":
            upright = rng.random() < 0.5
            for start in range(0, 6 * step, 2 * step):
                bar = np.array([[start, 0], [start + step - 1, 5 * step]])
                corners = bar if upright else bar[:, ::-1]
                pen.rectangle((corners + np.array([x, y]) - 2 * step).ravel().tolist(), ink)
        elif kind == "text":
            word = "".join(rng.choice(list(string.ascii_letters + string.digits), rng.integers(1, 8)))
            pen.text((x, y), word, ink, ImageFont.load_default(6 * fine + 3 * step), anchor="mm")
        else:
            pen.regular_polygon((x, y, 4 * step), int(rng.choice((3, 4, 40))), int(rng.integers(90)), colour(0, 256))
    if fine > 1 and rng.random() < 0.4:
        canvas = canvas.rotate(rng.uniform(-20, 20), Image.Resampling.BILINEAR, fillcolor=paper)
    method = Image.Resampling.BOX if rng.random() < 0.5 else Image.Resampling.BICUBIC
    return planes(canvas.resize((width, height), method))
