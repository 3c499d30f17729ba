"""What a virtual modulator shows, and when."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

WHITE = 2**24 - 1


@dataclass(frozen=True, eq=False)
class Picture:
    """24 bit planes over the mirror array, as a grid of rectangles in each of which all mirrors agree."""

    row_edges: NDArray[np.intp]
    column_edges: NDArray[np.intp]
    values: NDArray[np.uint32]
    """One for each rectangle; plane ``k`` is bit ``k``."""
    is_grey: bool = False
    """Whether it is only plane 0, of which each value is the share of the light in units of `WHITE`."""

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.row_edges[-1]), int(self.column_edges[-1])

    def at(self, rows: ArrayLike, columns: ArrayLike) -> NDArray[np.uint32]:
        """The values where these mirror rows and columns cross."""
        row_cells = np.searchsorted(self.row_edges, rows, side="right") - 1
        return self.values[row_cells][:, np.searchsorted(self.column_edges, columns, side="right") - 1]

    def passed(self, rows: ArrayLike, columns: ArrayLike, bit: int) -> NDArray[np.number]:
        """The share of the light that plane `bit` passes where these mirror rows and columns cross."""
        values = self.at(rows, columns)
        return values / WHITE if self.is_grey else values >> np.uint32(bit) & 1

    def expanded(self) -> NDArray[np.uint32]:
        """The value of every mirror."""
        return self.values.repeat(np.diff(self.column_edges), axis=1).repeat(np.diff(self.row_edges), axis=0)

    def only_rows(self, top: int, bottom: int) -> Self:
        """This picture with every mirror off, except in the rows ``range(top, bottom)``."""
        edges = np.union1d(self.row_edges, [top, bottom])
        values = self.at(edges[:-1], self.column_edges[:-1])
        values[(edges[:-1] < top) | (edges[:-1] >= bottom)] = 0
        return type(self)(edges, self.column_edges, values)

    def beside(self, right: Self) -> Self:
        """This picture with another on its right."""
        rows = np.union1d(self.row_edges, right.row_edges)
        values = np.hstack([half.at(rows[:-1], half.column_edges[:-1]) for half in (self, right)])
        return type(self)(rows, np.concatenate([self.column_edges, right.column_edges[1:] + self.shape[1]]), values)


@dataclass(frozen=True, eq=False)
class Playback:
    """A sequence of binary patterns on the bench's clock. The arrays have one row for each pattern."""

    pictures: list[Picture]
    planes: NDArray[np.intp]
    """Plane ``p`` is bit ``p % 24`` of picture ``p // 24``."""
    leds: NDArray[np.bool_]
    """Red, green and blue."""
    starts_s: NDArray[np.float64]
    ends_s: NDArray[np.float64]
    triggered: NDArray[np.bool_]
    pulse_s: float = 20e-6
    """How long the trigger line stays high."""
