"""Reads the export of a scope or a DAQ, which has many samples for each pattern."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras.spc.importing.logs import Log, read_log
from codedlight.config.import_options import ImportOptions
from codedlight.errors import InputError
from codedlight.formats.tables.arrays import WITH_VARIABLES, read_table
from codedlight.formats.tables.table import Table
from codedlight.patterns import PatternSet
from codedlight.traces import Cut, cut_by_count, cut_by_trigger


def read_trace(table: Table, patterns: PatternSet, options: ImportOptions) -> tuple[Log, Cut]:
    """Return a log with one reading for each pattern, and how it was cut from the trace."""
    expected = len(patterns) * (2 if options.pairs else 1) * options.repetitions
    trigger = None
    if options.trigger_column:
        trigger, table = _trigger(table, options.trigger_column, options)
    trace = read_log(table, options.model_copy(update={"pairs": False}))
    samples = trace.readings.reshape(len(trace.readings), -1)

    def place(sample: int) -> str:
        return table.cell((max(0, int(sample)), 0))[0].partition(", column")[0]

    if trigger is not None:
        cut = cut_by_trigger(samples, trigger, expected, options.pairs, place)
    else:
        assert options.samples_per_pattern is not None
        cut = cut_by_count(samples, options.samples_per_pattern, expected, options.pairs, not patterns.starts_coarse)
    if len(cut.starts) > expected:
        raise InputError(
            f"{table.path} holds {len(cut.starts)} patterns of {cut.period:g} samples, from {place(cut.starts[0])} to "
            f"{place(cut.starts[-1])}, and the set has {expected}. Check `pairs=`, the size and `repetitions=`, or "
            "delete the samples of a pattern that is not of the set."
        )
    stops_early = trigger is None or cut.starts[-1] + 2 * cut.period > len(samples)
    if options.pairs and stops_early:
        cut = cut.take(slice(len(cut.starts) // 2 * 2))
    times_s = None if trace.times_s is None else trace.times_s[cut.starts.clip(0)]
    readings = cut.readings[:, 0] if trace.readings.ndim == 1 else cut.readings
    return Log(readings, times_s, counted=True), cut


def _trigger(table: Table, name: str, options: ImportOptions) -> tuple[NDArray[np.float64], Table]:
    """Return the trigger, and the table without it. In a MAT or NPZ file it may be a variable of its own."""
    if table.path.suffix.lower() in WITH_VARIABLES and not name.isdecimal():
        trigger = read_table(table.path, name, hint="`trigger_column='NAME'`").floats(0)
        if len(trigger) != len(table.values):
            raise InputError(
                f"{name} in {table.path} has {len(trigger)} samples, and the signal has {len(table.values)}",
                "check `trigger_column=` and `variable=`",
            )
        return trigger, table
    column = table.find(name, "trigger_column")
    if table.values.shape[1] == 1 or column in [table.find(each, "columns") for each in options.columns or ()]:
        raise InputError(f"Column {table.label(column)} of {table.path} is the signal", "check `trigger_column=`")
    return table.floats(column), replace(table, words=table.words | {column})
