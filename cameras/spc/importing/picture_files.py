"""Lists the pictures of a folder in the order of their numbers."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from codedlight.cameras.spc.importing.logs import COMPLEMENT
from codedlight.errors import InputError
from codedlight.formats.tables.table import plain

PICTURES = (".png", ".bmp", ".tif", ".tiff", ".gif", ".jpg", ".jpeg", ".pbm", ".pgm", ".ppm", ".webp")
_NUMBER = re.compile(r"\d+")


def pictures_in(folder: Path) -> list[Path]:
    """Sort 2 before 10, and a complement named like ``7_neg`` after its pattern. Refuse any doubt about the order."""
    files = [file for file in folder.iterdir() if file.suffix.lower() in PICTURES and not file.name.startswith(".")]
    series: dict[str, list[Path]] = defaultdict(list)
    for file in sorted(files, key=lambda file: (_numbers(file), file.name.lower())):
        series[plain(_NUMBER.sub(" 0 ", file.stem))].append(file)
    if not series:
        raise InputError(f"{folder} holds no pictures ({', '.join(PICTURES)})", "give the folder with the patterns")
    names = sorted(series, key=lambda name: bool(COMPLEMENT.search(name)))
    in_halves = [bool(COMPLEMENT.search(name)) for name in names] == [False, True]
    if len(names) > 1 and not in_halves:
        *_, other, usual = sorted(series.values(), key=len)
        raise InputError(
            f"{other[0]} is named unlike {usual[0].name}, so its place among the patterns is unknown. Move it out of "
            "the folder, or number all pictures alike."
        )
    for name in names:
        _check_numbering(series[name])
    if in_halves:
        counts = Counter(map(_numbers, files))
        for alone in (file for file in files if counts[_numbers(file)] != 2):
            raise InputError(f"{alone} lacks the other half of its pair", "restore it")
    return [file for group in zip(*(series[name] for name in names), strict=True) for file in group]


def _numbers(file: Path) -> tuple[int, ...]:
    return tuple(map(int, _NUMBER.findall(file.stem)))


def _check_numbering(files: list[Path], position: int = 0) -> None:
    """Look for a gap in the number at `position` of each name, and then in the numbers after it."""
    if len(files) < 2:
        return
    if position == len(_numbers(files[0])):
        raise InputError(f"{files[0]} and {files[1].name} have the same number", "remove one")
    by_number: dict[int, list[Path]] = defaultdict(list)
    for file in files:
        by_number[_numbers(file)[position]].append(file)
    groups = list(by_number.values())
    steps = np.diff(np.array(list(by_number), object))
    if len(steps) and 2 * np.count_nonzero(steps == steps.min()) >= len(steps):  # times, say, have no steady step
        for at in np.flatnonzero(steps != steps.min()):
            raise InputError(
                f"The numbering skips from {groups[at][-1]} to {groups[at + 1][0].name}, and a missing pattern would "
                "shift all that follow. Restore it or, if none is missing, number the pictures without gaps."
            )
    for group in groups:
        _check_numbering(group, position + 1)
    usual, how_often = Counter(map(len, groups)).most_common(1)[0]
    for group in groups[:-1]:
        if len(group) < usual and how_often > len(groups) / 2:
            raise InputError(f"A picture is missing before {group[0]} or after {group[-1].name}", "restore it")
