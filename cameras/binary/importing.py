"""Reads the recording of a SPAD array, a block at a time, and tiles of thresholds."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras import ImportedRun
from codedlight.cameras.binary.format_check import format_findings
from codedlight.cameras.binary.layout import SensorLayout
from codedlight.config.import_options import ImportOptions
from codedlight.drivers.spad_files import Recording
from codedlight.errors import CalibrationError, InputError
from codedlight.formats import Calibration, Header, as_calibration
from codedlight.formats.images import read_image
from codedlight.formats.tables.arrays import read_named
from codedlight.patterns.thresholds import checked_thresholds, tiled
from codedlight.pictures import is_picture
from codedlight.readings import ChannelAxis, ReadingTable


def read_frames(path: Path, format: str, options: ImportOptions) -> ImportedRun:
    """Keep every frame, packed. Without `thresholds` they are those of the calibration, or else all 1."""
    recording = Recording(path, format)
    tile = read_thresholds(options.thresholds) if options.thresholds else None
    calibration = as_calibration(options.calibration)
    if calibration:
        tile = _calibrated_tile(calibration, recording.shape, tile)
    if (options.frames_per_image or 1) > recording.frames:
        raise InputError(f"{path} has {recording.frames:,} frames", "give 1 to that many for each image")
    given = options.model_dump(include={"oversampling", "psf_sigma", "frames_per_image", "format"})
    layout = SensorLayout(jots=recording.shape, thresholds=[[1]] if tile is None else tile.tolist(), **given)
    layout.checked().images(recording.frames)
    header = Header(
        camera="binary",
        metadata=layout,
        calibration=calibration,
        channels=ChannelAxis("spatial"),
        findings=() if np.ptp(layout.tile) else format_findings(recording),  # unequal thresholds make neighbours unlike
    )
    return ImportedRun(header, map(ReadingTable, recording.blocks()))


def read_thresholds(path: Path) -> NDArray[np.int32]:
    """Read a tile from a picture, or from a text, NPY or MAT file."""
    values = read_image(path) if is_picture(path) else read_named(path, "thresholds", "point").values
    try:
        return checked_thresholds(values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _calibrated_tile(
    calibration: Calibration, jots: tuple[int, int], tile: NDArray[np.int32] | None
) -> NDArray[np.int32]:
    if calibration.camera != "binary":
        raise CalibrationError(f"The calibration is for a {calibration.camera} camera", "give that of a binary sensor")
    if (calibrated := calibration.arrays["thresholds"].shape) != jots:
        raise CalibrationError(f"The calibration is for {calibrated} jots, not {jots}", "calibrate this sensor")
    designed = calibration.arrays["tile"]
    if tile is not None and not np.array_equal(tiled(tile, jots), tiled(designed, jots)):
        raise CalibrationError("The calibration was made for other thresholds", "leave out `thresholds=`, or calibrate")
    return designed
