"""The readings of one colour, as every hypothesis about them sees them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.corrections.correction import CorrectedReadings, Correction, applied
from codedlight.calibration.corrections.projection import Projection
from codedlight.calibration.likelihood import TINY, scatter
from codedlight.readings import ON, Meaning, ReadingTable, Values

Fit = TypeVar("Fit")
_FEWEST_FITTED = 100  # pairs, for the functions of their edges


@dataclass(frozen=True, eq=False)
class Recording:
    """Readings, and what is known of the frames behind them.

    Attributes
    ----------
    readings : CorrectedReadings
    table : ReadingTable
        Gives the pattern and the sign of each row.
    rows : ndarray, shape (count, 2) or (count, 1)
        The rows of each pair, or of each unpaired reading, in the order taken. These are called shots here.
    meaning : {"pairs", "masks", "values"}
        Stored masks count as masks, although their readings are the weighted sums themselves.
    steady : bool
        Whether every shot passes about the same light.
    imaging : Projection, optional
        An import has no references, and is judged by its image.
    """

    readings: CorrectedReadings
    table: ReadingTable
    rows: NDArray[np.intp]
    meaning: Meaning
    steady: bool = True
    imaging: Projection | None = None

    def after(self, *corrections: Correction) -> Self:
        if not corrections:
            return self
        readings = self.readings
        for correction in corrections:
            readings = applied(correction, readings)
        return replace(self, readings=readings)

    def with_only(self, origins: NDArray[np.intp]) -> Self:
        """Reject every shot but the uniform ones and those that have a reading among the `origins`."""
        wanted = np.zeros(len(self.readings.origin), np.bool_)
        wanted[origins] = True
        others = ~wanted[self.readings.origin[self.kept]].all(1) & ~self.uniform
        return self.after(Correction(rejected=self.kept[others].ravel()))

    def once(self, fit: Callable[..., Fit], *arguments: Hashable) -> Fit:
        """Return ``fit(self, *arguments)``, which several hypotheses share."""
        key = fit, *arguments
        if key not in self._fits:
            self._fits[key] = fit(self, *arguments)
        return cast(Fit, self._fits[key])

    @cached_property
    def _fits(self) -> dict[object, object]:
        return {}

    @property
    def has_image(self) -> bool:
        return self.imaging is not None

    @property
    def projection(self) -> Projection:
        assert self.imaging is not None
        return self.imaging

    @property
    def has_sums(self) -> bool:
        """Whether the sums of pairs check the readings."""
        return self.meaning == "pairs" and self.steady

    @property
    def span(self) -> NDArray[np.intp]:
        """Every row of this colour, references too."""
        return np.flatnonzero(self.table.channel == self.table.channel[self.rows[0, 0]])

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """The numbers of the shots that are not rejected. The arrays below have an entry for each of them."""
        return np.flatnonzero(~self.readings.rejected[self.rows].any(1))

    @cached_property
    def kept(self) -> NDArray[np.intp]:
        return self.rows[self.places]

    @cached_property
    def levels(self) -> Values:
        return self.readings.levels[self.kept]

    @cached_property
    def sums(self) -> Values:
        return self.levels.sum(1)

    @cached_property
    def pattern(self) -> NDArray[np.integer]:
        return self.table.pattern[self.kept[:, 0]]

    @property
    def detail(self) -> NDArray[np.intp]:
        """The stored numbers of the readings that give the image its detail, and not only its mean."""
        return self.readings.origin[self.kept[~self.uniform]].ravel()

    @cached_property
    def uniform(self) -> NDArray[np.bool_]:
        """Whether a shot is all on, with all off if it is a pair."""
        all_on = self.projection.all_on if self.imaging else None
        pattern = self.table.pattern[self.kept]
        return (pattern == (ON if all_on is None else all_on)).any(1)

    @cached_property
    def values(self) -> Values:
        """The coefficient that each shot measures, on the scale of one reading."""
        return np.einsum("ij,ij->i", self.levels, self.table.sign[self.kept]) / np.sqrt(self.rows.shape[1])

    @cached_property
    def coefficients(self) -> Values:
        """The mean value for each pattern. It is NaN where every shot is rejected."""
        counts = np.bincount(self.pattern, minlength=len(self.projection.patterns))
        return np.bincount(self.pattern, self.values, len(counts)) / np.where(counts, counts, np.nan)

    @cached_property
    def floor(self) -> float:
        """The least noise of a reading: that of the detector's steps, or of round-off."""
        return max(self.readings.step / np.sqrt(12), 1e-6 * float(np.median(np.abs(self.levels))), TINY)

    @cached_property
    def noise(self) -> float:
        """An upper bound on the noise of a reading, from the sums of pairs and from the image."""
        bounds = [scatter(self.sums) / np.sqrt(2)] if self.has_sums else []
        if self.imaging:
            bounds.append(self.projection.noise(self.coefficients))
        return max(min(bounds), self.floor)

    def unexplained_sums(self, shots: NDArray[np.intp]) -> Values:
        """The sums of some pairs, less what a smooth function of their patterns' edges explains."""
        sums = self.readings.levels[self.rows[shots]].sum(1)
        if len(shots) < _FEWEST_FITTED or not self.steady:
            return sums
        terms = self.projection.edge_terms[self.table.pattern[self.rows[shots, 0]]]
        design = np.column_stack([np.ones(len(shots)), terms])
        tamed = np.clip(sums, *np.quantile(sums, [0.002, 0.998]))
        return sums - design @ np.linalg.lstsq(design.T @ design, tamed @ design, rcond=1e-12)[0]

    def numbered(self, rows: NDArray[np.intp]) -> str:
        """Name some readings by their numbers as they were stored, from 0. A frame of a series counts its own."""
        numbers = np.unique(self.readings.origin[rows])
        stretches = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
        spans = [f"{each[0]} to {each[-1]}" if len(each) > 1 else str(each[0]) for each in stretches]
        more = f" and {len(spans) - 5} more stretches" if len(spans) > 5 else ""
        frames = np.unique(self.table.repetition)
        within = f" of frame {frames[0]}" if len(frames) == 1 else ""
        return f"{'Readings' if len(numbers) > 1 else 'Reading'} {', '.join(spans[:5])}{more}{within}"
