"""Brings a recording from elsewhere into a run file, whichever camera made it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from codedlight.cameras.registry import CAMERAS
from codedlight.config.import_options import Format, ImportOptions, NamedSet, TimeUnit
from codedlight.config.lensless_options import Bayer
from codedlight.errors import InputError
from codedlight.formats import Journal, Run
from codedlight.formats.runs import write_file
from codedlight.formats.tables.arrays import file_and_variable
from codedlight.patterns import Order

File = str | Path | None
Size = int | str | tuple[int, int] | None


def import_file(
    path: str | Path,
    output: str | Path,
    *,
    patterns: NamedSet | None = None,
    size: Size = None,
    order: Order | None = None,
    seed: int | None = None,
    matrix: File = None,
    column_major: bool = False,
    table: bool = False,
    pairs: bool = False,
    meaning: Literal["masks", "values"] | None = None,
    channels: int | None = None,
    wavelengths: File = None,
    repetitions: int = 1,
    variable: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    columns: Sequence[str | int] | int | None = None,
    pattern_column: str | int | None = None,
    count_from: Literal[0, 1] | None = None,
    time_column: str | int | None = None,
    time_unit: TimeUnit | None = None,
    trigger_column: str | int | None = None,
    samples_per_pattern: float | None = None,
    block: Size = None,
    block_rows: File | int = None,
    block_columns: File | int = None,
    rows_upward: bool = False,
    only_rows: tuple[int, int] | str | None = None,
    only_columns: tuple[int, int] | str | None = None,
    calibration: File = None,
    psf: File = None,
    dark: float | None = None,
    background: File = None,
    bayer: Bayer | None = None,
    binning: int | None = None,
    crop: Size = None,
    format: Format | None = None,
    oversampling: int = 1,
    thresholds: File = None,
    psf_sigma: float = 0.0,
    frames_per_image: int | None = None,
    turn: Literal[0, 90, 180, 270] = 0,
    flip_vertical: bool = False,
    flip_horizontal: bool = False,
    white_balance: tuple[float, float, float] | str | None = None,
    pixel_size_um: float | tuple[float, float] | str | None = None,
    sample: str = "",
    overwrite: bool = False,
) -> Run:
    """Import a recording. Say what it is with `patterns`, `matrix`, `calibration`, `psf` or `format`.

    The options are those of ``codedlight import``, with underscores. Its help gives their choices and defaults.

    Parameters
    ----------
    path, output : path
        The recording, which is left as it is, and the run file to write.
    patterns, size, order, seed
        A named pattern set, the image's rows and columns, the order of Walsh patterns and the seed of scrambled ones.
    matrix, column_major
        Your own patterns, as ``FILE``, ``FILE.mat:VARIABLE``, a TIFF stack or a folder of pictures, and whether they
        were flattened as in MATLAB.
    table
        The file is a 2-D table of coefficients, with zeros or empty cells where nothing was measured.
    pairs, meaning
        Each pattern was followed by its complement. Without pairs, a reading is light behind a mask, or a signed sum.
    channels, wavelengths, repetitions
        How many channels were read at once, a file of their nanometres, and how often the patterns were gone through.
    variable, decimal
        The array of readings in a MAT or NPZ file, and the decimal mark where a text leaves it open.
    columns, pattern_column, time_column
        The columns of the readings, of the patterns' numbers and of the times: names, or numbers from 1.
    count_from, time_unit
        The number of the set's first pattern, and the unit of the times.
    trigger_column, samples_per_pattern
        For a free-running trace: the column that marks each pattern, or else the samples from one to the next.
    block, block_rows, block_columns, rows_upward
        The size that `matrix` covers, files or columns with each block's place, and whether rows count from the bottom.
    only_rows, only_columns
        The first and the last row, or column, of the blocks to keep.
    calibration
        A lensless camera's .h5, or a FlatCam's .mat. With `format`, a binary sensor's.
    psf, dark, binning
        The point-spread function of a lensless camera, the sensor's dark level, and the pixels to join each way.
    background, bayer, crop
        A frame without the scene, the order of a raw mosaic's colours, and the part of the image to keep.
    format, oversampling, thresholds, psf_sigma, frames_per_image
        The format of binary frames, the jots along a pixel, a file with the tile of thresholds, the lens's blur in
        jots, and the frames of each image of a series.
    turn, flip_vertical, flip_horizontal, white_balance
        How to present the image: flipped, then turned anticlockwise, with gains for red, green and blue.
    pixel_size_um
        The size of a pixel in the scene: one number, or its height and its width before the turn.
    sample, overwrite
        What was in front of the camera, and whether to replace a run that exists already.
    """
    given = dict(locals())
    return _import(Path(given.pop("path")), Path(given.pop("output")), ImportOptions.checked(given))


def _import(path: Path, output: Path, options: ImportOptions) -> Run:
    _refuse_to_replace(output, [path, *options.files])
    journal = Journal(output)
    journal.refuse_overwrite(options.overwrite)
    found = (kind.read_recording(path, options) for kind in CAMERAS)
    imported = next(filter(None, found), None)
    if imported is None:
        raise InputError(
            "Say what was recorded: `patterns=` or `matrix=` for a single-pixel camera, `calibration=` or `psf=` "
            "for a FlatCam or another lensless camera, or `format=` for binary frames, SPAS or ONE-PIX."
        )
    _refuse_to_replace(output, imported.sources)
    source = imported.sources[0] if imported.sources else path
    sample = options.sample or imported.header.sample
    header = replace(imported.header, source=source.resolve().name, view=options.view, sample=sample)
    with journal.writing(resume=False, overwrite=options.overwrite):
        write_file(output, header, imported.blocks)
    return Run.open(output)


def _refuse_to_replace(output: Path, sources: Iterable[Path | str]) -> None:
    if output.resolve() in [file_and_variable(name)[0].resolve() for name in sources]:
        raise InputError(f"{output} is one of the files to import", "choose another name for the run")
