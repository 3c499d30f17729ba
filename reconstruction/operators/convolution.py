"""A lensless camera with a measured point-spread function."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import torch
from scipy.fft import dct, next_fast_len
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from codedlight.errors import InputError
from codedlight.patterns import checked_shape
from codedlight.reconstruction.arrays import Array, as_tensor
from codedlight.reconstruction.gaussian import frequencies, white_noise
from codedlight.reconstruction.operators.base import LinearOperator
from codedlight.reconstruction.operators.factors import Parameter
from codedlight.reconstruction.systems import IterativeSystem, ModelError, System, TallSystem

_PROBES = 6


class Convolution(LinearOperator):
    """A linear convolution, cropped by the sensor: ``y[i, j] = sum(psf[i - m, j - n] * x[m, n])``.

    Here ``m`` and ``n`` count from the image's centre pixel, so a point at that pixel gives `psf` itself.

    Parameters
    ----------
    psf : array, shape (rows, columns) or (rows, columns, channels)
        As large as the sensor: the readings have its rows and columns.
    shape : (height, width) or (height, width, channels), optional
        The default is the shape of `psf`.
    error : float
        The RMS by which `psf` is wrong, as a share of itself. The solvers allow for more if the readings show more.
    """

    def __init__(self, psf: Array, shape: tuple[int, ...] | None = None, error: float = 0.0) -> None:
        if not 0 <= error <= 1:
            raise InputError(
                f"`error` is {error!r}", "give the model's RMS error as a share of the signal, from 0 to 1"
            )
        self._error = float(error)
        kernel = as_tensor(psf, "point-spread function")
        self._sensor = checked_shape(tuple(kernel.shape))[:2]
        super().__init__(tuple(kernel.shape) if shape is None else shape, self._sensor)
        self._kernel = Parameter(psf, self._as_planes)
        if len(self._psf) not in (1, self.channels) or not bool(self._psf.flatten(1).any(1).all()):
            raise InputError(f"The point-spread function must have light in 1 or {self.channels} channels.")
        mostly_positive = self._psf.sum((1, 2)) > self._psf.abs().sum((1, 2)) / 2
        self.sees_light = bool(mostly_positive.all())
        # The grid is just large enough that light which wraps around misses the sensor.
        sides = zip(self._sensor, self.shape, strict=False)
        self._grid = [next_fast_len(max(side, sensor + side // 2), real=True) for sensor, side in sides]
        self._transfer = Parameter(self._kernel, self._transfer_of)

    @property
    def learns(self) -> bool:
        return self._kernel.learns

    @property
    def _psf(self) -> Tensor:
        return self._kernel().detach()

    def _as_planes(self, psf: Array) -> Tensor:
        return as_tensor(psf, "point-spread function").reshape(*self._sensor, -1).movedim(-1, 0)

    def _transfer_of(self, kernel: Parameter) -> Tensor:
        rows, columns = np.subtract(self._grid, self._sensor).tolist()
        padded = pad(kernel().double(), (0, columns, 0, rows))
        return self._spectrum(padded.roll((-(self.height // 2), -(self.width // 2)), (1, 2)))

    def _spectrum(self, planes: Tensor) -> Tensor:
        """One axis at a time, so that the rows which are only padding need no transform."""
        spectrum: Tensor = torch.fft.fft(torch.fft.rfft(planes, self._grid[1]), self._grid[0], dim=-2)
        return spectrum

    def _filter(self, planes: Tensor, transfer: Tensor, size: tuple[int, ...]) -> Tensor:
        spectrum = self._spectrum(planes)
        lines = torch.fft.ifft(spectrum * transfer.to(spectrum), dim=-2)[..., : size[0], :]
        return torch.fft.irfft(lines, self._grid[1])[..., : size[1]]

    def _forward(self, image: Tensor) -> Tensor:
        return self._filter(image, self._transfer(), self._sensor)

    def _adjoint(self, readings: Tensor) -> Tensor:
        return self._filter(readings, self._transfer().conj(), self.shape)

    def noise_in(self, readings: Tensor) -> Tensor:
        # Fit the readings' power as noise + slope * signal, at the frequencies where a 1/f^2 scene gives least signal.
        window = torch.outer(*(torch.hann_window(side + 2, False).to(readings)[1:-1] for side in self._sensor))
        centred = readings - readings.mean((2, 3), keepdim=True)
        measured = torch.fft.rfft2(centred * window).abs().square().flatten(2)
        psf_power = torch.fft.rfft2(self._psf.to(readings)).abs().square()
        cycles = frequencies(self._sensor[0], self._sensor[1], readings.device)
        signal = _smoothed(psf_power) / (cycles.square() + 1e-4)  # the window smears the readings' spectrum too
        signal, order = signal.flatten(1).sort()
        measured = measured.gather(2, order.expand_as(measured)) / window.square().sum()
        eighth = max(1, order.shape[1] // 8)
        bands = slice(eighth), slice(eighth, 4 * eighth)
        measured_low, measured_high = (measured[..., band].mean(-1, keepdim=True) for band in bands)
        signal_low, signal_high = (signal[..., band].mean(-1, keepdim=True) for band in bands)
        slope = ((measured_high - measured_low) / (signal_high - signal_low).clamp_min(1e-30)).clamp_min(0)
        psf_blurs = psf_power.flatten(1).median(1, keepdim=True).values < 0.1 * psf_power.amax((1, 2))[:, None]
        return ((measured_low - slope * signal_low).clamp_min(0) * psf_blurs).nan_to_num().sqrt()

    def _system(self, device: torch.device) -> System:
        """The coefficients are the frame's cosine transform, in which the signal and the model's error are smooth."""
        norm = float(self._transfer().abs().max())
        transfer = (self._transfer() / norm).to(device, torch.complex64)
        adjoint = transfer.conj().resolve_conj()
        down, across = (_cosines(side, device) for side in self._sensor)

        def rotate(frames: Tensor) -> Tensor:
            return (down @ frames @ across.T).flatten(2)

        def analyse(image: Tensor) -> Tensor:
            return rotate(self._filter(image, transfer, self._sensor))

        def synthesise(coefficients: Tensor) -> Tensor:
            return self._filter(down.T @ coefficients.unflatten(2, self._sensor) @ across, adjoint, self.shape)

        probes = white_noise((_PROBES, 1, self.height, self.width), device).split(1)
        power = torch.cat([analyse(probe).square() for probe in probes]).mean(0).unflatten(1, self._sensor)
        system = IterativeSystem(
            shape=self._planes,
            gains=_smoothed(power).flatten(1).sqrt().clamp_min(1e-7),
            norm=norm,
            analyse=analyse,
            synthesise=synthesise,
            rotate=rotate,
            steps=25,
            least_damping=1e-7,
            model_error=ModelError(self._error, partial(_power_by_frequency, _rings(self._sensor, device))),
        )
        if self.height * self.width >= math.prod(self._sensor):
            return system
        # A sensor that is larger than the image catches most of its light, so a Wiener filter nearly inverts it.
        response = transfer.abs().square()
        return TallSystem.of(system, lambda image, damping: self._filter(image, 1 / (response + damping), self.shape))


def _cosines(side: int, device: torch.device) -> Tensor:
    """The matrix of the orthonormal cosine transform."""
    return torch.from_numpy(dct(np.eye(side, dtype=np.float32), axis=0, norm="ortho")).to(device)


def _smoothed(power: Tensor) -> Tensor:
    return avg_pool2d(power, 3, 1, 1, count_include_pad=False)


def _rings(sensor: tuple[int, ...], device: torch.device) -> Tensor:
    """Number the coefficients by their frequency, in quarters of an octave."""
    down, across = (torch.arange(side, device=device) / side for side in sensor)
    cycles = torch.hypot(down[:, None], across) * min(sensor)
    return (4 * torch.log2(1 + cycles / 4)).long().flatten().clamp_min(1)


def _power_by_frequency(rings: Tensor, coefficients: Tensor) -> Tensor:
    """Give each coefficient the mean power of its ring. The frame's mean is left out: an error there is only a gain."""
    members = torch.bincount(rings[1:], minlength=2).clamp_min(1)
    totals = coefficients.new_zeros(*coefficients.shape[:2], len(members))
    return (totals.index_add_(2, rings[1:], coefficients[..., 1:].square()) / members)[..., rings]
