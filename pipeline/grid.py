"""The points of a sweep: every combination of some settings, each with the name of its run."""

import hashlib
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codedlight.config.changes import nested, short_names
from codedlight.errors import InputError
from codedlight.formats.calibrations import flat_settings

MAX_POINTS = 10_000
_LONGEST_NAME = 100  # letters; Windows allows 260 for a whole path


@dataclass(frozen=True)
class Point:
    """The `settings` that vary, by their dotted keys; all `changes` to the bench file; and the run's `path`."""

    settings: Mapping[str, Any]
    changes: Mapping[str, Any]
    path: Path

    def __str__(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.settings.items())


def points_of(grid: Mapping[str, Iterable[object]], common: Mapping[str, Any], folder: Path) -> list[Point]:
    """`common` has the settings of every point, by their dotted keys. The `grid` replaces any that it names too."""
    if not isinstance(grid, Mapping) or not grid:
        raise InputError("The grid names no setting", "give one such as {'patterns.ratio': [0.1, 0.5]}")
    values = {key: _listed(key, each) for key, each in grid.items()}
    count = math.prod(map(len, values.values()))
    if count > MAX_POINTS:
        raise InputError(f"The grid has {count:,} points", f"keep to {MAX_POINTS:,}")
    points = []
    for combination in itertools.product(*values.values()):
        settings = dict(zip(values, combination, strict=True))
        changes = nested({**common, **flat_settings(nested(settings.items()))}.items())
        points.append(Point(settings, changes, folder / _file_name(settings)))
    return points


def _listed(key: str, values: Iterable[object]) -> list[Any]:
    is_list = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
    listed = [each.tolist() if hasattr(each, "tolist") else each for each in values] if is_list else []
    if not listed:
        raise InputError(f"`{key}` has no list of values", "give each dotted key one, such as [0.1, 0.5]")
    text, count = Counter(map(str, listed)).most_common(1)[0]
    if count > 1:
        raise InputError(f"`{key}` has the value {text} twice", "give it once; to repeat a point, vary `sample`")
    return listed


def _file_name(settings: Mapping[str, Any]) -> str:
    """The name depends on nothing else, so a sweep can be resumed with further values.

    One that some file system would refuse, or take for another, is simplified and gets a digest.
    """
    names = short_names(settings)
    full = "_".join(f"{names[key]}={value}" for key, value in settings.items())
    safe = re.sub(r"[^a-z0-9._=+-]+", "-", full.lower())[:_LONGEST_NAME]
    digest = "" if safe == full else "_" + hashlib.sha256(ascii(full).encode()).hexdigest()[:8]
    return f"{safe}{digest}.h5"
