"""Finds the readings, the times and the pattern numbers among the columns of a log."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.config.import_options import ImportOptions
from codedlight.errors import InputError
from codedlight.formats.tables import times
from codedlight.formats.tables.table import Table, plain

_TIME = re.compile(r"^(t|ms|us|x axis second)\b|\b(time|times|timestamp|elapsed|seconds|millis|micros)\b")
_DATE = re.compile(r"^(date|datetime)$")
_SETTING = re.compile(r"\b(exposure|dwell|integration|settle|settling)\b")
_PATTERN = re.compile(r"^(pattern|mask|hadamard|walsh)( ?(row|index|idx|id|number|num|no|nr))?$")
_COUNTER = re.compile(r"^(n|i|k|no|nr|row|line|step|frame|pair)$|\b(index|idx|counter|number)$")
_SIGN = re.compile(r"^(sign|polarity)$")
COMPLEMENT = re.compile(r"\b(neg|negative|minus|complement|inverse|inverted|inv)\b|-")
_PATTERN_HALF = re.compile(r"\b(pos|positive|plus)\b|\+")
_CHANNEL = re.compile(r"^(r|g|b|red|green|blue)\b|^(ch|channel) ?\d")
_EVIDENT_ROWS = 12


@dataclass(frozen=True, eq=False)
class Log:
    """One entry for each reading, in the order of the recording, with the halves of a pair adjacent.

    Attributes
    ----------
    readings : ndarray, shape (count,) or (count, channels)
    times_s, signs : ndarray, optional
        Where the log has them.
    pattern_column : int, optional
    counted : bool
        Whether a column proves that no line was lost.
    blank : int, optional
        An empty column beside the only one of readings, in which the complements may have stood.
    """

    readings: NDArray[Any]
    times_s: NDArray[np.float64] | None = None
    signs: NDArray[np.int8] | None = None
    pattern_column: int | None = None
    counted: bool = False
    blank: int | None = None


def upright(table: Table, options: ImportOptions) -> Table:
    """Turn a table whose readings run along its rows."""
    if table.values.ndim > 2:
        return table
    rows, columns = table.values.shape
    wide = rows <= 2 * (options.channels or 2) and columns > max(rows, 2 * (options.channels or 1))
    named = options.columns or options.pattern_column or options.time_column or table.names
    one_long_row = rows == 1 and columns > 8
    return table.transposed() if wide and (one_long_row or not named) else table


class _Columns:
    """Gives each column its role: from the options, else from its name, else from how its values run.

    `pattern`, `time`, `sign` and `counter` are each one column or None. `readings` lists the columns of readings.
    """

    def __init__(self, table: Table, options: ImportOptions) -> None:
        self._table = table
        self.names = [plain(name) for name in table.names] or [""] * table.values.shape[1]
        self._chosen = [table.find(name, "columns") for name in options.columns or ()]
        if len(set(self._chosen)) < len(self._chosen):
            raise InputError("`columns=` names one column twice", "name each once")
        self._free = [k for k in range(len(self.names)) if k not in table.words and k not in self._chosen]

        self.pattern = self._claim(self.named(_PATTERN), options.pattern_column, "pattern_column")
        self.time = self._claim_time(options.time_column)
        self.sign = self._claim(self.named(_SIGN)) if options.pairs else None
        rising = self._rising()
        counters = self.named(_COUNTER)
        self.counter = self._claim([k for k in self._free if _counts(table.values[:, k], k in rising or k in counters)])
        if self.time is None:
            self.time = self._claim([k for k in rising if not self.names[k]])
        self.readings = self._chosen or [k for k in self._free if k not in table.clocks]

    def named(self, role: re.Pattern[str]) -> list[int]:
        return [k for k, name in enumerate(self.names) if role.search(name) and not _SETTING.search(name)]

    def _claim(self, candidates: list[int], given: str | None = None, option: str = "") -> int | None:
        """Take the column `given` to an option, or else the first free candidate. One is left for the readings."""
        if given:
            column = self._table.find(given, option)
            if column in self._chosen:
                label = self._table.label(column)
                raise InputError(f"`{option}=` and `columns=` both name column {label}", "change one")
        else:
            free = [k for k in candidates if k in self._free]
            if not free or (len(self._free) == 1 and not self._chosen):
                return None
            column = free[0]
        self._free = [k for k in self._free if k != column]
        return column

    def _claim_time(self, given: str | None) -> int | None:
        """Dates, and times such as ``12 ms``, are no readings even if another column gives the time."""
        table = self._table
        dates = self.named(_DATE)
        words = [k for k in sorted(table.words) if not _SETTING.search(self.names[k])]
        with_units = [k for k in words if times.has_units(table, k)]
        self._free += with_units
        time = self._claim(sorted(table.clocks) + self.named(_TIME) + dates + with_units, given, "time_column")
        self._free = [k for k in self._free if k not in with_units + dates]
        return time

    def _rising(self) -> list[int]:
        """The free columns whose values rise, unless that would leave none for the readings."""
        if len(self._free) > 64:
            return []
        rising = [k for k in self._free if _rises(self._table.values[:, k])]
        return rising if self._chosen or len(rising) < len(self._free) else []


def read_log(table: Table, options: ImportOptions) -> Log:
    if table.values.ndim > 2:
        return Log(_paired_channels(table, options))
    columns = _Columns(table, options)
    if columns.counter is not None and columns.pattern is None:
        _check_counter(table, columns.counter)
    per_line = _readings_per_line(table, columns, options)
    halves = table.finite(columns.readings).reshape(len(table.values), -1, per_line).swapaxes(1, 2)
    readings = halves.reshape(-1, halves.shape[2])
    return Log(
        readings=readings[:, 0] if readings.shape[1] == 1 else readings,
        signs=_signs(table, columns, per_line, options),
        times_s=_times(table, columns, per_line, options),
        pattern_column=columns.pattern,
        counted=columns.counter is not None or columns.pattern is not None,
        blank=_blank_neighbour(table, columns, options),
    )


def _times(table: Table, columns: _Columns, per_line: int, options: ImportOptions) -> NDArray[np.float64] | None:
    if columns.time is not None:
        name = columns.names[columns.time]
        return times.seconds(table, columns.time, name, options.time_unit, options.decimal).repeat(per_line)
    if options.time_unit:
        raise InputError(f"`time_unit=` applies to a time column, and {table.path} has none", "add `time_column=`")
    return None


def _blank_neighbour(table: Table, columns: _Columns, options: ImportOptions) -> int | None:
    explained = options.columns or columns.pattern is not None or columns.sign is not None
    if explained or not options.pairs or len(columns.readings) != 1:
        return None
    column = columns.readings[0]
    return min(table.blank & {column - 1, column + 1}, default=None)


def _rises(values: NDArray[Any]) -> bool:
    steps = np.diff(values[np.isfinite(values)].astype(np.float64))
    return len(steps) >= _EVIDENT_ROWS and bool((steps >= 0).mean() > 0.9 and (steps > 0).mean() > 0.4)


def _counts(values: NDArray[Any], likely: bool) -> bool:
    """Say whether a column goes up in ones. One that is `likely` to count may do so on every other line, for pairs."""
    steps = np.diff(values[np.isfinite(values)].astype(np.float64))
    from_the_start = len(steps) >= 2 and values[0] in (0, 1) and bool((steps == 1).all())
    return from_the_start or (likely and len(steps) > 0 and np.isin(steps, (0, 1)).mean() > 0.8)


def _check_counter(table: Table, column: int) -> None:
    values = table.floats(column)
    lines = 2 if len(values) > 1 and values[0] == values[1] else 1
    expected = values[0] + np.arange(len(values)) // lines
    wrong = values != expected
    if wrong.any():
        row = int(wrong.argmax())
        raise table.fault(
            (row, column),
            f"breaks the count, which should be at {expected[row]:.0f}: a line was lost, repeated or moved. "
            f"Mend the file or, if these are the patterns' numbers, pass `pattern_column={column + 1}`.",
        )


def _readings_per_line(table: Table, columns: _Columns, options: ImportOptions) -> int:
    """Return 2 if the halves of a pair stand side by side, else 1. Refuse columns that the options do not explain."""
    chosen = columns.readings
    names = columns.names
    count = len(chosen)
    channels = options.channels or 1
    if not options.columns and count == 1 and chosen[0] in columns.named(_TIME) and names[chosen[0]] != "t":
        raise InputError(
            f"Column {table.label(chosen[0])} of {table.path} is named as a time, and no other has readings. "
            f"Restore them or, if these are the readings, pass `columns={chosen[0] + 1}`."
        )
    halves = [k for k in chosen if _PATTERN_HALF.search(names[k]) or COMPLEMENT.search(names[k])]
    if options.pairs and count == channels and halves and not options.columns:
        raise InputError(
            f"Column {table.label(halves[0])} of {table.path} is named as one half of a pair, and the other half has "
            f"no numbers. Restore it or, if the halves take turns in one column, pass `columns={halves[0] + 1}`."
        )
    if count == channels or (options.pairs and count == 2 * channels):
        return count // channels
    colours = count == 3 and all(not names[k] or _CHANNEL.search(names[k]) for k in chosen)
    if not options.pairs and not options.channels and (colours or (options.columns and count > 2)):
        return 1
    noun = "column" if count == 1 else "columns"
    found = f"{table.path} has {count} {noun} of readings: {table.labels(chosen)}."
    if options.channels:
        wanted = f"{channels}, or {2 * channels} with each pair side by side" if options.pairs else channels
        raise InputError(f"{found} `channels={channels}` needs {wanted}", "change it, or choose with `columns=`")
    pair = "`pairs=True` if they are a pattern and its complement, " if count == 2 and not options.is_trace else ""
    channels = count // 2 if options.pairs and count % 2 == 0 else count
    trigger = "" if options.trigger_column else " If one is a trigger, name it with `trigger_column=`."
    numbers = "" if columns.pattern is not None else " If one numbers the patterns, name it with `pattern_column=`."
    raise InputError(
        f"{found} Pass {pair}`channels={channels}` if they are channels, or `columns=` to choose.{numbers}{trigger}"
    )


def _paired_channels(table: Table, options: ImportOptions) -> NDArray[Any]:
    shape = table.values.shape
    if not options.pairs or shape[1:] != (2, options.channels):
        raise InputError(
            f"{table.path} has the shape {shape}. Readings are (count,) or (count, channels), "
            "or (count, 2, channels) with `pairs=True` and `channels=`."
        )
    return table.finite().reshape(-1, shape[2])


def _signs(table: Table, columns: _Columns, per_line: int, options: ImportOptions) -> NDArray[np.int8] | None:
    """Return +1 for each pattern and -1 for each complement, if the header or a column says which is which."""
    if per_line == 2:
        first, second = (COMPLEMENT.search(columns.names[k]) for k in columns.readings[:2])
        if first and not second and not options.columns:
            return np.tile(np.array([-1, 1], np.int8), len(table.values))
        return None
    if columns.sign is None:
        return None
    signs = np.where(table.floats(columns.sign) > 0, np.int8(1), np.int8(-1))
    repeated = signs[:-1:2] == signs[1::2]
    if repeated.any():
        row = 2 * int(repeated.argmax()) + 1
        raise table.fault((row, columns.sign), "repeats the sign above it; put the halves of a pair on adjacent lines.")
    return signs
