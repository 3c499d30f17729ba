"""Finds the runs in a folder."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from codedlight.errors import InputError
from codedlight.formats import hdf5
from codedlight.formats.journal import Journal


def runs_in(paths: Sequence[str | Path]) -> list[Path]:
    """Replace each folder by its runs, finished or not, in the order of the numbers in their names."""
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir() or path.suffix == ".partial":
            found.append(path)
            continue
        inside = [each for each in run_files(path) if not _is_calibration(each)]
        if not inside:
            raise InputError(f"The folder {path} holds no run file (.h5). Other recordings go through `import` first.")
        found += inside
    return found


def run_files(folder: Path) -> list[Path]:
    """List the .h5 files of a folder, also those that are only begun."""
    begun = (path.with_suffix("") for path in folder.glob("[!.]*.h5.partial"))
    files = {*folder.glob("[!.]*.h5"), *(path for path in begun if Journal(path).names())}
    return sorted(files, key=lambda path: numbers_in_order(path.name))


def numbers_in_order(text: str) -> tuple[str, str]:
    """A sort key that puts run-2 before run-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text), text


def _is_calibration(path: Path) -> bool:
    with suppress(InputError):  # a damaged file is reported when its turn comes
        return hdf5.kind_of(path) == "calibration"
    return "settings" in Journal(path)
