"""Some of a run's readings or channels, seen as a run of their own."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns import BlockPatterns
from codedlight.pipeline.storage.runs import Run

_ALL = slice(None)


class Part(Run):
    """Reads from `whole` only the readings in `rows`, and of those only `channels`."""

    def __init__(self, whole: Run, rows: slice = _ALL, channels: slice | None = None) -> None:
        self.path, self.header, self.names = whole.path, whole.header, whole.names
        self.blocks_taken, self.complete = whole.blocks_taken, whole.complete
        self._whole, self._channels = whole, channels
        self._rows = range(whole.shape_of("readings")[0])[rows]

    def shape_of(self, name: str) -> tuple[int, ...]:
        return len(self._rows), *self._cut(name, np.empty((0, *self._whole.shape_of(name)[1:]))).shape[1:]

    def stream(self, name: str, rows: range | None = None) -> Iterator[NDArray[Any]]:
        for piece in self._whole.stream(name, self._rows if rows is None else self._rows[rows.start : rows.stop]):
            yield self._cut(name, piece).copy()  # a view would keep the whole piece in memory

    def _cut(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        return values[:, self._channels] if name == "readings" and self._channels else values


def channel_count(run: Run) -> int:
    """How many channels a single-pixel camera read at once. The axes of other cameras' readings are no channels."""
    if run.header.camera != "spc":
        return 1
    shape = run.shape_of("readings")
    return shape[1] if len(shape) == 2 + isinstance(run.header.patterns, BlockPatterns) else 1


def repetitions(run: Run) -> list[Run]:
    """Return each pass through the patterns of an import that holds several, or else the run itself."""
    if "repetition" not in run.names:
        return [run]
    numbers = run.column("repetition")
    starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
    return [Part(run, slice(start, stop)) for start, stop in zip(starts, [*starts[1:], len(numbers)], strict=True)]
