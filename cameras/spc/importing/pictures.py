"""Reads patterns that were saved as pictures: a TIFF stack, or a folder with a file for each."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras.spc.importing.picture_files import PICTURES, pictures_in
from codedlight.errors import InputError
from codedlight.formats.images import read_stack
from codedlight.formats.tables.arrays import MAX_ARRAY_BYTES, MAX_VALUES

Pages = Callable[[], Iterator[NDArray[Any]]]
"""Goes through the pictures, from the first, each time that it is called."""
_WHITES = {1, 255, 65535}


def are_pictures(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in PICTURES


def read_pictures(path: Path, size: tuple[int, int] | None) -> NDArray[Any]:
    """Return the patterns as (count, height, width), reduced to any `size`. Black and white become 0 and 1."""
    pages = _folder(path) if path.is_dir() else _stack(path)
    shape = next(pages()).shape
    size = size or (shape[0], shape[1])
    window = (slice(None), slice(None)) if shape == size else _window(pages, size, path)
    patterns: list[NDArray[Any]] = []
    for page in pages():
        if (len(patterns) + 1) * size[0] * size[1] > MAX_VALUES:
            raise InputError(
                f"{path} holds over {len(patterns)} patterns of {size[0]} x {size[1]}, past the limit of {MAX_VALUES} "
                "values. If several mirrors make one pixel, give the image's `size=`."
            )
        patterns.append(_reduced(page[window], size))
    weights = np.stack(patterns)
    whites = weights.max((1, 2), keepdims=True)
    levels = set(np.unique(whites).tolist()) - {0}
    if ((weights == 0) | (weights == whites)).all() and (len(levels) == 1 or levels <= _WHITES):
        return (weights > 0).astype(np.uint8)
    return weights


def _stack(path: Path) -> Pages:
    if path.is_file() and path.stat().st_size > MAX_ARRAY_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_ARRAY_BYTES // 10**9} GB", "save a file for each pattern")
    stack = read_stack(path)
    if len(stack) == 1:
        raise InputError(f"{path} holds one picture", "give a stack with a page for each pattern, or their folder")
    return lambda: iter(stack)


def _folder(path: Path) -> Pages:
    """Hold one picture at a time, since thousands at a DMD's resolution would fill the memory."""
    files = pictures_in(path)
    shape = read_stack(files[0]).shape[1:]

    def pages() -> Iterator[NDArray[Any]]:
        for file in files:
            stack = read_stack(file)
            if stack.shape[1:] != shape:
                sizes = "{} x {}".format(*stack.shape[1:]), "{} x {}".format(*shape)
                raise InputError(f"{file} is {sizes[0]}, and {files[0].name} is {sizes[1]}", "save all at one size")
            if stack.dtype.kind == "f" and not np.isfinite(stack).all():
                raise InputError(f"{file} holds NaN or an infinite value", "correct it")
            yield from stack

    return pages


def _window(pages: Pages, size: tuple[int, int], path: Path) -> tuple[slice, slice]:
    """Choose the part of the pictures that the pixels fill: all of it, or what lies inside a black border."""
    shape = next(pages()).shape
    lit = [np.zeros(side, bool) for side in shape]
    changes = [np.zeros(side, bool) for side in shape]
    for page in pages():
        for axis, lines in enumerate((page, page.T)):
            lit[axis] |= lines.any(1)
            changes[axis][1:] |= (lines[1:] != lines[:-1]).any(1)
    rows, columns = map(_span, lit, changes, size)
    if rows is None or columns is None:
        raise InputError(
            f"The pictures of {path} are {shape[0]} x {shape[1]}, which is no whole multiple of {size[0]} x {size[1]}, "
            "with or without their black border. Check the size, which is rows x columns."
        )
    return rows, columns


def _span(lit: NDArray[np.bool_], changes: NDArray[np.bool_], pixels: int) -> slice | None:
    """Prefer the span in which the pictures change only between pixels. Dithered pictures have none."""
    spans = [(0, len(lit)), (int(lit.argmax()), len(lit) - int(lit[::-1].argmax()))]
    fitting = [slice(start, stop) for start, stop in spans if (stop - start) % pixels == 0]
    sharp = [span for span in fitting if not changes[span].reshape(pixels, -1)[:, 1:].any()]
    return next(iter(sharp + fitting[::-1]), None)


def _reduced(page: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """Return the mean of each pixel's mirrors, in the picture's own type if they are all alike."""
    pixels = page.reshape(size[0], page.shape[0] // size[0], size[1], -1)
    corners = pixels[:, :1, :, :1]
    return corners[:, 0, :, 0].copy() if (pixels == corners).all() else pixels.mean((1, 3)).astype(np.float32)
