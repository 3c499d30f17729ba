"""Reads and writes MAT files."""

import re
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy  # loads `scipy.io`, which is slow, only on use
from numpy.typing import NDArray

from codedlight.errors import InputError

MAX_MAT_BYTES = 2 * 10**9
_PLAIN_CLASS = re.compile(r"struct|double|single|logical|u?int\d+")
_DAMAGE = (OSError, ValueError, TypeError, EOFError, IndexError, zlib.error)


@dataclass(frozen=True)
class _Dataset:
    """An array of a version 7.3 file, which is read only on use. The file lists its axes backwards."""

    stored: h5py.Dataset

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored.shape[::-1])

    @property
    def dtype(self) -> Any:
        return self.stored.dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.stored, dtype).T


@contextmanager
def open_mat(path: Path) -> Iterator[dict[str, Any]]:
    """Open a MAT file of any version, and give its plain arrays by name. A field of a structure is ``NAME.FIELD``.

    Each has a `shape` and a `dtype`, and `dense` gives its values. Objects, such as dates, tables, strings and function
    handles, are left out.
    """
    try:
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                yield dict(_datasets(file))
        else:
            with path.open("rb") as file, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Duplicate variable name")  # SciPy gives every object the same name
                loaded = scipy.io.loadmat(file, struct_as_record=False)
            yield dict(_arrays(loaded))
    except InputError:
        raise
    except (*_DAMAGE, scipy.io.matlab.MatReadError) as error:
        raise InputError(f"{path} cannot be read as a MAT file ({error})", "copy it again, or save it again") from error


def dense(array: Any) -> NDArray[Any]:
    """Return the values of an array from `open_mat`."""
    return np.asarray(array.toarray() if scipy.sparse.issparse(array) else array)


def _datasets(group: h5py.Group, prefix: str = "") -> Iterator[tuple[str, _Dataset]]:
    for name, item in group.items():
        matlab_class = np.asarray(item.attrs.get("MATLAB_class", "struct"), str).item()
        if name.startswith("#") or not _PLAIN_CLASS.fullmatch(matlab_class) or item.attrs.get("MATLAB_empty"):
            continue
        if isinstance(item, h5py.Dataset):
            yield prefix + name, _Dataset(item)
        elif matlab_class == "struct":
            yield from _datasets(item, f"{prefix}{name}.")


def _arrays(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, item in variables.items():
        if name.startswith("_"):
            continue
        while type(item) is np.ndarray and item.dtype == object and item.size == 1:  # one structure, or one cell
            item = item.item()
        if isinstance(item, scipy.io.matlab.mat_struct):
            yield from _arrays(vars(item), f"{prefix}{name}.")
        elif type(item) is np.ndarray or scipy.sparse.issparse(item):  # objects are subclasses of ndarray
            yield prefix + name, item


def write_mat(path: Path, variables: Mapping[str, Any]) -> None:
    """Write a MAT file of version 5. Mappings become structures. None and empty mappings are left out."""
    for name, value in variables.items():
        require_mat_size(name, getattr(value, "nbytes", 0))
    with path.open("wb") as file:
        scipy.io.savemat(file, _fields(variables), long_field_names=True, oned_as="column")


def _fields(tree: Mapping[str, Any]) -> dict[str, Any]:
    fields = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            value = _fields(value) or None
        fields[re.sub(r"\W", "_", name, flags=re.ASCII)[:63]] = value
    return {name: value for name, value in fields.items() if value is not None}


def require_mat_size(name: str, size: int) -> None:
    if size > MAX_MAT_BYTES:
        raise InputError(
            f"`{name}` has {size / 1e9:.1f} GB, and a MAT file holds {MAX_MAT_BYTES / 1e9:g} GB a variable. "
            "MATLAB reads a run file itself with h5read, and an image as .tif."
        )
