"""Frames summed, which is all that the likelihood needs of them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction.arrays import Array

_CHUNK_BITS = 1 << 24


@dataclass(frozen=True, eq=False)
class Counts:
    """Frames of bits, summed.

    Parameters
    ----------
    ones : array or Tensor, shape (rows, columns)
        In how many frames each jot fired.
    frames : int
        How many frames were summed.
    aligned : bool
        Whether they were summed along the scene's motion.
    """

    ones: Array
    frames: int
    aligned: bool = False

    def __repr__(self) -> str:
        return f"<Counts of {tuple(np.shape(self.ones))} jots over {self.frames} frames>"


def counted(readings: Array | Counts, shape: tuple[int, int]) -> Counts:
    """Sum bits of (frames, *shape), or of one frame. They may be booleans, 0 and 1, or 0 and 255."""
    if isinstance(readings, Counts):
        return readings
    bits = readings if isinstance(readings, Tensor) else np.asarray(readings)
    bits = bits[None] if bits.ndim == 2 else bits
    if bits.ndim != 3 or tuple(bits.shape[1:]) != shape or not len(bits):
        raise InputError(
            f"The readings have shape {tuple(bits.shape)}, and this sensor gives (frames, {shape[0]}, {shape[1]}). "
            "Check the oversampling; packed frames go through `codedlight import`."
        )
    ones = np.zeros(shape, np.int64)
    step = max(1, _CHUNK_BITS // (shape[0] * shape[1]))
    for first in range(0, len(bits), step):
        part = bits[first : first + step]
        values = part.numpy(force=True) if isinstance(part, Tensor) else part
        fired = values != 0
        if values.dtype != np.bool_ and not any(np.array_equal(values == on, fired) for on in (1, 255)):
            raise InputError(
                "The readings hold values that are not bits; give booleans, 0 and 1, or 0 and 255. "
                "Frames that are summed already go in as `Counts(ones, frames)`."
            )
        ones += fired.sum(0)
    return Counts(torch.from_numpy(ones).to(bits.device) if isinstance(bits, Tensor) else ones, len(bits))
