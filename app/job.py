"""The main job: calibrate, capture and reconstruct into one folder."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.registration import psnr
from codedlight.cameras.adaptation import converted
from codedlight.errors import CaptureError, InputError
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
        if journal.finished and not overwrite and not (folder / _PICTURES[0]).exists():
            raise InputError(f"{run_file} is complete, but has no pictures yet; pass `resume=True` to make them.")
        journal.refuse_overwrite(overwrite)
        for name in _PICTURES:
            refuse_overwrite(folder / name, overwrite)
    calibration = as_calibration(calibration_file)
    bench.camera.plan(calibration and converted(bench.camera, calibration))
    if calibration is None and not (resume and journal.begun):
        if not bench.camera.prompter.attended:
            raise CaptureError(
                "Somebody has to swap the calibration target for the sample, and there is no terminal to ask at. "
                "Run `codedlight calibrate` first, put the sample in, and pass `calibration=`."
            )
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
    for name in _PICTURES[:2]:
        save_image(folder / name, result, overwrite=True)
    score = None
    if run.header.scene is not None:
        score = _compare(run, result, viewed(run.header.scene, run.header.view), folder / _PICTURES[2])
    brief_report(run, result, folder / _PICTURES[3])
    return result, score


def _compare(run: Run, result: Result, scene: NDArray[Any], path: Path) -> float:
    peak = run.header.scene_peak
    score = psnr(result.image, scene, peak)
    caption = f"Result ({result.solver}): PSNR {score:.2f} dB"
    first = 0 if result.series else ...
    panels = [("Simulated scene", scene / peak), (caption, result.image[first] / peak)]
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
