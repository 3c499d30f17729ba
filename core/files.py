"""Writes files so that a crash or a full disk leaves either the old one or the whole new one.

Windows neither replaces, renames nor deletes a file that a viewer or a virus scanner has open.
"""

import errno
import itertools
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from codedlight.errors import HeldError, InputError, WriteError

T = TypeVar("T")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PAUSES_S = (0.01, 0.04, 0.15, 0.3, 0.5, 1.0)  # a virus scanner lets go within these, and a viewer does not
_postponed: ContextVar[list[HeldError] | None] = ContextVar("postponed", default=None)


def refuse_overwrite(path: Path, overwrite: bool) -> None:
    """Stop before any work is done if `path` is taken."""
    if path.is_dir():
        raise InputError(f"{path} is a folder", "give the name of a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already", "choose another name, or pass `overwrite=True` to replace it")


def reason_of(error: OSError) -> str:
    """Return the system's own words for a failed write."""
    cause = _cause_of(error)
    return cause.strerror or str(cause)


def patiently(action: Callable[[], T]) -> T:
    """Do `action`, trying again for two seconds while the system refuses it because the file is held."""
    for pause_s in _PAUSES_S:
        with suppress(PermissionError):
            return action()
        time.sleep(pause_s)
    return action()


@contextmanager
def writing_all() -> Iterator[None]:
    """Let a set of files be written to its end although some are held. Then raise one error that names those."""
    held: list[HeldError] = []
    token = _postponed.set(held)
    try:
        yield
    except BaseException as failure:
        for error in held:
            failure.add_note(str(error))
        raise
    finally:
        _postponed.reset(token)
    if held:
        _report(HeldError(". ".join(error.seen for error in held), held[0].remedy))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn any error of the system into a `WriteError` that names `path`."""
    try:
        yield
    except HeldError:
        raise
    except OSError as error:
        cause = _cause_of(error)
        full = cause.errno in _NO_ROOM
        remedy = "make room on the disk, and try again" if full else "choose another name or folder"
        raise WriteError(f"{path} cannot be written ({reason_of(error)})", remedy) from cause


@contextmanager
def replacing(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a temporary name to write to, which becomes `path` once it is whole and on the disk.

    Every file goes through here. A write that fails raises `WriteError`, and leaves no new file. Without `sync`
    it does not wait for the disk, so the file survives a crash, but perhaps not a power cut.
    If another program holds `path`, the new file is kept beside it, and `HeldError` gives its name.
    """
    temporary = path.with_name(f".{path.stem}.writing{path.suffix}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError):
            temporary.unlink(missing_ok=True)
        temporary = _unused(temporary)
    try:
        try:
            yield temporary
        except Exception as error:
            # Libraries report a full disk in many ways, and some without the reason. So ask the disk itself.
            with writing(path):
                _require_room(temporary)
                if _is_about(error, temporary):
                    raise
            raise
        with writing(path):
            with suppress(PermissionError):
                patiently(lambda: _settle(temporary, sync))
            _put_in_place(temporary, path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_atomically(path: Path, content: bytes, sync: bool = True) -> None:
    """Write `content` whole or not at all."""
    with replacing(path, sync) as temporary:
        temporary.write_bytes(content)


def _settle(path: Path, sync: bool) -> None:
    _require_room(path)  # some libraries do not report a full disk at all
    if sync:
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _put_in_place(temporary: Path, path: Path) -> None:
    with suppress(PermissionError):
        patiently(lambda: temporary.replace(path))
        return
    if not path.exists():  # so it is the new file that is held
        _move_or_copy(temporary, path)
        return
    kept = _unused(path.with_stem(f"{path.stem}-new"))
    _move_or_copy(temporary, kept)
    seen = f"{path} is open in another program or is read-only, so the new one was saved as {kept.name}"
    _report(HeldError(seen, "use that file, or free the old one and try again"))


def _move_or_copy(source: Path, target: Path) -> None:
    """A file that is held cannot be renamed, but it can be read."""
    with suppress(PermissionError):
        source.replace(target)
        return
    try:
        shutil.copyfile(source, target)
    except BaseException:
        target.unlink(missing_ok=True)
        raise


def _report(error: HeldError) -> None:
    postponed = _postponed.get()
    if postponed is None:
        raise error
    postponed.append(error)


def _unused(path: Path) -> Path:
    """Return `path`, with a number if that name is taken."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())


def _cause_of(error: OSError) -> OSError:
    """Return the error that the system raised."""
    return error.__cause__ if isinstance(error, WriteError) and isinstance(error.__cause__, OSError) else error


def _require_room(path: Path) -> None:
    """Raise the system's error if the file cannot grow, which is so if the lack of room has cut it short."""
    with suppress(FileNotFoundError), path.open("rb+", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.write(b"\0")
        file.truncate(size)


def _is_about(error: Exception, path: Path) -> bool:
    """Whether it is an error of the system that names no other file, such as one that was being read."""
    return isinstance(error, OSError) and (error.filename is None or Path(error.filename).name == path.name)
