"""A folder beside an output in which work is committed step by step, because HDF5 does not survive being killed."""

import fnmatch
import io
import math
import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from codedlight.errors import HeldError, InputError
from codedlight.files import patiently, refuse_overwrite, write_atomically, writing
from codedlight.readings import Arrays

_ASIDE = ".aside-"
_SPENT = "spent"  # marks a journal that was cleared while another program held one of its files
_SYNC_GAP_S = 0.2  # steps that follow sooner do not wait for the disk, which can take longer than a fast block


class Journal:
    """The finished steps of the file at `output`. A step is a set of named arrays, stored whole or not at all."""

    def __init__(self, output: Path) -> None:
        if not output.name:
            raise InputError(f"{output} is a folder", "give the name of a file")
        self.output = output
        self._superseded = output.with_name(f".{output.name}.superseded")
        self.folder = output.with_name(f"{output.name}.partial")
        self._spent = self.folder / _SPENT
        self._committed_s = -math.inf

    def __contains__(self, name: str) -> bool:
        return self._file(name).exists() and not self._spent.exists()

    @property
    def finished(self) -> bool:
        """Whether the output is there, and is not an older one that an interrupted command set out to replace."""
        return self.output.exists() and not self.names() and not self._superseded.exists()

    @property
    def begun(self) -> bool:
        """Whether there is anything to resume, finished or not."""
        return bool(self.names()) or self.finished

    def supersede(self) -> None:
        """Drop unfinished work. An old output stays until the new one is whole, but a resume no longer takes it."""
        self.clear()
        if self.output.exists():
            with writing(self.output):
                self._superseded.touch()

    def names(self) -> list[str]:
        """The finished steps."""
        return self._matching("[!.]*")

    def names_aside(self) -> list[str]:
        """The names under which the steps that were set aside can be read."""
        return self._matching(f"{_ASIDE}*")

    def _matching(self, pattern: str) -> list[str]:
        """The live page asks after every block, and `Path.glob` would be ten times as slow."""
        try:
            files = os.listdir(self.folder)  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return []
        if _SPENT in files:
            return []
        return sorted(name.removesuffix(".npz") for name in fnmatch.filter(files, f"{pattern}.npz"))

    def commit(self, name: str, arrays: Mapping[str, Any]) -> None:
        """Store a step so that it survives a crash. Unless steps come too fast, it survives a power cut too."""
        self._require_cleared()
        content = io.BytesIO()  # a zip file that meets a full disk fails once more when it is collected
        with writing(self.output):
            np.savez(content, **arrays)
            write_atomically(self._file(name), content.getvalue(), time.monotonic() - self._committed_s > _SYNC_GAP_S)
        self._committed_s = time.monotonic()

    def set_aside(self, name: str) -> None:
        """Keep a step under another name, so that it no longer counts as finished."""
        earlier = sum(each.startswith(f"{_ASIDE}{name}-") for each in self.names_aside())
        try:
            patiently(lambda: self._file(name).rename(self._file(f"{_ASIDE}{name}-{earlier}")))
        except PermissionError as error:
            raise HeldError(f"{self._file(name)} is open in another program", "close it") from error

    def drop_damaged(self) -> None:
        """Forget the steps that a power cut left unreadable, so that they are taken again."""
        for name in (*self.names(), *self.names_aside()):
            try:
                self.read(name)
            except InputError:
                patiently(self._file(name).unlink)

    def read(self, name: str, *keys: str) -> Arrays:
        """Return the arrays of a step, or only those in `keys`."""
        try:
            with patiently(lambda: self._file(name).open("rb")) as file, np.load(file, allow_pickle=False) as stored:
                return {key: stored[key] for key in keys or stored}
        except (zipfile.BadZipFile, ValueError, EOFError) as error:
            raise InputError(f"{self._file(name)} is damaged", "`resume=True` takes it again") from error

    def step(self, name: str, measure: Callable[[], Mapping[str, Any]]) -> Arrays:
        """Return the step, measuring and committing it unless it is there already."""
        if name not in self:
            self.commit(name, measure())
        return self.read(name)

    @contextmanager
    def reopening(self) -> Iterator["Journal"]:
        """Yield a journal to be filled with the steps of the finished output. It then becomes this one, all at once."""
        draft = Journal(self.output.with_name(f".{self.output.name}.reopened"))
        draft.clear()
        try:
            yield draft
            self.clear()
            self._require_cleared()
            with writing(self.output):
                patiently(lambda: draft.folder.rename(self.folder))
        finally:
            draft.clear()

    def clear(self) -> None:
        """Remove the journal. It is renamed first, so that a crash cannot leave a part of it.

        A file that another program holds stays behind, counts for nothing, and goes with the next clearing.
        """
        self._committed_s = -math.inf
        discarded = self.folder.with_name(f".{self.folder.name}.spent")
        shutil.rmtree(discarded, ignore_errors=True)
        if not self.folder.is_dir():
            return
        try:
            self.folder.rename(discarded)
        except OSError:
            self._spent.touch()
            with suppress(OSError):
                patiently(self._remove_in_place)
        else:
            with suppress(OSError):
                patiently(lambda: shutil.rmtree(discarded))
            shutil.rmtree(discarded, ignore_errors=True)

    def _remove_in_place(self) -> None:
        """The mark goes last, and only once every other file has gone."""
        files = set(self.folder.iterdir()) - {self._spent}
        for file in files:
            with suppress(PermissionError):
                file.unlink()
        for file in (*files, self._spent):
            file.unlink(missing_ok=True)
        self.folder.rmdir()

    def _require_cleared(self) -> None:
        """New steps must not mix with what a clearing had to leave."""
        if self._spent.exists():
            self.clear()
        if self._spent.exists():
            raise HeldError(f"A file in {self.folder} is open in another program", "close it, or choose another name")

    @contextmanager
    def writing(self, resume: bool, overwrite: bool) -> Iterator[None]:
        """Lock the output for this process. Earlier work is dropped only with `overwrite`."""
        lock = FileLock(self.output.with_name(f".{self.output.name}.lock"))
        with writing(self.output):
            self.output.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise InputError(f"Another process is writing {self.output}", "wait, or choose another name") from None
        try:
            if not resume:
                self.refuse_overwrite(overwrite)
                self.supersede()
            if not (resume and self.finished):
                self._require_cleared()
            self.drop_damaged()
            yield
            self._superseded.unlink(missing_ok=True)
        finally:
            if not self.names() and not self._spent.exists():
                self.clear()
            with suppress(PermissionError):  # Windows removes it on release
                Path(lock.lock_file).unlink(missing_ok=True)
            lock.release()

    def refuse_overwrite(self, overwrite: bool) -> None:
        """Stop if the output exists, finished or not."""
        if self.names() and not overwrite:
            raise InputError(
                f"{self.output} was left unfinished", "pass `resume=True` to finish it, or `overwrite=True`"
            )
        refuse_overwrite(self.output, overwrite)

    def _file(self, name: str) -> Path:
        return self.folder / f"{name}.npz"
