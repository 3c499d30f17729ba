"""Makes a pattern set of the user's own array."""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.errors import InputError
from codedlight.patterns.base import PatternSet
from codedlight.patterns.grey import GreyPatterns
from codedlight.patterns.stored import StoredPatterns

_ROUND_OFF = 1e-5  # by which a value may lie outside its range


def as_array(patterns: ArrayLike) -> NDArray[Any]:
    """Return `patterns` as an array of real numbers. A torch tensor may be on any device, and have a gradient."""
    given: Any = patterns
    if hasattr(given, "detach"):
        given = given.detach().cpu()
        given = given.float() if given.is_floating_point() else given  # NumPy has no bfloat16
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise InputError("The patterns are not all of one size", "give one array of (count, rows, columns)") from error
    if array.dtype.kind not in "biuf":
        found = f"an array of {array.dtype}" if array.ndim else f"a {type(patterns).__name__}"
        raise InputError(
            f"The patterns are {found}", "give an array of real numbers, or name a file in `patterns.file`"
        )
    return array


def own_patterns(patterns: ArrayLike, shape: tuple[int, int]) -> PatternSet:
    """Return binary or grey `patterns` for an image of `shape`, not yet as any modulator shows them.

    Black to white is 0 to 1, or -1 to 1 if any value is negative, or 0 to 255 for uint8.
    """
    values = as_array(patterns)
    if values.shape[1:] not in (shape, (math.prod(shape),)) or not len(values):
        raise InputError(
            f"The array has shape {values.shape}, and `region.size` needs masks of {shape}",
            f"give (count, {shape[0]}, {shape[1]}) or (count, {math.prod(shape)}), or change `region.size`",
        )
    values = values.reshape(-1, *shape)
    black, white = _range_of(values)
    is_white = values == white
    if np.array_equal(is_white, values != black):
        return StoredPatterns.from_masks(is_white)
    shares = (values.astype(np.float32) - black) / (white - black)
    return GreyPatterns(shares.clip(0, 1, out=shares))


def _range_of(values: NDArray[Any]) -> tuple[int, int]:
    """The values of black and of white."""
    low = float(values.min())
    high = float(values.max())
    if not math.isfinite(low + high):
        pattern, row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(
            f"Pattern {pattern} holds {values[pattern, row, column]} at row {row}, column {column}",
            "give finite values",
        )
    if high > 1 and (values.dtype == np.uint8 or (high == 255 and np.isin(values, (0, 255)).all())):
        return 0, 255
    if max(high, -low) > 1 + _ROUND_OFF:
        raise InputError(
            f"The patterns run from {low:g} to {high:g}",
            "scale them to lie from 0 to 1 or from -1 to 1, or give 0 to 255 as uint8",
        )
    if low == high == 0:
        raise InputError("Every pattern is black", "give patterns that pass some light")
    return (-1 if low < -_ROUND_OFF else 0), 1


def digest(patterns: NDArray[Any]) -> str:
    """Return a fingerprint of the values, whatever their type."""
    found = hashlib.sha256()
    for pattern in np.atleast_1d(patterns):
        found.update(np.asarray(pattern, np.float32).tobytes())
    return found.hexdigest()
