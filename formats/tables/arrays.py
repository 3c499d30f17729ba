"""Reads the numbers of a text, NPY, NPZ or MAT file."""

import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.formats.matlab import dense, open_mat
from codedlight.formats.tables.table import Table
from codedlight.formats.tables.text import read_text

MAX_TEXT_BYTES = 100 * 10**6
MAX_ARRAY_BYTES = 2 * 10**9
MAX_VALUES = 250 * 10**6
WITH_VARIABLES = (".npz", ".mat")
_BINARY = (".npy", *WITH_VARIABLES)
_DAMAGE = (OSError, ValueError, TypeError, EOFError, IndexError, zlib.error, zipfile.BadZipFile)

Fits = Callable[[tuple[int, ...]], bool]


def read_table(
    path: Path,
    variable: str | None = None,
    decimal: str | None = None,
    fits: Fits = lambda shape: True,
    hint: str = "`variable='NAME'`",
    from_text: Callable[[Path, str | None], Table] = read_text,
) -> Table:
    """Read a file by the ending of its name; any that is not known is text.

    Of several arrays in one file, take `variable`, or else the only one whose shape `fits`. The `hint` tells the user
    how to name one. `from_text` reads a text file.
    """
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    size = path.stat().st_size
    if size > (MAX_ARRAY_BYTES if suffix in _BINARY else MAX_TEXT_BYTES):
        raise InputError(
            f"{path} has {size / 1e6:.0f} MB, and the limit is {MAX_TEXT_BYTES / 1e6:.0f} MB for text and "
            f"{MAX_ARRAY_BYTES / 1e6:.0f} MB for NPY and MAT",
            "save it as NPY, or import a part",
        )
    if variable is not None and suffix not in WITH_VARIABLES:
        raise InputError(f"Only MAT and NPZ files have variables, and {path} is neither", f"leave out {variable!r}")
    if suffix not in _BINARY:
        return from_text(path, decimal)
    array = _load(path, lambda shapes: _chosen(path, shapes, variable, fits, hint))
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"{path} holds {array.size} values of type {array.dtype}", "save an array of real numbers")
    return Table.of_array(path, array.astype(np.uint8 if array.dtype == bool else array.dtype.newbyteorder("=")))


def read_named(name: Path | str, option: str, decimal: str | None, fits: Fits = lambda shape: True) -> Table:
    """Read ``FILE`` or ``FILE:VARIABLE``, as given to `option`."""
    path, variable = file_and_variable(name)
    return read_table(path, variable, decimal, fits, f"`{option}='{path}:NAME'`")


def file_and_variable(name: Path | str) -> tuple[Path, str | None]:
    file, _, variable = str(name).rpartition(":")
    return (Path(file), variable) if file.lower().endswith(_BINARY) else (Path(name), None)


def _load(path: Path, choose: Callable[[dict[str, tuple[int, ...]]], str]) -> NDArray[Any]:
    def chosen_from(arrays: Mapping[str, Any]) -> NDArray[Any]:
        numeric = {name: each.shape for name, each in arrays.items() if each.dtype.kind in "biufc"}
        return dense(arrays[choose({name: shape for name, shape in numeric.items() if math.prod(shape) > 1})])

    if path.suffix.lower() == ".mat":
        with open_mat(path) as variables:
            return chosen_from(variables)
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return loaded if isinstance(loaded, np.ndarray) else chosen_from(dict(loaded))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} cannot be read as {path.suffix[1:].upper()} ({error})",
            "save it again as an array of plain numbers",
        ) from error


def _chosen(path: Path, shapes: dict[str, tuple[int, ...]], variable: str | None, fits: Fits, hint: str) -> str:
    objects = " A MATLAB table must go through `table2array` first." if path.suffix.lower() == ".mat" else ""
    if not shapes:
        raise InputError(f"{path} holds no array of real numbers; save the values as a plain array.{objects}")
    if variable is None:
        found = [name for name, shape in shapes.items() if len(shapes) == 1 or fits(shape)]
    else:
        found = [name for name in shapes if name == variable]
    if len(found) != 1:
        listed = ", ".join(f"{name} ({' x '.join(map(str, shape))})" for name, shape in shapes.items())
        if variable is None:
            raise InputError(f"{path} holds {listed}", f"choose one with {hint}")
        raise InputError(f"{path} holds no array {variable!r}, but {listed}; choose one with {hint}.{objects}")
    shape = shapes[found[0]]
    if math.prod(shape) > MAX_VALUES:
        raise InputError(
            f"{path} has an array of shape {shape}, past the limit of {MAX_VALUES} values", "import a part"
        )
    return found[0]
