"""The reference patterns at both ends of each block of a capture."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from codedlight.readings import OFF, ON, ReadingTable, Values, mean_levels


@dataclass(frozen=True)
class References:
    """The references of one block.

    Attributes
    ----------
    on, off : ndarray, shape (2, *reading_shape)
        The mean readings at the head of the block and at its tail.
    places : ndarray, shape (2,)
        Where in the block those lie.
    noise, largest_difference : float
        The scatter of one reference, and the most by which two neighbouring ones differ, as a mean over the
        detector's pixels.
    """

    on: Values
    off: Values
    places: Values
    noise: float
    largest_difference: float

    @classmethod
    def of(cls, pattern: NDArray[np.integer], readings: NDArray[np.floating]) -> Self:
        places = [np.flatnonzero(pattern == kind).reshape(2, -1) for kind in (ON, OFF)]
        on, off = (readings[each].astype(np.float64) for each in places)
        levels = np.stack([on, off]).reshape(4, on.shape[1], -1).mean(-1)
        noise = np.sqrt(np.median(levels.var(1, ddof=1)) * 2)
        return cls(on.mean(1), off.mean(1), np.mean(places, (0, 2)), float(noise), np.ptp(levels, axis=1).max())

    @property
    def light(self) -> Values:
        """All on less all off at the head and at the tail, as a mean over the detector's pixels."""
        return mean_levels(self.on - self.off)

    def along(self, values: Values, count: int) -> Values:
        """Interpolate a quantity from the head and the tail to every reading of the block."""
        fraction = (np.arange(count) - self.places[0]) / (self.places[1] - self.places[0])
        return values[0] + np.multiply.outer(fraction, values[1] - values[0])


def resolution(full_scale: float, measured: float | None = None) -> float:
    """A detector's step: the `measured` one, or else one count, unless its full scale shows that it gives volts."""
    return measured or (full_scale / 2**16 if 0 < full_scale < 255 else 1.0)


def finer_step(stored: float | None, measured: float | None) -> float | None:
    """Return a `measured` step that is finer than the one `stored` with a run, or is the first. Otherwise None."""
    return measured if measured and not (stored and stored <= measured) else None


def blocks_by_colour(table: ReadingTable) -> dict[int, list[slice]]:
    edges = [0, *(np.flatnonzero(np.diff(table.block)) + 1), len(table)]
    blocks: dict[int, list[slice]] = {}
    for start, stop in pairwise(edges):
        blocks.setdefault(int(table.channel[start]), []).append(slice(start, stop))
    return blocks
