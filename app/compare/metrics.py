"""The scores of one image, as the report and the comparison give them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.app.report.reference import as_reference, mismatch, read_reference, registered
from codedlight.calibration.registration import Registration
from codedlight.errors import InputError
from codedlight.formats import Run
from codedlight.formats.parts import is_film
from codedlight.reconstruction.arrays import as_tensor
from codedlight.reconstruction.result import Result

ReferenceSource = str | Path | ArrayLike


@dataclass(frozen=True)
class Metrics:
    """How close an image is to its reference.

    Attributes
    ----------
    psnr_db, ssim : float
    registration : Registration
        The `reference` on the image's pixels, with `flipped`, `turn_degrees`, `shift`, `correlation` and `chance`.
    """

    psnr_db: float
    ssim: float
    registration: Registration = field(repr=False)


def metrics(image: Result[Any] | ArrayLike, reference: Run | ReferenceSource, register: bool = True) -> Metrics:
    """Return the PSNR and the SSIM of an image. A reference of another scene raises `InputError`.

    Parameters
    ----------
    image : Result, array or tensor, shape (height, width) or (height, width, channels)
    reference : path, array, tensor or Run
        A picture of the same field, at any size. A simulated `Run` stands for its scene.
    register : bool
        Fit the reference's flip, quarter turns, shift, gain and offset. Without that, it must have the image's shape,
        white is 1 in the image, and no reference is refused as unrelated.
    """
    if isinstance(image, Result) and image.series:
        raise InputError("The result is a series of images", "give one of them, such as result.image[0]")
    values = _as_array(image.image if isinstance(image, Result) else image, "image")
    if values.ndim not in (2, 3):
        raise InputError(f"The image has shape {values.shape}", "give one picture, with any channels last")
    values = values[..., 0] if values.shape[2:] == (1,) else values
    if isinstance(reference, Run):
        if is_film(reference):
            raise InputError("A film has a scene for each frame", "give one of them, such as run.header.scene[0]")
        if reference.header.scene is None or not register:
            raise InputError(
                "A run is a reference only if it is simulated, and not with `register=False`", "give a picture"
            )
        found = registered(values, None, reference.header)
    elif register:
        found = registered(values, reference_picture(reference), None)
    else:
        found = Registration(reference_picture(reference), peak=1.0)
        if found.reference.shape != values.shape:
            seen = f"The image has shape {values.shape}, and the reference {found.reference.shape}"
            raise InputError(seen, "give them one shape, or leave out `register=False`")
    if found is None:
        raise InputError(f"An image of shape {values.shape} is too small to be scored", "give a larger one")
    if not found.matches:
        raise InputError(str(mismatch(found)), code="wrong-reference")
    return Metrics(*found.scores(values), found)


def reference_picture(source: ReferenceSource) -> NDArray[np.float64]:
    """Return a file's picture, an array or a tensor in 0..1."""
    if isinstance(source, str | Path):
        return read_reference(Path(source))
    return as_reference(source if isinstance(source, np.ndarray) else _as_array(source, "reference"), "The reference")


def _as_array(values: Any, name: str) -> NDArray[Any]:
    return as_tensor(values, name).numpy(force=True)
