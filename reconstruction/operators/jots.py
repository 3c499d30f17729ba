"""A dense binary sensor."""

from __future__ import annotations

from typing import overload

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from codedlight.errors import InputError
from codedlight.patterns.thresholds import checked_geometry, checked_thresholds, tiled
from codedlight.reconstruction.arrays import Array, Floats, as_tensor, like
from codedlight.reconstruction.operators.jot_counts import Counts, counted
from codedlight.reconstruction.operators.jot_likelihood import Likelihood
from codedlight.reconstruction.operators.jot_optics import Optics


class Jots:
    """One-bit pixels that fire when their photon count reaches their threshold.

    ``bit[j] = Poisson((H x)[j] + dark[j]) >= thresholds[j]``, for jot ``j`` in each frame. The image ``x`` is in
    photons per jot and frame, and H spreads each pixel over its jots and blurs them. Readings are bits of shape
    ``(frames, *reading_shape)``.

    Parameters
    ----------
    shape : (height, width)
        Of the image: at most 4,194,304 pixels, and 33,554,432 jots.
    oversampling : int
        Jots along each side of a pixel.
    thresholds : int, or array of any size
        Whole numbers from 1 to 100,000: one, or a tile that repeats from the top left corner.
    psf_sigma : float
        The standard deviation of the Gaussian blur, in jots. At most 8 pixels.
    dark : float, or array of `reading_shape`
        Dark counts per jot and frame.
    usable : array of bool of `reading_shape`, optional
        False for hot and dead jots, whose bits are then ignored. A calibration supplies this and `dark`.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        oversampling: int = 1,
        thresholds: ArrayLike = 1,
        psf_sigma: float = 0.0,
        *,
        dark: Array = 0.0,
        usable: Array | None = None,
    ) -> None:
        self.reading_shape = checked_geometry(shape, oversampling, psf_sigma)
        self.shape = (int(shape[0]), int(shape[1]))
        self.oversampling = int(oversampling)
        self.psf_sigma = float(psf_sigma)
        self.optics = Optics(self.oversampling, psf_sigma)
        self.thresholds = torch.from_numpy(tiled(checked_thresholds(thresholds), self.reading_shape))
        self.dark = self._per_jot(dark, "dark rates")
        self.usable = self._per_jot(True if usable is None else usable, "usable jots") > 0
        if not self.usable.any():
            raise InputError("No jot is usable", "check the calibration")

    def __repr__(self) -> str:
        return f"<Jots from images {self.shape} to frames of bits {self.reading_shape}>"

    @overload
    def rates(self, image: Tensor) -> Tensor: ...
    @overload
    def rates(self, image: ArrayLike) -> Floats: ...
    def rates(self, image: Array) -> Tensor | Floats:
        """Return the mean count of each jot in a frame, ``H x + dark``, with shape `reading_shape`.

        Parameters
        ----------
        image : array or Tensor, shape (height, width)
            Photons per jot and frame.
        """
        return like(self._rates(self._image(image)), image)

    @overload
    def forward(self, image: Tensor, frames: int = 1, seed: int = 0) -> Tensor: ...
    @overload
    def forward(self, image: ArrayLike, frames: int = 1, seed: int = 0) -> NDArray[np.bool_]: ...
    def forward(self, image: Array, frames: int = 1, seed: int = 0) -> Tensor | NDArray[np.bool_]:
        """Draw random bits, with shape ``(frames, *reading_shape)``.

        Parameters
        ----------
        image : array or Tensor, shape (height, width)
            Photons per jot and frame.
        frames : int
        seed : int
            For the photon noise.
        """
        if frames < 1:
            raise InputError(f"{frames} frames are too few", "ask for 1 or more")
        rates = self._rates(self._image(image)).numpy(force=True)
        rng = np.random.default_rng(seed)
        bits = np.stack([rng.poisson(rates) >= self.thresholds.numpy() for _ in range(frames)])
        return like(torch.from_numpy(bits), image)

    def negative_log_likelihood(self, image: Array, readings: Array | Counts) -> float:
        """Return ``-sum(ones log(p) + zeros log(1 - p))``, where ``p`` is each jot's chance to fire.

        This is the paper's Eq. 1, without its constant.

        Parameters
        ----------
        image : array or Tensor, shape (height, width)
        readings : bits of shape (frames, *reading_shape), or Counts
        """
        rates = self._rates(self._image(image).double())
        return Likelihood(*self.tally(readings, rates)).cost(rates)

    @overload
    def gradient(self, image: Tensor, readings: Array | Counts) -> Tensor: ...
    @overload
    def gradient(self, image: ArrayLike, readings: Array | Counts) -> Floats: ...
    def gradient(self, image: Array, readings: Array | Counts) -> Tensor | Floats:
        """Return the gradient of `negative_log_likelihood` with respect to the image.

        Parameters
        ----------
        image : array or Tensor, shape (height, width)
        readings : bits of shape (frames, *reading_shape), or Counts
        """
        rates = self._rates(self._image(image).double())
        slopes, _ = Likelihood(*self.tally(readings, rates)).derivatives(rates)
        return like(-self.optics.gather(slopes), image)

    def tally(self, readings: Array | Counts, template: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each jot's ones, frames and threshold, which is what `Likelihood` takes.

        Parameters
        ----------
        readings : bits of shape (frames, *reading_shape), or Counts
        template : Tensor
            Gives the device and the precision of the results.
        """
        counts = counted(readings, self.reading_shape)
        ones = as_tensor(counts.ones, "counts").to(template)
        if ones.shape != self.reading_shape or counts.frames < 1 or ones.min() < 0 or ones.max() > counts.frames:
            raise InputError(f"Counts must have shape {self.reading_shape} and lie from 0 to their number of frames.")
        usable = self.usable.to(template)
        return ones * usable, counts.frames * usable, self.thresholds.to(template.device)

    def leave_out(self, jots: Array) -> None:
        """Ignore the bits of more jots from now on.

        Parameters
        ----------
        jots : array of bool of `reading_shape`
        """
        self.usable = self.usable & (self._per_jot(jots, "jots to leave out") == 0)

    def _rates(self, image: Tensor) -> Tensor:
        return self.optics.spread(image) + self.dark.to(image)

    def _image(self, image: Array) -> Tensor:
        values = as_tensor(image, "image").detach()
        if values.shape != self.shape or values.min() < 0:
            raise InputError(f"The image must have shape {self.shape} and hold photons per jot and frame, from 0 up.")
        return values

    def _per_jot(self, given: Array, name: str) -> Tensor:
        values = as_tensor(given, name).float().cpu()
        if (values.numel() != 1 and values.shape != self.reading_shape) or values.min() < 0:
            raise InputError(f"The {name} must be one value or an array of {self.reading_shape}, with none negative.")
        return values.expand(self.reading_shape)
