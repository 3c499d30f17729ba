"""Joins the readings of a single-pixel camera to their patterns, and stores both as a run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.patterns import (
    ORDERS,
    BlockPatterns,
    FourierPatterns,
    HadamardPatterns,
    NearHadamardPatterns,
    Patterns,
    RasterPatterns,
    StoredPatterns,
    hadamard_patterns,
)
from codedlight.pipeline.importing import meaning
from codedlight.pipeline.importing.arrays import read_table
from codedlight.pipeline.importing.blocks import read_blocks
from codedlight.pipeline.importing.logs import Log, read_log, upright
from codedlight.pipeline.importing.matrices import could_be_matrix, read_weights
from codedlight.pipeline.importing.options import Options, flag
from codedlight.pipeline.importing.spectra import wavelengths_of
from codedlight.pipeline.importing.table import Table
from codedlight.pipeline.patterned.pattern_choice import OTHER_BASES
from codedlight.pipeline.storage.journal import Arrays
from codedlight.pipeline.storage.runs import Header, Run, write_run

_LINE_SHORT = (
    "The readings are one pattern short of the matrix, and were taken to lack the last. If the log has lost its first "
    "line or another instead, the image is wrong; restore that line, or delete its pattern from the matrix."
)
_PADDED = (
    "The log has one pattern for each pixel. They were taken as the start of a {} x {} set, cropped to the image, "
    "which leaves some detail unmeasured. If codedlight made the patterns, import them with --patterns near-hadamard."
)


def import_readings(path: Path, output: Path, options: Options) -> Run:
    """Import readings that were taken with a named pattern set or a stored matrix."""
    patterns: Patterns = _named_set(options) if options.patterns else StoredPatterns(read_weights(options))
    size = patterns.shape
    table = read_table(path, options.variable, options.decimal, lambda shape: not could_be_matrix(shape, size))
    if wavelengths := wavelengths_of(table, options):
        options = options.model_copy(update={"channels": len(wavelengths)})
    if options.block and isinstance(patterns, StoredPatterns):
        readings, positions = read_blocks(table, options, options.block)
        log, patterns = Log(readings, counted=True), BlockPatterns(patterns.weights, positions)
    else:
        table = upright(table, options)
        log = read_log(table, options)

    shown = _pattern_numbers(table, log, len(patterns), options)
    short = options.matrix and log.pattern_column is None and shown.max() == len(patterns) - 2
    if isinstance(patterns, HadamardPatterns) and not options.order:
        used, index = in_recorded_order(shown)
    else:
        used, index = np.unique(shown, return_inverse=True)
    patterns, kind = _with_meaning(patterns.take(used), log.readings, index, options, path)

    signs = np.resize([1, -1 if options.pairs else 1], len(shown)) if log.signs is None else log.signs
    columns = {"readings": log.readings, "pattern": index, "sign": signs}
    if log.times_s is not None:
        columns["times_s"] = log.times_s
    if options.repetitions > 1:
        columns["repetition"] = np.arange(options.repetitions, dtype=np.int32).repeat(len(shown) // options.repetitions)
    settings: dict[str, Any] = {"meaning": kind} | ({"wavelengths_nm": wavelengths} if wavelengths else {})
    if short:
        settings["notes"] = [_LINE_SHORT]
    elif isinstance(patterns, HadamardPatterns) and len(patterns) == patterns.pixels < np.prod(patterns.grid):
        settings["notes"] = [_PADDED.format(*patterns.grid)]
    return store(output, path, patterns, columns, settings, options)


def in_recorded_order(shown: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Return the patterns as they first occur, the all-on one leading as in every set, and each reading's place."""
    used, first_seen, index = np.unique(shown, return_index=True, return_inverse=True)
    recorded = np.lexsort((first_seen, used != 0))
    return used[recorded], np.argsort(recorded)[index]


