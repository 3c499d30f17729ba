"""A resolution from two halves of the readings: Fourier ring correlation, with a guard against invented detail.

Each half gives an image, and the two are correlated ring by ring of spatial frequency. A prior can put the same false
detail into both, which correlates too. So a ring counts only if it also helps each image to predict the other half.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft
from skimage.filters import window
from torch import Tensor

from codedlight.reconstruction.repeats import Repeats

THRESHOLD = 1 / 7
"""The correlation at which the field reads the resolution."""
_RINGS = 12
_CONFIDENCE = 2.0  # standard errors, which chance passes once in 44 rings
_OUTSTANDING = 6  # times the median size of a reading: four standard deviations, were they Gaussian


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
        holds = self.confirmed & (self.correlation >= THRESHOLD)
        if not holds.any():
            return 0.0
        ends = ~holds & np.logical_or.accumulate(holds)  # a fine texture has nothing in the first rings
        first = int(ends.argmax()) if ends.any() else len(holds)
        if first < len(holds) and self.confirmed[first]:
            above, below = self.correlation[first - 1 : first + 1]
            return float(self.frequencies[first - 1] + step * (above - THRESHOLD) / (above - below))
        return first * step


def rings_of(repeats: Repeats, pitch: tuple[float, float]) -> Rings:
    """Frequencies are in cycles per unit of `pitch`, which holds the height and the width of a pixel."""
    system = repeats.system
    coin = torch.rand(system.gains.shape[1], generator=torch.Generator().manual_seed(0)) < 0.5
    # A few coarse patterns can hold most of the picture. An image that lacks one is ruined, so both halves get them.
    sizes = repeats.coefficients.abs().where(system.detail, torch.nan)
    split = sizes <= _OUTSTANDING * sizes.nanmedian(-1, keepdim=True).values
    folds = [split & coin, split & ~coin]
    images = torch.cat([repeats.without(fold) for fold in folds])
    back = torch.stack(folds)
    misses = torch.stack([repeats.coefficients - repeats.predicted(each[None]) for each in images]).masked_select(back)

    height, width = system.shape[1:]
    count = max(2, min(_RINGS, min(height, width) // 4))
    step = 0.5 / max(pitch) / count
    radius = np.hypot(np.arange(height)[:, None] / height / pitch[0], np.arange(width) / width / pitch[1]) / 2
    # A transform finds fine detail at the borders of any picture. Cosines find less, and the taper hides the rest.
    spectra = fft.dctn(images.numpy(), axes=(2, 3), norm="ortho")
    taper = np.outer(window("hann", height), window("hann", width))
    correlation, confirmed = [], []
    for number in range(count):
        mask = (radius // step == number) & (radius > 0)
        ring = torch.from_numpy(taper * fft.idctn(spectra * mask, axes=(2, 3), norm="ortho"))
        correlation.append(float((ring[0] * ring[1]).sum() / (ring[0].norm() * ring[1].norm() + 1e-300)))
        confirmed.append(_is_confirmed(repeats, ring, back, misses.double()))
    return Rings((np.arange(count) + 0.5) * step, np.array(correlation), np.array(confirmed))


def _is_confirmed(repeats: Repeats, ring: Tensor, back: Tensor, misses: Tensor) -> bool:
    """Whether the readings hold this ring of both images. `misses` are theirs, on the readings kept `back` from each.

    Either the readings that both were given measure most of the ring. Or those that an image was not given hold it
    beyond chance, and at over half its strength.
    """
    predicted = torch.stack([repeats.predicted(each[None].float()) for each in ring]).double()
    if predicted.masked_select(~back.any(0)).square().sum() > (repeats.system.norm * ring).square().sum() / 2:
        return True
    guess = predicted.masked_select(back)
    found = (guess * (misses + guess)).sum()
    return bool(found > guess.square().sum() / 2 and found > _CONFIDENCE * (guess * misses).norm())
