"""Numbers from a file, with enough of their origin to say where a bad one stands."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError


@dataclass(frozen=True, eq=False)
class Table:
    """The numbers of one file or variable.

    Attributes
    ----------
    path : Path
    values : ndarray, at least 2-D
        NaN where a cell holds no number.
    cell : callable
        Says where the value at an index stands in the file, and how it is written there.
    names : list of str
        The header, if there is one.
    words : set of int
        The columns that hold no numbers.
    clocks : set of int
        The columns that held times of day, and now hold the seconds since the first.
    gap : int, optional
        The first empty line between values, which may stand for a lost reading.
    blank : set of int
        The columns that are there but empty, and so may have held readings.
    """

    path: Path
    values: NDArray[Any]
    cell: Callable[[tuple[int, ...]], tuple[str, str]]
    names: Sequence[str] = ()
    words: set[int] = field(default_factory=set)
    clocks: set[int] = field(default_factory=set)
    gap: int | None = None
    blank: set[int] = field(default_factory=set)

    @classmethod
    def of_array(cls, path: Path, array: NDArray[Any]) -> Self:
        """Wrap an array without the axes of length 1. A vector becomes one column."""
        squeezed = array.squeeze()
        values = squeezed.reshape(-1, 1) if squeezed.ndim < 2 else squeezed

        def cell(index: tuple[int, ...]) -> tuple[str, str]:
            return f"index {list(index[: squeezed.ndim])} counted from 0", str(values[index])

        return cls(path, values, cell)

    def transposed(self) -> "Table":
        return Table(self.path, self.values.T, lambda index: self.cell(index[::-1]))

    def label(self, column: int) -> str:
        return f"{column + 1} ({self.names[column]})" if self.names and self.names[column] else str(column + 1)

    def find(self, wanted: str, option: str) -> int:
        """Return the column with a number from 1 or a name. Letter case, punctuation and the unit may differ."""
        wanted = wanted.strip()
        count = self.values.shape[1]
        if wanted.isdecimal() and 1 <= int(wanted) <= count:
            return int(wanted) - 1
        for names in (self.names, [re.split(r"[(\[]", name)[0] for name in self.names]):
            found = [column for column, name in enumerate(names) if plain(name) == plain(wanted)]
            if len(found) == 1:
                return found[0]
        raise InputError(
            f"`{option}={wanted!r}` names no single column of {self.path}",
            f"give a name or a number from: {self.labels(range(count))}",
        )

    def labels(self, columns: Sequence[int]) -> str:
        return ", ".join(map(self.label, columns[:12])) + (", ..." if len(columns) > 12 else "")

    def fault(self, index: tuple[int, ...], problem: str) -> InputError:
        """Make the error for one cell."""
        place, written = self.cell(index)
        shown = repr(written[:40]) if written else "an empty cell"
        return InputError(f"{self.path}, {place}: {shown} {problem}")

    def refuse_rows(self, wrong: NDArray[np.bool_], column: int, problem: str) -> None:
        """Raise the error for the first cell of `column` that is `wrong`, if any is."""
        if wrong.any():
            raise self.fault((int(wrong.argmax()), column), problem)

    def finite(self, columns: Sequence[int] | None = None) -> NDArray[Any]:
        """Return the values, or some columns of them, unless a cell holds no finite number."""
        values = self.values if columns is None else self.values[:, columns]
        bad = ~np.isfinite(values)
        if bad.any():
            row, column, *rest = map(int, np.unravel_index(bad.argmax(), bad.shape))
            others = f" ({bad.sum()} cells are like it)" if bad.sum() > 1 else ""
            raise self.fault(
                (row, column if columns is None else columns[column], *rest),
                f"is not a finite number{others}. NaN and missing readings cannot be imported: "
                "correct the value, or cut the file off before it.",
            )
        return values

    def floats(self, column: int) -> NDArray[np.float64]:
        return self.finite([column])[:, 0].astype(np.float64)

    def whole(self, column: int, what: str) -> NDArray[np.int64]:
        """Return a column that counts something."""
        values = self.floats(column)
        wrong = (values != np.round(values)) | (values < 0) | (values >= 2**31)
        self.refuse_rows(wrong, column, f"is no {what}; that must be a whole number, counted from 0 or 1.")
        return values.astype(np.int64)

    def refuse_gap(self) -> None:
        if self.gap is not None:
            raise InputError(
                f"{self.path}, line {self.gap}: an empty line between readings may stand for a lost one, which would "
                "shift all that follow. Delete the line, or fill in the reading."
            )


def plain(name: str) -> str:
    """Reduce a name to lower-case words: ``Time_ms``, ``timeMs`` and ``TIME [ms]`` all give ``time ms``.

    A sign at the end, or before the unit, stays as a word.
    """
    name = re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}\N{REPLACEMENT CHARACTER}]", "u", name)
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.strip())
    return " ".join(re.findall(r"[^\W_]+|[+-](?=\s*(?:[(\[]|$))", name.lower()))
