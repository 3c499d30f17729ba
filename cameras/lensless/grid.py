"""Chooses the pixels on which a lensless image is solved, and those of them that are kept."""

import math

import numpy as np

from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.bare_sensor.psf_model import Shape
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.config.lensless_options import Crop
from codedlight.errors import InputError
from codedlight.readings import Arrays, Values

SHORTEST_SIDE = 8
_DEFAULT_SIDE = 200
_DEFAULT_SOLVED_SIDE = 256  # of the whole image, when a crop asks for finer pixels
_LONGEST_SIDE = 2048


def chosen_binning(
    source: object, frame_shape: Shape, bayer: str, crop: Crop | None, binning: int | None, field: Shape | None = None
) -> int:
    """By default the part that is kept decides, as long as the whole image stays quick to solve.

    That part is the `crop`, or else the `field` that a screen has shown. Errors name the frame's `source`.
    """
    shape = frame_shape[:2]
    if crop and not crop.fits(shape):
        raise InputError(
            f"The crop reaches outside {source}, which is {shape[0]} x {shape[1]}",
            "give the crop in the frame's pixels, with its top and left counted from 0",
        )
    sides = psf_model.unbinned_shape(shape, bayer)
    kept = psf_model.unbinned_shape(crop.size if crop else field or shape, bayer)
    finest = math.ceil(max(sides) / _LONGEST_SIDE)
    coarsest = min(sides) // SHORTEST_SIDE
    if coarsest < finest:
        raise InputError(f"An image from {source} is {sides[0]} x {sides[1]}, too narrow", "give a larger frame")
    wanted = math.ceil(max(max(kept) / _DEFAULT_SIDE, max(sides) / _DEFAULT_SOLVED_SIDE))
    binning = binning or min(wanted, coarsest)
    if not finest <= binning <= coarsest:
        raise InputError(f"A binning of {binning} does not suit {source}", f"choose one from {finest} to {coarsest}")
    return binning


def field_of(arrays: Arrays) -> Shape | None:
    """The rows and columns of the sensor that the screen's region spanned, if a screen made this calibration."""
    return tuple(round(float(side)) for side in arrays["field"]) if "field" in arrays else None


def step_of(metadata: LenslessMetadata) -> int:
    """The sensor's pixels along one pixel of the image."""
    return psf_model.cell_side(metadata.bayer) * metadata.binning


def solved_shape(frame_shape: Shape, metadata: LenslessMetadata) -> tuple[int, int]:
    rows, columns = psf_model.unbinned_shape(frame_shape, metadata.bayer)
    return rows // metadata.binning, columns // metadata.binning


def margins(psf: Values) -> tuple[int, ...]:
    """From how many rows and columns beyond the sensor a source can still cast some of this pattern on it.

    That is half the width of an even patch of light with the same spread about the middle.
    """
    found = []
    for across in (1, 0):
        profile = np.atleast_3d(psf).sum((across, 2)).clip(0)
        places = np.arange(len(profile)) - len(profile) / 2
        found.append(min(len(profile) // 2, math.ceil(math.sqrt(3 * np.average(places**2, weights=profile)))))
    return tuple(found)


def kept_part(frame_shape: Shape, metadata: LenslessMetadata, field: Shape | None) -> tuple[slice, ...]:
    """The pixels of the crop, or else those that lie wholly in the `field`. Its middle is the middle pixel's."""
    if metadata.crop or field is None:
        return psf_model.kept_part(frame_shape, metadata)
    spans = []
    for solved, side in zip(solved_shape(frame_shape, metadata), field, strict=True):
        reach = max(SHORTEST_SIDE // 2, math.floor((side / step_of(metadata) - 1) / 2))
        spans.append(slice(max(0, solved // 2 - reach), solved // 2 + reach + 1))
    return tuple(spans)
