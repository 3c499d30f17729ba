"""Imports a table in which cell (i, j) is the coefficient of pattern i down the image and pattern j across it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras import ImportedRun
from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.cameras.spc.importing.recording import one_colour
from codedlight.cameras.spc.importing.spectra import wavelengths_of
from codedlight.config.import_options import ImportOptions
from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.formats import Header
from codedlight.formats.tables.arrays import read_table
from codedlight.formats.tables.grid import read_grid
from codedlight.formats.tables.table import Table
from codedlight.patterns import HadamardPatterns, checked_shape, walsh
from codedlight.readings import ChannelAxis, Meaning

_FLAT = 0.25  # the share of equal neighbours in a drawn scene is far higher, and with coefficients missing far lower
_FEWEST_OF_ONE_SIGN = 16
_NO_MEAN = Finding(
    "no-mean",
    "doubtful",
    "The table lacks its first coefficient, that of the all-on pattern, so the image's mean level is unknown.",
    "Fill it in, if the black level matters.",
)


def read_coefficients(path: Path, options: ImportOptions) -> ImportedRun:
    """Keep the measured cells, from coarse to fine. The patterns of the others are left out of the run."""
    if options.patterns not in ("walsh", "hadamard"):
        raise InputError(
            "`table=True` needs `patterns='walsh'` (by sequency) or `patterns='hadamard'` (natural order)."
        )
    table = read_table(path, options.variable, options.decimal, _could_be_table, from_text=read_grid)
    wavelengths = wavelengths_of(table, options)
    cells = _cells(table, len(wavelengths) if wavelengths else options.channels)
    size = options.size or _own_size(cells, path)
    checked_shape(size)
    height, width = map(walsh.padded, size)
    if np.isfinite(cells[height:]).any() or np.isfinite(cells[:, width:]).any():
        raise InputError(f"{path} is {cells.shape[0]} x {cells.shape[1]}, larger than the image", "check `size=`")
    cells = cells[:height, :width]

    grid = np.full((height, width, cells.shape[2]), np.nan)
    grid[: len(cells), : cells.shape[1]] = cells
    is_empty = np.isnan(cells).any(2)
    empty_cells_mark_the_unmeasured = is_empty.sum() >= (cells == 0).all(2).sum()
    if options.patterns == "hadamard":
        grid = grid[np.ix_(walsh.by_sequency(height), walsh.by_sequency(width))]
    measured = np.isfinite(grid).all(2) if empty_cells_mark_the_unmeasured else _measured(grid)
    measured[0, 0] &= grid[0, 0].any()
    if not grid[measured].any():
        raise InputError(f"{path} holds only zeros and empty cells", "give the file with the coefficients")

    down, across = walsh.ordered_sequencies((height, width), "zigzag")
    used = np.flatnonzero(measured[down, across])
    readings = grid[down[used], across[used]]
    count, channels = readings.shape
    header = Header(
        camera="spc",
        metadata=PatternedMetadata(meaning=_meaning(readings[used > 0], options, path), passes=1),
        patterns=HadamardPatterns.make(size, None, "zigzag").take(used),
        channels=ChannelAxis("spectral", wavelengths) if wavelengths else ChannelAxis.presumed(channels),
        findings=() if measured[0, 0] else (_NO_MEAN,),
    )
    readings = readings[:, 0] if channels == 1 else readings
    return ImportedRun(header, [one_colour(readings, np.arange(count), np.ones(count), count)])


def _could_be_table(shape: tuple[int, ...]) -> bool:
    return sum(side > 1 for side in shape) in (2, 3)


def _cells(table: Table, channels: int | None) -> NDArray[np.float64]:
    """Return the table as (rows, columns, channels)."""
    shape = table.values.shape
    cells = np.atleast_3d(table.values).astype(np.float64)
    fitting = (channels,) if channels else (1, 3)
    if not _could_be_table(shape) or cells.ndim > 3 or cells.shape[2] not in fitting:
        raise InputError(
            f"{table.path} has the shape {shape}. `table=True` needs (rows, columns), or (rows, columns, channels) "
            "with `channels=`",
            "leave it out for a list of readings",
        )
    if np.isinf(cells).any():
        place = tuple(np.argwhere(np.isinf(table.values))[0].tolist())
        raise table.fault(place, "is not finite; correct it, or write NaN if it was not measured.")
    return cells


def _own_size(cells: NDArray[np.float64], path: Path) -> tuple[int, int]:
    """The table's sides, less any empty rows and columns beyond a power of two, such as a spreadsheet leaves."""
    height, width = (1 << (side.bit_length() - 1) for side in cells.shape[:2])
    if np.isfinite(cells[height:]).any() or np.isfinite(cells[:, width:]).any():
        raise InputError(
            f"{path} is {cells.shape[0]} x {cells.shape[1]}, and a whole table's sides are powers of two. If it is the "
            "measured corner, give the image's `size=`",
            "if not, look for a lost or an extra row or column",
        )
    return height, width


def _measured(grid: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Tell the zeros that were read from those that stand for nothing. `grid` is ordered by sequency.

    A zero beyond the finest other values was not measured. One among them was, if the table explains it: by steps so
    coarse that zero is as common as its neighbours, or by a scene without noise.
    """
    known = np.asarray(np.isfinite(grid).all(2))
    values = np.where(known[..., None], grid, 0)
    nonzero = np.asarray(values.any(2))
    if not nonzero.any():
        return nonzero
    among = known & (nonzero[::-1, ::-1].cumsum(0).cumsum(1)[::-1, ::-1] > 0)
    sizes = np.abs(values[nonzero]).max(1)
    one_step = np.count_nonzero(sizes < 1.5 * sizes.min())
    in_steps = np.abs(sizes / sizes.min() - np.rint(sizes / sizes.min())).max() < 0.01
    if in_steps and np.count_nonzero(among & ~nonzero) <= one_step + 3 * np.sqrt(one_step):
        return among
    height, width = (walsh.padded(int(places.max()) + 1) for places in np.nonzero(nonzero))
    if not _has_flat_areas(values[:height, :width]):
        return nonzero
    measured = np.zeros_like(known)
    measured[:height, :width] = known[:height, :width]
    return measured


def _has_flat_areas(values: NDArray[np.float64]) -> bool:
    """Say whether many neighbours are exactly equal in the image that takes every zero at its word."""
    down, across = (2.0 * walsh.positive(walsh.by_sequency(n)[:, None], np.arange(n)) - 1 for n in values.shape[:2])
    image = down.T @ values.sum(2) @ across
    steps = np.concatenate([np.abs(np.diff(image, axis=axis)).ravel() for axis in (0, 1)])
    return bool(len(steps) and np.mean(steps <= 1e-5 * np.ptp(image)) > _FLAT)


def _meaning(readings: NDArray[Any], options: ImportOptions, path: Path) -> Meaning:
    """Coefficients are signed. The all-on reading must be left out."""
    if options.meaning is None and len(readings) >= _FEWEST_OF_ONE_SIGN and readings.min() * readings.max() > 0:
        raise InputError(
            f"The coefficients of {path} all have one sign. Pass `meaning='masks'` if they are the light behind each "
            "mask, or `meaning='values'` if they are sums weighted by +1 and -1."
        )
    return options.meaning or "values"
