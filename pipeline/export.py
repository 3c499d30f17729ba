"""Writes a run's raw readings, and what explains them, for MATLAB and for spreadsheets."""

import csv
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from codedlight.errors import InputError
from codedlight.files import refuse_overwrite, replacing
from codedlight.pipeline.runs import Run

MAX_MAT_BYTES = 2 * 10**9
MAX_CSV_COLUMNS = 16_000
MAX_CSV_VALUES = 100 * 10**6
# A spreadsheet may start a cell after any of these, whichever separator its locale has.
_FORMULA = re.compile(r"""(^|[,;])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def export(run: Run | str | Path, output: str | Path, overwrite: bool = False) -> Path:
    """Write `run` as .mat, which holds all of it, or as .csv, with a line for each reading."""
    output = Path(output)
    write = {".mat": _write_mat, ".csv": _write_csv}.get(output.suffix.lower())
    if write is None:
        raise InputError(f"{output} must end in .mat or .csv. For the image, use `codedlight reconstruct`.")
    refuse_overwrite(output, overwrite)
    run = run if isinstance(run, Run) else Run.open(run)
    if output.resolve() == run.path.resolve():
        raise InputError(f"{output} is the run itself; choose another name.")
    with replacing(output) as temporary:
        write(run, temporary)
    return output


def as_text(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet could begin a formula, and keep the text on one line."""
    return _FORMULA.sub(r"\1'", re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text))


def write_mat(path: Path, variables: Mapping[str, Any]) -> None:
    """Write a MAT file of version 5. Mappings become structures, and what is None or empty of fields is left out."""

    def fields(tree: Mapping[str, Any]) -> dict[str, Any]:
        named = {re.sub(r"\W", "_", name, flags=re.ASCII)[:63]: value for name, value in tree.items()}
        filled = {name: fields(value) or None if isinstance(value, Mapping) else value for name, value in named.items()}
        return {name: value for name, value in filled.items() if value is not None}

    for name, value in variables.items():
        _require_mat_size(name, getattr(value, "nbytes", 0))
    with path.open("wb") as file:
        scipy.io.savemat(file, fields(variables), long_field_names=True, oned_as="column")


def _require_mat_size(name: str, size: int) -> None:
    if size > MAX_MAT_BYTES:
        raise InputError(
            f"`{name}` has {size / 1e9:.1f} GB, and a MAT file holds {MAX_MAT_BYTES / 1e9:g} GB a variable. "
            "MATLAB reads a run file itself with h5read, and an image as .tif."
        )


def _write_mat(run: Run, path: Path) -> None:
    _require_mat_size("readings", math.prod(run.shape_of("readings")) * next(run.stream("readings")).itemsize)
    wavelengths = run.header.settings.get("wavelengths_nm")
    extras = {"complete": int(run.complete), "wavelengths_nm": wavelengths and np.array(wavelengths)}
    write_mat(path, run.header.tree() | extras | run.columns())


def _write_csv(run: Run, path: Path) -> None:
    header, names = run.header, sorted(run.names, key=lambda name: name == "readings")
    shapes = {name: run.shape_of(name) for name in names}
    width, count = sum(math.prod(shape[1:]) for shape in shapes.values()), shapes["readings"][0]
    if width > MAX_CSV_COLUMNS or width * count > MAX_CSV_VALUES:
        raise InputError(
            f"{run.path} would give {count} lines of {width} columns, past the limits of {MAX_CSV_COLUMNS} columns "
            f"and {MAX_CSV_VALUES} values; export it as .mat."
        )
    facts = {"sample": header.sample, "camera": header.camera, "created": header.created, "source": header.source}
    facts |= {"meaning": header.settings.get("meaning", ""), "complete": json.dumps(run.complete)}
    if header.patterns is not None:
        facts["patterns"] = "{} {} of {} x {}".format(
            len(header.patterns), header.patterns.kind, *header.patterns.shape
        )
    columns = [run.column(name).reshape(count, -1) for name in names]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerows((f"# {name}", as_text(value)) for name, value in facts.items() if value)
        writer.writerow(as_text(label) for name in names for label in _labels(run, name, shapes[name][1:]))
        for row in zip(*columns, strict=True):
            writer.writerow([value for cells in row for value in (cells * 1).tolist()])


def _labels(run: Run, name: str, shape: tuple[int, ...]) -> list[str]:
    wavelengths = run.header.settings.get("wavelengths_nm") if name == "readings" and len(shape) < 2 else None
    if wavelengths:
        return [f"{each!r} nm" for each in wavelengths]
    return ["_".join([name, *(str(k + 1) for k in index)]) for index in np.ndindex(shape)]
