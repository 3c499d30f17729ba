"""One function for each family of picture files but TIFF. Each imports its library on use."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from codedlight.errors import InputError
from codedlight.extras import import_extra
from codedlight.pictures.npy import map_npy
from codedlight.pictures.picture import MAX_PIXELS, Picture, grey_if_equal, require_size

if TYPE_CHECKING:
    from PIL.Image import Image

ORIENTATION_TAG = 274
_STANDARD_ERROR = 2
_BAYER_ORDERS = ("RGGB", "BGGR", "GRBG", "GBRG")
_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}  # LibRaw's numbers to Exif's


def read_npy(path: Path) -> Picture:
    mapped = map_npy(path)
    require_size(path, 1, 1, mapped.nbytes)
    return Picture(path, np.array(mapped, mapped.dtype.newbyteorder("=")))


def read_png_or_jpeg_2000(path: Path) -> Picture:
    """Pillow reads only the header, because it would cut colours to 8 bits."""
    import imagecodecs

    with _opened(path) as header:
        decode: Any = imagecodecs.png_decode if header.format == "PNG" else imagecodecs.jpeg2k_decode
        values = decode(path.read_bytes())
        if header.mode == "1":
            values = values > 0
        return _described(path, values, header)


def read_eight_bits(path: Path) -> Picture:
    """JPEG, BMP, GIF and WebP. Pillow notices a JPEG that is cut short, which imagecodecs fills with grey."""
    with _opened(path) as file:
        if file.mode in ("1", "L", "RGB", "RGBA"):
            return _described(path, np.array(file), file)
        return _described(path, np.array(file.convert("RGBA" if file.has_transparency_data else "RGB")), file)


@contextmanager
def _opened(path: Path) -> Iterator["Image"]:
    from PIL import Image

    try:
        with Image.open(path) as file:
            require_size(path, file.height, file.width)
            yield file
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path} declares more pixels than the limit of {MAX_PIXELS:,}", "crop it or bin it"
        ) from error


def _described(path: Path, values: Any, header: "Image") -> Picture:
    has_alpha = values.shape[2:] in ((2,), (4,))
    if header.mode == "P" and not has_alpha:
        values = grey_if_equal(values)
    orientation = header.getexif().get(ORIENTATION_TAG, 1) if "exif" in header.info else 1
    return Picture(path, values, has_alpha=has_alpha, orientation=orientation)


def read_netpbm(path: Path) -> Picture:
    """PBM, PGM and PPM. The counts are not stretched to the range of their type."""
    from netpbmfile import NetpbmFile

    with NetpbmFile(path) as file:
        require_size(path, file.height, file.width)
        values = file.asarray()
        if values.dtype == bool:  # a set bit is ink
            values = ~values
        values = values.astype(values.dtype.newbyteorder("="))
        return Picture(path, values, paged=values.ndim > (2 if file.depth == 1 else 3), white=file.maxval)


def read_rgbe(path: Path) -> Picture:
    """The .hdr of the Radiance renderer."""
    import imagecodecs

    content = path.read_bytes()
    size = re.search(rb"\n-Y (\d+) \+X (\d+)\n", content)
    if size is None:
        raise ValueError("its header gives no size, with rows from the top")
    require_size(path, int(size[1]), int(size[2]))
    return Picture(path, imagecodecs.rgbe_decode(content), radiance=True)


@contextmanager
def _native_errors_unprinted() -> Iterator[None]:
    """Compiled code writes to the process's standard error, which `redirect_stderr` does not reach."""
    with ExitStack() as undo:
        with suppress(OSError):  # a program without a console has none
            kept = os.dup(_STANDARD_ERROR)
            undo.callback(os.close, kept)
            undo.callback(os.dup2, kept, _STANDARD_ERROR)
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        yield


@_native_errors_unprinted()
def read_exr(path: Path) -> Picture:
    """The channels R, G and B of the first part, or else its luminance or its only channel."""
    exr = import_extra("OpenEXR", InputError)
    with exr.File(str(path), header_only=True) as file:
        first, last = (corner.astype(int) for corner in file.header()["dataWindow"])
        width, height = last - first + 1
        require_size(path, height, width, 4 * height * width * len(file.header()["channels"]))
    with redirect_stdout(io.StringIO()) as complaints, exr.File(str(path), separate_channels=True) as file:
        if not file.parts:  # the library prints the reason, and raises nothing
            raise ValueError(complaints.getvalue())
        planes = {name: channel.pixels for name, channel in file.channels().items()}
    others = [name for name in planes if name != "A"]
    names = next((list(each) for each in ("RGB", "Y") if set(each) <= planes.keys()), others)
    if len(names) != 1 and names != list("RGB"):
        raise InputError(f"{path} has the channels {', '.join(planes)}", "save it with R, G and B, or with only one")
    has_alpha = "A" in planes
    values = np.dstack([planes[name] for name in names + ["A"] * has_alpha])
    values = values.astype(np.result_type(values, np.float32))
    return Picture(path, values if values.shape[2] > 1 else values[..., 0], has_alpha=has_alpha, radiance=True)


def read_dng(path: Path) -> Picture:
    """The sensor's counts, neither demosaiced nor balanced, without its masked border."""
    rawpy = import_extra("rawpy", InputError)
    with path.open("rb") as file, rawpy.imread(file) as raw:
        require_size(path, raw.sizes.raw_height, raw.sizes.raw_width)
        counts = raw.raw_image_visible.copy()
        blacks = np.array(raw.black_level_per_channel, float)
        stated = {"white": raw.white_level, "orientation": _ORIENTATION_OF_FLIP.get(raw.sizes.flip, 1)}
        if raw.num_colors == 1:
            return Picture(path, np.atleast_3d(counts)[..., 0], black=blacks[:1], **stated)
        if counts.ndim == 3:
            return Picture(path, counts[..., :3], black=blacks[:3], **stated)
        cell = raw.raw_colors_visible[:2, :2].ravel()
        bayer = "".join(raw.color_desc.decode()[index] for index in cell)
        if raw.raw_pattern.shape != (2, 2) or bayer not in _BAYER_ORDERS:
            raise InputError(f"The colour filter of {path} is no Bayer mosaic", "convert it to a linear RGB TIFF")
    black = [blacks[cell][[letter == colour for letter in bayer]].mean() for colour in "RGB"]
    return Picture(path, counts, black=np.array(black), bayer=bayer, **stated)
