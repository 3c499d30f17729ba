"""The runs in a session's folder. The files are the only record, so the list outlasts the command."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from codedlight.app.live.board import finding_for_page
from codedlight.app.live.pictures import last_image
from codedlight.cameras.registry import camera_kind
from codedlight.errors import FORESEEN, InputError
from codedlight.formats import Journal, Run
from codedlight.formats.figures import png_address
from codedlight.formats.parts import one_frame
from codedlight.pipeline.reconstruct import reconstruct

_THUMBNAIL = 256  # pixels along the longer side, at most


@dataclass(frozen=True)
class _Version:
    """A run as it is now. Any change to its file or its journal makes another version."""

    path: Path
    changed_ns: int
    blocks: int

    @classmethod
    def of(cls, path: Path) -> "_Version":
        journal = Journal(path)
        blocks = len(journal.names())
        return cls(path, (journal.folder if blocks else path).stat().st_mtime_ns, blocks)


class RunFolder:
    """Lists the runs, and makes their pictures and reports when they are asked for.

    `in_use` gives the file that is being written, if any. It is not opened, as Windows could then not replace it.
    """

    def __init__(self, folder: Path, in_use: Callable[[], Path | None]) -> None:
        self._folder = folder
        self._in_use = in_use

    def listing(self) -> list[dict[str, Any]]:
        """Describe each run but the one in use, the newest first."""
        entries = filter(None, map(self._entry, self._names()))
        return sorted(entries, key=lambda entry: (entry["created"], entry["name"]), reverse=True)

    def can_resume(self, name: str) -> bool:
        entry = self._entry(name) if name in self._names() else None
        return entry is not None and entry["resumable"]

    def picture(self, name: str) -> str:
        """Return a small image by the quickest solver, as a ``data:`` address."""
        return _thumbnail(_Version.of(self._path(name)))

    def report(self, name: str) -> bytes:
        """Return the report's page. Nothing is added to the folder."""
        from codedlight.app.report.report import report  # slow to import

        with tempfile.TemporaryDirectory() as scratch:
            page = Path(scratch) / "report.html"
            report(self._path(name), page)
            return page.read_bytes()

    def _names(self) -> set[str]:
        found = (*self._folder.glob("[!.]*.h5"), *self._folder.glob("[!.]*.h5.partial"))
        names = {path.name.removesuffix(".partial") for path in found}
        in_use = self._in_use()
        return {name for name in names if name.isprintable() and self._folder / name != in_use}

    def _path(self, name: str) -> Path:
        if name not in self._names():
            raise InputError(f"{self._folder} has no run {name}, or it is being captured.")
        return self._folder / name

    def _entry(self, name: str) -> dict[str, Any] | None:
        try:
            return _described(_Version.of(self._folder / name))
        except FORESEEN:  # a calibration, another program's file, or one that has just gone
            return None


@lru_cache(maxsize=4096)
def _described(version: _Version) -> dict[str, Any]:
    run = Run.open(version.path)
    header = run.header
    return {
        "name": version.path.name,
        "path": str(version.path.absolute()),
        "version": f"{version.changed_ns}-{version.blocks}",
        "sample": header.sample,
        "created": header.created,
        "done": run.blocks_taken,
        "total": header.blocks,
        "resumable": version.blocks > 0,
        "reason": header.stop_reason and finding_for_page(header.stop_reason),
    }


@lru_cache(maxsize=256)
def _thumbnail(version: _Version) -> str:
    run = Run.open(version.path)
    quickest = next(iter(camera_kind(run.header.camera).solvers.previews))
    image = last_image(reconstruct(one_frame(run, -1), solver=quickest))
    stride = -(-max(image.shape[:2]) // _THUMBNAIL)
    return png_address(image[::stride, ::stride])
