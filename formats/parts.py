"""Some of a run's readings or channels, seen as a run of their own."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.formats.runs import Run

_ALL = slice(None)


class Part(Run):
    """Reads from `whole` only the readings in `rows`, and of those only `channels`."""

    def __init__(self, whole: Run, rows: slice = _ALL, channels: slice | None = None) -> None:
        header = whole.header
        if channels and header.calibration:  # each of its arrays has the channels on its last axis
            arrays = {name: array[..., channels] for name, array in header.calibration.arrays.items()}
            header = replace(header, calibration=replace(header.calibration, arrays=arrays))
        super().__init__(whole.path, header)
        self.names = whole.names
        self.blocks_taken = whole.blocks_taken
        self.complete = whole.complete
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


def repetitions(run: Run) -> list[Run]:
    """Return each pass through the patterns of an import that holds several, or else the run itself."""
    if "repetition" not in run.names:
        return [run]
    numbers = run.column("repetition")
    edges = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()
    return [Part(run, slice(start, stop)) for start, stop in pairwise(edges)]
