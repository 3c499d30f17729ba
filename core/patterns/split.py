"""Grey patterns that a projector showed in two frames: the positive part, and then the negative part."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.patterns.base import PatternSet, Which
from codedlight.patterns.fourier import FourierPatterns


@dataclass(frozen=True, eq=False, repr=False)
class SplitFourierPatterns(FourierPatterns):
    """Fringes whose two frames together pass ``|cos t|`` or ``|sin t|`` of the light."""

    kind = "split-fourier"

    @property
    def pairs_add_up(self) -> bool:
        return False


@dataclass(frozen=True, eq=False, repr=False)
class SplitCosinePatterns(PatternSet):
    """The orthonormal functions of the discrete cosine transform (DCT-II), shared by all channels.

    Parameters
    ----------
    shape : (height, width)
    waves : ndarray, shape (count, 2)
        The half periods of each pattern, down the image and across it.
    """

    kind = "split-cosine"
    shape: tuple[int, int]
    waves: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.waves)

    def take(self, which: Which) -> Self:
        return replace(self, waves=self.waves[which])

    @property
    def pairs_add_up(self) -> bool:
        return False

    def frames(self, which: Which, channel: int = 0) -> NDArray[np.bool_]:
        raise InputError("Mirrors cannot show grey cosine patterns", "use `matrix` for their weights")

    def matrix(self, channel: int = 0) -> NDArray[np.floating]:
        down, across = (cosine_basis(side)[waves] for side, waves in zip(self.shape, self.waves.T, strict=True))
        return (down[:, :, None] * across[:, None]).reshape(len(self), -1)

    def areas(self) -> NDArray[np.float64]:
        return np.where(self.waves.any(1), 0.0, math.sqrt(self.pixels))


def cosine_basis(side: int) -> NDArray[np.float64]:
    """Return the orthonormal DCT-II matrix, with a function in each row."""
    basis = np.cos(np.pi / side * np.outer(np.arange(side), np.arange(side) + 0.5))
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)
