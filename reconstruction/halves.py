"""A resolution from two halves of the readings: Fourier ring correlation, with a guard against invented detail.

Each half gives an image, and the two are correlated ring by ring of spatial frequency. A prior can put the same false
detail into both, which correlates too. So a ring counts only if it also helps each image to predict the other half.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from skimage.filters import window
from torch import Tensor

from codedlight.reconstruction.repeats import Repeats

THRESHOLD = 1 / 7
"""The correlation at which the field reads the resolution."""
_RINGS = 12
_CONFIDENCE = 2.0  # standard errors, which chance passes once in 44 rings


@dataclass(frozen=True, repr=False)
class Rings:
    """For the middle `frequencies` of rings: the halves' `correlation`, and whether the readings `confirmed` it."""

    frequencies: NDArray[np.float64]
    correlation: NDArray[np.float64]
    confirmed: NDArray[np.bool_]

    @property
    def cutoff(self) -> float:
        """The frequency at which the correlation falls to `THRESHOLD`, or at which the confirmed rings end."""
        step = float(self.frequencies[1] - self.frequencies[0])
        # One ring may fail for lack of detail there, as between the lines of a grating's spectrum.
        holds = self.confirmed & (self.correlation >= THRESHOLD)
        ends = ~holds & ~np.append(holds[1:], False)
        first = int(ends.argmax()) if ends.any() else len(holds)
        if 0 < first < len(holds) and self.confirmed[first]:
            above, below = self.correlation[first - 1 : first + 1]
            return float(self.frequencies[first - 1] + step * (above - THRESHOLD) / (above - below))
        return first * step


def rings_of(repeats: Repeats, pitch: tuple[float, float]) -> Rings:
    """Frequencies are in cycles per unit of `pitch`, which holds the height and the width of a pixel."""
    system = repeats.system
    coin = torch.rand(system.gains.shape[1], generator=torch.Generator().manual_seed(0)) < 0.5
    folds = [system.detail & coin, system.detail & ~coin]  # both halves keep the mean level
    images = [repeats.without(fold) for fold in folds]

    height, width = system.shape[1:]
    count = max(2, min(_RINGS, min(height, width) // 4))
    step = 0.5 / max(pitch) / count
    radius = np.hypot(np.fft.fftfreq(height, pitch[0])[:, None], np.fft.fftfreq(width, pitch[1]))
    masks = torch.from_numpy(((radius // step) == np.arange(count)[:, None, None]) & (radius > 0))

    taper = torch.from_numpy(np.outer(window(("tukey", 0.5), height), window(("tukey", 0.5), width)))
    one, other = (torch.fft.fft2((each - each.mean((2, 3), keepdim=True)) * taper)[0] for each in images)
    products = ((one * other.conj()).real, one.abs().square(), other.abs().square())
    shared, first, second = ((each.sum(0) * masks).sum((1, 2)) for each in products)
    return Rings(
        frequencies=(np.arange(count) + 0.5) * step,
        correlation=(shared / (first * second).sqrt().clamp_min(1e-300)).numpy(),
        confirmed=np.array([_is_confirmed(repeats, folds, images, mask) for mask in masks]),
    )


def _is_confirmed(repeats: Repeats, folds: list[Tensor], images: list[Tensor], mask: Tensor) -> bool:
    """Whether the readings that an image was not given hold its ring, beyond chance and at over half its strength."""
    added, left = [], []
    for fold, image in zip(folds, images, strict=True):
        ring = torch.fft.ifft2(torch.fft.fft2(image) * mask).real
        added.append(repeats.predicted(ring).masked_select(fold))
        left.append((repeats.coefficients - repeats.predicted(image)).masked_select(fold))
    guess, miss = torch.cat(added).double(), torch.cat(left).double()
    found = (guess * (miss + guess)).sum()
    chance = (guess * miss).norm()
    return bool(found > guess.square().sum() / 2 and found > _CONFIDENCE * chance)
