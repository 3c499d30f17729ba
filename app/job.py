"""The main job: calibrate, capture and reconstruct into one folder."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.registration import psnr
from codedlight.cameras.adaptation import converted
from codedlight.errors import InputError
from codedlight.files import refuse_overwrite, writing_all
from codedlight.formats import Journal, Run, as_calibration
from codedlight.formats.figures import picture_grid, save_figure
from codedlight.formats.images import save_image, viewed
from codedlight.pictures.cubes import true_colour
from codedlight.pipeline.bench import Bench
from codedlight.progress import Progress
from codedlight.reconstruction.names import SolverChoice
from codedlight.reconstruction.result import Result

ProgressBar = Callable[[str], AbstractContextManager[Progress]]
"""Opens a progress display with a title."""
_PICTURES = ("image.png", "image.tif", "comparison.png", "report.html")
_ANIMATION = "film.gif"


def take_run(
    bench: Bench,
    folder: Path,
    calibration_file: Path | None,
    resume: bool,
    overwrite: bool,
    progress_bar: ProgressBar,
) -> Run:
    """Calibrate unless a calibration is given, and capture. Every refusal that can come first does."""
    run_file = folder / "run.h5"
    journal = Journal(run_file)
    if not resume:
        if (
            journal.finished
            and not overwrite
            and not any((folder / each).exists() for each in (_PICTURES[0], _ANIMATION))
        ):
            raise InputError(f"{run_file} is complete, but has no pictures yet", "pass `resume=True` to make them")
        journal.refuse_overwrite(overwrite)
        for name in (*_PICTURES, _ANIMATION):
            refuse_overwrite(folder / name, overwrite)
    calibration = as_calibration(calibration_file)
    bench.camera.plan(calibration and converted(bench.camera, calibration))
    if calibration is None and not (resume and journal.begun):
        bench.camera.prompter.require_somebody_to_swap()
        if not resume:
            journal.supersede()
        with progress_bar("Calibrating") as progress:
            calibration = bench.calibrate(folder / "calibration.h5", resume, overwrite, progress)
        bench.camera.prompter.target = "white"  # also when an earlier command finished the calibration
    with progress_bar("Capturing") as progress:
        return bench.capture(run_file, calibration, resume, overwrite, progress)


@writing_all()
def make_pictures(run: Run, folder: Path, solver: SolverChoice) -> tuple[Result, float | None]:
    """Reconstruct, and for a simulated run draw the scene beside the result and return its PSNR too."""
    from codedlight.app.report.report import brief_report
    from codedlight.pipeline.reconstruct import reconstruct  # torch loads only once the devices are closed

    result = reconstruct(run, solver=solver)
    for name in (main_picture(run), _PICTURES[1]):
        save_image(folder / name, result, overwrite=True)
    score = None
    if run.header.scene is not None:
        score = _compare(run, result, _true_image(run), folder / _PICTURES[2])
    brief_report(run, result, folder / _PICTURES[3])
    return result, score


def main_picture(run: Run) -> str:
    """Return the name of the picture that is for viewing."""
    return _ANIMATION if run.header.film else _PICTURES[0]


def _true_image(run: Run) -> NDArray[Any]:
    scene = np.asarray(run.header.scene)
    view = run.header.view
    return np.stack([viewed(each, view) for each in scene]) if run.header.film else viewed(scene, view)


def _compare(run: Run, result: Result, scene: NDArray[Any], path: Path) -> float:
    peak = run.header.viewed_peak
    score = psnr(result.image, scene, peak)
    caption = f"Result ({result.solver}): PSNR {score:.2f} dB"
    first = 0 if result.series else ...
    panels = [
        ("Simulated scene", (scene[0] if run.header.film else scene) / peak),
        (caption, result.image[first] / peak),
    ]
    if result.wavelengths_nm is not None:
        panels = [(title, _picture_of_cube(cube, result.wavelengths_nm)) for title, cube in panels]
    elif result.preview is not None:
        panels.append(("Tone-mapped preview", result.preview[first]))
    save_figure(picture_grid([panels], inches=4, pixel_um=result.pixel_size_um), path)
    return score


def _picture_of_cube(cube: NDArray[Any], wavelengths_nm: NDArray[Any]) -> NDArray[Any]:
    bands = np.atleast_3d(cube)
    colours = true_colour(bands, wavelengths_nm)
    return bands.mean(2) if colours is None else colours
