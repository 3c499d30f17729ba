"""Reads and writes the .mat calibration of Rice University's FlatCam code."""

import json
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

from codedlight.calibration.mosaic import PLANES
from codedlight.errors import InputError
from codedlight.files import refuse_overwrite, replacing
from codedlight.pipeline.flatcam.model import Model
from codedlight.pipeline.storage.calibrations import Calibration

_OURS = "codedlight"  # names what the layout has no place for; other readers pass over it
_NEEDED = [*(f"{side}1{plane}" for side in "PQ" for plane in PLANES), "cSize", "angle"]
_UNREADABLE = (OSError, ValueError, TypeError, IndexError, zlib.error, scipy.io.matlab.MatReadError)


def read_rice(path: str | Path) -> Calibration:
    """Read the matrices of each Bayer plane and the angle, and whatever `write_rice` stored beside them."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no calibration file at {path}.")
    try:
        stored = scipy.io.loadmat(path, appendmat=False)
    except NotImplementedError as error:
        raise InputError(f"{path} is a MATLAB 7.3 file; save it again with `save(..., '-v7')`.") from error
    except _UNREADABLE as error:
        raise InputError(f"{path} cannot be read as a .mat file ({error}); copy it again from its source.") from error
    if missing := [name for name in _NEEDED if name not in stored]:
        raise InputError(f"{path} lacks {', '.join(missing)}, so it is no FlatCam calibration in the Rice layout.")
    for name in _NEEDED:
        values = stored[name]
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError(f"`{name}` in {path} must be a full array of finite real numbers; calibrate again.")
    left, right = (_matrices(stored, side, path) for side in "PQ")
    model = Model(left, right, stored["angle"].astype(float).squeeze())
    if model.angle_deg.size != 1 or tuple(stored["cSize"].ravel()) != model.crop:
        raise InputError(f"{path} must hold one `angle`, and a `cSize` equal to its matrices' rows, {model.crop}.")
    if _OURS not in stored:
        return Calibration("flatcam", model.arrays())
    about = json.loads(stored[_OURS].item())
    arrays = {name: stored[f"{_OURS}_{name}"].reshape(shape) for name, shape in about.pop("shapes").items()}
    for name, first in (("left", left), ("right", right)):
        arrays[name] = np.concatenate([first, arrays[name].astype(first.dtype)], axis=1)
    return Calibration("flatcam", model.arrays() | arrays, **about | {"notes": tuple(about["notes"])})


def _matrices(stored: dict[str, Any], side: str, path: Path) -> NDArray[np.float32]:
    """One side's matrices as (planes, 1, rows, pixels), centred as the frames will be."""
    matrices = [stored[f"{side}1{plane}"] for plane in PLANES]
    if any(each.ndim != 2 or each.shape != matrices[0].shape or not np.diff(each, axis=0).any() for each in matrices):
        raise InputError(f"The four `{side}1` matrices in {path} must have one shape, and none may be blank.")
    stack = np.array(matrices, np.float32)[:, None]
    return stack - stack.mean(2, keepdims=True)


def write_rice(calibration: Calibration, path: str | Path, overwrite: bool = False) -> None:
    """Write the first separable term in the Rice layout, and the rest beside it, so that nothing is lost."""
    model = Model.of(calibration)
    refuse_overwrite(Path(path), overwrite)
    stored: dict[str, Any] = {"cSize": np.array(model.crop, float), "angle": float(model.angle_deg)}
    for plane, terms in zip(PLANES, model.terms, strict=True):
        stored |= {f"P1{plane}": terms.left[0].astype(float), f"Q1{plane}": terms.right[0].astype(float)}
    rest = calibration.arrays | replace(model, left=model.left[:, 1:], right=model.right[:, 1:]).arrays()
    about = {name: getattr(calibration, name) for name in ("quality", "binding", "notes", "created")}
    stored[_OURS] = json.dumps(about | {"shapes": {name: each.shape for name, each in rest.items() if each.ndim}})
    stored |= {f"{_OURS}_{name}": each for name, each in rest.items() if each.ndim}
    with replacing(Path(path)) as temporary, temporary.open("wb") as file:
        scipy.io.savemat(file, stored)
