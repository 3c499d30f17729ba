"""Turns a stored matrix into the weights that each coefficient gives to each pixel."""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras.spc.importing.pictures import are_pictures, read_pictures
from codedlight.config.import_options import ImportOptions
from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.formats.tables.arrays import read_named
from codedlight.patterns import checked_shape
from codedlight.readings import ReadingTable

_BEYOND_CHANCE = 4.5  # standard deviations, which the image of a wrong random matrix passes once in 300,000 times
_TRANSPOSED = Finding(
    "transposed-matrix",
    "doubtful",
    "The matrix is square, and its rows were taken as the patterns. The readings make a picture only if its columns "
    "are the patterns.",
    "Save the transpose of the matrix, and import again.",
)
_SHEARED = Finding(
    "sheared-matrix",
    "doubtful",
    "Neighbouring rows of the image do not match, but they would if each pattern were cut into rows of the other "
    "side's length.",
    "Add or leave out `column_major=True`, or exchange the rows and columns of the size, and import again.",
)
_BLACK_PATTERN = Finding(
    "black-pattern",
    "doubtful",
    "The picture of the pattern with the highest reading is all black. Unless the detector is inverted, the pictures "
    "are not what was shown.",
    "Save them again, with white for on. A program that scales each picture to its own range turns all on to black.",
)


def could_be_matrix(shape: tuple[int, ...], size: tuple[int, int] | None) -> bool:
    """Say whether an array could hold several patterns of `size`."""
    shape = tuple(side for side in shape if side > 1)
    if len(shape) == 3:
        return size is None or size in (shape[1:], shape[:2])
    return len(shape) == 2 and size is not None and math.prod(size) in shape


def read_weights(options: ImportOptions) -> NDArray[Any]:
    """Return the weights of the option `matrix`, with shape (patterns, height, width)."""
    if options.matrix is None:
        raise InputError("`block=` needs the patterns of one block", "give them with `matrix=`")
    size = options.block or options.size
    if not are_pictures(options.matrix):
        weights = _from_array(options.matrix, size, options)
    elif options.column_major:
        raise InputError("Pictures have their shape already", "leave out `column_major=True`")
    else:
        weights = read_pictures(options.matrix, size)
        checked_shape(weights.shape[1:])
    if not weights.any():
        raise InputError(f"{options.matrix} holds only zeros", "give the file with the patterns")
    return np.ascontiguousarray(_differences(weights, options.matrix.name) if options.pairs else weights)


def matrix_findings(weights: NDArray[Any], recorded: ReadingTable, options: ImportOptions) -> tuple[Finding, ...]:
    """Name what the readings show to be wrong with the user's own patterns."""
    assert options.matrix is not None
    signed = recorded.sign * recorded.readings.reshape(len(recorded), -1).mean(1, np.float64)
    sums = np.bincount(recorded.pattern, signed) / np.bincount(recorded.pattern)
    if are_pictures(options.matrix):
        return (_BLACK_PATTERN,) if sums.max() > abs(sums.min()) and weights[sums.argmax()].max() <= 0 else ()
    if _is_transposed(weights, sums, options.column_major):
        return (_TRANSPOSED,)
    return (_SHEARED,) if _is_sheared(weights.mT if options.column_major else weights, sums) else ()


def _is_transposed(weights: NDArray[Any], sums: NDArray[np.float64], column_major: bool) -> bool:
    """Whether a square matrix gives a picture only with its columns as the patterns.

    That is no proof, so the matrix is not turned: a sound scene of fine grain gives no picture either.
    """
    count, height, width = weights.shape
    if count != height * width:
        return False
    order: Literal["C", "F"] = "F" if column_major else "C"
    matrix = weights.reshape(count, count, order=order)
    given, transposed = (
        _smoothness(_back_projection(rows, sums).reshape(height, width, order=order)) for rows in (matrix, matrix.T)
    )
    return transposed > max(_BEYOND_CHANCE / math.sqrt(2 * count), 2 * given)


