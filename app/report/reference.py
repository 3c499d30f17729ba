"""The picture against which a report scores its images."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.registration import LEAST_CORRELATION, LEAST_SIDE, Registration, register
from codedlight.cameras import Fact
from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.formats import Header
from codedlight.formats.images import read_with_opacity, viewed


def read_reference(path: Path) -> NDArray[np.float64]:
    """Return a picture in 0..1, without its transparency."""
    return as_reference(read_with_opacity(path)[0], str(path))


def as_reference(stored: NDArray[Any], name: str) -> NDArray[np.float64]:
    """Return an array in 0..1. Messages call it by its `name`."""
    if stored.ndim not in (2, 3) or stored.dtype.kind not in "buif" or min(stored.shape[:2]) < LEAST_SIDE:
        raise InputError(
            f"{name} holds {stored.dtype} of shape {stored.shape}; a reference is one picture of at least "
            f"{LEAST_SIDE} pixels a side."
        )
    values = np.atleast_3d(stored).astype(np.float64)
    if not np.isfinite(values).all() or values.max() <= 0 or not np.ptp(values, (0, 1)).any():
        raise InputError(f"{name} is blank, or holds NaN or infinity", "give a picture of the sample as the reference")
    values = np.maximum(values, 0) / (255 if stored.dtype == np.uint8 else max(values.max(), 1))
    return values[..., 0] if values.shape[2] == 1 else values


def registered(image: NDArray[Any], reference: NDArray[Any] | None, header: Header | None) -> Registration | None:
    """Align the reference with the image. Without one, a simulated run uses its scene, unmoved if it is calibrated."""
    if min(image.shape[:2]) < LEAST_SIDE:
        if reference is None:
            return None
        raise InputError(f"An image of under {LEAST_SIDE} pixels a side cannot be registered", "leave out `reference=`")
    if reference is None and header is not None and header.scene is not None:
        peak = header.viewed_peak
        reference = viewed(header.scene, header.view) / peak
        if header.calibration is not None and reference.shape == image.shape:
            return Registration(reference, peak=peak)
        return replace(register(image, reference), chance=0.0)  # it is known to be the same scene
    return None if reference is None else register(image, reference)


def mismatch(found: Registration) -> Finding:
    """Say why a reference that does not match gives no scores."""
    why = f"correlation {found.correlation:.2f} at best"
    if found.correlation >= LEAST_CORRELATION:
        why = f"they correlate {found.correlation:.2f}, but share no more detail than unrelated pictures can"
    seen = f"The reference does not match the image ({why}), so there is no PSNR or SSIM."
    return Finding("wrong-reference", "doubtful", seen, "Crop it to the camera's field, and straighten it.")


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
