"""Finds the few spectra of which a scene is mixed.

Coefficients are (channels, count), with noise of variance 1. A basis is (channels, components), and orthonormal.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from codedlight.reconstruction.blur import blurred
from codedlight.reconstruction.gaussian import gaussian_noise
from codedlight.reconstruction.systems import System

MOST_COMPONENTS = 48
_EDGE_MARGIN = 3.0  # noise's largest singular value varies by less than 1
_POWER_STEPS = 2
_STRONGEST_SHARES = (1, 1 / 8, 1 / 64)
_FALSE_ALARMS = 0.01  # in a whole cube
_SPOTS = ((0.0, 0.0), (1.2, 1.2))  # sigma in pixels
_LINE_WIDTHS = (1, 4, 16)  # channels


def principal(values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the leading left singular vectors and their values, from a randomised range with a fixed seed."""
    width = min(MOST_COMPONENTS + 8, *values.shape)
    span = values @ gaussian_noise((values.shape[1], width), values.device).to(values)
    for _ in range(_POWER_STEPS):
        span = values @ torch.linalg.qr(values.T @ torch.linalg.qr(span).Q).Q
    span = torch.linalg.qr(span).Q
    vectors, sizes, _ = torch.linalg.svd(span.T @ values, full_matrices=False)
    return (span @ vectors)[:, :MOST_COMPONENTS], sizes[:MOST_COMPONENTS]


def common_spectra(coefficients: Tensor) -> Tensor:
    """Return the principal components that stand above the noise (Marchenko and Pastur), the strongest first.

    A faint component shows best in the coefficients in which the others are strong, so those are searched again alone.
    """
    basis = coefficients[:, :0]
    strength = torch.ones_like(coefficients[0])
    for share in _STRONGEST_SHARES:
        chosen = coefficients[:, strength.topk(math.ceil(share * len(strength))).indices]
        vectors, sizes = principal(without(chosen, basis))
        is_signal = sizes > math.sqrt(len(chosen) - basis.shape[1]) + math.sqrt(chosen.shape[1]) + _EDGE_MARGIN
        basis = extended(basis, vectors[:, is_signal])
        strength = (basis.T @ coefficients).square().sum(0)
    return basis


def rare_spectra(system: System, residual: Tensor) -> Tensor:
    """Return the spectra of spots that stand out in the image of the `residual`, such as a line in a few pixels.

    They have too little energy to be principal components. `system` is that of one channel.
    """
    damping = residual.new_full((1, 1, 1), 0.01)
    cube = system.solve(residual[:, None], damping)
    noise = system.solve(gaussian_noise((8, 1, residual.shape[1]), residual.device), damping)
    tests = cube.numel() * len(_SPOTS) * len(_LINE_WIDTHS)
    threshold = math.sqrt(2 * math.log(tests / _FALSE_ALARMS))
    found = []
    for spot in _SPOTS:
        spectra = (blurred(cube, spot) / blurred(noise, spot).square().mean().sqrt()).flatten(1)
        for width in _LINE_WIDTHS:
            found.append(_lines(spectra, width, threshold))
    spots = torch.cat(found, 1)
    if not spots.numel():
        return spots
    vectors, sizes = principal(spots)
    # Each spot brings the noise of the channels that its lines cover.
    return vectors[:, sizes > (spots != 0).sum(0).max().sqrt() + math.sqrt(spots.shape[1])]


def _lines(spectra: Tensor, width: int, threshold: float) -> Tensor:
    """Return the pixels in which some bin of `width` channels passes the threshold, with zeros far from those bins."""
    bins = pad(spectra, (0, 0, 0, -len(spectra) % width)).unflatten(0, (-1, width))
    is_high = bins.sum(1).abs() > threshold * math.sqrt(width)
    places = is_high.any(0)
    near = pad(is_high, (0, 0, 1, 1))[:, places]
    near = near[:-2] | near[1:-1] | near[2:]
    return (bins[..., places] * near[:, None]).flatten(0, 1)[: len(spectra)]


def without(values: Tensor, basis: Tensor) -> Tensor:
    return values - basis @ (basis.T @ values)


def extended(basis: Tensor, more: Tensor) -> Tensor:
    return torch.linalg.qr(torch.cat([basis, more], 1)[:, : len(basis)]).Q
