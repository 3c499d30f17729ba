"""The error bars, the line profile and the resolutions of a report's image."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import ndimage

from codedlight.app.report.charts import Chart
from codedlight.cameras import Fact
from codedlight.errors import InputError
from codedlight.formats.panels import PALETTE, label
from codedlight.pictures.lengths import MICROMETRES
from codedlight.pipeline.measurements import (
    EdgeResolution,
    HalvesResolution,
    LineProfile,
    Unit,
    edge_resolution,
    halves_resolution,
    line_profile,
    readable,
)
from codedlight.reconstruction.halves import THRESHOLD
from codedlight.reconstruction.result import NINETY_PERCENT, Result

T = TypeVar("T")
_PROFILE, _EDGE, _HALVES = "Line profile", "Slanted edge", "Two halves of the readings"
CAPTIONS = {
    _PROFILE: "The row or the column with the strongest changes. Any band is each pixel's 90 % interval.",
    _EDGE: "The modulation transfer function (MTF): how much of its contrast a detail of each frequency keeps.",
    _HALVES: "How well the images of two halves agree. A hollow point is detail that the other half of the readings "
    "does not confirm, so the solver may have invented it in both.",
}


@dataclass(frozen=True, repr=False)
class Measurements:
    """Each is None where the image does not allow it."""

    uncertainty: NDArray[Any] | None = None
    profile: LineProfile | None = None
    edge: EdgeResolution | None = None
    halves: HalvesResolution | None = None

    def facts(self) -> Iterator[Fact]:
        if self.uncertainty is not None:
            typical = NINETY_PERCENT * float(np.median(self.uncertainty))
            meaning = "Half the width of the 90 % interval of the median pixel, in the image's unit."
            yield Fact("Uncertainty", f"\N{PLUS-MINUS SIGN} {typical:.2g}", meaning)
        if edge := self.edge:
            where = "rows {0} to {2} and columns {1} to {3}".format(*edge.box)
            meaning = (
                f"The full width at half maximum of the Gaussian blur that best fits the edge in {where}. "
                "It is the camera's only if that edge is sharp in the scene."
            )
            yield Fact("Edge FWHM", readable(edge.fwhm, edge.unit), meaning)
            meaning = "The standard deviation of that blur, without the width of a pixel."
            yield Fact("Edge blur", readable(edge.blur_sigma, edge.unit), meaning)
            if np.isfinite(edge.mtf50):
                meaning = "The period of the lines that keep half of their contrast."
                yield Fact("MTF50 period", readable(1 / edge.mtf50, edge.unit), meaning)
        if halves := self.halves:
            meaning = (
                "The finest lines on which two halves of the readings agree, and that the readings confirm. "
                "It cannot be under two pixels."
            )
            yield Fact("Halves' period", readable(halves.period, halves.unit), meaning)

    def chart(self, value_unit: str) -> Chart | None:
        """The profile's values are in `value_unit`."""
        drawers = [partial(_draw_profile, self.profile, value_unit)] if self.profile else []
        drawers += [partial(_draw_edge, self.edge)] if self.edge else []
        drawers += [partial(_draw_halves, self.halves)] if self.halves else []

        def draw(*panels: Axes) -> None:
            for drawer, axes in zip(drawers, panels, strict=True):
                drawer(axes)
                axes.locator_params(axis="x", nbins=6)

        return Chart(len(drawers), draw) if drawers else None


def measure(result: Result, solve_again: bool) -> Measurements:
    """Make every measurement that the image allows. Without `solve_again`, only those that need no solver."""
    uncertainty = _if_possible(result.uncertainty) if solve_again else None
    line = _liveliest_line(np.atleast_3d(result.image).mean(2))
    return Measurements(
        uncertainty=uncertainty,
        profile=_if_possible(partial(line_profile, result, *line, uncertainty=uncertainty is not None)),
        edge=_if_possible(partial(edge_resolution, result)),
        halves=_if_possible(partial(halves_resolution, result)) if solve_again else None,
    )


def _if_possible(measurement: Callable[[], T]) -> T | None:
    try:
        return measurement()
    except InputError:
        return None


def _liveliest_line(picture: NDArray[Any]) -> tuple[tuple[int, int], tuple[int, int]]:
    smooth = ndimage.gaussian_filter(picture, 1)
    rows, columns = (np.square(np.diff(smooth, axis=axis)).sum(axis) for axis in (1, 0))
    if rows.max() >= columns.max():
        return (int(rows.argmax()), 0), (int(rows.argmax()), len(columns) - 1)
    return (0, int(columns.argmax())), (len(rows) - 1, int(columns.argmax()))


def _draw_profile(profile: LineProfile, value_unit: str, axes: Axes) -> None:
    values = profile.values.reshape(len(profile.distances), -1).mean(1)
    axes.plot(profile.distances, values, color=PALETTE[0])
    if profile.uncertainty is not None:
        reach = NINETY_PERCENT * profile.uncertainty.reshape(len(values), -1).mean(1)
        axes.fill_between(profile.distances, values - reach, values + reach, color=PALETTE[0], alpha=0.25, linewidth=0)
    row, column = profile.start
    along = f"row {row:g}" if row == profile.end[0] else f"column {column:g}"
    label(axes, _PROFILE, f"distance along {along} ({_symbol(profile.unit)})", value_unit)


def _draw_edge(edge: EdgeResolution, axes: Axes) -> None:
    axes.plot(edge.frequencies, edge.mtf, color=PALETTE[0])
    axes.axhline(0.5, color="grey", linestyle=":")
    axes.set_ylim(bottom=0)
    label(axes, _EDGE, _frequency(edge.unit), "MTF")


def _draw_halves(halves: HalvesResolution, axes: Axes) -> None:
    faces = [PALETTE[0] if each else "white" for each in halves.confirmed]
    axes.plot(halves.frequencies, halves.correlation, color=PALETTE[0])
    axes.scatter(halves.frequencies, halves.correlation, facecolors=faces, edgecolors=PALETTE[0], zorder=3)
    axes.axhline(THRESHOLD, color="grey", linestyle=":")
    axes.axvline(1 / halves.period, color=PALETTE[1])
    label(axes, _HALVES, _frequency(halves.unit), "Fourier ring correlation")


def _symbol(unit: Unit) -> str:
    return MICROMETRES if unit == "um" else unit


def _frequency(unit: Unit) -> str:
    return f"cycles per {_symbol(unit).removesuffix('s')}"
