"""Scenes that move on a virtual bench: built-in ones, stacks of pictures in a file, and arrays."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.drivers.simulated.mirrors import Playback
from codedlight.drivers.simulated.optics import LightField
from codedlight.drivers.simulated.samples import load_sample
from codedlight.drivers.simulated.scenes import load_scene
from codedlight.errors import InputError
from codedlight.pictures import read_picture

CLIPS = ("ball", "pan")
ClipSource = str | Path | ArrayLike
"""One of `CLIPS`, a file, or reflectances from 0 to 1 as (pictures, height, width) or (pictures, height, width, 3)."""
_BUILT_IN_PICTURES = 48
_BALL_RADIUS = 0.11  # of the shorter side


@dataclass(frozen=True, eq=False)
class Clip:
    """`pictures` (count, colours, height, width) that play forwards and backwards, each fading into the next."""

    pictures: NDArray[np.float64]
    rate_hz: float
    start_s: float

    def mix(self, times_s: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return for each time the earlier of the two pictures that show, and the share of the later one."""
        last = len(self.pictures) - 1
        place = last - np.abs((np.asarray(times_s) - self.start_s) * self.rate_hz % (2 * last) - last)
        earlier = np.minimum(place.astype(np.intp), last - 1)
        return earlier, place - earlier

    def at(self, time_s: float) -> NDArray[np.float64]:
        earlier, share = self.mix(time_s)
        return np.asarray((1 - share) * self.pictures[earlier] + share * self.pictures[earlier + 1])

    def light(
        self, playback: Playback, field_of: Callable[[int], LightField]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the light on the mirrors of each pattern as it appears, and on all mirrors, as (patterns, colours)."""
        earlier, share = self.mix(playback.starts_s)
        pictures, bits = np.divmod(playback.planes, 24)
        on, total = np.zeros((2, len(bits), self.pictures.shape[1]))
        for number in np.union1d(earlier, earlier + 1):
            field = field_of(int(number))
            weights = ((earlier == number) * (1 - share) + (earlier + 1 == number) * share)[:, None]
            total += weights * field.total
            for picture in np.unique(pictures[weights[:, 0] > 0]):
                rows = pictures == picture
                on[rows] += weights[rows] * field.on_planes(playback.pictures[picture])[bits[rows]]
        return on, total


def load_clip(source: ClipSource, shape: tuple[int, int], channels: Literal[1, 3]) -> NDArray[np.float64]:
    """Return the middle of each picture, as (count, `channels`, *`shape`)."""
    if isinstance(source, str) and source in CLIPS:
        pictures = (_ball if source == "ball" else _pan)(shape, channels)
    else:
        stack = _read(Path(source)) if isinstance(source, str | Path) else np.asarray(source)
        if stack.ndim not in (3, 4) or len(stack) < 2:
            raise InputError(
                f"The clip has shape {stack.shape}",
                "give two or more pictures, as (pictures, height, width) or (pictures, height, width, 3)",
            )
        pictures = [load_sample(picture, shape, channels) for picture in stack]
    return np.stack([np.moveaxis(np.atleast_3d(picture), 2, 0) for picture in pictures])


def _read(path: Path) -> NDArray[np.float64]:
    if not path.is_file():
        raise InputError(f"The clip {str(path)!r} is no file", f"give a .npy or a TIFF stack, or {' or '.join(CLIPS)}")
    stack = read_picture(path)
    is_one_picture = not stack.paged and stack.values.shape[2:] in ((), (3,))
    if is_one_picture or (stack.has_alpha and not stack.paged):
        raise InputError(f"{path} gives one picture", "as a clip, give a .npy or a TIFF stack of several")
    return np.stack([replace(stack, values=page, paged=False).fractions() for page in stack.values])


def _ball(shape: tuple[int, int], channels: Literal[1, 3]) -> list[NDArray[np.float64]]:
    """A bright ball that bounces across a photograph."""
    background = np.atleast_3d(load_scene("coffee", shape, channels))
    radius = _BALL_RADIUS * min(shape)
    rows, columns = np.indices(shape) + 0.5
    pictures = []
    for progress in np.linspace(0, 1, _BUILT_IN_PICTURES):
        row = shape[0] * (0.8 - 0.55 * math.sin(math.pi * progress))
        column = shape[1] * (0.12 + 0.76 * progress)
        cover = np.clip(radius + 0.5 - np.hypot(rows - row, columns - column), 0, 1)[..., None]
        pictures.append(background + cover * (0.95 - background))
    return pictures


def _pan(shape: tuple[int, int], channels: Literal[1, 3]) -> list[NDArray[np.float64]]:
    """A view that slides across a photograph, a pixel at a time."""
    steps = min(_BUILT_IN_PICTURES, shape[1])
    wide = load_scene("chelsea", (shape[0], shape[1] + steps), channels)
    return [wide[:, left : left + shape[1]] for left in range(steps + 1)]
