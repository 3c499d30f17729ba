"""Brings the recording of a SPAD array into a run file, a block at a time."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from codedlight.config.schema import View
from codedlight.drivers.spad_files import Recording
from codedlight.errors import CalibrationError, InputError
from codedlight.patterns.thresholds import checked_thresholds, tiled
from codedlight.pipeline.binary.layout import Layout, read_thresholds
from codedlight.pipeline.storage.calibrations import Calibration, as_calibration
from codedlight.pipeline.storage.runs import Header, Run, write_run


def import_recording(
    path: Path,
    format: str,
    output: Path,
    *,
    oversampling: int = 1,
    thresholds: Path | None = None,
    psf_sigma: float = 0.0,
    frames_per_image: int | None = None,
    calibration: Path | None = None,
    view: View = View(),  # noqa: B008
    sample: str = "",
    overwrite: bool = False,
) -> Run:
    """Store every frame, packed. Without `thresholds` they are those of the calibration, or else all 1."""
    recording = Recording(Path(path), format)
    tile = read_thresholds(Path(thresholds)) if thresholds else None
    fitted = as_calibration(calibration)
    if fitted:
        tile = _calibrated_tile(fitted, recording.shape, tile)
    layout = Layout(
        recording.shape, oversampling, psf_sigma, checked_thresholds(1) if tile is None else tile, frames_per_image
    )
    if frames_per_image is not None and not 1 <= frames_per_image <= recording.frames:
        raise InputError(f"{path} has {recording.frames:,} frames; give 1 to that many for each image.")
    layout.images(recording.frames)
    header = Header(
        camera="binary",
        settings={**layout.settings(), "format": format, "view": view.model_dump(mode="json")},
        calibration=fitted,
        sample=sample,
        source=Path(path).resolve().name,
    )
    return write_run(output, header, ({"readings": frames} for frames in recording.blocks()), overwrite)


def _calibrated_tile(
    calibration: Calibration, jots: tuple[int, int], tile: NDArray[np.int32] | None
) -> NDArray[np.int32]:
    if calibration.camera != "binary":
        raise CalibrationError(f"The calibration is for a {calibration.camera} camera; give that of a binary sensor.")
    if (calibrated := calibration.arrays["thresholds"].shape) != jots:
        raise CalibrationError(f"The calibration is for {calibrated} jots, not {jots}; calibrate this sensor.")
    designed = calibration.arrays["tile"]
    if tile is not None and not np.array_equal(tiled(tile, jots), tiled(designed, jots)):
        raise CalibrationError("The calibration was made for other thresholds; leave out --thresholds, or calibrate.")
    return designed
