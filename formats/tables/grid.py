"""Reads text in which the place of a number matters and any cell may be empty, as in a table of coefficients."""

import re
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.formats.tables import notation
from codedlight.formats.tables.table import Table
from codedlight.formats.tables.text import COMMENT, parsed, sample_of

_EMPTY = re.compile(r"|nan|#?n/?a|#nv|null|none|-+", re.IGNORECASE)
_JUDGED_CELLS = 32
_FEWEST_NUMBERED = 3


def read_grid(path: Path, decimal: str | None = None) -> Table:
    """Read a grid with NaN for each empty cell. Titles, remarks, and the labels of rows and columns are left out."""
    return parsed(path, decimal, _grid)


def _grid(path: Path, lines: list[str], mark: str | None) -> Table:
    filled = [k for k, line in enumerate(lines) if line.strip(" ") and not COMMENT.match(line)]
    sample = sample_of([lines[k] for k in filled])
    untitled = [line for line in sample if sum(map(str.isdigit, line)) > sum(map(str.isalpha, line))]
    separator = notation.separator_of(untitled or sample, mark)
    rows = {k: [cell.strip() for cell in notation.split(lines[k], separator)] for k in filled}
    with_numbers = [k for k in filled if _holds_numbers(rows[k])]
    if not with_numbers:
        raise InputError(f"{path} holds no table of numbers", "write plain numbers, a row of the table on each line")
    remarks = [k for k in filled if k > with_numbers[-1] and not all(map(_EMPTY.fullmatch, rows[k]))]
    kept = [k for k in filled if with_numbers[0] <= k < min(remarks, default=len(lines))]
    body = [rows[k] for k in kept]
    for above, row, k in zip(body, body[1:], kept[1:], strict=False):
        if len(row) > len(above):
            raise InputError(
                f"{path}, line {k + 1} has {len(row)} cells, and the line above it has {len(above)}. Write 0 for each "
                "cell that was not measured, or put # before a line that is not of the table."
            )
    width = len(body[0])
    cells = list(chain.from_iterable(row + [""] * (width - len(row)) for row in body))
    mark = mark or notation.mark_of([sample_of([cell for cell in cells if cell.strip("0")])])
    values = notation.numbers([cell or "nan" for cell in cells], mark).reshape(-1, width)
    top, left = _labels(values)

    def cell(index: tuple[int, ...]) -> tuple[str, str]:
        row, column = index[0] + top, index[1] + left
        return f"line {kept[row] + 1}, column {column + 1}", cells[row * width + column]

    table = Table(path, values[top:, left:], cell)
    for index in map(tuple, np.argwhere(np.isnan(table.values)).tolist()):
        if not _EMPTY.fullmatch(cell(index)[1]):
            raise table.fault(index, "is no number; correct it, or leave it empty if it was not measured.")
    return table


def _holds_numbers(row: list[str]) -> bool:
    written = [cell for cell in row if not _EMPTY.fullmatch(cell)][:_JUDGED_CELLS]
    return 2 * sum(map(notation.is_number, written)) > len(written)


def _labels(values: NDArray[np.float64]) -> tuple[int, int]:
    """Count the rows above the table and the columns to its left: those that are blank, and those that number it."""
    left = int(np.isfinite(values).any(0).argmax())
    top = int(_counts(values[0, left:]) or _counts(values[0, left + 1 :]))
    return top, left + int(_counts(values[top:, left]))


def _counts(values: NDArray[np.float64]) -> bool:
    values = values[: len(values) - int(np.isfinite(values[::-1]).argmax())] if len(values) else values
    return len(values) >= _FEWEST_NUMBERED and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
