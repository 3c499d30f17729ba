"""The outcome of a comparison, and its files."""

import csv
import io
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from codedlight.app.compare import figures
from codedlight.app.compare.row import Row
from codedlight.app.compare.settings import Setting
from codedlight.config.changes import short_names
from codedlight.errors import InputError
from codedlight.files import refuse_overwrite, write_atomically
from codedlight.formats.export import as_text
from codedlight.formats.figures import save_for_print

TABLE_ENDINGS = (".csv", ".json")
FIGURE_ENDINGS = (".pdf", ".svg", ".png")
_SHOWN_AS = {"ratio": ".3g", "psnr_db": ".2f", "ssim": ".3f", "held_out_error": ".3f"}
_SHOWN_AS |= {"capture_s": ".2f", "solver_s": ".3f"}


def checked_output(path: str | Path, endings: tuple[str, ...], overwrite: bool) -> Path:
    """Refuse a file that cannot be written."""
    path = Path(path)
    if path.suffix.lower() not in endings:
        raise InputError(f"{path} must end in {' or '.join(endings)}.")
    refuse_overwrite(path, overwrite)
    return path


@dataclass(frozen=True, repr=False)
class ScoreTable:
    """What `compare` returns: its `rows`, one for each run, ratio and solver. Printing it shows them."""

    rows: tuple[Row, ...]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def records(self) -> list[dict[str, Setting]]:
        """Return the columns of each row, such as for ``pandas.DataFrame``."""
        return [row.record() for row in self.rows]

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the table to `path`, which ends in .csv or .json. `overwrite` replaces a file that exists already."""
        path = checked_output(path, TABLE_ENDINGS, overwrite)
        records = [{name: _finite(value) for name, value in each.items()} for each in self.records()]
        write_atomically(path, _csv(records) if path.suffix.lower() == ".csv" else _json(records))

    def figure(self, score: str | None = None, against: str | None = None) -> Figure:
        """Draw a curve for each solver, and return the matplotlib figure.

        Parameters
        ----------
        score : str, optional
            A column of numbers. By default ``psnr_db``, or without a reference ``held_out_error``.
        against : str, optional
            The column along the bottom, such as ``capture_s`` or ``samples``. By default the ratio, if it varies.
        """
        return figures.curves(self.rows, score, against)

    def save_figure(
        self, path: str | Path, score: str | None = None, against: str | None = None, overwrite: bool = False
    ) -> None:
        """Write the `figure` of `score` and `against` to `path`: .pdf, .svg or .png. `overwrite` replaces a file."""
        save_for_print(self.figure(score, against), checked_output(path, FIGURE_ENDINGS, overwrite))

    def save_pictures(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the images with their scores to `path`: .pdf, .svg or .png. `overwrite` replaces a file."""
        save_for_print(figures.pictures(self.rows), checked_output(path, FIGURE_ENDINGS, overwrite))

    def __repr__(self) -> str:
        """Where the settings tell the runs apart, their names are left out. So are settings that add nothing."""
        telling = figures.naming_columns(self.rows)
        records = self.records()
        columns = [name for name in records[0] if name in telling or name not in ("run", *self.rows[0].settings)]
        lines = [list(short_names(columns).values())]
        lines += [[_shown(name, each[name]) for name in columns] for each in records]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _shown(name: str, value: Setting) -> str:
    text = "-" if value is None else format(value, _SHOWN_AS.get(name, ""))
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _finite(value: Setting) -> Setting:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv(records: list[dict[str, Setting]]) -> bytes:
    """The mark at the start tells Excel that the text is UTF-8."""
    text = io.StringIO()
    lines = [list(records[0]), *(each.values() for each in records)]
    csv.writer(text).writerows([as_text(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _json(records: list[dict[str, Setting]]) -> bytes:
    return json.dumps(records, indent=2).encode()
