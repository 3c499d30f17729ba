"""Imports a raw FlatCam capture with its calibration."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras import ImportedRun
from codedlight.cameras.bare_sensor.frame_checks import require_unclipped
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.cameras.flatcam.model import SeparableModel
from codedlight.config.import_options import ImportOptions
from codedlight.errors import InputError
from codedlight.formats import Calibration, Header, as_calibration
from codedlight.pictures import Picture, read_picture
from codedlight.readings import ChannelAxis, ReadingTable

_FULL_SCALE = 65_535


def read_capture(path: Path, options: ImportOptions) -> ImportedRun | None:
    """Read one frame with the calibration that the options name, unless that is a point-spread function."""
    calibration = as_calibration(options.calibration)
    if calibration is None or "psf" in calibration.arrays:
        return None
    for name in options.given_besides({"calibration"}):
        raise InputError(f"`{name}=` does not apply to an import with a FlatCam's `calibration=`", "leave it out")
    picture = read_picture(path).single()
    frame = _raw(picture)
    metadata = _separable(frame, picture, calibration)
    header = Header(camera="flatcam", metadata=metadata, calibration=calibration, channels=ChannelAxis("spatial"))
    return ImportedRun(header, [ReadingTable(frame[None])])


def _separable(frame: NDArray[np.uint16], picture: Picture, calibration: Calibration) -> LenslessMetadata:
    """What the file states comes first, then the calibration's sensor, then BGGR that is left-aligned in 16 bits."""
    SeparableModel.of(calibration).require_sensor(frame.shape)
    require_unclipped(frame, picture.path)
    sensor = calibration.binding.get("sensor", {"bayer": "BGGR", "full_scale": _FULL_SCALE})
    full_scale = sensor["full_scale"]
    if picture.white and picture.white < _FULL_SCALE:
        full_scale = int(picture.white)
    elif frame.max() > full_scale:  # saved left-aligned, not as the camera sent it
        full_scale = full_scale * (_FULL_SCALE + 1) // (full_scale + 1)
    return LenslessMetadata(model="separable", bayer=picture.bayer or sensor["bayer"], full_scale=full_scale)


def _raw(picture: Picture) -> NDArray[np.uint16]:
    path = picture.path
    frame = picture.colours
    wanted = "save the sensor's raw Bayer frame as a 16-bit grey PNG or TIFF, or as a DNG"
    if frame.ndim != 2 or not frame.size:
        raise InputError(f"{path} has shape {frame.shape}, so it is demosaiced or no single frame", wanted)
    if frame.dtype.kind not in "biu" or frame.min() < 0 or frame.max() > _FULL_SCALE:
        raise InputError(f"{path} holds {frame.dtype} values that are not the counts of a sensor", wanted)
    levels = np.unique(frame).astype(int)
    if levels[-1] < 256 or (len(levels) > 2 and np.diff(levels).min() >= 256):
        raise InputError(f"{path} has only 8 bits, and a FlatCam's signal is about 2 % of the light", wanted)
    return frame.astype(np.uint16)
