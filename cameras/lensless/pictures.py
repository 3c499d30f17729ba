"""Reads the picture files of a lensless camera, and tells whether they belong together."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.bare_sensor.frame_checks import require_unclipped
from codedlight.cameras.bare_sensor.psf_model import Shape
from codedlight.cameras.lensless.grid import SHORTEST_SIDE
from codedlight.errors import CalibrationError, InputError
from codedlight.pictures import Picture, grey_if_equal, read_picture

_BYTE = 255
_WORD = 1 << 16


def read_frame(path: Path) -> Picture:
    """Read one grey or RGB frame, without opacity and spare axes."""
    picture = read_picture(path).single()
    frame = picture.colours
    if frame.shape[2:] not in ((), (3,)) or min(frame.shape[:2]) < SHORTEST_SIDE:
        raise InputError(f"{path} has shape {frame.shape}", "give one grey or RGB frame of at least 8 x 8")
    if not np.isfinite(frame).all():
        raise InputError(f"{path} holds values that are not finite numbers", "give the sensor's counts")
    return replace(picture, values=frame.astype(np.uint8) if frame.dtype == bool else frame, has_alpha=False)


def require_sound_psf(psf: Picture, source: object, shape: Shape, bayer: str) -> None:
    """Refuse a function that clips, or that is not of the camera whose frames, from `source`, have this `shape`."""
    psf_shape = psf.values.shape
    sizes_fit = psf_model.is_multiple(psf_shape, shape) or psf_shape[:2] == psf_model.unbinned_shape(shape, bayer)
    colours_fit = bayer or len(shape) == 3 or len(psf_shape) == 2 or grey_if_equal(psf.values).ndim == 2
    if not sizes_fit or not colours_fit:
        raise CalibrationError(
            f"{source} has shape {shape}, but its point-spread function has {psf_shape}",
            "take both with the same camera, the function at the same resolution or a whole multiple of it",
        )
    if psf.bayer and len(shape) == 3:
        raise CalibrationError(f"{psf.path} is a raw mosaic, but {source} is not", "give both raw, or both as RGB")
    if psf.values.dtype.kind in "iu" and len(np.unique(psf.values)) != 2:  # a computed one may be flat at its top
        require_unclipped(psf.values, psf.path)


def camera_counts(picture: Picture, full_scale: int) -> NDArray[Any]:
    """Return a frame in the counts of a camera with this `full_scale`, also if it was saved left-aligned in 16 bits."""
    frame = picture.values
    if frame.itemsize == 1 and full_scale > _BYTE:
        raise InputError(f"{picture.path} has 8 bits, but the camera's counts go up to {full_scale}", "save them in 16")
    step = _WORD // (full_scale + 1)
    if frame.dtype == np.uint16 and step > 1 and (frame.max() > full_scale or not (frame % step).any()):
        frame = frame // step
    if frame.min() < 0 or frame.max() > full_scale:
        raise InputError(f"{picture.path} is not in the camera's counts, 0 to {full_scale}", "save them as they came")
    return frame
