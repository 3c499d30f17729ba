"""Writes a run's raw readings, and what explains them, for MATLAB and for spreadsheets."""

import csv
import json
import math
import re
from pathlib import Path

import numpy as np

from codedlight.errors import InputError
from codedlight.files import refuse_overwrite, replacing
from codedlight.formats.matlab import require_mat_size, write_mat
from codedlight.formats.parts import frame_times_s, is_film
from codedlight.formats.runs import Run, RunSource, as_run

MAX_CSV_COLUMNS = 16_000
MAX_CSV_VALUES = 100 * 10**6
_VALUES_AT_ONCE = 1 << 16
# A spreadsheet may start a cell after any of these, whichever separator its locale has.
_FORMULA = re.compile(r"""(^|[,;])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def export(run: RunSource, output: str | Path, overwrite: bool = False) -> Path:
    """Write a run's raw readings for another program, and return the file's path.

    Parameters
    ----------
    run : Run or path
    output : path
        A .mat file holds all of the run. A .csv file has a line for each reading.
    overwrite : bool
        Replace a file that exists already.
    """
    output = Path(output)
    write = {".mat": _write_mat, ".csv": _write_csv}.get(output.suffix.lower())
    if write is None:
        raise InputError(f"{output} must end in .mat or .csv. For the image, use `codedlight reconstruct`.")
    refuse_overwrite(output, overwrite)
    run = as_run(run)
    if output.resolve() == run.path.resolve():
        raise InputError(f"{output} is the run itself", "choose another name")
    with replacing(output) as temporary:
        write(run, temporary)
    return output


def as_text(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet could begin a formula, and keep the text on one line."""
    return _FORMULA.sub(r"\1'", re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text))


def _write_mat(run: Run, path: Path) -> None:
    require_mat_size("readings", math.prod(run.shape_of("readings")) * next(run.stream("readings")).itemsize)
    wavelengths = run.header.channels.wavelengths_nm
    extras: dict[str, object] = {"complete": int(run.complete), "wavelengths_nm": wavelengths and np.array(wavelengths)}
    if is_film(run):
        extras["frame_times_s"] = frame_times_s(run)
    write_mat(path, run.header.tree() | extras | {name: run.column(name) for name in run.names})


def _write_csv(run: Run, path: Path) -> None:
    header = run.header
    names = sorted(run.names, key=lambda name: name == "readings")  # the readings go last
    shapes = {name: run.shape_of(name) for name in names}
    width = sum(math.prod(shape[1:]) for shape in shapes.values())
    count = shapes["readings"][0]
    if width > MAX_CSV_COLUMNS or width * count > MAX_CSV_VALUES:
        raise InputError(
            f"{run.path} would give {count} lines of {width} columns, past the limits of {MAX_CSV_COLUMNS} columns "
            f"and {MAX_CSV_VALUES} values",
            "export it as .mat",
        )
    facts = {"sample": header.sample, "camera": header.camera, "created": header.created, "source": header.source}
    facts |= {"meaning": header.settings.get("meaning", ""), "complete": json.dumps(run.complete)}
    if header.patterns is not None:
        rows, columns = header.patterns.shape
        facts["patterns"] = f"{len(header.patterns)} {header.patterns.kind} of {rows} x {columns}"
    if header.film:
        facts["film"] = f"{run.blocks_taken} frames of {header.film.patterns} patterns; repetition is the frame"
    arrays = [run.column(name).reshape(count, -1) for name in names]
    arrays = [each.astype(np.uint8) if each.dtype == bool else each for each in arrays]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerows((f"# {name}", as_text(value)) for name, value in facts.items() if value)
        writer.writerow(as_text(label) for name in names for label in _labels(run, name, shapes[name][1:]))
        step = _VALUES_AT_ONCE // width
        for start in range(0, count, step):
            writer.writerows(np.hstack([each[start : start + step] for each in arrays], dtype=object).tolist())


def _labels(run: Run, name: str, shape: tuple[int, ...]) -> list[str]:
    wavelengths = run.header.channels.wavelengths_nm if name == "readings" and len(shape) < 2 else None
    if wavelengths:
        return [f"{float(each)!r} nm" for each in wavelengths]
    return ["_".join([name, *(str(k + 1) for k in index)]) for index in np.ndindex(shape)]
