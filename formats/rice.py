"""Reads and writes the .mat calibration of Rice University's FlatCam code, as the plain fields of a calibration."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import CalibrationError, InputError
from codedlight.files import replacing
from codedlight.formats.matlab import dense, open_mat
from codedlight.readings import Arrays

_PLANES = ("r", "gb", "gr", "b")  # in the order of the calibration's arrays
_SIDES = {"left": "P", "right": "Q"}
_OURS = "codedlight"  # names what the layout has no place for; other readers pass over it
_NEEDED = [*(f"{side}1{plane}" for side in "PQ" for plane in _PLANES), "cSize", "angle"]


def read_rice(path: Path) -> dict[str, Any]:
    """Read the matrices of each Bayer plane and the angle, and whatever `write_rice` stored beside them."""
    if not path.is_file():
        raise InputError(f"There is no calibration file at {path}.")
    with open_mat(path) as variables:
        stored = {name: dense(array) for name, array in variables.items() if name in _NEEDED or name.startswith(_OURS)}
    if missing := [name for name in _NEEDED if name not in stored]:
        raise InputError(f"{path} lacks {', '.join(missing)}, so it is no FlatCam calibration in the Rice layout.")
    for name in _NEEDED:
        values = stored[name]
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError(f"`{name}` in {path} must be an array of finite real numbers", "calibrate again")
    arrays = {name: _matrices(stored, side, path) for name, side in _SIDES.items()}
    arrays["angle_deg"] = stored["angle"].astype(float).squeeze()
    if arrays["angle_deg"].size != 1 or tuple(stored["cSize"].ravel()) != _crop(arrays):
        raise InputError(f"{path} must hold one `angle`, and a `cSize` equal to its matrices' rows, {_crop(arrays)}.")
    about = json.loads(stored[_OURS].item()) if _OURS in stored else {}
    for name, shape in about.pop("shapes", {}).items():
        values = stored[f"{_OURS}_{name}"].reshape(shape)
        arrays[name] = np.concatenate([arrays[name], values], 1, dtype=np.float32) if name in _SIDES else values
    if f"{_OURS}_findings" in stored:
        about["findings"] = json.loads(stored[f"{_OURS}_findings"].item())
    return about | {"camera": "flatcam", "arrays": arrays}


def _crop(arrays: Arrays) -> tuple[int, int]:
    return arrays["left"].shape[2], arrays["right"].shape[2]


def _matrices(stored: dict[str, Any], side: str, path: Path) -> NDArray[np.float32]:
    """One side's matrices as (planes, 1, rows, pixels), centred as the frames will be."""
    matrices = [stored[f"{side}1{plane}"] for plane in _PLANES]
    if any(each.ndim != 2 or each.shape != matrices[0].shape or not np.diff(each, axis=0).any() for each in matrices):
        raise InputError(f"The four `{side}1` matrices in {path} must have one shape, and none may be blank.")
    stack = np.array(matrices, np.float32)[:, None]
    return stack - stack.mean(2, keepdims=True)


def write_rice(calibration: Mapping[str, Any], path: Path) -> None:
    """Write the first separable term in the Rice layout, and the rest beside it, so that nothing is lost."""
    import scipy.io

    about = {name: calibration[name] for name in ("quality", "binding", "notes", "created")}
    arrays = calibration["arrays"]
    if "left" not in arrays:
        raise CalibrationError("Only a FlatCam's matrices can be a .mat file", f"name it {path.stem}.h5")
    stored: dict[str, Any] = {"cSize": np.array(_crop(arrays), float), "angle": float(arrays["angle_deg"])}
    rest = {name: values for name, values in arrays.items() if values.ndim}
    for name, side in _SIDES.items():
        for plane, terms in zip(_PLANES, arrays[name], strict=True):
            stored[f"{side}1{plane}"] = terms[0].astype(float)
        rest[name] = arrays[name][:, 1:]
    stored[_OURS] = json.dumps(about | {"shapes": {name: values.shape for name, values in rest.items()}})
    stored[f"{_OURS}_findings"] = json.dumps(calibration["findings"])
    stored |= {f"{_OURS}_{name}": values for name, values in rest.items()}
    with replacing(path) as temporary, temporary.open("wb") as file:
        scipy.io.savemat(file, stored)
