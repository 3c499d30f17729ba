"""A lensless camera with a measured point-spread function."""

import math

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn.functional import avg_pool2d

from codedlight.errors import InputError
from codedlight.patterns import checked_shape
from codedlight.reconstruction.arrays import Array, as_tensor
from codedlight.reconstruction.gaussian import frequencies
from codedlight.reconstruction.operators.base import LinearOperator
from codedlight.reconstruction.systems import IterativeSystem, System


class Convolution(LinearOperator):
    """A linear convolution, cropped by the sensor. A point at the image's centre pixel gives `psf` itself.

    Parameters
    ----------
    psf : array, shape (rows, columns) or (rows, columns, channels)
        As large as the sensor: the readings have its rows and columns.
    shape : (height, width) or (height, width, channels), optional
        The default is the shape of `psf`.
    """

    def __init__(self, psf: Array, shape: tuple[int, ...] | None = None) -> None:
        kernel = as_tensor(psf, "point-spread function").detach()
        self._sensor = checked_shape(tuple(kernel.shape))[:2]
        super().__init__(tuple(kernel.shape) if shape is None else shape, self._sensor)
        self._psf = kernel.reshape(*self._sensor, -1).movedim(-1, 0)
        if len(self._psf) not in (1, self.channels) or not bool(self._psf.flatten(1).any(1).all()):
            raise InputError(f"The point-spread function must have light in 1 or {self.channels} channels.")
        # The grid is just large enough for what wraps around to miss the sensor.
        sides = zip(self._sensor, self.shape, strict=False)
        self._grid = [next_fast_len(max(side, sensor + side // 2), real=True) for sensor, side in sides]
        padded = self._psf.new_zeros(len(self._psf), *self._grid, dtype=torch.float64)
        padded[:, : self._sensor[0], : self._sensor[1]] = self._psf
        self._transfer = torch.fft.rfft2(padded.roll((-(self.height // 2), -(self.width // 2)), (1, 2)))

    def _filter(self, planes: Tensor, transfer: Tensor, size: tuple[int, ...]) -> Tensor:
        spectrum = torch.fft.rfft2(planes, s=self._grid)
        return torch.fft.irfft2(spectrum * transfer.to(spectrum), s=self._grid)[..., : size[0], : size[1]]

    def _forward(self, image: Tensor) -> Tensor:
        return self._filter(image, self._transfer, self._sensor)

    def _adjoint(self, readings: Tensor) -> Tensor:
        return self._filter(readings, self._transfer.conj(), self.shape)

    def noise_in(self, readings: Tensor) -> Tensor:
        """Extend the readings' power, from the frequencies where a scene gives least, to those where it gives none."""
        window = torch.outer(*(torch.hann_window(side + 2, False).to(readings)[1:-1] for side in self._sensor))
        found = torch.fft.rfft2((readings - readings.mean((2, 3), keepdim=True)) * window).abs().square().flatten(2)
        power = torch.fft.rfft2(self._psf.to(readings)).abs().square()
        smeared = avg_pool2d(power, 3, 1, 1, count_include_pad=False)  # as the window smears the readings' spectrum
        expected, order = (
            (smeared / (frequencies(self._sensor[0], self._sensor[1], readings.device).square() + 1e-4))
            .flatten(1)
            .sort()
        )
        found = found.gather(2, order.expand_as(found)) / window.square().sum()
        eighth = max(1, order.shape[1] // 8)
        (low, high), (least, more) = (
            [values[..., part].mean(-1, keepdim=True) for part in (slice(eighth), slice(eighth, 4 * eighth))]
            for values in (found, expected)
        )
        slope = ((high - low) / (more - least).clamp_min(1e-30)).clamp_min(0)
        blurs = power.flatten(1).median(1, keepdim=True).values < 0.1 * power.amax((1, 2))[:, None]
        return ((low - slope * least).clamp_min(0) * blurs).nan_to_num().sqrt()

    def _system(self, device: torch.device) -> System:
        norm = float(self._transfer.abs().max())
        transfer = (self._transfer / norm).to(device, torch.complex64)
        adjoint, power = transfer.conj().resolve_conj(), transfer.abs().square()
        filled = min(1.0, self.height * self.width / math.prod(self._sensor))

        def approximate_inverse(coefficients: Tensor, damping: Tensor) -> Tensor:
            inverse = 1 / (filled * power + damping[..., None])
            return self._filter(coefficients.unflatten(2, self._sensor), inverse, self._sensor).flatten(2)

        gains = torch.fft.fft2(self._psf).abs().flatten(1)[:, :: round(1 / filled)] / norm
        return IterativeSystem(
            shape=self._planes,
            gains=(gains * math.sqrt(filled)).to(device, torch.float32).clamp_min(1e-7),
            norm=norm,
            analyse=lambda image: self._filter(image, transfer, self._sensor).flatten(2),
            synthesise=lambda coefficients: self._filter(coefficients.unflatten(2, self._sensor), adjoint, self.shape),
            rotate=lambda readings: readings.flatten(2),
            approximate_inverse=approximate_inverse,
            steps=25,
            least_damping=1e-7,
        )
