"""Reads the recordings of SPAD arrays, a few frames at a time, into one packed layout."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from codedlight.drivers.binary_sensor import Packed, block_frames
from codedlight.errors import InputError
from codedlight.pictures.npy import map_npy

Format = Literal["photon-cube", "swissspad2-half", "swissspad2-full", "spad512"]
RAW_SHAPES = {"swissspad2-half": (256, 512), "swissspad2-full": (512, 512), "spad512": (512, 512)}
_SPAD512_TRAILER = 4
_REVERSED_BITS = np.packbits(np.arange(256)[:, None] >> np.arange(8) & 1).tobytes()


class _File(NamedTuple):
    path: Path
    offset: int
    frames: int
    shape: tuple[int, int]
    packed: bool = True

    @property
    def frame_bytes(self) -> int:
        return self.shape[0] * self.shape[1] // (8 if self.packed else 1)


class Recording:
    """A file, or the files in a folder and its subfolders in the order of their numbers. All are checked at once.

    Attributes
    ----------
    shape : (rows, columns)
    frames : int
    """

    def __init__(self, path: Path, format: str) -> None:
        if format not in get_args(Format):
            raise InputError(f"There is no format {format!r}", f"choose from {', '.join(get_args(Format))}")
        self.path = path
        self.format = format
        if format == "photon-cube":
            self._files = [_cube_file(each) for each in _paths(path, ".npy")]
        else:
            self._files = [_raw_file(each, format) for each in _paths(path, ".bin")]
        self.shape = self._files[0].shape
        self.frames = sum(file.frames for file in self._files)
        for file in self._files:
            if file.shape != self.shape:
                raise InputError(
                    f"{file.path} has {file.shape} jots and {self._files[0].path} has {self.shape}",
                    "keep one recording in each folder",
                )

    def read(self, first: int, count: int) -> Packed:
        """Return frames that are known to exist."""
        parts = []
        for file in self._files:
            taken = min(count, file.frames - first)
            if taken > 0:
                parts.append(self._decoded(file, first, taken))
                count -= taken
            first = max(0, first - file.frames)
        return np.concatenate(parts)

    def blocks(self, frames: int | None = None) -> Iterator[Packed]:
        """Yield the first so many frames, or all."""
        end = frames or self.frames
        step = block_frames(self.shape)
        return (self.read(first, min(step, end - first)) for first in range(0, end, step))

    def _decoded(self, file: _File, first: int, count: int) -> Packed:
        with file.path.open("rb") as opened:
            opened.seek(file.offset + first * file.frame_bytes)
            content = opened.read(count * file.frame_bytes)
        if len(content) < count * file.frame_bytes:
            raise InputError(f"{file.path} shrank while it was being read", "wait until it is complete, and try again")
        if self.format.startswith("swissspad2"):  # the first jot is in the lowest bit
            content = content.translate(_REVERSED_BITS)
        frames = np.frombuffer(content, np.uint8).reshape(count, self.shape[0], -1)
        if self.format == "swissspad2-full":  # record r alternates between rows r and 511 - r, 128 jots at a time
            top, bottom = np.moveaxis(frames.reshape(count, 256, 4, 2, 16), 3, 0)
            return np.concatenate([top, bottom[:, ::-1]], 1).reshape(frames.shape)
        return frames if file.packed else np.packbits(frames, axis=2)


def _paths(path: Path, suffix: str) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"There is no recording at {path}.")
    paths = [each for each in path.rglob("[!.]*") if each.suffix.lower() == suffix and each.is_file()]
    if not paths:
        raise InputError(f"There are no {suffix} files in {path}", "check the folder and the format")
    kinds = {re.sub(r"\d+", "#", each.name.lower()): each.name for each in paths}
    if len(kinds) > 1:
        first, second, *_ = sorted(kinds.values())
        raise InputError(f"{path} holds more than one recording, such as {first} and {second}", "give each a folder")
    digit_groups = [re.findall(r"\d{1,18}", each.stem) for each in paths]
    numbers = np.unique([int(groups[-1]) for groups in digit_groups if groups])
    steps = np.diff(numbers)
    if len(steps) > 2 and np.median(steps) == 1 and steps.max() > 1:
        missing = numbers[np.argmax(steps > 1)] + 1
        raise InputError(f"File number {missing} is missing from {path}", "restore it, or import the parts one by one")
    numbered_throughout = len({each.name for each in paths}) == len(paths)

    def order(each: Path) -> list[str | int]:
        parts = re.split(r"(\d+)", each.name if numbered_throughout else each.as_posix())
        return [int(part) if place % 2 else part for place, part in enumerate(parts)]

    return sorted(paths, key=order)


def _raw_file(path: Path, format: str) -> _File:
    file = _File(path, 0, 0, RAW_SHAPES[format])
    size = path.stat().st_size
    frames, rest = divmod(size, file.frame_bytes)
    trailer = _SPAD512_TRAILER if format == "spad512" else 0
    if not frames or rest not in (0, trailer):
        raise InputError(
            f"{path} is cut short or is no {format} file: its {size:,} bytes are {frames} frames of "
            f"{file.frame_bytes:,} bytes and {rest:,} over. Copy it again, or check the format."
        )
    return file._replace(frames=frames)


def _cube_file(path: Path) -> _File:
    """The file is mapped only to learn its layout, because mapped pages would count as memory."""
    try:
        cube = map_npy(path)
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{path} is cut short or is no .npy file ({error}). Copy it again, or check the format."
        ) from error
    shaped = cube.ndim >= 3 and cube.shape[3:] in ((), (1,)) and cube.size > 0 and cube.flags.c_contiguous
    if not shaped or cube.dtype not in (np.uint8, np.bool_):
        raise InputError(
            f"{path} holds {cube.dtype} of shape {cube.shape}. A photon cube is uint8 of (frames, rows, columns / 8) "
            "in C order, or bool of (frames, rows, columns)",
            "save each colour as a cube of its own",
        )
    packed = cube.dtype == np.uint8
    start = cube.reshape(-1)[: 1 << 22]
    if packed and start.max() == 1 and np.count_nonzero(start) > 16:
        raise InputError(
            f"{path} holds only 0 and 1, so it is not packed", "save `np.packbits(frames, axis=2)` instead"
        )
    columns = 8 * cube.shape[2] if packed else cube.shape[2]
    return _File(path, cube.offset, len(cube), (cube.shape[1], columns), packed)