def store(
    output: Path, source: Path, patterns: Patterns, columns: Arrays, settings: dict[str, Any], options: Options
) -> Run:
    """Write the run of one pass of colour, from the columns `readings`, `pattern` and `sign` and any others."""
    columns = columns | {
        "pattern": columns["pattern"].astype(np.int32),
        "sign": columns["sign"].astype(np.int8),
        "channel": np.zeros(len(columns["sign"]), np.int16),
    }
    settings = settings | {"passes": 1, "view": options.view.model_dump(mode="json")}
    if "repetition" in columns:
        settings["repetitions"] = int(columns["repetition"][-1]) + 1
    header = Header(camera="spc", source=source.name, patterns=patterns, settings=settings, sample=options.sample)
    return write_run(output, header, [columns], options.overwrite)


def _named_set(options: Options) -> Patterns:
    if options.size is None:
        raise InputError("--patterns needs the size of the image; give it as rows x columns, such as --size 64x64.")
    if options.patterns in OTHER_BASES:
        foreign = {"order", "seed", *(("pairs", "meaning") if options.patterns == "raster" else ())}
        for name in options.model_dump(exclude_defaults=True, include=foreign):
            raise InputError(f"{flag(name)} does not apply to --patterns {options.patterns}; leave it out.")
        return OTHER_BASES[options.patterns].make(options.size)
    if options.patterns != "hadamard" and options.order is None:
        raise InputError(f"Say in which order the patterns were shown, with --order {'|'.join(ORDERS)}.")
    if options.seed is not None and options.order != "scrambled":
        raise InputError("--seed belongs to --order scrambled; add that, or leave out the seed.")
    make = hadamard_patterns if options.patterns == "near-hadamard" else HadamardPatterns.make
    return make(options.size, None, options.order or "natural", options.seed or 0)


def _pattern_numbers(table: Table, log: Log, available: int, options: Options) -> NDArray[np.int64]:
    """Return the place in the whole set of the pattern behind each reading."""
    count, each = len(log.readings), 2 if options.pairs else 1
    passes = options.repetitions
    if not log.counted and count != each * available * passes:
        table.refuse_gap()
    if log.blank is not None and count != each * available * passes:
        raise InputError(
            f"Column {log.blank + 1} of {table.path} is empty on every line, and the complements may have stood there. "
            f"Restore them or, if the halves of a pair take turns in one column, name it with --columns."
        )
    if passes > 1 and count % (each * passes):
        raise InputError(
            f"{table.path} has {count} readings, which do not make {passes} equal repetitions"
            f"{' of whole pairs' * options.pairs}; check --repetitions, or cut off the last if it is unfinished."
        )
    if count % each:
        raise InputError(
            f"{table.path} has {count} readings, an odd number, and --pairs needs two for each pattern. "
            "Look for a lost or an extra reading; only if the recording stopped inside a pair, delete the last."
        )
    if log.pattern_column is not None:
        return _named_patterns(table, log.pattern_column, count, available, options)
    if options.count_from is not None:
        raise InputError(f"--count-from applies to a pattern column, and {table.path} has none; add --pattern-column.")
    if count > each * available * passes:
        advice = "Pass --pairs if each pattern was followed by its complement, or check" if each == 1 else "Check"
        raise InputError(
            f"{table.path} has {count} readings, more than the {each * available * passes} that {available} patterns "
            f"give{' in pairs' * options.pairs}. {advice} {'--size' if options.patterns else '--matrix'}"
            " and --repetitions."
        )
    return np.arange(count) % (count // passes) // each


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
    if isinstance(patterns, RasterPatterns):
        return patterns, "values"
    if isinstance(patterns, HadamardPatterns | NearHadamardPatterns | FourierPatterns):
        if options.meaning is None:
            meaning.refuse_pairs(readings, path)
        varies = (np.abs(patterns.waves).sum(1) if isinstance(patterns, FourierPatterns) else patterns.rows[0]) != 0
        return patterns, options.meaning or meaning.meaning_of(readings[varies[index]], path)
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
