"""The run file: one HDF5 file with the raw readings and everything needed to make sense of them."""

import copy
import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray

from codedlight.config.schema import View
from codedlight.errors import InputError
from codedlight.files import replacing
from codedlight.patterns import FourierPatterns, Patterns
from codedlight.patterns.fourier import dither_cells
from codedlight.pipeline.storage import hdf5
from codedlight.pipeline.storage.calibrations import Calibration, CalibrationSource, as_calibration, timestamp
from codedlight.pipeline.storage.journal import Arrays, Journal

_PATTERN_KINDS = {kind.kind: kind for kind in get_args(Patterns)}
_CHUNK_BYTES = 1 << 20
_STREAM_BYTES = 32 << 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Header:
    """Everything in a run but the readings.

    Attributes
    ----------
    camera : str
    settings : dict
        How to read the readings; plain data that differs from camera to camera. `view` orients the image.
    bench : str
        The text of the bench file.
    source : str
        The name of the file, for an import.
    devices : dict
        The identity of each device.
    scene : ndarray, optional
        The ground truth of a simulated run.
    blocks : int
        How many blocks make the run whole.
    """

    camera: str
    settings: dict[str, Any] = field(default_factory=dict)
    patterns: Patterns | None = None
    calibration: Calibration | None = None
    sample: str = ""
    bench: str = ""
    source: str = ""
    devices: dict[str, dict[str, str]] = field(default_factory=dict)
    simulated: bool = False
    scene: NDArray[np.floating] | None = None
    blocks: int = 1
    created: str = field(default_factory=timestamp)
    identifier: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def view(self) -> View:
        """How the image is presented."""
        return View.model_validate(self.settings.get("view", {}))

    def tree(self) -> dict[str, Any]:
        tree = {**vars(self), "settings": json.dumps(self.settings), "simulated": int(self.simulated)}
        if self.patterns is not None:
            tree["patterns"] = {"kind": self.patterns.kind, **vars(self.patterns)}
        return tree | {"calibration": self.calibration and self.calibration.tree()}

    @classmethod
    def from_tree(cls, tree: Mapping[str, Any]) -> Self:
        values = {name: value for name, value in tree.items() if name in cls.__dataclass_fields__}
        values.update(settings=json.loads(tree["settings"]), simulated=bool(tree["simulated"]))
        if tree.get("patterns"):
            values["patterns"] = _patterns_from(tree["patterns"], values["settings"])
        if "calibration" in tree:
            values["calibration"] = Calibration.from_tree(tree["calibration"])
        return cls(**values)


def _patterns_from(tree: Mapping[str, Any], settings: Mapping[str, Any]) -> Patterns:
    """Rebuild a pattern set. A capture that does not name the cells of its fringes has them from its pitch."""
    fields = {name: tuple(value.tolist()) if name in ("shape", "cells") else value for name, value in tree.items()}
    patterns = _PATTERN_KINDS[fields.pop("kind")](**fields)
    if isinstance(patterns, FourierPatterns) and patterns.cells is None and "bench" in settings:
        return patterns.dithered(dither_cells(tuple(settings["bench"]["region"]["pitch"])))
    return patterns


class Run:
    """A capture or an import, finished or not. Columns are read when they are asked for.

    Attributes
    ----------
    path : Path
    header : Header
    complete : bool
    """

    def __init__(self, path: Path, header: Header, journal: Journal | None = None) -> None:
        self.path, self.header, self._journal = path, header, journal
        self._blocks = journal.names() if journal else []
        self.blocks_taken = len(self._blocks) if journal else header.blocks
        self.complete = self.blocks_taken == header.blocks

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Open a run file, or the blocks that an unfinished capture left beside it."""
        path = Path(str(Path(path)).removesuffix(".partial"))
        journal = Journal(path)
        unfinished = header_path(journal).exists() and bool(journal.names())
        with hdf5.opened(header_path(journal) if unfinished else path, "run") as file:
            return cls(path, Header.from_tree(hdf5.read_tree(file, skip=("data",))), journal if unfinished else None)

    def calibrated(self, calibration: CalibrationSource) -> Self:
        """Return this run under another calibration, such as one made after it. The file does not change."""
        if (calibration := as_calibration(calibration)) is None:
            return self
        if "bench" not in self.header.settings:
            raise InputError(f"{self.path} was imported, so it names no bench; give --calibration to the import.")
        calibration.require_bench(self.header.settings["bench"], among_others=True)
        run = copy.copy(self)
        run.header = replace(self.header, calibration=calibration)
        return run

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.header.camera}{'' if self.complete else ', unfinished'}>"

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns. Each has one entry for each reading, in the order in which they were taken."""
        if self._journal:
            return tuple(self._journal.read(self._blocks[0]))
        with hdf5.opened(self.path, "run") as file:
            return tuple(file["data"])

    @cached_property
    def readings(self) -> NDArray[Any]:
        """The raw readings, untouched."""
        return self.column("readings")

    def shape_of(self, name: str) -> tuple[int, ...]:
        """The shape of a column, without holding it in memory."""
        if self._journal:
            shapes = [piece.shape for piece in self.stream(name)]
            return (sum(shape[0] for shape in shapes), *shapes[0][1:])
        with hdf5.opened(self.path, "run") as file:
            return tuple(file["data"][name].shape)

    def column(self, name: str) -> NDArray[Any]:
        return np.concatenate(list(self.stream(name)))

    def columns(self) -> Arrays:
        return {name: self.column(name) for name in self.names}

    def stream(self, name: str, rows: range | None = None) -> Iterator[NDArray[Any]]:
        """Yield a column in pieces of bounded size. Of a finished run, `rows` may choose a stretch."""
        if name not in self.names:
            raise InputError(f"{self.path} has no column {name!r}; it has {', '.join(self.names)}.")
        if self._journal:
            yield from (self._journal.read(block, name)[name] for block in self._blocks)
            return
        with hdf5.opened(self.path, "run") as file:
            dataset = file["data"][name]
            step = max(1, _STREAM_BYTES * len(dataset) // max(1, dataset.nbytes))
            rows = range(len(dataset)) if rows is None else rows
            yield from (dataset[start : min(start + step, rows.stop)] for start in rows[::step])


def as_run(source: Run | str | Path) -> Run:
    """Open a run that is given by its path."""
    return source if isinstance(source, Run) else Run.open(source)


def header_path(journal: Journal) -> Path:
    """Where an unfinished run keeps its header."""
    return journal.folder / "header.h5"


def write_file(path: Path, header: Header, blocks: Iterable[Mapping[str, NDArray[Any]]]) -> None:
    """Write a run whole or not at all, holding one block in memory at a time."""
    with replacing(path) as temporary, hdf5.creating(temporary, "run") as file:
        hdf5.write_tree(file, header.tree())
        data, datasets = file.create_group("data"), {}
        for block in blocks:
            for name, values in block.items():
                if name not in datasets:
                    rest, rows = values.shape[1:], max(1, min(4096, _CHUNK_BYTES // values[:1].nbytes))
                    datasets[name] = data.create_dataset(
                        name, (0, *rest), values.dtype, maxshape=(None, *rest), chunks=(rows, *rest), fletcher32=True
                    )
                datasets[name].resize(len(datasets[name]) + len(values), axis=0)
                datasets[name][-len(values) :] = values


def write_run(
    path: str | Path, header: Header, blocks: Iterable[Mapping[str, NDArray[Any]]], overwrite: bool = False
) -> Run:
    """Store readings that exist already, such as an import."""
    with Journal(Path(path)).writing(resume=False, overwrite=overwrite):
        write_file(Path(path), header, blocks)
    return Run.open(path)