def _is_sheared(weights: NDArray[Any], sums: NDArray[np.float64]) -> bool:
    """Whether the pixels of oblong patterns, in the file's order, form lines as long as the other side.

    A picture is about as smooth across its lines as along them. Lines that are each other's opposite are a grating,
    and pixels that also match half a line apart are stripes.
    """
    count, lines, length = weights.shape
    if lines == length or min(lines, length) < 2:
        return False
    pixels = _back_projection(weights.reshape(count, -1), sums)
    pixels -= pixels.mean()
    steps = (1, length, lines, lines // 2)
    along, given, other, halfway = (pixels[step:] @ pixels[:-step] / (pixels @ pixels or 1) for step in steps)
    chance = _BEYOND_CHANCE / math.sqrt(pixels.size)
    return bool(along > 0 and other - max(abs(given), halfway) > max(chance, abs(along - other)))


def _back_projection(rows: NDArray[Any], sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """A rough image, without the part of the readings that an offset or an even scene explains."""
    even = np.column_stack([np.ones(len(rows)), rows.sum(1, np.float64)])
    varying = sums - even @ np.linalg.lstsq(even, sums)[0]
    return np.einsum("k,kp->p", varying, rows)


def _smoothness(image: NDArray[np.float64]) -> float:
    """The correlation of neighbouring pixels."""
    varying = image - image.mean()
    shared = np.sum(varying[1:] * varying[:-1]) + np.sum(varying[:, 1:] * varying[:, :-1])
    return float(shared / (2 * np.sum(varying**2) or 1))


def _from_array(name: Path, size: tuple[int, int] | None, options: ImportOptions) -> NDArray[Any]:
    option = "block" if options.block else "size"
    table = read_named(name, "matrix", options.decimal, lambda shape: could_be_matrix(shape, size))
    matrix = table.finite()
    shape = matrix.shape
    described = f"{table.path} is {' x '.join(map(str, shape))}"
    if size is None and matrix.ndim == 3:
        square = [sides for sides in (shape[1:], shape[:2]) if sides[0] == sides[1]]
        size = (square[0][0], square[0][1]) if square else None
    if size is None:
        raise InputError(f"{described}", "give the rows and columns of one pattern with `size=`, such as 15x12")
    height, width = checked_shape(size)
    if matrix.ndim == 3 and size in (shape[1:], shape[:2]):
        if options.column_major:
            raise InputError(f"{described}, so its patterns have their shape already", "leave out `column_major=True`")
        weights = matrix if shape[1:] == size else np.moveaxis(matrix, 2, 0)
    elif matrix.ndim == 2 and height * width in shape:
        rows = matrix if shape[1] == height * width else matrix.T
        weights = rows.reshape(-1, width, height).mT if options.column_major else rows.reshape(-1, height, width)
    else:
        raise InputError(
            f"{described}, which does not hold patterns of {height} x {width} = {height * width} pixels",
            f"check `{option}=`, which is rows x columns",
        )
    return weights


def _differences(shown: NDArray[Any], name: str) -> NDArray[Any]:
    """Return the weights of the difference of each pair."""
    is_binary = shown.min() == 0 and ((shown == 0) | (shown == shown.max())).all()
    weights = np.where(shown > 0, np.int8(1), np.int8(-1)) if is_binary else shown
    if len(shown) % 2 == 0:
        first, second = (weights[k::2].astype(np.result_type(weights, np.float32)) for k in (0, 1))
        if np.allclose(first + second, first.flat[0] + second.flat[0]):  # the complements are stored too
            return weights[::2] if weights.min() < 0 else first - second
    if weights.min() >= 0:
        raise InputError(
            f"{name} has grey levels and no negative weight, so the complement of a pattern is not known. "
            "Store each complement after its pattern, or store their difference."
        )
    return weights
