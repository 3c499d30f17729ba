"""Imports any lensless capture with the picture of its point-spread function, or with a bench's calibration."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras import ImportedRun
from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.bare_sensor.frame_checks import dark_level, mosaic_findings, require_unclipped
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.cameras.lensless import grid
from codedlight.cameras.lensless.light import linear
from codedlight.cameras.lensless.pictures import camera_counts, read_frame, require_sound_psf
from codedlight.config.import_options import ImportOptions
from codedlight.errors import CalibrationError, InputError
from codedlight.formats import Calibration, Header
from codedlight.pictures import Picture, grey_if_equal
from codedlight.readings import Arrays, ChannelAxis, ReadingTable


def read_with_psf(path: Path, options: ImportOptions) -> ImportedRun:
    """Keep the frame, its function and its background as they were read, with the settings that relate them."""
    assert options.psf is not None
    capture = read_frame(path)
    psf = read_frame(options.psf)
    frame = capture.values
    bayer = _bayer(capture, options)
    require_sound_psf(psf, path, frame.shape, bayer)
    require_unclipped(frame, path)

    arrays = {"psf": psf.values, **_dark_levels(capture, psf, bayer, options.dark)}
    if options.background:
        arrays["background"] = _read_background(options.background, capture)
    optional: dict[str, Any] = {name: each for name, each in (("bayer", bayer), ("crop", options.crop)) if each}
    binning = grid.chosen_binning(path, frame.shape, bayer, options.crop, options.binning)
    metadata = LenslessMetadata(model="convolution", dark=arrays["dark"].mean(), binning=binning, **optional)
    _require_light(capture, psf, arrays, metadata)

    may_be_mosaic = frame.ndim == 2 and not bayer and options.bayer is None
    findings = mosaic_findings(frame - arrays.get("background", metadata.dark) * 1.0, path) if may_be_mosaic else ()
    header = Header(
        camera="lensless",
        metadata=metadata,
        calibration=Calibration("lensless", arrays),
        channels=ChannelAxis("spatial"),
        findings=findings,
    )
    return ImportedRun(header, [ReadingTable(frame[None])])


def read_with_calibration(path: Path, calibration: Calibration, options: ImportOptions) -> ImportedRun:
    """Read a frame of the calibrated camera. It was taken elsewhere, so the calibration's room light is left out."""
    if "sensor" not in calibration.binding:
        raise CalibrationError(f"{options.calibration} names no camera", "make it with `codedlight calibrate`")
    sensor = calibration.binding["sensor"]
    capture = read_frame(path)
    arrays = {name: array for name, array in calibration.arrays.items() if name != "room_light"}
    shape = arrays["dark_frame"].shape
    if len(shape) == 2 and capture.values.ndim == 3:
        capture = replace(capture, values=grey_if_equal(capture.values))
    if capture.values.shape != shape:
        raise CalibrationError(
            f"{path} has shape {capture.values.shape}, but the calibrated camera's frames have {shape}",
            "save the frame as the camera gives it",
        )
    require_unclipped(capture.values, path)
    frame = camera_counts(capture, sensor["full_scale"])
    if options.background:
        background = replace(capture, path=options.background, values=_read_background(options.background, capture))
        arrays["dark_frame"] = linear(camera_counts(background, sensor["full_scale"]), arrays)
    if linear(frame, arrays).mean() <= arrays["dark_frame"].mean():
        raise InputError(
            f"{path} is no brighter than its background or the dark frame", "check that it shows the scene"
        )
    metadata = LenslessMetadata(
        model="convolution",
        bayer=sensor["bayer"],
        full_scale=sensor["full_scale"],
        exposure_s=float(arrays["exposure_s"]),
        binning=grid.chosen_binning(path, shape, sensor["bayer"], options.crop, options.binning, grid.field_of(arrays)),
        crop=options.crop,
        wide_scene=True,
    )
    calibration = replace(calibration, arrays=arrays)
    header = Header(camera="lensless", metadata=metadata, calibration=calibration, channels=ChannelAxis("spatial"))
    return ImportedRun(header, [ReadingTable(frame[None])])


def _bayer(capture: Picture, options: ImportOptions) -> str:
    """Return the order of the mosaic, or nothing for a frame that is none. The option outranks the file."""
    if options.bayer is None:
        return capture.bayer
    if options.bayer == "none":
        return ""
    if capture.values.ndim == 3:
        raise InputError(f"{capture.path} is in colour already, so it is no raw mosaic", "leave out `bayer=`")
    return options.bayer.upper()


def _dark_levels(capture: Picture, psf: Picture, bayer: str, given: float | None) -> Arrays:
    """The option comes first, then what a file states, and then the unlit part of the point's picture.

    The option is not for a function that lies mostly below it: that one was computed, or has been corrected.
    """
    if given is not None and given <= np.percentile(psf.values, 75):
        psf_dark = np.array([given])
    else:
        psf_dark = np.array([dark_level(psf.values)]) if psf.black is None else psf.black
    stated = psf_dark if capture.black is None else capture.black
    levels = {"dark": stated if given is None else np.array([given]), "psf_dark": psf_dark}
    in_colour = bayer or capture.values.ndim == 3
    return levels if in_colour else {name: level.mean(keepdims=True) for name, level in levels.items()}


def _read_background(path: Path, capture: Picture) -> NDArray[Any]:
    background = read_frame(path).values
    frame = capture.values
    one_has_8_bits = (background.itemsize == 1) != (frame.itemsize == 1)
    both_are_counts = "f" not in (background.dtype.kind, frame.dtype.kind)
    if background.shape != frame.shape or (one_has_8_bits and both_are_counts):
        raise InputError(
            f"The background {path} holds {background.dtype} {background.shape}, but {capture.path} holds "
            f"{frame.dtype} {frame.shape}",
            "take and save both with the same settings",
        )
    return background


def _require_light(capture: Picture, psf: Picture, arrays: Arrays, metadata: LenslessMetadata) -> None:
    if psf_model.light_of_frame(capture.values, arrays, metadata).mean() <= 0:
        if "background" in arrays:
            raise InputError(
                f"The background leaves no light in {capture.path}",
                "give as `background=` a frame without the scene, at the same exposure",
            )
        raise InputError(f"A dark level of {metadata.dark:g} leaves no light in {capture.path}", "give a lower `dark=`")
    if (psf_model.light_of_psf(capture.values.shape, arrays, metadata).mean((0, 1)) <= 0).any():
        raise InputError(
            f"A dark level of {arrays['psf_dark'].mean():g} leaves no light in {psf.path}, or none in one colour",
            "give a lower `dark=`, or the picture of a white point",
        )
