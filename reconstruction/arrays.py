"""Converts between users' arrays and tensors: NumPy in, NumPy out; tensors stay tensors on their device."""

from typing import Any, overload

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from codedlight.errors import InputError

Array = ArrayLike | Tensor
Floats = NDArray[np.floating]


def as_tensor(values: Array, name: str) -> Tensor:
    """Return finite real numbers as a float32 or float64 tensor, without a copy where that is possible."""
    if not isinstance(values, Tensor):
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            raise InputError(f"The {name} must be real numbers, not {array.dtype}.")
        array = np.require(array, np.float32 if array.dtype == np.float32 else np.float64, ["C", "W"])
        values = torch.from_numpy(array)
    elif values.is_complex():
        raise InputError(f"The {name} must be real numbers, not {values.dtype}.")
    elif values.dtype != torch.float64:
        values = values.float()
    if not values.sum().isfinite():  # a quick test, which an overflow of the sum can also fail
        bad = (~values.isfinite()).nonzero()
        if bad.numel():
            raise InputError(
                f"NaN or infinity in the {name}: {len(bad)} of {values.numel()} values, first at {bad[0].tolist()}."
            )
    return values


def stacked(images: list[Any]) -> Any:
    """Stack arrays as an array, and tensors as a tensor."""
    return torch.stack(images) if isinstance(images[0], Tensor) else np.stack(images)


def fastest_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@overload
def like(result: Tensor, given: Tensor) -> Tensor: ...
@overload
def like(result: Tensor, given: ArrayLike) -> NDArray[Any]: ...
def like(result: Tensor, given: Array) -> Tensor | NDArray[Any]:
    """Return `result` as the kind of array that was `given`."""
    return result.to(given.device) if isinstance(given, Tensor) else result.detach().cpu().numpy()
