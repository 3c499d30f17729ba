"""Joins the readings of a single-pixel camera to their patterns."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras import ImportedRun
from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.cameras.spc.importing import meaning
from codedlight.cameras.spc.importing.blocks import read_blocks
from codedlight.cameras.spc.importing.logs import Log, read_log, upright
from codedlight.cameras.spc.importing.matrices import could_be_matrix, matrix_findings, read_weights
from codedlight.cameras.spc.importing.pictures import are_pictures
from codedlight.cameras.spc.importing.spectra import wavelengths_of
from codedlight.cameras.spc.importing.trace import read_trace
from codedlight.config.import_options import ImportOptions
from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.formats import Header
from codedlight.formats.tables.arrays import read_table
from codedlight.formats.tables.table import Table
from codedlight.patterns import (
    ORDERS,
    BlockPatterns,
    FourierPatterns,
    HadamardPatterns,
    PatternSet,
    RasterPatterns,
    StoredPatterns,
    WalshPatterns,
    hadamard_patterns,
)
from codedlight.patterns.registry import pattern_class
from codedlight.readings import ChannelAxis, Meaning, ReadingTable

_LINE_SHORT = Finding(
    "one-pattern-short",
    "doubtful",
    "The readings are one pattern short of the matrix, and were taken to lack the last. If the log has lost its first "
    "line or another instead, the image is wrong.",
    "Restore that line, or delete its pattern from the matrix.",
)


def read_recording(path: Path, options: ImportOptions) -> ImportedRun:
    """Read readings that were taken with a named pattern set or a stored matrix."""
    patterns = _named_set(options) if options.patterns else StoredPatterns(read_weights(options))
    size = patterns.shape
    table = read_table(path, options.variable, options.decimal, lambda shape: not could_be_matrix(shape, size))
    wavelengths = wavelengths_of(table, options)
    if wavelengths:
        options = options.model_copy(update={"channels": len(wavelengths)})
    cut = None
    if options.block and isinstance(patterns, StoredPatterns):
        readings, positions = read_blocks(table, options, options.block)
        log = Log(readings, counted=True)
        patterns = BlockPatterns(patterns.weights, positions)
    elif options.is_trace:
        table = upright(table, options)
        log, cut = read_trace(table, patterns, options)
    else:
        table = upright(table, options)
        log = read_log(table, options)

    shown = _pattern_numbers(table, log, len(patterns), options)
    short = options.matrix and log.pattern_column is None and shown.max() == len(patterns) - 2
    if isinstance(patterns, HadamardPatterns) and not options.order:
        used, index = in_recorded_order(shown)
    else:
        used, index = np.unique(shown, return_inverse=True)
    patterns, meant = _with_meaning(patterns.take(used), log.readings, index, options, path)

    usual_signs = [1, -1] if options.pairs else [1]
    signs = np.resize(usual_signs, len(shown)) if log.signs is None else log.signs
    recorded = one_colour(log.readings, index, signs, len(shown) // options.repetitions)
    if log.times_s is not None:
        recorded = replace(recorded, times_s=log.times_s)
    one_reading = log.readings.shape[1 : -1 if options.block else None]
    metadata = PatternedMetadata(meaning=meant, passes=1)
    findings = (_LINE_SHORT,) if short else _padding_findings(patterns)
    if isinstance(patterns, StoredPatterns | BlockPatterns):
        findings += matrix_findings(patterns.weights, recorded, options)
    if cut:
        cutting = {"samples_per_pattern": cut.period, "averaged_samples": [cut.settled.start, cut.settled.stop]}
        metadata = metadata.model_copy(update=cutting)
        findings = cut.findings + findings
    header = Header(
        camera="spc",
        metadata=metadata,
        patterns=patterns,
        channels=ChannelAxis("spectral", wavelengths) if wavelengths else ChannelAxis.presumed(math.prod(one_reading)),
        findings=findings,
    )
    return ImportedRun(header, [recorded])


def _padding_findings(patterns: PatternSet) -> tuple[Finding, ...]:
    if not (isinstance(patterns, HadamardPatterns) and len(patterns) == patterns.pixels < math.prod(patterns.grid)):
        return ()
    seen = (
        f"The log has one pattern for each pixel. They were taken as the start of a {patterns.grid[0]} x "
        f"{patterns.grid[1]} set, cropped to the image, which leaves some detail unmeasured."
    )
    remedy = "If codedlight made the patterns, import them with `patterns='near-hadamard'`."
    return (Finding("padded-patterns", "doubtful", seen, remedy),)


def in_recorded_order(shown: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Return the patterns in the order in which they first occur, and the place of each reading among them.

    The all-on pattern comes first, as it does in every set.
    """
    used, first_seen, index = np.unique(shown, return_index=True, return_inverse=True)
    recorded = np.lexsort((first_seen, used != 0))
    return used[recorded], np.argsort(recorded)[index]


