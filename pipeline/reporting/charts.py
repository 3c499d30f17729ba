"""The charts of a report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from codedlight.patterns import BlockPatterns
from codedlight.pipeline.camera import Posed
from codedlight.pipeline.imaging.reconstruct import pose
from codedlight.pipeline.patterned.references import trace
from codedlight.pipeline.patterned.schedule import OFF, ON
from codedlight.pipeline.reporting.study import Prediction
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.runs import Run

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")  # Okabe and Ito's, for any colour vision
_GREY = "#6b7480"
_MOST_POINTS = 20_000
_MOST_FRAMES = 2000
_ERRORS = {"uncalibrated_error": "Uncalibrated", "held_out_error": "Calibrated", "noise_floor": "Noise alone"}
_MAPS = {"response": "Response to white", "thresholds": "Threshold of each jot", "left": "Left matrix, blue plane"}


def _panels(count: int, height: float = 2.9) -> tuple[Figure, Sequence[Axes]]:
    figure = Figure(figsize=(9.6, height), dpi=170, layout="constrained")
    panels = figure.subplots(1, count, squeeze=False)[0]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure, list(panels)


def _label(axes: Axes, title: str, across: str = "", up: str = "") -> None:
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.set_xlabel(across, fontsize=9)
    axes.set_ylabel(up, fontsize=9)


def _map(axes: Axes, values: NDArray[Any], colours: str = "gray", aspect: Any = "equal") -> None:
    low, high = np.percentile(values, (0.2, 99.8))
    shown = axes.imshow(values, cmap=colours, vmin=low, vmax=high, aspect=aspect)
    axes.figure.colorbar(shown, axes.inset_axes((1.04, 0, 0.04, 1))).ax.tick_params(labelsize=8)


def readings_figure(run: Run) -> Figure:
    """The raw readings, drawn as suits the camera."""
    figure, panels = _panels(2)
    if "pattern" in run.names:
        _patterned(run, *panels)
    else:
        (_bits if run.header.camera == "binary" else _frame)(run, *panels)
    return figure


def _patterned(run: Run, left: Axes, right: Axes) -> None:
    pattern, first = run.column("pattern"), next(run.stream("readings"))
    levels = np.concatenate([trace(piece) for piece in run.stream("readings")])
    inverted = run.column("inverted") > 0 if "inverted" in run.names else np.zeros(len(pattern), np.bool_)
    kinds = {"patterns": pattern >= 0, "all on": pattern == ON, "all off": pattern == OFF}
    kinds = {name: chosen & ~inverted for name, chosen in kinds.items()} | {"inverted": inverted & (pattern >= 0)}
    for (name, chosen), colour in zip(kinds.items(), _COLOURS, strict=False):
        if chosen.any():
            places = np.flatnonzero(chosen)[:: 1 + chosen.sum() // _MOST_POINTS]
            left.plot(places, levels[places], ".", markersize=2.5, color=colour, label=name, rasterized=True)
    if (pattern < 0).any():
        compact = {"ncols": 4, "fontsize": 8, "markerscale": 3, "columnspacing": 0.8, "handletextpad": 0}
        left.margins(y=0.2)
        left.legend(loc="upper right", frameon=False, borderaxespad=0, **compact)
    _label(left, "In the order taken", "reading", "level")
    if first[0].size > 3:
        _map(right, first[:_MOST_FRAMES].reshape(-1, first[0].size), aspect="auto")
        _label(right, "Across the detector", "pixel or channel", "reading")
        return
    _coefficients(right, pose(run), int(isinstance(run.header.patterns, BlockPatterns)))


def _coefficients(axes: Axes, posed: Posed, axis: int) -> None:
    """Where these sink into the noise, further patterns add little."""
    sizes = np.abs(np.moveaxis(posed.readings, axis, 0))
    stretches = np.array_split(np.arange(len(sizes)), min(len(sizes), 200))
    middles = [stretch.mean() for stretch in stretches]
    axes.plot(middles, [sizes[each].max() for each in stretches], color=_COLOURS[4], lw=0.8, label="largest")
    axes.plot(middles, [np.sqrt(np.mean(sizes[each] ** 2)) for each in stretches], color=_COLOURS[0], label="RMS")
    if posed.noise is not None:
        axes.axhline(np.mean(posed.noise), color="black", linestyle="dotted", label="noise")
    if sizes.any():
        axes.set_yscale("log", nonpositive="mask")
    axes.legend(loc="upper right", frameon=False, fontsize=8)
    _label(axes, "Each pattern's coefficient, corrected", "pattern", "size")


def _frame(run: Run, left: Axes, right: Axes) -> None:
    frame = next(run.stream("readings"))[0]
    cells = np.atleast_3d(frame)[: len(frame) // 2 * 2, : frame.shape[1] // 2 * 2]
    _map(left, cells.reshape(len(frame) // 2, 2, frame.shape[1] // 2, -1).mean((1, 3)))
    _label(left, "First frame, binned 2 \N{MULTIPLICATION SIGN} 2")
    top = max(run.header.settings.get("full_scale", 0), float(frame.max()))
    counts, edges = np.histogram(frame, 128, (min(0.0, float(frame.min())), top + (frame.dtype.kind in "iu")))
    right.stairs(counts, edges, fill=True, color=_COLOURS[0])
    _label(right, "Its levels", "level", "pixels")


def _bits(run: Run, left: Axes, right: Axes) -> None:
    rows, columns = run.header.settings["jots"]
    first = np.unpackbits(next(run.stream("readings"))[0], axis=1, count=columns)
    left.imshow(first, cmap="gray", vmin=0, vmax=1)
    _label(left, "First frame")
    fired = np.concatenate([np.bitwise_count(piece).sum((1, 2)) for piece in run.stream("readings")])
    frames = np.arange(len(fired))[:: 1 + len(fired) // _MOST_POINTS]
    right.plot(frames, 100 * fired[frames] / (rows * columns), ".", color=_COLOURS[0], rasterized=True)
    right.set_ylim(0, min(105, 130 * fired.max() / (rows * columns)) or 1)
    right.xaxis.set_major_locator(MaxNLocator(integer=True))
    _label(right, "Jots that fire", "frame", "%")


def prediction_figure(predictions: Sequence[Prediction]) -> Figure:
    """Bars of each solver's error, from the noise at best to beyond a featureless image at worst."""
    figure, (axes,) = _panels(1, 2.8)
    solvers, places = list(predictions[0].errors), np.arange(len(predictions))
    width = min(0.8 / len(solvers), 0.08 * (len(predictions) + 0.5))
    for k, solver in enumerate(solvers):
        errors = [each.errors[solver] for each in predictions]
        colour = _COLOURS[k % len(_COLOURS)]
        axes.bar(places + (k - (len(solvers) - 1) / 2) * width, errors, 0.9 * width, color=colour, label=solver)
    axes.axhline(1, color=_GREY, linewidth=1, label="featureless image")
    if np.isfinite(noise := [each.noise or np.nan for each in predictions]).any():
        reach = width * (len(solvers) / 2 + 0.2)
        axes.hlines(noise, places - reach, places + reach, "black", "dotted", label="noise alone")
    axes.set_xticks(places, [each.given for each in predictions])
    axes.set_xlim(-0.55, len(predictions) - 0.45)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)
    _label(axes, "Error on readings kept back (lower is better)", "given to the solver")
    return figure


def calibration_figure(calibration: Calibration) -> Figure | None:
    """The held-out error between its two bounds, and the main map. None if the calibration has neither."""
    errors = {label: calibration.quality[name] for name, label in _ERRORS.items() if name in calibration.quality}
    name = next((name for name in _MAPS if name in calibration.arrays), None)
    if not errors and name is None:
        return None
    figure, panels = _panels(bool(errors) + bool(name), 2.6)
    if errors:
        colours = [_COLOURS[0] if label == "Calibrated" else "#b8bfc8" for label in errors]
        bars = panels[0].barh(list(errors), list(errors.values()), 0.6, color=colours)
        panels[0].bar_label(bars, fmt="%.3g", padding=4, fontsize=9)
        panels[0].margins(x=0.15)
        panels[0].invert_yaxis()
        _label(panels[0], "Error on held-out measurements")
    if name is not None:
        values = calibration.arrays[name]
        plane = values[0, 0].T if name == "left" else np.atleast_3d(values).mean(2)
        _map(panels[-1], plane[:40, :40] if name == "thresholds" else plane, "viridis")
        _label(panels[-1], _MAPS[name] + ", top left" * (name == "thresholds"))
    return figure
