"""Works out the solvers' form of an operator of which only the forward and adjoint maps are known."""

import math

import torch
from torch import Tensor

from codedlight.reconstruction.gaussian import gaussian_noise, white_noise
from codedlight.reconstruction.operators.factors import factorise, times
from codedlight.reconstruction.systems import IterativeSystem, Map, System, TallSystem, largest_eigenvalue

_MOST_DENSE_RANK = 1100
_MOST_DENSE_VALUES = 1 << 24
_PROBES = 32
_POWER_STEPS = 20
_STEPS = 30  # of conjugate gradients
_AT_ONCE = 64  # rows of the matrix


def probed_system(forward: Map, adjoint: Map, shape: tuple[int, int, int], count: int, device: torch.device) -> System:
    """The maps go between planes and (batch, 1, count).

    Equal orthogonal rows need no inverse, and a small operator is factorised. Any other is inverted iteratively.
    """
    unknowns = math.prod(shape)
    mixed = shape[0] > 1
    probe = gaussian_noise((1, 1, count), device)
    echo = forward(adjoint(probe))
    power = float((echo * probe).sum() / probe.square().sum())
    if (echo - power * probe).norm() < 1e-4 * echo.norm():
        norm = math.sqrt(power)
        return System(
            shape=shape,
            gains=probe.new_ones(1, count),
            norm=norm,
            analyse=lambda image: forward(image) / norm,
            synthesise=lambda coefficients: adjoint(coefficients) / norm,
            rotate=lambda readings: readings.flatten(2),
            mixes_channels=mixed,
        )
    if min(count, unknowns) <= _MOST_DENSE_RANK and count * unknowns <= _MOST_DENSE_VALUES:
        return _factorised(_matrix(forward, adjoint, shape, count, device), shape, device)
    noise = white_noise((_PROBES, *shape), device)
    norm = 1.02 * float(largest_eigenvalue(lambda image: adjoint(forward(image)), noise[:1] + 1, _POWER_STEPS)) ** 0.5
    row_power = torch.cat([forward(each).square() for each in noise.split(1)]).mean(0) / norm**2
    system = IterativeSystem(
        shape=shape,
        gains=_evened(row_power).sqrt(),
        norm=norm,
        analyse=lambda image: forward(image) / norm,
        synthesise=lambda coefficients: adjoint(coefficients) / norm,
        rotate=lambda readings: readings.flatten(2),
        mixes_channels=mixed,
        steps=_STEPS,
        least_damping=1e-4 * float(row_power.mean()),
    )
    if count <= unknowns:
        return system
    column_power = float(row_power.sum()) / unknowns
    return TallSystem.of(system, lambda image, damping: image / (column_power + damping))


def _evened(row_power: Tensor) -> Tensor:
    """Give rows that differ only by the probes' scatter one value, which preconditions them better."""
    usual = row_power[row_power > 0].median()
    return row_power.where((row_power / usual).log().abs() > 4 * math.sqrt(2 / _PROBES), usual)


def _matrix(forward: Map, adjoint: Map, shape: tuple[int, int, int], count: int, device: torch.device) -> Tensor:
    unknowns = math.prod(shape)
    units = torch.eye(min(count, unknowns), device=device, dtype=torch.float64).split(_AT_ONCE)
    if count <= unknowns:
        return torch.cat([adjoint(rows[:, None]).flatten(1) for rows in units])
    return torch.cat([forward(rows.unflatten(1, shape))[:, 0] for rows in units]).T


def _factorised(matrix: Tensor, shape: tuple[int, int, int], device: torch.device) -> System:
    ut, gains, vt, norm, read_order = factorise(matrix[None], device)
    return System(
        shape=shape,
        gains=gains,
        norm=norm,
        analyse=lambda image: times(vt, image.flatten(1)[:, None]),
        synthesise=lambda coefficients: times(vt.mT, coefficients)[:, 0].unflatten(1, shape),
        rotate=lambda readings: times(ut, readings.flatten(2)),
        mixes_channels=shape[0] > 1,
        read_order=read_order,
    )
