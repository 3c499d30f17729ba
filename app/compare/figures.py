"""Draws a comparison for print: curves of a score, and the images themselves."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from codedlight.app.compare.row import NUMBERS, Row
from codedlight.app.compare.settings import Setting, in_order
from codedlight.app.report.pictures import on_one_scale
from codedlight.config.changes import short_names
from codedlight.errors import InputError
from codedlight.formats.figures import Panel, picture_grid
from codedlight.formats.panels import PALETTE
from codedlight.pictures.display import grey_or_colour
from codedlight.registry import suggestion

Record = dict[str, Any]
_TITLES = {
    "ratio": "Patterns per pixel",
    "patterns": "Patterns",
    "psnr_db": "PSNR (dB)",
    "ssim": "SSIM",
    "held_out_error": "Held-out error",
    "capture_s": "Capture time (s)",
    "solver_s": "Solver time (s)",
    "solver": "Solver",
    "run": "Run",
}
_MARKERS = "osD^vPX"  # with the colours, so that the curves differ in grey too
_DASHES: tuple[Literal["-", "--", ":", "-."], ...] = ("-", "--", ":", "-.")
_COLUMN_INCHES, _PAGE_INCHES = 3.4, 7.0
_PANELS_ACROSS = 3
_POINTS = 8  # the size of the letters
_MOST_TICKS = 8
_MOST_LINES = 50  # of pictures


def telling_columns(rows: Sequence[Row], known: Sequence[str]) -> list[str]:
    """Return the fewest settings that tell the rows apart, besides the `known` columns. Failing those, the run does.

    A setting that only follows from others, as the dwell does from the samples, is left out.
    """
    records = [row.record() for row in rows]
    telling: list[str] = []
    for name in (*rows[0].settings, "run"):
        if len(_groups(records, [*known, *telling, name])) > len(_groups(records, [*known, *telling])):
            telling.append(name)
    return telling


def naming_columns(rows: Sequence[Row]) -> list[str]:
    """Return the fewest columns that tell the runs apart. A ratio that the bench file sets is shown already."""
    return telling_columns(rows, [name for name in rows[0].settings if name == "patterns.ratio"])


def curves(rows: Sequence[Row], score: str | None, against: str | None) -> Figure:
    """A colour for each solver, a dash for the last setting that varies, and a panel for each value of the others."""
    records = [row.record() for row in rows]
    score = score or next((name for name in ("psnr_db", "held_out_error") if _values(records, name)), "solver_s")
    require_score(score)
    against = _column(against, records) if against else _usual_axis(rows, records)
    for name in (score, against) if against in NUMBERS else (score,):
        rows = [row for row in rows if getattr(row, name) is not None]
        if not rows:
            raise InputError(f"No row has a value of `{name}`", "draw another column; PSNR and SSIM need `reference=`")
    records = [row.record() for row in rows]
    along = "ratio" if against in NUMBERS else against  # a curve of times joins the ratios of one setting
    varying = telling_columns(rows, ["solver", "ratio", along])
    if along != "ratio" and len(_groups(records, ["solver", along, *varying])) < len(records):
        varying.insert(0, "ratio")
    are_lines = all(len(curve) > 1 for curve in _groups(records, ["solver", *varying]).values())
    dashed = varying[-1:] if are_lines and len(_groups(records, varying[-1:])) <= len(_DASHES) else []
    panels = _groups(records, [name for name in varying if name not in dashed])

    solvers = {name: _solver_style(number) for number, (name,) in enumerate(_groups(records, ["solver"]))}
    dashes = dict(zip(_groups(records, dashed), _DASHES, strict=False))
    figure, all_axes = _panels(len(panels))
    places = _places(records, against)
    width = 1.1 if dashed or all(map(_is_number, places)) else 0  # nothing lies between two words
    for number, (axes, inside) in enumerate(zip(all_axes, panels.values(), strict=True)):
        for (solver, *dash), curve in _groups(inside, ["solver", *dashed]).items():
            points = sorted((places[each[against]], each[score]) for each in curve)
            axes.plot(*zip(*points, strict=True), linestyle=dashes[tuple(dash)], linewidth=width, **solvers[solver])
        title = _described(inside[0], [name for name in varying if name not in dashed])
        axes.set_title(title and f"({_letter(number)}) {title}", loc="left", fontsize=_POINTS, parse_math=False)
        _label(axes, places, against)
    for axes in all_axes[::_PANELS_ACROSS]:
        axes.set_ylabel(_TITLES[score], fontsize=_POINTS)
    keys = [(name, Line2D([], [], **style)) for name, style in solvers.items()]
    for value, pattern in dashes.items() if dashed else ():
        described = _described(dict(zip(dashed, value, strict=True)), dashed)
        keys.append((described, Line2D([], [], color="0.25", linestyle=pattern, linewidth=1.1)))
    _legend(figure, keys, 3 if len(panels) == 1 else 6)
    return figure


def require_score(score: str) -> None:
    if score not in NUMBERS:
        raise InputError(f"There is no score `{score}`; {suggestion(score, NUMBERS)}")


def pictures(rows: Sequence[Row]) -> Figure:
    """A line for each run and ratio: each solver's image, and then any reference."""
    rows = [row for row in rows if row.result]
    telling = naming_columns(rows)
    lines = []
    labels = []
    for _, group in itertools.groupby(rows, lambda row: (row.run, row.ratio)):
        cells = list(group)
        found = cells[0].registration
        results = [row.result for row in cells if row.result]
        if found and results[0].preview is None and results[0].image.shape == found.reference.shape:
            images: Sequence[Any] = [grey_or_colour(found.matched(each.image)) for each in results]
        else:
            images = on_one_scale(results)
        labels.append(_described(cells[0].record(), [*telling, "ratio"] if cells[0].ratio else telling, "\n"))
        line: list[Panel] = [(_caption(row), image) for row, image in zip(cells, images, strict=True)]
        lines.append([*line, ("Reference", grey_or_colour(found.reference))] if found else line)
    if len(lines) > _MOST_LINES:
        raise InputError(f"{len(lines)} lines of pictures do not fit one figure", f"draw at most {_MOST_LINES}")
    sizes = {row.result.pixel_size_um for row in rows if row.result}
    figure = picture_grid(lines, inches=2, pixel_um=sizes.pop() if len(sizes) == 1 else None)
    for axes, label in zip(figure.axes[:: max(map(len, lines))], labels, strict=True):
        axes.text(-0.04, 0.5, label, transform=axes.transAxes, rotation=90, ha="right", va="center", parse_math=False)
    return figure


