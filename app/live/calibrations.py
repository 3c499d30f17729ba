"""The calibrations that earlier sessions left in the folder."""

from pathlib import Path

from codedlight.formats import Journal

STEM = "calibration"
_NAMES = f"{STEM}-[0-9]*.h5"


def finished_calibrations(folder: Path) -> list[Path]:
    """Return the files that the page has saved, the newest first."""
    return sorted(filter(Path.is_file, folder.glob(_NAMES)), key=_age, reverse=True)


def unfinished_calibration(folder: Path) -> Path | None:
    """Return the file that was begun last, if it was stopped or failed, and no other has been finished since."""
    journals = filter(Path.is_dir, folder.glob(f"{_NAMES}.partial"))
    begun = [path for path in journals if Journal(path.with_suffix("")).names()]
    latest = max(begun + finished_calibrations(folder), key=_age, default=None)
    return latest.with_suffix("") if latest and latest in begun else None


def _age(path: Path) -> tuple[int, str]:
    return path.stat().st_mtime_ns, path.name
