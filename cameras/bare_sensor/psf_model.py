"""Brings a raw frame and its point-spread function to the grid on which their image is solved.

The run's calibration holds these arrays, of which only the first must be there:

psf
    As it was read, at the frame's resolution or a whole multiple of it.
background
    A frame without the scene, as it was read.
dark, psf_dark
    The count of an unlit pixel in the frame and in `psf`, for all colours or for each. By default the metadata's.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.pictures import colours_of_mosaic, grey_if_equal
from codedlight.readings import Arrays

Shape = tuple[int, ...]


def cell_side(bayer: str) -> int:
    """The sensor's pixels along one pixel of the image, before any binning."""
    return 2 if bayer else 1


def unbinned_shape(frame_shape: Shape, bayer: str) -> tuple[int, int]:
    return frame_shape[0] // cell_side(bayer), frame_shape[1] // cell_side(bayer)


def is_multiple(shape: Shape, of: Shape) -> bool:
    """Whether rows and columns are the same whole multiple of the other's."""
    factor = shape[0] // of[0]
    return shape[:2] == (factor * of[0], factor * of[1])


def light_of_frame(frame: NDArray[Any], arrays: Arrays, metadata: LenslessMetadata) -> NDArray[np.float64]:
    """Return the scene's light. A background has the dark level in it, so only one of the two is subtracted."""
    dark = arrays.get("dark", metadata.dark)
    if "background" in arrays:
        frame = frame.astype(np.float64) - arrays["background"]
        dark = 0.0
    if metadata.bayer:
        frame = colours_of_mosaic(frame, metadata.bayer)
    return binned(frame, metadata.binning) - dark


def light_of_psf(frame_shape: Shape, arrays: Arrays, metadata: LenslessMetadata) -> NDArray[np.float64]:
    """Return the light of a point. A finer function is first averaged over the area of each of the frame's pixels."""
    psf = arrays["psf"]
    if metadata.bayer and psf.ndim == 2 and is_multiple(psf.shape, frame_shape):
        psf = colours_of_mosaic(psf, metadata.bayer)
    rows, columns = unbinned_shape(frame_shape, metadata.bayer)
    factor = len(psf) // rows
    psf = binned(psf[: factor * rows, : factor * columns], factor)
    light = binned(psf, metadata.binning) - arrays.get("psf_dark", metadata.dark)
    return grey_if_equal(light) if light.ndim == 3 else light


def kept_part(frame_shape: Shape, metadata: LenslessMetadata) -> tuple[slice, ...]:
    """Return the pixels of the solved image that are nearest to the crop, which counts the capture's pixels."""
    crop = metadata.crop
    if crop is None:
        return ()
    cell = cell_side(metadata.bayer)
    spans = []
    sides = unbinned_shape(frame_shape, metadata.bayer)
    for side, start, length in zip(sides, crop.corner_in(frame_shape), crop.size, strict=True):
        solved, left_over = divmod(side, metadata.binning)
        count = int(np.clip(round(length / cell / metadata.binning), 1, solved))
        first = int(np.clip(round((start / cell - left_over // 2) / metadata.binning), 0, solved - count))
        spans.append(slice(first, first + count))
    return tuple(spans)


def binned(frame: NDArray[Any], binning: int) -> NDArray[np.float64]:
    """Average squares of pixels, from the middle of a grey or an RGB frame."""
    rows, columns = (side // binning for side in frame.shape[:2])
    whole = mosaic.middle(np.moveaxis(np.atleast_3d(frame), 2, 0), (rows * binning, columns * binning))
    planes = whole.reshape(-1, rows, binning, columns, binning).mean((2, 4), np.float64)
    return np.moveaxis(planes, 0, 2).reshape(rows, columns, *frame.shape[2:])
