"""Reads a TIFF as light: whatever its compression, byte order, planes, palette or sense of black."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.pictures.decoders import ORIENTATION_TAG, read_dng
from codedlight.pictures.picture import Picture, grey_if_equal, require_size

_PHOTOMETRIC_TAG = 262
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE, _CMYK, _YCBCR, _MOSAIC = 0, 1, 2, 3, 5, 6, 32803
_JPEG = (6, 7)  # these compressions turn YCbCr into RGB themselves


def read_tiff(path: Path) -> Picture:
    """Read every page but the previews. A DNG is a TIFF too, and goes to its own decoder."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        _require_whole(file)
        if file.pages.first.is_dng:
            return read_dng(path)
        parts = [part for part in file.series if not part.keyframe.is_reduced] or file.series[:1]
        first = parts[0].keyframe
        if len({(part.keyframe.shape, part.dtype) for part in parts}) > 1:
            raise InputError(f"The pages of {path} differ in size or type", "save them alike, or one to a file")
        require_size(path, first.imagelength, first.imagewidth, sum(part.nbytes for part in parts))
        pages = np.concatenate([_pages(part) for part in parts])
        orientation = int(first.tags.valueof(ORIENTATION_TAG, 1))
        has_alpha = any(first.extrasamples[-1:])  # an unspecified sample is one more band
        white = 2**first.bitspersample - 1 if first.bitspersample < 8 * pages.itemsize else None
        if _photometric(first) == _PALETTE:
            pages = _looked_up(pages[..., 0], first.colormap)
            white = None
            has_alpha = False
        else:
            pages = _as_light(path, pages, first, has_alpha)
    values = pages[..., 0] if pages.shape[-1] == 1 else pages
    paged = len(values) > 1
    return Picture(path, values if paged else values[0], paged, has_alpha, white, orientation=orientation)


def _require_whole(file: Any) -> None:
    """tifffile would fill what is missing with zeros."""
    for page in chain.from_iterable(series.pages for series in file.series):
        if page is None or np.add(page.dataoffsets, page.databytecounts).max() > page.parent.filehandle.size:
            raise ValueError("some of its pixels are missing")


def _pages(series: Any) -> NDArray[Any]:
    """Return (pages, height, width, samples)."""
    planes, _, height, width, samples = series.keyframe.shaped
    values = series.asarray().reshape(-1, planes, series.keyframe.imagedepth, height, width, samples)
    return np.moveaxis(values, 1, -1).reshape(-1, height, width, planes * samples)


def _photometric(page: Any) -> int:
    return int(page.photometric) if _PHOTOMETRIC_TAG in page.tags else _BLACK_IS_ZERO


def _looked_up(indices: NDArray[Any], colormap: Any) -> NDArray[Any]:
    """A palette has 16 bits. Most writers stretch 8 bits to that, by 256 or by 257, and a few do not."""
    table = np.asarray(colormap).T
    if table.max() < 256:
        table = table.astype(np.uint8)
    elif not (table % 256).any() or not (table % 257).any():
        table = (table >> 8).astype(np.uint8)
    colours = grey_if_equal(table[indices.astype(np.uint16)])
    return colours.reshape(*indices.shape, -1)


def _as_light(path: Path, pages: NDArray[Any], page: Any, has_alpha: bool) -> NDArray[Any]:
    photometric = _photometric(page)
    if photometric == _WHITE_IS_ZERO:
        colours = pages[..., :-1] if has_alpha else pages
        colours[...] = _inverted(colours, page.bitspersample)
    elif photometric == _CMYK and pages.dtype.kind == "u" and pages.shape[-1] == 4:
        paper = _inverted(pages, page.bitspersample)
        return np.rint(paper[..., :3] * (paper[..., 3:] / (2**page.bitspersample - 1))).astype(pages.dtype)
    elif photometric not in (_BLACK_IS_ZERO, _RGB, _MOSAIC) and not (
        photometric == _YCBCR and page.compression in _JPEG
    ):
        raise InputError(f"{path} is in a colour space that is neither grey nor RGB", "save it as one of those")
    return pages


def _inverted(values: NDArray[Any], bits: int) -> NDArray[Any]:
    """Floats have no full scale, so their black is 1, or their highest value if that is more."""
    if values.dtype.kind == "f":
        return max(1, np.nanmax(values)) - values
    return 2**bits - 1 - values if values.dtype.kind == "u" else ~values
