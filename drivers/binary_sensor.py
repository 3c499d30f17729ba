"""What every binary sensor promises, and the form in which its frames travel."""

import math
from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.contracts import Device
from codedlight.errors import InputError

Packed = NDArray[np.uint8]
"""Frames as (count, rows, ceil(columns / 8)), with the first jot of each byte in its highest bit."""
_BLOCK_BYTES = 8 << 20
_UNPACKED_BYTES = 4 << 20


def frame_bytes(shape: tuple[int, int]) -> int:
    """The size of one packed frame of this many jots."""
    return shape[0] * math.ceil(shape[1] / 8)


def block_frames(shape: tuple[int, int]) -> int:
    """How many frames of this many jots to hold at a time."""
    return max(1, _BLOCK_BYTES // frame_bytes(shape))


def count_ones(frames: Packed, columns: int) -> NDArray[np.int64]:
    """Return in how many of the frames each jot fired."""
    ones = np.zeros((frames.shape[1], columns), np.int64)
    step = int(np.clip(_UNPACKED_BYTES // ones.size, 8, 255))  # a byte holds the sum of 255 bits
    for first in range(0, len(frames), step):
        ones += np.unpackbits(frames[first : first + step], axis=2, count=columns).sum(0, dtype=np.uint8)
    return ones


class BinarySensor(Device):
    """Takes frames of one bit for each jot."""

    shape: tuple[int, int]
    """Rows and columns of jots."""

    @property
    def available(self) -> int | None:
        """How many frames there are of what is in view. A live sensor has no limit."""
        return None

    def grab(self, count: int, first: int = 0) -> Packed:
        """Return frames as uint8 of shape (count, rows, ceil(columns / 8)), with eight jots in each byte.

        Parameters
        ----------
        count : int
            How many frames.
        first : int
            The frame at which a recording starts. A live sensor ignores it and takes new frames.
        """
        self._check(count, first)
        return self._grab(count, first)

    def accumulate(self, count: int, first: int = 0) -> NDArray[np.int64]:
        """Return in how many frames each jot fired. The memory that it needs does not grow with `count`.

        Parameters
        ----------
        count, first : int
            As in `grab`.
        """
        self._check(count, first)
        return self._accumulate(count, first)

    @abstractmethod
    def _grab(self, count: int, first: int) -> Packed:
        """Take frames that are known to exist."""

    def _accumulate(self, count: int, first: int) -> NDArray[np.int64]:
        """A sensor that sums frames itself overrides this."""
        ones = np.zeros(self.shape, np.int64)
        step = block_frames(self.shape)
        for done in range(0, count, step):
            ones += count_ones(self._grab(min(step, count - done), first + done), self.shape[1])
        return ones

    def _check(self, count: int, first: int) -> None:
        self._require_open()
        if count < 1 or first < 0:
            raise InputError(f"{count} frames from frame {first} cannot be taken", "ask for 1 or more, from 0 or later")
        if self.available is not None and first + count > self.available:
            raise InputError(f"The recording has {self.available} frames, not {first + count}", "ask for fewer")
