"""Records one run after another into a folder, and finds them there again."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from codedlight.errors import InputError
from codedlight.pipeline import hdf5
from codedlight.pipeline.calibrations import Calibration
from codedlight.pipeline.camera import Progress
from codedlight.pipeline.journal import Journal
from codedlight.pipeline.runs import Run

if TYPE_CHECKING:
    from codedlight.pipeline.bench import Bench

MAX_FRAMES = 100_000
_FRAME = re.compile(r"frame-\d{5}\.h5")


def record(
    bench: "Bench",
    folder: str | Path,
    frames: int,
    calibration: Calibration | str | Path | None = None,
    interval_s: float = 0.0,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
) -> list[Path]:
    """Capture `frames` runs, as ``frame-00000.h5`` and so on, and return their paths.

    Parameters
    ----------
    interval_s : float
        The least time from the start of one frame to that of the next.
    resume : bool
        Keep the frames that are there, with their calibration, and take the rest.
    progress : callable
        Is given the frames done and the frames in all.
    """
    if not 1 <= frames <= MAX_FRAMES:
        raise InputError(f"{frames} frames cannot be recorded; ask for 1 to {MAX_FRAMES}.")
    if not 0 <= interval_s <= 86400:
        raise InputError(f"An interval of {interval_s:g} s is out of range; give 0 to 86400.")
    folder = Path(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file; a recording needs a folder.")
    paths = [folder / f"frame-{number:05d}.h5" for number in range(frames)]
    earlier = [path for path in _run_files(folder) if _FRAME.fullmatch(path.name)]
    if earlier and not (resume or overwrite):
        raise InputError(f"{folder} holds a recording already; pass --resume to go on with it, or --overwrite.")
    if earlier and resume and calibration is None:
        calibration = Run.open(earlier[0]).header.calibration
    if isinstance(calibration, str | Path):
        calibration = Calibration.open(calibration)

    stale = set() if resume else set(earlier) - {paths[0]}

    def remove_stale(blocks: int, total: int) -> None:
        """The old recording goes with the first new block: no sooner, lest a fault cost both, and before any resume."""
        while blocks and stale:
            with Journal(old := stale.pop()).writing(resume=False, overwrite=True):
                old.unlink(missing_ok=True)

    clock = bench.camera.clock
    due = clock.now()
    progress(0, frames)
    for done, path in enumerate(paths, 1):
        if not (resume and Journal(path).finished):
            clock.sleep(due - clock.now())
            due = clock.now() + interval_s
        bench.capture(path, calibration, resume, overwrite, remove_stale)
        progress(done, frames)
    return paths


def runs_in(paths: Sequence[str | Path]) -> list[Path]:
    """Replace each folder by its runs, finished or not, in the order of the numbers in their names."""
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir() or path.suffix == ".partial":
            found.append(path)
        elif inside := [each for each in _run_files(path) if not _is_calibration(each)]:
            found += inside
        else:
            raise InputError(f"The folder {path} holds no run file (.h5). Other recordings go through `import` first.")
    return found


def _run_files(folder: Path) -> list[Path]:
    begun = (path.with_suffix("") for path in folder.glob("[!.]*.h5.partial"))
    files = {*folder.glob("[!.]*.h5"), *(path for path in begun if Journal(path).names())}
    return sorted(files, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name))


def _is_calibration(path: Path) -> bool:
    with suppress(InputError):  # a damaged file is reported when its turn comes
        return hdf5.kind_of(path) == "calibration"
    return "settings" in Journal(path)
