"""Nested plain data in HDF5: arrays as datasets, numbers and text as attributes, mappings as groups."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from codedlight.errors import InputError
from codedlight.files import replacing
from codedlight.formats.spillover import SpilloverFile
from codedlight.readings import Arrays

FORMAT_VERSION = 1
_CHUNK_BYTES = 1 << 20


def _write_tree(group: h5py.Group, tree: Mapping[str, Any]) -> None:
    """Store `tree`, leaving out what is None."""
    for name, value in tree.items():
        if isinstance(value, Mapping):
            _write_tree(group.create_group(name, track_order=True), value)
        elif isinstance(value, np.ndarray):
            group.create_dataset(name, data=value, fletcher32=bool(value.ndim and value.size))
        elif value is not None:
            group.attrs[name] = value


def read_tree(group: h5py.Group, skip: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return the tree that was stored in `group`."""
    tree = {name: _plain(value) for name, value in group.attrs.items()}
    for name, item in group.items():
        if name not in skip:
            tree[name] = read_tree(item) if isinstance(item, h5py.Group) else np.asarray(item)
    return tree


def _plain(attribute: Any) -> Any:
    if isinstance(attribute, np.ndarray):
        return tuple(attribute.tolist())
    return attribute.item() if isinstance(attribute, np.generic) else attribute


def write(path: Path, kind: str, tree: Mapping[str, Any], **tables: Iterable[Arrays]) -> None:
    """Write a file of the kind ``run`` or ``calibration``, whole or not at all.

    Each of `tables` becomes a group of columns. It is given in pieces, of which one is held in memory at a time.

    HDF5 crashes the process after a write that fails, so it must never see one. It writes to a `SpilloverFile`, and
    on a thread of its own, where Ctrl-C cannot break into a write.
    """
    with replacing(path) as temporary, temporary.open("wb+", buffering=0) as raw, ThreadPoolExecutor(1) as thread:
        disk = SpilloverFile(raw)
        writer = _Writer()

        def do(step: Callable[..., None], *arguments: object) -> None:
            thread.submit(step, *arguments).result()
            disk.require_written()

        try:
            do(writer.begin, disk, {"format": f"codedlight-{kind}", "format_version": FORMAT_VERSION, **tree})
            for group, pieces in tables.items():
                for piece in pieces:
                    do(writer.append, group, piece)
        finally:
            thread.submit(writer.close).result()
        disk.require_written()


class _Writer:
    """Holds HDF5's objects, because even dropping one can write."""

    def __init__(self) -> None:
        self._file: Any = None
        self._columns: dict[str, h5py.Dataset] = {}

    def begin(self, disk: SpilloverFile, tree: Mapping[str, Any]) -> None:
        self._file = h5py.File(disk, "w")
        _write_tree(self._file, tree)

    def append(self, group: str, piece: Arrays) -> None:
        for column, values in piece.items():
            name = f"{group}/{column}"
            if name not in self._columns:
                rest = values.shape[1:]
                rows = max(1, min(4096, _CHUNK_BYTES // values[:1].nbytes))
                self._columns[name] = self._file.create_dataset(
                    name, (0, *rest), values.dtype, maxshape=(None, *rest), chunks=(rows, *rest), fletcher32=True
                )
            dataset = self._columns[name]
            dataset.resize(len(dataset) + len(values), axis=0)
            dataset[-len(values) :] = values

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


@contextmanager
def opened(path: Path, *kinds: str) -> Iterator[h5py.File]:
    """Open one of our files to read, or say what it is instead."""
    wanted = " or ".join(kinds)
    if not path.is_file():
        raise InputError(f"There is no {wanted} file at {path}.")
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not a {wanted} file. Readings from elsewhere go through `codedlight import`.")
    try:
        with h5py.File(path, "r") as file:
            found = str(file.attrs.get("format", "")).removeprefix("codedlight-")
            if found not in kinds:
                raise InputError(f"{path} is a {found or 'foreign HDF5'} file, and a {wanted} file is needed here.")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} has format version {file.attrs['format_version']}", "upgrade codedlight")
            yield file
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or cut short ({error})", "copy it again from its source") from error


def kind_of(path: Path) -> str:
    """Say whether a file is a ``run`` or a ``calibration``."""
    with opened(path, "run", "calibration") as file:
        return str(file.attrs["format"]).removeprefix("codedlight-")
