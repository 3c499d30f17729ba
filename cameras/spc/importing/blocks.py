"""Sorts the readings of a camera that measured one block of the image after another."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.config.import_options import ImportOptions
from codedlight.errors import InputError
from codedlight.formats.tables.arrays import file_and_variable, read_named
from codedlight.formats.tables.table import Table
from codedlight.patterns import checked_shape


def read_blocks(table: Table, options: ImportOptions, block: tuple[int, int]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return readings of shape (count, blocks) or (count, channels, blocks), and the place of each block."""
    positions, used = _positions(table, options, block)
    others = used | table.words | table.clocks
    values = table.finite([k for k in range(table.values.shape[1]) if k not in others])
    blocks = len(positions)
    shape = values.shape
    if blocks not in shape[:2] or not values.size:
        raise InputError(
            f"{table.path} has {' x '.join(map(str, shape))} readings, and there are {blocks} blocks. "
            "It needs a row for each block",
            "check `size=`, or `block_rows=` and `block_columns=`",
        )
    channels = shape[2] if values.ndim > 2 else 1
    if values.ndim > 3 or options.channels not in (None, channels):
        raise InputError(
            f"{table.path} has the shape {shape}; blocks in several channels need (blocks, count, channels)."
        )
    if shape[0] != blocks:
        table.refuse_gap()
    kept = _within(positions[:, 0], options.only_rows) & _within(positions[:, 1], options.only_columns)
    if not kept.any():
        top, left = positions.min(0)
        bottom, right = positions.max(0)
        raise InputError(
            "`only_rows=` and `only_columns=` leave no block",
            f"choose from rows {top}-{bottom}, columns {left}-{right}",
        )
    positions = positions[kept]
    if options.rows_upward:
        positions[:, 0] *= -1
    positions -= positions.min(0)
    checked_shape(tuple((positions.max(0) + 1) * block))
    return np.moveaxis(values, 0 if shape[0] == blocks else 1, -1)[..., kept], positions


def _within(places: NDArray[np.int64], span: tuple[int, int] | None) -> NDArray[np.bool_]:
    return np.ones(len(places), bool) if span is None else (span[0] <= places) & (places <= span[1])


def _positions(table: Table, options: ImportOptions, block: tuple[int, int]) -> tuple[NDArray[np.int64], set[int]]:
    """Return the row and column of each block, and the columns of `table` that held them."""
    if options.size and not (options.block_rows or options.block_columns):
        grid, rest = np.divmod(options.size, block)
        if rest.any():
            raise InputError(
                "`size='{}x{}'` is not a whole number of {}x{} blocks; check both.".format(*options.size, *block)
            )
        return np.indices(grid.tolist()).reshape(2, -1).T, set()
    if options.size or not (options.block_rows and options.block_columns):
        raise InputError(
            "Say where the blocks lie, in one way: with `size=` if they fill the image row by row, "
            "or with both `block_rows=` and `block_columns=`."
        )
    used: set[int] = set()

    def read(name: Path | str, option: str) -> NDArray[np.int64]:
        file = file_and_variable(name)[0]
        if not file.is_file() and not file.suffix[1:].isalpha():
            column = table.find(str(name), option)
            used.add(column)
            return table.whole(column, "block position")
        own = read_named(name, option, options.decimal)
        own = own.transposed() if len(own.values) == 1 else own
        if own.values.shape[1:] != (1,):
            raise InputError(
                f"{own.path} has the shape {own.values.shape}", f"`{option}=` needs one number for each block"
            )
        return own.whole(0, "block position")

    rows = read(options.block_rows, "block_rows")
    columns = read(options.block_columns, "block_columns")
    if len(rows) != len(columns):
        raise InputError(
            f"`block_rows=` has {len(rows)} numbers and `block_columns=` has {len(columns)}; they must match."
        )
    positions = np.stack([rows, columns], axis=1)
    places, counts = np.unique(positions, axis=0, return_counts=True)
    if counts.max() > 1:
        row, column = places[counts > 1][0]
        raise InputError(f"Several blocks lie at row {row}, column {column}", "keep one, or average them")
    return positions, used
