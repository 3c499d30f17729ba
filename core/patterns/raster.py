"""A scan of one pixel after another."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns.fourier import spread_ranks
from codedlight.patterns.sets import WholeImage, checked_shape, pattern_count


@dataclass(frozen=True, eq=False)
class RasterPatterns(WholeImage):
    """Patterns that weigh one pixel by 1 and the rest by 0, shared by all channels.

    Attributes
    ----------
    shape : (height, width)
    places : ndarray, shape (count,)
        The pixel of each pattern, counted row by row, in rising order.
    """

    kind: ClassVar[str] = "raster"
    shape: tuple[int, int]
    places: NDArray[np.int64]

    @classmethod
    def make(cls, shape: tuple[int, ...], ratio: float | None = 1.0) -> Self:
        """Scan row by row. A `ratio` under 1 keeps pixels that lie evenly over the field."""
        height, width = checked_shape(shape)[:2]
        count = pattern_count(1 if ratio is None else ratio, height * width, height * width)
        return cls((height, width), np.flatnonzero(spread_ranks((height, width)) < count))

    def __len__(self) -> int:
        return len(self.places)

    def take(self, which: slice | NDArray[np.integer]) -> Self:
        """Keep some of the patterns."""
        return replace(self, places=self.places[which])

    def frames(self, which: slice | NDArray[np.integer], channel: int = 0) -> NDArray[np.bool_]:
        """Return the masks, with shape (patterns, height, width)."""
        return self.places[which, None, None] == np.arange(self.pixels).reshape(self.shape)
