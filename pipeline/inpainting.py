"""Fills in the missing pixels of an image."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import find_objects

from codedlight.errors import InputError
from codedlight.formats.images import check_image_path, read_with_opacity, save_image
from codedlight.reconstruction.names import SolverName
from codedlight.reconstruction.operators import Mask
from codedlight.reconstruction.result import Result
from codedlight.reconstruction.solve import solve

_MARGIN = 32  # pixels of context around the missing ones; the rest of the image is not solved for


def inpaint(
    image: ArrayLike, missing: ArrayLike | None = None, solver: SolverName = "auto", **options: object
) -> Result:
    """Fill in missing pixels, and leave the others exactly as they are.

    Parameters
    ----------
    image : array, shape (height, width) or (height, width, channels)
        NaN and infinity count as missing.
    missing : array of bool, shape (height, width) or that of the image, optional
        True where a value is missing.
    solver : str
        ``auto``, ``learned``, ``pixelcnn`` or ``tv``.
    **options
        For the solver.

    Returns
    -------
    Result
        Its image is floating-point, in the units of `image`, and within the range of an integer type.
    """
    given = np.asarray(image)
    if given.ndim not in (2, 3) or given.dtype.kind not in "biuf" or not given.size:
        raise InputError(
            f"The image is {given.dtype} {given.shape}", "give real numbers as (height, width[, channels])"
        )
    filled = given.astype(np.result_type(given, np.float32))
    planes = np.atleast_3d(filled)
    unknown = ~np.isfinite(planes) | _checked(missing, given.shape)
    if not unknown.any():
        raise InputError("No pixel is missing", "mark the missing ones white in a mask, transparent, or NaN")
    if unknown.all((0, 1)).any():
        raise InputError("Every pixel of a channel is missing; a mask is white or True only where pixels are missing.")
    bounding_box = find_objects(unknown.any(2).astype(int))[0]
    window = tuple(slice(max(span.start - _MARGIN, 0), span.stop + _MARGIN) for span in bounding_box)
    part = planes[window]
    keep = ~unknown[window]
    result = solve(part[keep], Mask(keep), solver, 0, **options)  # type: ignore[arg-type]
    np.copyto(part, result.image, where=~keep)
    if given.dtype.kind != "f":
        limits = (0, 1) if given.dtype == bool else (np.iinfo(given.dtype).min, np.iinfo(given.dtype).max)
        filled.clip(*limits, out=filled)
    is_picture = given.dtype == np.uint8 and given.shape[2:] in ((), (3,))
    return replace(result, image=filled, preview=filled / 255 if is_picture else None)


def _checked(missing: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    marks = np.zeros(shape[:2], bool) if missing is None else np.asarray(missing)
    if marks.shape not in (shape, shape[:2]):
        raise InputError(f"A mask of shape {marks.shape} does not fit an image of shape {shape}.")
    if not np.isin(marks, (0, 1)).all():
        raise InputError("The mask must be True where a pixel is missing and False elsewhere", "try `mask > 0`")
    return np.atleast_3d(marks.astype(bool))


def inpaint_file(
    source: Path, output: Path, mask: Path | None = None, solver: SolverName = "auto", overwrite: bool = False
) -> Result:
    """Fill in the pixels of a file that are wholly transparent, NaN, or white in the picture `mask`."""
    check_image_path(output, overwrite)
    image, opaque = read_with_opacity(source)
    missing = ~opaque
    if mask is not None:
        marks, painted = read_with_opacity(mask)
        if painted.shape != missing.shape:
            raise InputError(f"{mask} is {painted.shape} pixels but {source} is {missing.shape}; they must be alike.")
        brightness = np.atleast_3d(marks).max(2) * painted
        missing |= brightness > brightness.max() / 2
    result = inpaint(image, missing, solver)
    save_image(output, result, overwrite)
    return result
