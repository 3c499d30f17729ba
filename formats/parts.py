"""Some of a run's readings or channels, seen as a run of their own."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.formats.header import Header
from codedlight.formats.runs import Run
from codedlight.readings import Arrays, Values

_ALL = slice(None)
_VALUES_AHEAD = 1 << 17


class _View(Run):
    """Some of the readings of a `whole` run, under a `header` of their own."""

    def __init__(self, whole: Run, header: Header) -> None:
        super().__init__(whole.path, header)
        self.names = whole.names
        self.blocks_taken = whole.blocks_taken
        self.complete = whole.complete


class Part(_View):
    """Reads from `whole` only the readings in `rows`, and of those only `channels`."""

    def __init__(self, whole: Run, rows: slice = _ALL, channels: slice | None = None) -> None:
        header = whole.header
        if channels and header.calibration:  # each of its arrays has the channels on its last axis
            arrays = {name: array[..., channels] for name, array in header.calibration.arrays.items()}
            header = replace(header, calibration=replace(header.calibration, arrays=arrays))
        super().__init__(whole, header)
        self._whole = whole
        self._channels = channels
        self._rows = range(whole.shape_of("readings")[0])[rows]

    def shape_of(self, name: str) -> tuple[int, ...]:
        return len(self._rows), *self._cut(name, np.empty((0, *self._whole.shape_of(name)[1:]))).shape[1:]

    def stream(self, name: str, rows: range | None = None) -> Iterator[NDArray[Any]]:
        for piece in self._whole.stream(name, self._rows if rows is None else self._rows[rows.start : rows.stop]):
            yield self._cut(name, piece).copy()  # a view would keep the whole piece in memory

    def _cut(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        return values[:, self._channels] if name == "readings" and self._channels else values


class _ReadAhead:
    """Keeps one stretch of a film's columns. Opening the file for each frame would take longer than solving it."""

    def __init__(self, whole: Run) -> None:
        self._whole = whole
        self._length, *channels = whole.shape_of("readings")
        self._ahead = _VALUES_AHEAD // math.prod(channels)
        self._rows = range(0)
        self._columns: Arrays = {}

    def column(self, name: str, rows: range) -> NDArray[Any]:
        if rows.start < self._rows.start or rows.stop > self._rows.stop:
            self._rows = range(rows.start, max(rows.stop, min(rows.start + self._ahead, self._length)))
            self._columns = {}
        if name not in self._columns:
            self._columns[name] = np.concatenate(list(self._whole.stream(name, self._rows)))
        return self._columns[name][rows.start - self._rows.start : rows.stop - self._rows.start]


class FilmFrame(_View):
    """The frame `number` of a film, which is its `rows`. The `scene` of its header is that frame's."""

    def __init__(self, whole: Run, number: int, rows: range, source: _ReadAhead) -> None:
        scenes = whole.header.scene
        header = replace(whole.header, scene=scenes[number] if isinstance(scenes, np.ndarray) else None)
        super().__init__(whole, header)
        self.number = number
        self._rows = rows
        self._source = source

    def shape_of(self, name: str) -> tuple[int, ...]:
        return self._source.column(name, self._rows).shape

    def stream(self, name: str, rows: range | None = None) -> Iterator[NDArray[Any]]:
        yield self._source.column(name, self._rows if rows is None else self._rows[rows.start : rows.stop]).copy()


def is_film(run: Run) -> bool:
    """Whether it is a whole film, and not a still or one frame."""
    return run.header.film is not None and not isinstance(run, FilmFrame)


def one_frame(run: Run, number: int) -> Run:
    """Return a frame of a film, or any other run as it is."""
    return repetitions(run)[number] if is_film(run) else run


def frame_times_s(run: Run) -> Values:
    """Return when each frame of a film began."""
    return np.asarray(np.minimum.reduceat(run.column("times_s"), _edges(run)[:-1]), np.float64)


def _edges(run: Run) -> list[int]:
    return list(np.flatnonzero(np.diff(run.column("repetition"), prepend=-1, append=-1)).tolist())


def repetitions(run: Run) -> list[Run]:
    """Return each frame of a film, each pass through the patterns of an import that holds several, or else the run."""
    if "repetition" not in run.names or isinstance(run, FilmFrame):
        return [run]
    edges = _edges(run)
    if run.header.film:
        source = _ReadAhead(run)
        return [FilmFrame(run, number, range(*rows), source) for number, rows in enumerate(pairwise(edges))]
    return [Part(run, slice(start, stop)) for start, stop in pairwise(edges)]
