"""The run file: one HDF5 file with the raw readings and everything needed to make sense of them."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from codedlight import notebook
from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.formats import hdf5
from codedlight.formats.calibrations import CalibrationSource, as_calibration
from codedlight.formats.header import Header
from codedlight.formats.journal import Journal
from codedlight.formats.migrations import upgraded_header
from codedlight.pictures.lengths import readable_pixel
from codedlight.readings import ReadingTable

T = TypeVar("T")
_STREAM_BYTES = 32 << 20


class Run:
    """A capture or an import, finished or not. Get one from `Run.open`. Columns are read when they are asked for.

    Attributes
    ----------
    path : Path
    header : Header
        Everything but the readings.
    complete : bool
    blocks_taken : int
    """

    def __init__(self, path: Path, header: Header, journal: Journal | None = None) -> None:
        self.path = path
        self.header = header
        self._fits: dict[Hashable, object] | None = None
        self._journal = journal
        self._blocks = journal.names() if journal else []
        self.blocks_taken = len(self._blocks) if journal else header.blocks
        self.complete = self.blocks_taken == header.blocks

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Open the run file at `path`, or the blocks that an unfinished capture left beside it."""
        path = Path(str(Path(path)).removesuffix(".partial"))
        journal = Journal(path)
        unfinished = header_path(journal).exists() and (bool(journal.names()) or not path.exists())
        if not unfinished and not path.exists():
            raise InputError(
                f"There is no run file at {path}. A capture that fails before its first block leaves none."
            )
        with hdf5.opened(header_path(journal) if unfinished else path, "run") as file:
            reading_shape = () if unfinished else file["data/readings"].shape[1:]
            tree = upgraded_header(hdf5.read_tree(file, skip=("data", "displaced")), reading_shape)
            return cls(path, Header.from_tree(tree), journal if unfinished else None)

    def calibrated(self, calibration: CalibrationSource) -> Self:
        """Return this run under another `calibration`, such as one made after it. The file does not change."""
        calibration = as_calibration(calibration)
        if calibration is None:
            return self
        if self.header.setup is None:
            raise InputError(f"{self.path} was imported, so it names no bench", "give `calibration=` to the import")
        stored = self.header.calibration
        if stored is not None and stored.adapted_from and stored.comes_from(calibration):
            return self
        calibration.require_bench(self.header.setup, among_others=True)
        run = copy.copy(self)
        run.header = replace(self.header, calibration=calibration)
        run._fits = None
        return run

    def keeping_fits(self) -> Self:
        """Return this run for work that poses it many times. It keeps in memory what `fitted` works out."""
        run = copy.copy(self)
        run._fits = {}
        return run

    def fitted(self, key: Hashable, fit: Callable[[], T]) -> T:
        """Call `fit`, unless this run is `keeping_fits` and has already done so for this `key`."""
        if self._fits is None:
            return fit()
        if key not in self._fits:
            self._fits[key] = fit()
        return cast(T, self._fits[key])

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Whether the run is unfinished and why it stopped, and then what happened during its capture or import."""
        findings = self.header.findings
        if self.header.stop_reason:
            findings = (self.header.stop_reason, *findings)
        if self.complete:
            return findings
        seen = (
            f"The run is unfinished: {self.blocks_taken} of {self.header.blocks} {self.header.block_name} were taken."
        )
        unfinished = Finding("unfinished", "doubtful", seen, "Finish its capture with `resume=True`.")
        return unfinished, *findings

    def __repr__(self) -> str:
        state = "complete" if self.complete else f"{self.blocks_taken} of {self.header.blocks} blocks"
        return f"<Run {self.path}: {self.header.camera}, {state}>"

    def _repr_html_(self) -> str:
        header = self.header
        patterns = header.patterns
        pixel = header.view.turned_pixel_um
        rows = {
            "Camera": header.camera + (", simulated" if header.simulated else ""),
            "Sample": header.sample,
            "Imported from": header.source,
            "Made": header.created,
            "Blocks": f"{self.blocks_taken} of {header.blocks}",
            "Patterns": patterns and "{:,} {} of {} x {}".format(len(patterns), patterns.kind, *patterns.shape),
            "Pixel": pixel and readable_pixel(pixel),
            "Calibration": f"made {header.calibration.created}" if header.calibration else "none",
        }
        return notebook.table(f"Run {self.path}", rows, self.findings)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns. Each has one entry for each reading, in the order in which they were taken."""
        if not self.blocks_taken:
            raise InputError(f"{self.path} holds no readings", "take them with `resume=True`")
        if self._journal:
            return tuple(self._journal.read(self._blocks[0]))
        with hdf5.opened(self.path, "run") as file:
            return tuple(file["data"])

    @cached_property
    def readings(self) -> NDArray[Any]:
        """The raw readings, untouched."""
        return self.column("readings")

    def shape_of(self, name: str) -> tuple[int, ...]:
        """Return the shape of the column `name`, without holding it in memory."""
        if self._journal:
            shapes = [piece.shape for piece in self.stream(name)]
            return (sum(shape[0] for shape in shapes), *shapes[0][1:])
        with hdf5.opened(self.path, "run") as file:
            return tuple(file["data"][name].shape)

    def column(self, name: str) -> NDArray[Any]:
        """Return the column `name`, one of `names`."""
        return np.concatenate(list(self.stream(name)))

    def table(self) -> ReadingTable:
        """Return the columns that a `ReadingTable` has."""
        known = [name for name in self.names if name in ReadingTable.__dataclass_fields__]
        return ReadingTable(**{name: self.column(name) for name in known})

    def stream(self, name: str, rows: range | None = None) -> Iterator[NDArray[Any]]:
        """Yield the column `name` in pieces of bounded size, or of that column the stretch `rows`."""
        if name not in self.names:
            raise InputError(f"{self.path} has no column {name!r}; it has {', '.join(self.names)}.")
        if self._journal:
            yield from self._from_journal(self._journal, name, rows)
            return
        with hdf5.opened(self.path, "run") as file:
            dataset = file["data"][name]
            step = max(1, _STREAM_BYTES * len(dataset) // max(1, dataset.nbytes))
            rows = range(len(dataset)) if rows is None else rows
            yield from (dataset[start : min(start + step, rows.stop)] for start in rows[::step])

    def _from_journal(self, journal: Journal, name: str, rows: range | None) -> Iterator[NDArray[Any]]:
        if rows is None:
            yield from (journal.read(block, name)[name] for block in self._blocks)
            return
        edges = self._block_edges
        for k in np.flatnonzero((edges[1:] > rows.start) & (edges[:-1] < rows.stop)):
            yield journal.read(self._blocks[k], name)[name][max(0, rows.start - edges[k]) : rows.stop - edges[k]]

    @cached_property
    def _block_edges(self) -> NDArray[np.intp]:
        """The first row of each block of an unfinished run, and the end of the last."""
        return np.cumsum([0, *map(len, self.stream("block"))])


RunSource = Run | str | Path


def as_run(source: RunSource) -> Run:
    """Open a run that is given by its path."""
    return source if isinstance(source, Run) else Run.open(source)


def header_path(journal: Journal) -> Path:
    """Where an unfinished run keeps its header."""
    return journal.folder / "header.h5"


class TakenBlocks(Mapping[int, ReadingTable]):
    """The blocks in a run's journal, by their numbers. Each is read from the disk when it is asked for."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def commit(self, number: int, table: ReadingTable) -> None:
        """Store a block, or a film's frame, whose blocks are numbered already."""
        if not len(table.repetition):
            table = replace(table, block=np.full(len(table), number, np.int32))
        self._journal.commit(f"{number:08d}", table.columns)

    def set_aside(self, first: int) -> None:
        """Take the blocks from number `first` on out of the run, so that they are taken again. They are kept."""
        for name in reversed(self._journal.names()):  # a crash on the way leaves no gap
            if int(name) >= first:
                self._journal.set_aside(name)

    def aside(self) -> Iterator[ReadingTable]:
        """Yield the blocks that were set aside."""
        return (ReadingTable(**self._journal.read(name)) for name in self._journal.names_aside())

    def __getitem__(self, number: int) -> ReadingTable:
        if f"{number:08d}" not in self._journal:
            raise KeyError(number)
        return ReadingTable(**self._journal.read(f"{number:08d}"))

    def __iter__(self) -> Iterator[int]:
        return map(int, self._journal.names())

    def __len__(self) -> int:
        return len(self._journal.names())


def write_file(
    path: Path, header: Header, blocks: Iterable[ReadingTable], displaced: Iterable[ReadingTable] = ()
) -> None:
    """Write a run whole or not at all, holding one block in memory at a time. `displaced` blocks are kept apart."""
    data, aside = ((block.columns for block in each) for each in (blocks, displaced))
    hdf5.write(path, "run", header.tree(), data=data, displaced=aside)
