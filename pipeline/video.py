"""Records a film into one run file, or one run after another into a folder."""

import re
from pathlib import Path

from codedlight.config.schema import MAX_FRAMES, FilmSettings
from codedlight.errors import InputError
from codedlight.formats import CalibrationSource, Journal, Run, as_calibration
from codedlight.formats.run_folders import run_files
from codedlight.pipeline.bench import Bench
from codedlight.progress import Progress, quietly

_FRAME = re.compile(r"frame-\d{5}\.h5")


def record(
    bench: Bench,
    folder: str | Path,
    frames: int | None = None,
    calibration: CalibrationSource = None,
    interval_s: float | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> list[Path]:
    """Record a film or a time lapse, and return the paths of its run files.

    Parameters
    ----------
    bench : Bench
    folder : path
        A name that ends in ``.h5`` gets a film: one run, during which the sample may move. Any other is a folder,
        which gets a whole run for each frame, as ``frame-00000.h5`` and so on.
    frames : int, optional
        By default the bench file's `film.frames`.
    calibration : Calibration or path, optional
    interval_s : float, optional
        The least time from the start of one frame to that of the next. By default `film.interval_s`, or none.
    resume, overwrite : bool
        Keep the frames that are there, with their calibration, and take the rest; or replace them.
    progress : callable
        Is given the frames done and the frames in all.
    """
    path = Path(folder)
    camera = bench.camera
    film = _asked(camera.film, frames, interval_s)
    if not names_a_film(path):
        with camera.filming(None):
            return _separate_runs(bench, path, film, calibration, resume, overwrite, progress)
    if not camera.can_film:
        raise InputError(
            f"A {camera.config.camera} camera takes each frame as a run of its own",
            f"name a folder for them, such as {path.stem}",
        )
    with camera.filming(film):
        return [bench.capture(path, calibration, resume, overwrite, progress).path]


def names_a_film(path: Path) -> bool:
    return path.suffix.lower() == ".h5" and not path.is_dir()


def _asked(in_the_file: FilmSettings | None, frames: int | None, interval_s: float | None) -> FilmSettings:
    if frames is None and in_the_file is None:
        raise InputError("The length of the recording is not known", "give `frames=`")
    if frames is not None and not 1 <= frames <= MAX_FRAMES:
        raise InputError(f"{frames} frames cannot be recorded", f"ask for 1 to {MAX_FRAMES}")
    if interval_s is not None and not 0 <= interval_s <= 86400:
        raise InputError(f"An interval of {interval_s:g} s is out of range", "give 0 to 86400")
    given = {"frames": frames, "interval_s": interval_s}
    stated = {name: value for name, value in given.items() if value is not None}
    return (in_the_file or FilmSettings(frames=1)).model_copy(update=stated)


def _separate_runs(
    bench: Bench,
    folder: Path,
    film: FilmSettings,
    calibration: CalibrationSource,
    resume: bool,
    overwrite: bool,
    progress: Progress,
) -> list[Path]:
    if folder.is_file():
        raise InputError(f"{folder} is a file", "name a folder, or a film that ends in .h5")
    paths = [folder / f"frame-{number:05d}.h5" for number in range(film.frames)]
    earlier = [path for path in run_files(folder) if _FRAME.fullmatch(path.name)]
    if earlier and not (resume or overwrite):
        raise InputError(
            f"{folder} holds a recording already", "pass `resume=True` to go on with it, or `overwrite=True`"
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
    progress(0, film.frames)
    for done, path in enumerate(paths, 1):
        if not (resume and Journal(path).finished):
            clock.sleep(due - clock.now())
            due = clock.now() + film.interval_s
        run = bench.capture(path, calibration, resume, overwrite, remove_stale)
        calibration = calibration and run.header.calibration  # so that it is adapted only once
        progress(done, film.frames)
    return paths
