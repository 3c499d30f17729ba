"""The main job: calibrate, capture and reconstruct into one folder."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from codedlight.calibration.registration import psnr
from codedlight.errors import CaptureError, InputError
from codedlight.files import refuse_overwrite
from codedlight.pipeline.bench import Bench, quietly
from codedlight.pipeline.camera import Progress
from codedlight.pipeline.reporting.figures import picture_grid, save_figure
from codedlight.pipeline.storage.calibrations import as_calibration
from codedlight.pipeline.storage.images import save_image, viewed
from codedlight.pipeline.storage.journal import Journal
from codedlight.pipeline.storage.runs import Run

if TYPE_CHECKING:
    from codedlight.reconstruction.solve import Result

Stage = Callable[[str], AbstractContextManager[Progress]]
"""Opens a progress display for a named stage."""
_PICTURES = ("image.png", "image.tif", "comparison.png", "report.html")


@dataclass(frozen=True)
class Outcome:
    """What the job made. `psnr` is known only on a simulated bench."""

    result: "Result"
    psnr: float | None


def take_run(
    bench: Bench,
    folder: Path,
    calibration_file: Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    stage: Stage = lambda name: nullcontext(quietly),
) -> Run:
    """Calibrate unless a calibration is given, and capture. Every refusal that can come first does."""
    run_file, own_file = folder / "run.h5", folder / "calibration.h5"
    journal = Journal(run_file)
    if not resume:
        if journal.finished and not overwrite and not (folder / _PICTURES[0]).exists():
            raise InputError(f"{run_file} is complete, but has no pictures yet; pass --resume to make them.")
        journal.refuse_overwrite(overwrite)
        for name in _PICTURES:
            refuse_overwrite(folder / name, overwrite)
    calibration = as_calibration(calibration_file)
    bench.camera.plan(calibration)
    if calibration is None and not (resume and journal.begun):
        if not bench.camera.hands.present:
            raise CaptureError(
                "Somebody has to swap the calibration target for the sample, and there is no terminal to ask at. "
                "Run `codedlight calibrate` first, put the sample in, and pass --calibration."
            )
        if not resume:
            journal.supersede()
        with stage("Calibrating") as progress:
            calibration = bench.calibrate(own_file, resume, overwrite, progress)
        bench.camera.hands.target = "white"  # also when an earlier command finished the calibration
    with stage("Capturing") as progress:
        return bench.capture(run_file, calibration, resume, overwrite, progress)


def make_pictures(run: Run, folder: Path, solver: str = "auto") -> Outcome:
    """Reconstruct, and for a simulated run draw the scene beside the result. The report comes last."""
    from codedlight.pipeline.imaging.reconstruct import reconstruct  # torch loads only once the devices are closed
    from codedlight.pipeline.reporting.report import brief_report

    result = reconstruct(run, solver=solver)
    for name in _PICTURES[:2]:
        save_image(folder / name, result, overwrite=True)
    score = None
    if run.header.scene is not None:
        score = _compare(run, result, viewed(run.header.scene, run.header.view), folder / _PICTURES[2])
    brief_report(run, result, folder / _PICTURES[3])
    return Outcome(result, score)


def _compare(run: Run, result: "Result", scene: NDArray[Any], path: Path) -> float:
    peak = run.header.settings.get("peak", 1.0)
    score = psnr(result.image, scene, peak)
    caption = f"Result ({result.solver}): PSNR {score:.2f} dB"
    first = 0 if result.series else ...
    panels = [("Simulated scene", scene / peak), (caption, result.image[first] / peak)]
    if result.preview is not None:
        panels.append(("Tone-mapped preview", result.preview[first]))
    save_figure(picture_grid([panels], inches=4), path)
    return score
