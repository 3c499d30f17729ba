"""The command that imports recordings."""

from pathlib import Path
from typing import Annotated, Any

import typer

from codedlight.app import terminal
from codedlight.app.terminal import Overwrite


def _panel(title: str) -> Any:
    """Return a maker of options that `--help` lists under `title`."""
    return lambda text, *names, metavar=None: typer.Option(*names, help=text, metavar=metavar, rich_help_panel=title)


_patterns = _panel("Single-pixel camera: the patterns")
_readings = _panel("Single-pixel camera: the readings")
_trace = _panel("Single-pixel camera: a free-running trace")
_blocks = _panel("Single-pixel camera: block by block")
_lensless = _panel("Lensless camera")
_binary = _panel("Binary sensor")
_view = _panel("Any camera")
Text = str | None
Whole = int | None
File = Path | None


def import_file(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The recording; for SPAS, ONE-PIX and binary frames, maybe a folder.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run file to write.")] = Path("run.h5"),
    patterns: Annotated[
        Text,
        _patterns(
            "walsh or near-hadamard (with --order), hadamard (Sylvester's rows), fourier or raster. A "
            "codedlight bench shows near-hadamard.",
            metavar="NAME",
        ),
    ] = None,
    size: Annotated[
        Text,
        _patterns(
            "The image's rows x columns, such as 64x48. With --block, the blocks fill it row by row.", metavar="RxC"
        ),
    ] = None,
    order: Annotated[Text, _patterns("natural, sequency, zigzag, cake-cutting or scrambled.", metavar="NAME")] = None,
    seed: Annotated[Whole, _patterns("The seed of codedlight's own scrambled set; 0 if not given.")] = None,
    matrix: Annotated[
        File,
        _patterns(
            "Your own: FILE, FILE.mat:VARIABLE, a TIFF stack or a folder of pictures. An array is (count, "
            "pixels) or (count, R, C), or has the count last. A square one has a pattern in each row.",
            metavar="FILE",
        ),
    ] = None,
    column_major: Annotated[
        bool, _patterns("Each pattern was flattened column by column, as in MATLAB.", "--column-major")
    ] = False,
    table: Annotated[
        bool, _readings("The file is a 2-D table of coefficients, 0 or empty where not measured.", "--table")
    ] = False,
    pairs: Annotated[
        bool,
        _readings("Each pattern was followed by its complement: in two columns, or taking turns in one.", "--pairs"),
    ] = False,
    meaning: Annotated[
        Text,
        _readings(
            "Without pairs: masks (the light behind a +1/-1 pattern) or values (the weighted sum itself). By "
            "default the readings decide.",
            metavar="NAME",
        ),
    ] = None,
    channels: Annotated[
        Whole, _readings("How many channels were read at once. Three columns without --pairs are red, green and blue.")
    ] = None,
    wavelengths: Annotated[
        File, _readings("Each channel's, in nm, in place of --channels: FILE or FILE.mat:VARIABLE.", metavar="FILE")
    ] = None,
    repetitions: Annotated[Whole, _readings("How many times the patterns were gone through.")] = None,
    variable: Annotated[Text, _readings("The array of readings in a MAT or NPZ file.", metavar="NAME")] = None,
    decimal: Annotated[Text, _readings("point or comma, where the text leaves it open.", metavar="MARK")] = None,
    columns: Annotated[Text, _readings("The columns of readings: names, or numbers from 1.", metavar="A,B")] = None,
    pattern_column: Annotated[
        Text,
        _readings(
            "The column with each pattern's number. By default one named like pattern or hadamard_row.",
            metavar="COLUMN",
        ),
    ] = None,
    count_from: Annotated[Whole, _readings("0 or 1: the number of the set's first pattern.")] = None,
    time_column: Annotated[
        Text,
        _readings(
            "The column with the times. By default one named like time or millis, or one that keeps rising.",
            metavar="COLUMN",
        ),
    ] = None,
    time_unit: Annotated[
        Text,
        _readings("Its unit: days, h, min, s, ms, us or ns. By default what the file says, or else s.", metavar="UNIT"),
    ] = None,
    trigger_column: Annotated[
        Text, _trace("The column, or the variable of a MAT or NPZ file, that marks each pattern.", metavar="COLUMN")
    ] = None,
    samples_per_pattern: Annotated[
        float | None, _trace("Without a trigger: the sample rate over the pattern rate. It may be fractional.")
    ] = None,
    block: Annotated[Text, _blocks("The size of the block that --matrix covers.", metavar="RxC")] = None,
    block_rows: Annotated[
        Text,
        _blocks(
            "A file or a column with each block's row in the grid. The image starts at the lowest.", metavar="SOURCE"
        ),
    ] = None,
    block_columns: Annotated[Text, _blocks("A file or a column with each block's column.", metavar="SOURCE")] = None,
    rows_upward: Annotated[bool, _blocks("Rows of blocks are counted from the bottom.", "--rows-upward")] = False,
    only_rows: Annotated[
        Text, _blocks("Keep these rows of blocks, such as 8-15, as --block-rows numbers them.", metavar="FIRST-LAST")
    ] = None,
    only_columns: Annotated[Text, _blocks("Keep these columns of blocks.", metavar="FIRST-LAST")] = None,
    calibration: Annotated[
        File,
        _lensless("A lensless camera's .h5 or .mat. With --format, one from recordings of the same binary sensor."),
    ] = None,
    psf: Annotated[
        File,
        _lensless("The picture of a point: at the capture's resolution, or a whole multiple of it over the same area."),
    ] = None,
    dark: Annotated[
        float | None,
        _lensless(
            "With --psf: the count of an unlit pixel. By default a DNG's black level, or else that of the unlit "
            "part of the point's picture."
        ),
    ] = None,
    background: Annotated[
        File, _lensless("A frame without the scene, at the same exposure. It is subtracted in place of the dark level.")
    ] = None,
    bayer: Annotated[
        Text,
        _lensless(
            "With --psf: rggb, bggr, grbg or gbrg, from the top left, or none for a grey frame. Each 2 x 2 cell "
            "becomes one RGB pixel. By default a DNG's own.",
            metavar="ORDER",
        ),
    ] = None,
    binning: Annotated[
        Whole,
        _lensless(
            "Join this many pixels, or cells of a mosaic, each way. By default what is kept is at most 200 "
            "pixels long, and the whole at most 256."
        ),
    ] = None,
    crop: Annotated[
        Text,
        _lensless(
            "Keep this part of the image, in the capture's pixels. RxC alone is in the middle.",
            metavar="RxC[+TOP+LEFT]",
        ),
    ] = None,
    format: Annotated[
        Text, _binary("photon-cube, swissspad2-half, swissspad2-full or spad512; or spas or one-pix.", metavar="NAME")
    ] = None,
    oversampling: Annotated[int, _binary("Jots along one side of a pixel.")] = 1,
    thresholds: Annotated[
        File, _binary("The tile of thresholds, in photons: text, NPY, MAT, TIFF or PNG. By default all 1.")
    ] = None,
    psf_sigma: Annotated[float, _binary("The Gaussian blur of the lens, in jots.")] = 0.0,
    frames_per_image: Annotated[
        Whole, _binary("Make a time series, with this many frames an image. It may have 134 million pixels in all.")
    ] = None,
    turn: Annotated[int, _view("Turn the image anticlockwise by 90, 180 or 270 degrees, after flipping.")] = 0,
    flip_vertical: Annotated[bool, _view("Swap top and bottom.", "--flip-vertical")] = False,
    flip_horizontal: Annotated[bool, _view("Swap left and right.", "--flip-horizontal")] = False,
    white_balance: Annotated[Text, _view("Gains for red, green and blue.", metavar="R,G,B")] = None,
    pixel_size_um: Annotated[Text, _view("A pixel's size in the scene, in micrometres.", metavar="SIZE|HxW")] = None,
    sample: Annotated[str, _view("What was in front of the camera.")] = "",
    overwrite: Overwrite = False,
) -> None:
    """Bring a recording from elsewhere into a run file.

    Say what it is with --patterns or --matrix (readings in text, CSV, NPY or MAT), --calibration, --psf or --format.
    The folder of a SPAS or ONE-PIX acquisition needs no option.
    """
    from codedlight.app.facts import describe_run
    from codedlight.pipeline import importing

    options = {name: value for name, value in context.params.items() if name not in ("file", "output")}
    run = importing.import_file(file, output, **options)
    terminal.show_facts(describe_run(run))
    terminal.show_findings(run.findings)
    terminal.say(f"Wrote {run.path}.")
