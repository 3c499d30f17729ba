"""The charts of a report."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from codedlight.app.report.comparison import Prediction
from codedlight.cameras import CameraKind, Fact
from codedlight.formats import Calibration, Run
from codedlight.formats.panels import PALETTE, draw_map, label

_GREY = "#6b7480"
_ERRORS = ("uncalibrated_error", "held_out_error", "noise_floor")
_PANEL_INCHES = (4.2, 2.8)  # so that its letters can still be read at the width of a phone


class Chart(NamedTuple):
    """`draw` is given the axes of so many `panels`."""

    panels: int
    draw: Callable[..., None]

    def apart(self) -> list[Figure]:
        """Return a figure for each panel, which a page can put side by side or one under another."""
        figures = [_figure(1) for _ in range(self.panels)]
        self.draw(*(figure.axes[0] for figure in figures))
        return figures

    def together(self) -> Figure:
        figure = _figure(self.panels)
        self.draw(*figure.axes)
        return figure


def _figure(panels: int) -> Figure:
    width, height = _PANEL_INCHES
    figure = Figure(figsize=(panels * width, height), dpi=190, layout="constrained")
    for axes in figure.subplots(1, panels, squeeze=False)[0]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure


def title_of(figure: Figure) -> str:
    return figure.axes[0].get_title("left")


def readings_chart(run: Run, kind: CameraKind[Any]) -> Chart:
    return Chart(2, partial(kind.draw_readings, run))


def prediction_chart(predictions: Sequence[Prediction]) -> Chart:
    return Chart(1, partial(_draw_predictions, predictions))


def calibration_chart(calibration: Calibration, quality: Mapping[str, Fact], kind: CameraKind[Any]) -> Chart | None:
    """The held-out error between its two bounds, and the main map. None if the calibration has neither."""
    drawers = []
    if any(name in quality for name in _ERRORS):
        drawers.append(partial(_draw_errors, calibration.quality, quality))
    if main_map := kind.calibration_map(calibration):
        drawers.append(partial(_draw_main_map, *main_map))

    def draw(*panels: Axes) -> None:
        for drawer, axes in zip(drawers, panels, strict=True):
            drawer(axes)

    return Chart(len(drawers), draw) if drawers else None


def _draw_predictions(predictions: Sequence[Prediction], axes: Axes) -> None:
    """Bars of each solver's error, with lines for the noise alone and for no guess."""
    solvers = list(predictions[0].errors)
    places = np.arange(len(predictions))
    width = min(0.8 / len(solvers), 0.12 * (len(predictions) + 0.5))
    for k, solver in enumerate(solvers):
        errors = [each.errors[solver] for each in predictions]
        colour = PALETTE[k % len(PALETTE)]
        axes.bar(places + (k - (len(solvers) - 1) / 2) * width, errors, 0.9 * width, color=colour, label=solver)
    axes.axhline(1, color=_GREY, linewidth=1, label="no guess")
    noise = [each.believable_noise or np.nan for each in predictions]
    if np.isfinite(noise).any():
        reach = width * (len(solvers) / 2 + 0.2)
        axes.hlines(noise, places - reach, places + reach, "black", "dotted", label="noise alone")
    axes.set_xticks(places, [each.short.replace(" ", "\n") for each in predictions])
    axes.set_xlim(-0.55, len(predictions) - 0.45)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9, handlelength=1)
    label(axes, "Error of the guess (lower is better)", "kept back")


def _draw_errors(values: Mapping[str, float], facts: Mapping[str, Fact], axes: Axes) -> None:
    names = [name for name in _ERRORS if name in facts]
    colours = [PALETTE[0] if name == "held_out_error" else "#b8bfc8" for name in names]
    titles = [facts[name].name.replace(" ", "\n") for name in names]
    bars = axes.barh(titles, [values[name] for name in names], 0.6, color=colours)
    axes.bar_label(bars, [facts[name].value for name in names], padding=4, fontsize=9, parse_math=False)
    axes.margins(x=0.5)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    axes.invert_yaxis()
    label(axes, "Test of the calibration")


def _draw_main_map(title: str, values: NDArray[Any], axes: Axes) -> None:
    draw_map(axes, values, "viridis")
    label(axes, title)
