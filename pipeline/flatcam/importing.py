"""Imports a raw FlatCam capture with its calibration, or any lensless capture with its point-spread function."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.mosaic import MOST_CLIPPED
from codedlight.config.schema import View
from codedlight.errors import CalibrationError, InputError
from codedlight.pipeline.flatcam.model import Model
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.images import read_image
from codedlight.pipeline.storage.journal import Journal
from codedlight.pipeline.storage.runs import Header, Run, write_run

_FULL_SCALE = 65_535
_DEFAULT_SIDE, _LONGEST_SIDE, _SHORTEST_SIDE = 200, 2048, 8


def import_capture(
    path: str | Path,
    calibration: str | Path | Calibration,
    output: str | Path,
    *,
    view: View | None = None,
    sample: str = "",
    overwrite: bool = False,
) -> Run:
    """Store a raw Bayer frame, left-aligned in 16 bits, with a Rice .mat or one of our calibrations."""
    path = Path(path)
    Journal(Path(output)).refuse_overwrite(overwrite)
    if not isinstance(calibration, Calibration):
        calibration = Calibration.open(calibration)
    model, frame = Model.of(calibration), _raw(path)
    model.require_sensor(frame.shape)
    _require_unclipped(frame, path)
    known = calibration.binding.get("sensor", {})
    bayer, full_scale = known.get("bayer", "BGGR"), known.get("full_scale", _FULL_SCALE)
    if frame.max() > full_scale:  # saved left-aligned, not as the camera sent it
        full_scale = full_scale * (_FULL_SCALE + 1) // (full_scale + 1)
    settings = {"model": "separable", "bayer": bayer, "full_scale": full_scale}
    return _store(frame, path, calibration, settings, output, view, sample, overwrite)


def import_lensless(
    path: str | Path,
    psf: str | Path,
    output: str | Path,
    *,
    dark: float | None = None,
    binning: int | None = None,
    view: View | None = None,
    sample: str = "",
    overwrite: bool = False,
) -> Run:
    """Store a linear capture, grey or colour, with the same camera's picture of a point source.

    Parameters
    ----------
    dark : float, optional
        The count of an unlit pixel. By default the 5th percentile of the point-spread function.
    binning : int, optional
        Sensor pixels along each side of an image pixel. By default the image is at most 200 pixels long.
    """
    path, psf = Path(path), Path(psf)
    Journal(Path(output)).refuse_overwrite(overwrite)
    frame, spread = _linear(path), _linear(psf)
    if spread.shape not in (frame.shape, frame.shape[:2]):
        raise CalibrationError(
            f"{path} has shape {frame.shape}, but its point-spread function has {spread.shape}; "
            "take both with the same camera and settings."
        )
    _require_unclipped(frame, path)
    if spread.dtype.kind != "f":  # a computed one may well be flat at its top
        _require_unclipped(spread, psf)
    if dark is None:
        dark = float(np.percentile(spread, 5))
    if not math.isfinite(dark) or min(frame.mean(), spread.mean()) <= dark:
        raise InputError(f"A dark level of {dark:g} leaves no light in {path} or {psf}; give a lower --dark.")
    finest, coarsest = math.ceil(max(frame.shape) / _LONGEST_SIDE), min(frame.shape[:2]) // _SHORTEST_SIDE
    if binning is None:
        binning = min(math.ceil(max(frame.shape) / _DEFAULT_SIDE), coarsest)
    if not finest <= binning <= coarsest:
        raise InputError(f"A binning of {binning} does not suit {path}; choose one from {finest} to {coarsest}.")
    settings = {"model": "convolution", "dark": dark, "binning": binning}
    return _store(frame, path, Calibration("flatcam", {"psf": spread}), settings, output, view, sample, overwrite)


def _store(
    frame: NDArray[Any],
    path: Path,
    calibration: Calibration,
    settings: dict[str, Any],
    output: str | Path,
    view: View | None,
    sample: str,
    overwrite: bool,
) -> Run:
    settings = settings | {"view": (view or View()).model_dump(mode="json")}
    header = Header(camera="flatcam", settings=settings, calibration=calibration, sample=sample, source=path.name)
    return write_run(output, header, [{"readings": frame[None]}], overwrite)


def _raw(path: Path) -> NDArray[np.uint16]:
    frame, wanted = read_image(path), "save the sensor's raw Bayer frame as a 16-bit grey PNG or TIFF"
    if frame.ndim != 2 or not frame.size:
        raise InputError(f"{path} has shape {frame.shape}, so it is demosaiced or no single frame; {wanted}.")
    if frame.dtype.kind not in "biu" or frame.min() < 0 or frame.max() > _FULL_SCALE:
        raise InputError(f"{path} holds {frame.dtype} values that are not the counts of a sensor; {wanted}.")
    levels = np.unique(frame).astype(int)
    if levels[-1] < 256 or (len(levels) > 2 and np.diff(levels).min() >= 256):
        raise InputError(f"{path} has only 8 bits, and a FlatCam's signal is about 2 % of the light; {wanted}.")
    return frame.astype(np.uint16)


def _linear(path: Path) -> NDArray[Any]:
    frame = read_image(path)
    if frame.ndim < 2 or frame.shape[2:] not in ((), (3,)) or min(frame.shape[:2]) < _SHORTEST_SIDE:
        raise InputError(f"{path} has shape {frame.shape}; give one grey or RGB frame of at least 8 x 8.")
    if frame.dtype.kind not in "iuf" or not np.isfinite(frame).all():
        raise InputError(f"{path} holds values that are not finite numbers; give the sensor's counts.")
    return frame


def _require_unclipped(frame: NDArray[Any], path: Path) -> None:
    """A file does not give its full scale, but clipped pixels pile up at its highest value."""
    top = frame.max()
    if top == frame.min():
        raise InputError(f"Every pixel of {path} is {top}, so it is clipped or blank; check the exposure.")
    clipped = np.sum(frame == top)
    if clipped > max(MOST_CLIPPED * frame.size, np.sum(frame == frame[frame < top].max()), 16):
        raise InputError(
            f"{clipped / frame.size:.1%} of the pixels in {path} are clipped at {top}, which spoils the whole of a "
            "lensless image; take it again with a shorter exposure."
        )
