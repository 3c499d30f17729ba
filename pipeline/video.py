"""Records one run after another into a folder."""

import re
from pathlib import Path

from codedlight.errors import InputError
from codedlight.formats import CalibrationSource, Journal, Run, as_calibration
from codedlight.formats.run_folders import run_files
from codedlight.pipeline.bench import Bench
from codedlight.progress import Progress, quietly

MAX_FRAMES = 100_000
_FRAME = re.compile(r"frame-\d{5}\.h5")


def record(
    bench: Bench,
    folder: str | Path,
    frames: int,
    calibration: CalibrationSource = None,
    interval_s: float = 0.0,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> list[Path]:
    """Capture `frames` runs, as ``frame-00000.h5`` and so on, and return their paths.

    Parameters
    ----------
    bench : Bench
    folder : path
    frames : int
    calibration : Calibration or path, optional
    interval_s : float
        The least time from the start of one frame to that of the next.
    resume, overwrite : bool
        Keep the frames that are there, with their calibration, and take the rest; or replace them.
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
    earlier = [path for path in run_files(folder) if _FRAME.fullmatch(path.name)]
    if earlier and not (resume or overwrite):
        raise InputError(
            f"{folder} holds a recording already; pass `resume=True` to go on with it, or `overwrite=True`."
        )
    if earlier and resume and calibration is None:
        calibration = Run.open(earlier[0]).header.calibration
    calibration = as_calibration(calibration)
    stale = set() if resume else set(earlier) - {paths[0]}

    def remove_stale(blocks: int, total: int) -> None:
        """Delete the old frames once the first new block is stored.

        Any sooner, a fault could lose both recordings. Any later, a resume could take old frames for new ones.
        """
        while blocks and stale:
            old = stale.pop()
            with Journal(old).writing(resume=False, overwrite=True):
                old.unlink(missing_ok=True)

    clock = bench.camera.clock
    due = clock.now()
    progress(0, frames)
    for done, path in enumerate(paths, 1):
        if not (resume and Journal(path).finished):
            clock.sleep(due - clock.now())
            due = clock.now() + interval_s
        run = bench.capture(path, calibration, resume, overwrite, remove_stale)
        calibration = calibration and run.header.calibration  # so that it is adapted only once
        progress(done, frames)
    return paths
