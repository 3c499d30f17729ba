"""Joins the readings of a single-pixel camera to their patterns, and stores both as a run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.patterns import ORDERS, BlockPatterns, HadamardPatterns, Patterns, StoredPatterns
from codedlight.pipeline.importing import meaning
from codedlight.pipeline.importing.arrays import read_table
from codedlight.pipeline.importing.blocks import read_blocks
from codedlight.pipeline.importing.logs import Log, read_log, upright
from codedlight.pipeline.importing.matrices import could_be_matrix, read_weights
from codedlight.pipeline.importing.options import Options
from codedlight.pipeline.importing.table import Table
from codedlight.pipeline.runs import Header, Run, write_run


def import_readings(path: Path, output: Path, options: Options) -> Run:
    """Import readings that were taken with a named pattern set or a stored matrix."""
    patterns: Patterns = _named_set(options) if options.patterns else StoredPatterns(read_weights(options))
    size = patterns.shape
    table = read_table(path, options.variable, options.decimal, lambda shape: not could_be_matrix(shape, size))
    if options.block and isinstance(patterns, StoredPatterns):
        readings, positions = read_blocks(table, options, options.block)
        log, patterns = Log(readings, counted=True), BlockPatterns(patterns.weights, positions)
    else:
        table = upright(table, options)
        log = read_log(table, options)

    shown = _pattern_numbers(table, log, len(patterns), options)
    used, first_seen, index = np.unique(shown, return_index=True, return_inverse=True)
    if options.patterns and not options.order:
        # No order was named, so the recording's own is the logical one. As in every set, the all-on pattern leads.
        recorded = np.lexsort((first_seen, used != 0))
        used, index = used[recorded], np.argsort(recorded)[index]
    patterns, kind = _with_meaning(patterns.take(used), log.readings, index, options, path)

    signs = np.tile(np.array([1, -1 if options.pairs else 1], np.int8), len(shown))[: len(shown)]
    columns = {
        "readings": log.readings,
        "pattern": index.astype(np.int32),
        "sign": signs if log.signs is None else log.signs,
        "channel": np.zeros(len(shown), np.int16),
    }
    if log.times_s is not None:
        columns["times_s"] = log.times_s
    settings = {"meaning": kind, "passes": 1, "view": options.view.model_dump(mode="json")}
    header = Header(camera="spc", source=path.name, patterns=patterns, settings=settings, sample=options.sample)
    return write_run(output, header, [columns], options.overwrite)


def _named_set(options: Options) -> HadamardPatterns:
    if options.size is None:
        raise InputError("--patterns needs the size of the image; give it as rows x columns, such as --size 64x64.")
    if options.patterns == "walsh" and options.order is None:
        raise InputError(f"Say in which order the patterns were shown, with --order {'|'.join(ORDERS)}.")
    if options.seed is not None and options.order != "scrambled":
        raise InputError("--seed belongs to --order scrambled; add that, or leave out the seed.")
    return HadamardPatterns.make(options.size, None, options.order or "natural", options.seed or 0)


def _pattern_numbers(table: Table, log: Log, available: int, options: Options) -> NDArray[np.int64]:
    """Return the place in the whole set of the pattern behind each reading."""
    count, each = len(log.readings), 2 if options.pairs else 1
    if not log.counted and count != each * available:
        table.refuse_gap()
    if count % each:
        raise InputError(
            f"{table.path} has {count} readings, an odd number, and --pairs needs two for each pattern. "
            "Look for a lost or an extra reading; if the recording stopped inside a pair, delete the last."
        )
    if log.pattern_column is not None:
        return _named_patterns(table, log.pattern_column, count, available, options)
    if options.count_from is not None:
        raise InputError(f"--count-from applies to a pattern column, and {table.path} has none; add --pattern-column.")
    if count > each * available:
        advice = "Pass --pairs if each pattern was followed by its complement, or check" if each == 1 else "Check"
        raise InputError(
            f"{table.path} has {count} readings, more than the {each * available} that {available} patterns "
            f"give{' in pairs' * options.pairs}. {advice} {'--size' if options.patterns else '--matrix'}."
        )
    return np.arange(count) // each


def _named_patterns(table: Table, column: int, count: int, available: int, options: Options) -> NDArray[np.int64]:
    numbers = table.whole(column, "pattern number")
    if options.pairs and len(numbers) == count:
        for pair in np.flatnonzero(numbers[::2] != numbers[1::2])[:1].tolist():
            raise table.fault(
                (2 * pair + 1, column),
                f"follows pattern {numbers[2 * pair]}. With --pairs, a pattern and its complement stand on adjacent "
                "lines and have one number; look for a lost line.",
            )
    first = options.count_from
    if first is None and 0 < numbers.min() <= numbers.max() < available:
        raise table.fault(
            (int(numbers.argmin()), column),
            "is the lowest pattern number, so they may be counted from 0 or from 1; pass --count-from 0 or 1.",
        )
    start = min(1, int(numbers.min())) if first is None else first
    for row in np.flatnonzero((numbers < start) | (numbers >= start + available))[:1].tolist():
        raise table.fault(
            (row, column),
            f"is not among the patterns, which run from {start} to {start + available - 1}; "
            f"check the value, --count-from and {'--size' if options.patterns else '--matrix'}.",
        )
    return np.repeat(numbers - start, count // len(numbers))


def _with_meaning(
    patterns: Patterns, readings: NDArray[Any], index: NDArray[np.intp], options: Options, path: Path
) -> tuple[Patterns, str]:
    """Say what a reading is. The light behind stored masks is the sum weighted by 0 and 1."""
    if options.pairs:
        return patterns, "pairs"
    if isinstance(patterns, HadamardPatterns):
        if options.meaning is None:
            meaning.refuse_pairs(readings, path)
        return patterns, options.meaning or meaning.meaning_of(readings[patterns.rows[0, index] != 0], path)
    weights = patterns.weights
    signed = weights.min() < 0
    if options.meaning is None and not signed and not np.ptp(weights[:2].sum(0, dtype=np.float64)):
        return patterns, "values"  # the matrix lists the complements itself
    if options.meaning is None:
        meaning.refuse_pairs(readings, path)
    if signed and (np.abs(weights) == weights.max()).all():
        balanced = weights.min((1, 2))[index] < 0
        if (options.meaning or meaning.meaning_of(readings[balanced], path)) == "masks":
            return replace(patterns, weights=(weights > 0).astype(np.int8)), "values"
    elif signed and options.meaning == "masks":
        raise InputError("--meaning masks needs a matrix of +1 and -1, or of masks; leave it out for other weights.")
    return patterns, "values"