def one_colour(readings: NDArray[Any], pattern: NDArray[Any], sign: NDArray[Any], period: int) -> ReadingTable:
    """Return the table of a recording that goes through its patterns once in every `period` readings."""
    table = ReadingTable(readings, pattern.astype(np.int32), sign.astype(np.int8), np.zeros(len(sign), np.int16))
    if len(table) <= period:
        return table
    return replace(table, repetition=(np.arange(len(table)) // period).astype(np.int32))


def _named_set(options: ImportOptions) -> PatternSet:
    if options.size is None:
        raise InputError("`patterns=` needs the size of the image", "give it as rows x columns, such as `size='64x64'`")
    if options.patterns in ("fourier", "raster"):
        foreign = {"order", "seed", "pairs", "meaning"} if options.patterns == "raster" else {"order", "seed"}
        given = list(options.model_dump(exclude_defaults=True, include=foreign))
        if given:
            raise InputError(f"`{given[0]}=` does not apply to `patterns={options.patterns!r}`", "leave it out")
        return pattern_class(options.patterns).make(options.size)
    if options.patterns != "hadamard" and options.order is None:
        raise InputError(f"Say in which order the patterns were shown, with `order=` as one of {', '.join(ORDERS)}.")
    if options.seed is not None and options.order != "scrambled":
        raise InputError("`seed=` belongs to `order='scrambled'`", "add that, or leave out the seed")
    make = hadamard_patterns if options.patterns == "near-hadamard" else HadamardPatterns.make
    return make(options.size, None, options.order or "natural", options.seed or 0)


def _pattern_numbers(table: Table, log: Log, available: int, options: ImportOptions) -> NDArray[np.int64]:
    """Return the place in the whole set of the pattern behind each reading."""
    count = len(log.readings)
    each = 2 if options.pairs else 1
    passes = options.repetitions
    complete = each * available * passes
    if not log.counted and count != complete:
        table.refuse_gap()
    if log.blank is not None and count != complete:
        raise InputError(
            f"Column {log.blank + 1} of {table.path} is empty on every line, and the complements may have stood there. "
            f"Restore them or, if the halves of a pair take turns in one column, name it with `columns=`."
        )
    if passes > 1 and count % (each * passes):
        of_pairs = " of whole pairs" if options.pairs else ""
        raise InputError(
            f"{table.path} has {count} readings, which do not make {passes} equal repetitions{of_pairs}",
            "check `repetitions=`, or cut off the last if it is unfinished",
        )
    if count % each:
        raise InputError(
            f"{table.path} has {count} readings, an odd number, and `pairs=True` needs two for each pattern. "
            "Look for a lost or an extra reading; only if the recording stopped inside a pair, delete the last."
        )
    if log.pattern_column is not None:
        return _named_patterns(table, log.pattern_column, count, available, options)
    if options.count_from is not None:
        raise InputError(
            f"`count_from=` applies to a pattern column, and {table.path} has none", "add `pattern_column=`"
        )
    if count > complete:
        found = f"{table.path} has {count} readings, more than the {complete} that {available} patterns give"
        to_check = f"{_size_option(options)} and `repetitions=`"
        if count >= 4 * complete:
            to_check += ". If each pattern has many samples, pass `trigger_column=` or `samples_per_pattern=`"
        if options.pairs:
            raise InputError(f"{found} in pairs. Check {to_check}.")
        raise InputError(
            f"{found}. Pass `pairs=True` if each pattern was followed by its complement, or check {to_check}."
        )
    return np.arange(count) % (count // passes) // each


def _size_option(options: ImportOptions) -> str:
    """Name the option that sets how many patterns there are."""
    return "`size=`" if options.patterns else "`matrix=`"


def _named_patterns(table: Table, column: int, count: int, available: int, options: ImportOptions) -> NDArray[np.int64]:
    numbers = table.whole(column, "pattern number")
    if options.pairs and len(numbers) == count:
        unequal = numbers[::2] != numbers[1::2]
        if unequal.any():
            row = 2 * int(unequal.argmax()) + 1
            raise table.fault(
                (row, column),
                f"follows pattern {numbers[row - 1]}. With `pairs=True`, a pattern and its complement stand on "
                "adjacent lines and have one number; look for a lost line.",
            )
    first = options.count_from
    if first is None and 0 < numbers.min() <= numbers.max() < available:
        raise table.fault(
            (int(numbers.argmin()), column),
            "is the lowest pattern number, so they may be counted from 0 or from 1; "
            "pass `count_from=0` or `count_from=1`.",
        )
    start = min(1, int(numbers.min())) if first is None else first
    table.refuse_rows(
        (numbers < start) | (numbers >= start + available),
        column,
        f"is not among the patterns, which run from {start} to {start + available - 1}; "
        f"check the value, `count_from=` and {_size_option(options)}.",
    )
    return np.repeat(numbers - start, count // len(numbers))


def _with_meaning(
    patterns: PatternSet, readings: NDArray[Any], index: NDArray[np.intp], options: ImportOptions, path: Path
) -> tuple[PatternSet, Meaning]:
    """Say what a reading is. The light behind stored masks is the sum weighted by 0 and 1."""
    if options.pairs:
        return patterns, "pairs"
    if isinstance(patterns, RasterPatterns):
        return patterns, "values"
    if isinstance(patterns, WalshPatterns | FourierPatterns):
        if options.meaning is None:
            meaning.refuse_pairs(readings, path)
        varies = (np.abs(patterns.waves).sum(1) if isinstance(patterns, FourierPatterns) else patterns.rows[0]) != 0
        return patterns, options.meaning or meaning.meaning_of(readings[varies[index]], path)
    assert isinstance(patterns, StoredPatterns | BlockPatterns)
    weights = patterns.weights
    signed = weights.min() < 0
    if _stand_for_signs(weights, readings, index, options):
        return replace(patterns, weights=2 * weights.astype(np.int8) - 1), "values"
    if options.meaning is None:
        if not signed and not np.ptp(weights[:2].sum(0, dtype=np.float64)):
            return patterns, "values"  # the matrix lists the complements itself
        meaning.refuse_pairs(readings, path)
    if signed and (np.abs(weights) == weights.max()).all():
        balanced = weights.min((1, 2))[index] < 0
        if (options.meaning or meaning.meaning_of(readings[balanced], path)) == "masks":
            return replace(patterns, weights=(weights > 0).astype(np.int8)), "values"
    elif signed and options.meaning == "masks":
        raise InputError("`meaning='masks'` needs a matrix of +1 and -1, or of masks", "leave it out for other weights")
    return patterns, "values"


def _stand_for_signs(
    weights: NDArray[Any], readings: NDArray[Any], index: NDArray[np.intp], options: ImportOptions
) -> bool:
    """A picture cannot hold -1. Its black stands for that if the readings scatter about zero, as light cannot."""
    from_pictures = options.matrix is not None and are_pictures(options.matrix)
    if not from_pictures or options.meaning == "masks" or weights.dtype != np.uint8 or weights.max() != 1:
        return False
    lit = weights.mean((1, 2))[index]
    return meaning.evident_meaning(readings[np.abs(lit - 0.5) < 0.25]) == "values"
