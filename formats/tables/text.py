"""Reads a table of numbers from text, as loggers and spreadsheets write it."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.formats.tables import notation
from codedlight.formats.tables.notation import is_number, split
from codedlight.formats.tables.table import Table

_LineNumbers = NDArray[np.intp]
"""The numbers of some lines, from 0."""
_SAMPLE_LINES = 200
_SAMPLE_CELLS = 4000
_CHUNK_CELLS = 1 << 16
_FILLER = ' \t,;|"\x1a\N{NO-BREAK SPACE}\N{ZERO WIDTH NO-BREAK SPACE}'
_LOST_VALUE = r"#(?:N/A|NV|[A-Z/0]+[!?])|(?i:n/?a|null|none|ovf|err|error)\b"
COMMENT = re.compile(rf"\s*(?!{_LOST_VALUE}|#{{3,8}}\s*(?:[,;\t]|$))(?:#|%|//)+ ?")
_DAMAGED = re.compile(rf"(?:{_LOST_VALUE})$|[+-]?[\d.,]+\S{{0,2}}[\d.,]*$|\S[\d.,]{{3,}}$")
_REMARKS = re.compile(r"note|comment|remark", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|\S{0,3}|counts?|volts?|seconds?|sequence|a\.u\.", re.IGNORECASE)


@dataclass(frozen=True)
class _Layout:
    """What most lines look like: `width` cells, with numbers in the columns `numeric` and times of day in `clocks`."""

    separator: str
    numeric: list[int]
    clocks: list[int]
    width: int

    @classmethod
    def of(cls, lines: Sequence[str], separator: str) -> Self | None:
        rows = [_trimmed(split(line, separator)) for line in lines]
        if rows and len(rows[-1]) > _SAMPLE_CELLS:  # a whole recording on one line has no columns to tell apart
            return cls(separator, list(range(len(rows[-1]))), [], len(rows[-1]))
        kinds = [tuple(map(is_number, row)) for row in rows]
        counts = Counter(kind for kind in kinds if any(kind))
        if not counts:
            return None
        usual = max(counts, key=lambda kind: counts[kind] ** 2 * sum(kind))
        alike = np.array([kind for kind in kinds if len(kind) == len(usual) and any(kind)])
        numeric = np.flatnonzero(np.array(usual) | (alike.sum(0) > max(1, len(alike) / 4))).tolist()
        clocks = [k for k, cell in enumerate(rows[kinds.index(usual)]) if np.isfinite(notation.clock(cell))]
        return cls(separator, numeric, clocks, len(usual))

    def cells(self, line: str) -> list[str]:
        return _trimmed(split(line, self.separator))

    def holds_values(self, line: str) -> bool:
        """Say whether a line at either end of the table belongs to it, even if it is damaged."""
        cells = self.cells(line)
        own = [cells[k].strip() for k in self.numeric if k < len(cells)]
        good = [is_number(cell) or bool(_DAMAGED.match(cell)) for cell in own]
        fits = len(cells) == self.width and (self.separator != " " or 2 * sum(good) >= len(good))
        timed = any(np.isfinite(notation.clock(cells[k])) for k in self.clocks if k < len(cells))
        if timed and self.clocks[-1] < self.numeric[-1] and self.separator != " ":
            return len(split(line, self.separator)) > 1
        return any(good) and (fits or all(is_number(cell) for cell in cells if cell.strip()))

    def is_whole(self, line: str) -> bool:
        cells = self.cells(line)
        return len(cells) > self.numeric[-1] and all(is_number(cells[k]) for k in self.numeric[:_SAMPLE_CELLS])


def read_text(path: Path, decimal: str | None = None) -> Table:
    """Read a table, leaving out titles above it, remarks below it and comments. Nothing between values is skipped."""
    return parsed(path, decimal, _table)


def parsed(path: Path, decimal: str | None, parse: Callable[[Path, list[str], str | None], Table]) -> Table:
    """Give `parse` the lines of a file and its decimal mark, and turn doubts about the notation into messages."""
    lines = lines_of(path)
    try:
        return parse(path, lines, notation.MARKS[decimal])
    except notation.Ambiguous as doubt:
        number = next((k for k, line in enumerate(lines, 1) if doubt.text in line), 1)
        raise InputError(f"{path}, line {number}: {doubt.text!r} can be {doubt.readings}", "say which") from None
    except csv.Error as error:
        raise InputError(f"{path} cannot be cut into cells ({error})", "look for a stray quotation mark") from error


def lines_of(path: Path) -> list[str]:
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="replace")
    if "\0" in text[:1000]:
        raise InputError(f"{path} is not text. Save the readings as CSV, NPY or MAT.")
    return text.replace("\r\r\n", "\n").splitlines()


def _table(path: Path, lines: list[str], mark: str | None) -> Table:
    filled = np.flatnonzero([_has_content(line) for line in lines])
    texts = [lines[k] for k in filled.tolist()]
    sample = sample_of(texts)
    layout = _Layout.of(sample, notation.separator_of(sample, mark))
    extent = _extent(layout, texts) if layout else slice(0)
    body = texts[extent]
    kept = filled[extent]
    if layout is None or not body:
        example = f" Line {filled[-1] + 1} is {texts[-1][:40]!r}." if texts else ""
        raise InputError(f"{path} holds no table of numbers.{example} Write plain numbers, and units in the header.")
    names = _header(layout, lines[: kept[0]])
    if not names:
        _check_start(path, layout, lines, filled[: extent.start], kept)
    mark = mark or _decimal_mark(layout, body)

    def cell(index: tuple[int, ...]) -> tuple[str, str]:
        cells = split(body[index[0]], layout.separator) + [""] * layout.width
        column = f", column {index[1] + 1}" if layout.width > 1 else ""
        return f"line {kept[index[0]] + 1}{column}", cells[index[1]].strip()

    step = max(1, _CHUNK_CELLS // layout.width)
    most = max(layout.width, len(names))
    chunks = [slice(k, k + step) for k in range(0, len(body), step)]
    values = np.concatenate([_values(path, layout, body[chunk], kept[chunk], mark, most) for chunk in chunks])
    for k in layout.clocks:
        known = np.isfinite(values[:, k])
        values[known, k] = np.unwrap(values[known, k], period=12 * 3600) - values[known, k][0]
    words = set(range(layout.width)) - {*layout.numeric, *layout.clocks}
    blank = _blank_columns(layout, sample_of(body), names)
    return Table(path, values, cell, names[: layout.width], words, set(layout.clocks), _gap(lines, kept), blank)


def _has_content(line: str) -> bool:
    """Say whether a line is neither empty nor a comment. The first test is only for speed."""
    return line[:1].isdigit() or bool(line.strip(_FILLER) and not COMMENT.match(line))


def _decimal_mark(layout: _Layout, body: list[str]) -> str:
    rows = [row for row in map(layout.cells, sample_of(body)) if len(row) > layout.numeric[-1]]
    columns = [[row[k] for row in rows] for k in layout.numeric[: _SAMPLE_CELLS // max(1, len(rows))]]
    return notation.mark_of(columns if len(body) > 1 else [list(chain(*columns))])


def _blank_columns(layout: _Layout, lines: list[str], names: list[str]) -> set[int]:
    """Return the columns that are empty on every line, except those that a header leaves unnamed or gives to notes."""
    columns = zip(*(split(line, layout.separator) for line in lines), strict=False)
    empty = {k for k, cells in enumerate(columns) if not "".join(cells).strip()}
    if not names:
        return empty
    return {k for k, name in enumerate(names) if k in empty and name and not _REMARKS.match(name)}


def sample_of(lines: list[str]) -> list[str]:
    """Take lines from all over the file, fewer where they are long."""
    if not lines:
        return []
    length = max(1, len(lines[len(lines) // 2]))
    count = min(len(lines), _SAMPLE_LINES, 3 + 20 * _SAMPLE_CELLS // length)
    return [lines[k] for k in np.linspace(0, len(lines) - 1, count).astype(int)]


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _extent(layout: _Layout, lines: list[str]) -> slice:
    """Find the table among the lines."""
    start = next((k for k, line in enumerate(lines) if layout.is_whole(line)), None)
    if start is None:
        start = next((k for k, line in enumerate(lines) if layout.holds_values(line)), len(lines))
    while start and layout.holds_values(lines[start - 1]):
        start -= 1
    numbered = [cell.strip() for line in lines[start : start + 1] for cell in layout.cells(line)]
    if len(numbered) > 1 and numbered == ["", *map(str, range(len(numbered) - 1))]:  # the header that pandas makes up
        start += 1
    stop = len(lines)
    while stop > start + 1 and not layout.holds_values(lines[stop - 1]):
        stop -= 1
    return slice(start, stop)


def _check_start(path: Path, layout: _Layout, lines: list[str], above: _LineNumbers, kept: _LineNumbers) -> None:
    """Without a header, refuse readings that were taken for a title, and a header that was taken for readings."""
    for k in above:
        cells = layout.cells(lines[k])
        if len(cells) > 2 and 2 * sum(map(is_number, cells)) > len(cells):
            raise InputError(
                f"{path}, line {k + 1}: {lines[k][:60]!r} holds numbers, but is cut off from the table that starts on "
                f"line {kept[0] + 1}. Correct it, or put # before it if it holds no reading."
            )
    top = [[cell.strip() for cell in layout.cells(lines[k])] for k in kept[:2]]
    if top[0] == list(map(str, range(layout.width))) and not any(map(str.isdecimal, top[-1])):
        raise InputError(
            f"{path}, line {kept[0] + 1}: {lines[kept[0]][:60]!r} may number the columns, as pandas does. "
            "Put # before it or, if it holds readings, write its 0 as 0.0."
        )


def _header(layout: _Layout, above: list[str]) -> list[str]:
    """Return the names of the columns, each with its unit if a row of units follows."""
    rows = []
    for line in [line for line in above if line.strip(_FILLER + "-=")][-2:]:
        comment = COMMENT.match(line)
        if comment:
            line = line[comment.end() :]
        if layout.separator == " ":
            line = re.sub(r" +(?=[(\[])", "", line)
        rows.append([cell.strip() for cell in layout.cells(line)])
    fitting = [len(row) >= layout.width and (layout.separator != " " or len(row) == layout.width) for row in rows]
    if len(rows) == 2 and fitting[0] and all(map(_UNIT.fullmatch, rows[1][: layout.width])) and len(rows[0]) > 1:
        units = rows[1][: len(rows[0])]
        return [f"{name} ({unit})" if unit else name for name, unit in zip_longest(rows[0], units)]
    return rows[-1] if rows and fitting[-1] else []


def _values(
    path: Path, layout: _Layout, lines: list[str], at: _LineNumbers, mark: str, most: int
) -> NDArray[np.float64]:
    """Convert some lines. `at` says where they stand, and `most` how many cells the header allows."""
    width = layout.width
    separator = layout.separator
    joined = separator.join(lines)
    if len(layout.numeric) == width and joined.isascii() and (mark == "." or ("." not in joined and separator != ",")):
        with suppress(ValueError):  # the fast way, for lines of plain numbers
            plain = lines if mark == "." else [line.replace(",", ".") for line in lines]
            table = np.loadtxt(plain, delimiter=None if separator == " " else separator, comments=None, ndmin=2)
            if table.shape == (len(lines), width):
                return table
    rows = [split(line, separator) for line in lines]
    for k, row in enumerate(rows):
        count = len(row)
        if count == width:
            continue
        extra = _trimmed(row[width:])
        if count <= layout.numeric[-1] or width + len(extra) > most or any(map(is_number, extra)):
            raise InputError(
                f"{path}, line {at[k] + 1}: {lines[k][:60]!r} has {len(_trimmed(row))} cells where other lines have "
                f"{width}. Correct it, or put # before it if it holds no reading."
            )
        rows[k] = row[:width] + [""] * (width - count)
    cells = np.array(list(chain.from_iterable(rows)), object).reshape(-1, width)
    values = np.full(cells.shape, np.nan)
    values[:, layout.numeric] = notation.numbers(cells[:, layout.numeric].ravel().tolist(), mark).reshape(len(rows), -1)
    for k in layout.clocks:
        values[:, k] = list(map(notation.clock, cells[:, k]))
    return values


def _gap(lines: list[str], kept: _LineNumbers) -> int | None:
    """Return the number of the first empty line inside the table, unless all lines are spaced alike."""
    steps = np.diff(kept)
    for k in np.flatnonzero(steps > (steps.min() if len(steps) > 2 else 1)).tolist():
        for between in range(kept[k] + 1, kept[k + 1]):
            if not lines[between].strip(_FILLER):
                return between + 1
    return None
