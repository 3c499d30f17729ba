"""The picture against which a report scores its images."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.registration import LEAST_SIDE, Registration, register
from codedlight.cameras import Fact
from codedlight.errors import InputError
from codedlight.formats import Header
from codedlight.formats.images import read_with_opacity, viewed

LEAST_CORRELATION = 0.5


def read_reference(path: Path) -> NDArray[np.float64]:
    """Return a picture in 0..1, without its transparency."""
    stored, _ = read_with_opacity(path)
    if min(stored.shape[:2]) < LEAST_SIDE:
        raise InputError(
            f"{path} holds {stored.dtype} of shape {stored.shape}; a reference is one picture of at least "
            f"{LEAST_SIDE} pixels a side."
        )
    values = np.atleast_3d(stored).astype(np.float64)
    if not np.isfinite(values).all() or values.max() <= 0 or not np.ptp(values, (0, 1)).any():
        raise InputError(f"{path} is blank, or holds NaN or infinity; give a picture of the sample as the reference.")
    values = np.maximum(values, 0) / (255 if stored.dtype == np.uint8 else max(values.max(), 1))
    return values[..., 0] if values.shape[2] == 1 else values


def registered(image: NDArray[Any], reference: NDArray[Any] | None, header: Header) -> Registration | None:
    """Align the reference with the image. Without one, a simulated run uses its scene, unmoved if it is calibrated."""
    if min(image.shape[:2]) < LEAST_SIDE:
        if reference is None:
            return None
        raise InputError(f"An image of under {LEAST_SIDE} pixels a side cannot be registered; leave out `reference=`.")
    if reference is None and header.scene is not None:
        peak = header.scene_peak
        reference = viewed(header.scene, header.view) / peak
        if header.calibration is not None and reference.shape == image.shape:
            return Registration(reference, peak=peak)
    return None if reference is None else register(image, reference)


def describe_registration(found: Registration, image: NDArray[Any]) -> list[Fact]:
    if found.peak is not None:
        return []
    moves = ["mirrored left to right"] if found.flipped else []
    if found.turn_degrees:
        moves.append(f"turned {found.turn_degrees}\N{DEGREE SIGN} anticlockwise")
    gain, offset = (", ".join(f"{each:.3g}" for each in values[:3]) for values in found.levels(image))
    down, right = found.shift
    vertical = "up" if down < 0 else "down"
    horizontal = "left" if right < 0 else "right"
    return [
        Fact("Reference was", ", then ".join(moves) or "neither mirrored nor turned"),
        Fact("Shift", f"{abs(down):.2f} pixels {vertical}, {abs(right):.2f} pixels {horizontal}"),
        Fact("Gain", gain, "The image's value for white in the reference, less that for black, in each colour."),
        Fact("Offset", offset, "The image's value for black in the reference, in each colour."),
        Fact("Correlation", f"{found.correlation:.3f}", "1 if the two are alike, and 0 if they are unrelated."),
    ]