def _caption(row: Row) -> str:
    if row.psnr_db is not None:
        return f"{row.solver}\n{row.psnr_db:.2f} dB, SSIM {row.ssim:.3f}"
    return row.solver if row.held_out_error is None else f"{row.solver}\nheld-out error {row.held_out_error:.3f}"


def _groups(records: Iterable[Record], columns: Sequence[str]) -> dict[tuple[Any, ...], list[Record]]:
    groups: dict[tuple[Any, ...], list[Record]] = {}
    for record in records:
        groups.setdefault(tuple(record[name] for name in columns), []).append(record)
    return groups


def _values(records: Iterable[Record], name: str) -> set[Any]:
    return {record[name] for record in records} - {None}


def _is_number(value: Setting) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _column(name: str, records: Sequence[Record]) -> str:
    """A setting may be named by the last part of its key."""
    known = {short: key for key, short in short_names(records[0]).items()} | {key: key for key in records[0]}
    if name not in known:
        raise InputError(f"The table has no column `{name}`; {suggestion(name, list(records[0]))}")
    return known[name]


def _usual_axis(rows: Sequence[Row], records: Sequence[Record]) -> str:
    if len(_values(records, "ratio")) > 1 and all(row.ratio for row in rows if row.result):
        return "ratio"
    telling = telling_columns(rows, ["solver"])
    numeric = [name for name in telling if all(_is_number(record[name]) for record in records)]
    return [*numeric, *telling, "solver"][0]


def _places(records: Sequence[Record], against: str) -> dict[Any, float]:
    """Where each value lies along the bottom. Words are spaced evenly."""
    values = list(dict.fromkeys(record[against] for record in records))
    if all(map(_is_number, values)):
        return {value: value for value in sorted(values, key=in_order)}
    return {value: place for place, value in enumerate(values)}


def _solver_style(number: int) -> dict[str, Any]:
    return {"color": PALETTE[number % len(PALETTE)], "marker": _MARKERS[number % len(_MARKERS)], "markersize": 3.5}


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    across, down = min(count, _PANELS_ACROSS), math.ceil(count / _PANELS_ACROSS)
    figure = Figure(figsize=(_COLUMN_INCHES if count == 1 else _PAGE_INCHES, 0.5 + 2.3 * down), layout="constrained")
    grid = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    for unused in grid[count:]:
        unused.remove()
    return figure, grid[:count]


def _label(axes: Axes, places: dict[Any, float], against: str) -> None:
    positions = np.array(list(places.values()), float)
    numeric = all(map(_is_number, places))
    if numeric and 0 < 8 * positions.min() <= positions.max():
        axes.set_xscale("log")
    if not numeric or (len(places) <= _MOST_TICKS and not against.endswith("_s")):
        slanted = sum(len(_text(value)) for value in places) > 36
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if slanted else {}
        axes.set_xticks(positions, [_text(value) for value in places], parse_math=False, **slant)
        axes.xaxis.set_minor_locator(NullLocator())
    if not numeric:
        axes.set_xlim(-0.5, len(places) - 0.5)
    axes.set_xlabel(_TITLES.get(against, against), fontsize=_POINTS, parse_math=False)
    axes.tick_params(labelsize=_POINTS, which="both")
    axes.grid(color="0.9", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)


def _legend(figure: Figure, keys: Sequence[tuple[str, Line2D]], columns: int) -> None:
    """The labels are set afterwards, as matplotlib would drop one that starts with an underscore."""
    lines = [line for _, line in keys]
    legend = figure.legend(
        lines, ["-"] * len(keys), loc="outside upper center", ncols=columns, frameon=False, fontsize=_POINTS
    )
    for text, (name, _) in zip(legend.get_texts(), keys, strict=True):
        text.set(text=name, parse_math=False)


def _described(record: Record, columns: Sequence[str], separator: str = ", ") -> str:
    return separator.join(f"{short} {_text(record[name])}" for name, short in short_names(columns).items())


def _text(value: Setting) -> str:
    return f"{value:.3g}" if isinstance(value, float) else "not set" if value is None else str(value)


def _letter(number: int) -> str:
    return chr(ord("a") + number) if number < 26 else str(number + 1)
