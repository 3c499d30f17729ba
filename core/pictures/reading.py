"""Tells a picture's format from its first bytes, and turns any failure to decode it into one message."""

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path

from codedlight.errors import InputError
from codedlight.pictures import decoders, tiff
from codedlight.pictures.picture import Picture

PICTURE_SUFFIXES = (
    *(".png", ".tif", ".tiff", ".jpg", ".jpeg", ".jp2", ".bmp", ".gif", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".dng", ".exr", ".hdr"),
)
"""For choosing the pictures among a folder's files. A name never decides how a file is read."""

Decoder = Callable[[Path], Picture]
_FORMATS = "PNG, TIFF, JPEG, BMP, GIF, WebP, PGM, PPM, DNG, EXR, HDR or NPY"
_DECODERS: dict[bytes, Decoder] = {
    rb"II[*+]\0|MM\0[*+]": tiff.read_tiff,
    rb"\x89PNG|\0\0\0\x0cjP  |\xff\x4f\xff\x51": decoders.read_png_or_jpeg_2000,
    rb"\xff\xd8\xff|BM....\0\0\0\0|GIF8[79]a|RIFF....WEBP": decoders.read_eight_bits,
    rb"P[1-6]\s": decoders.read_netpbm,
    rb"v/1\x01": decoders.read_exr,
    rb"#\?(RADIANCE|RGBE)": decoders.read_rgbe,
    rb"\x93NUMPY": decoders.read_npy,
}
_LOGGERS = ("tifffile", "imagecodecs", "netpbmfile")


def read_picture(path: str | Path) -> Picture:
    """Read a picture by its content, with every bit that it has."""
    path = Path(path)
    decode = _decoder_of(path)
    if decode is None:
        raise InputError(
            f"{path} cannot be read as a picture, for its content is of no known format", f"give {_FORMATS}"
        )
    try:
        with _logged_errors_raised():
            return decode(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file can raise nearly any type inside a decoder
        reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise InputError(
            f"{path} cannot be read as a picture ({reason}); it may be damaged or cut short, so copy or save it again."
        ) from error


def is_picture(path: Path) -> bool:
    """Whether the file begins as one that `read_picture` knows."""
    return path.is_file() and _decoder_of(path) is not None


def _decoder_of(path: Path) -> Decoder | None:
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror})", "give the name of a picture file") from error
    return next((decode for mark, decode in _DECODERS.items() if re.match(mark, start, re.DOTALL)), None)


@contextmanager
def _logged_errors_raised() -> Iterator[None]:
    """The libraries only log a broken chain of pages, and carry on. Their warnings are about tags that we ignore."""
    errors = BufferingHandler(capacity=1 << 30)
    errors.setLevel(logging.ERROR)
    loggers = [logging.getLogger(name) for name in _LOGGERS]
    for logger in loggers:
        logger.addHandler(errors)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger in loggers:
            logger.removeHandler(errors)
    for record in errors.buffer:
        if "TiffTag" not in record.getMessage():  # cameras often write a faulty tag of their own
            raise ValueError(record.getMessage())
