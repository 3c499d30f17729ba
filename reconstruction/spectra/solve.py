"""Solves a cube through the few spectra of which it is mixed.

Each spectrum's weights are a grey image, with the noise of one channel and the signal of many. Where the readings
leave a part of the image open, that is filled in twice and averaged: once for the principal components, and once for
the purest channels, which keep the sparseness that a mixture loses.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import scipy
import torch
from torch import Tensor

from codedlight.reconstruction import light
from codedlight.reconstruction.pieces import channel_spans, subsystem, treats_channels_alike
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.spectra import basis as bases
from codedlight.reconstruction.systems import TINY

Solver = Callable[[Problem], Tensor]
_ROUND_OFF = 1e-4  # of the coefficients' RMS: the noise that is assumed for finding the basis, at the least
_FEWEST_READINGS = 16
_LEAST_GAIN = 2.0  # in variance, of the principal components over the channels themselves
_CLIPPING_COST = 0.05  # of a channel's signal: the misfit beyond which its negative values are real
_AT_ONCE = 256  # channels


@dataclass(frozen=True)
class SpectralSolver:
    """Solves problems with more than three channels.

    Attributes
    ----------
    alone, signed : callable
        Solve each channel by itself: under the user's choice of sign, and with any sign.
    unshared : callable, optional
        Solves channels that each have their own patterns.
    """

    alone: Solver
    signed: Solver
    sees_light: bool
    nonnegative: bool | None
    unshared: Solver | None = None

    def __call__(self, problem: Problem) -> Tensor:
        system = problem.system
        if system.mixes_channels or system.model_error or system.count.min() < _FEWEST_READINGS:
            return self.alone(problem)
        solve = self._cube if treats_channels_alike(system) else self.unshared or self.alone
        cubes = zip(problem.coefficients.split(1), problem.noise.split(1), strict=True)
        return torch.cat([solve(Problem(system, *cube, problem.exact)) for cube in cubes])

    def _cube(self, problem: Problem) -> Tensor:
        system = subsystem(problem.system, slice(0, 1), shared=True)
        noise = problem.noise[0]
        is_noisy = bool(noise.any())
        units = _units(problem.coefficients[0].detach()[:, system.gains[0] > 0], noise)
        coefficients = problem.coefficients[0] / units
        measured = coefficients.detach()[:, system.gains[0] > 0]
        basis = bases.common_spectra(measured)
        varying = system.level(coefficients.detach()[:, None])[1][:, 0]  # any two bands have a mean level in common
        if not _compresses(varying[:, system.gains[0] > 0], basis):
            return self.alone(problem)
        if is_noisy:
            basis = bases.extended(basis, bases.rare_spectra(system, bases.without(coefficients, basis)).detach())
        if not basis.numel():
            basis = torch.full_like(units, len(units) ** -0.5)
        weights = self._weights(replace(problem, system=system), basis, basis.T @ coefficients, is_noisy)
        cube = (units * basis @ weights.flatten(1)).reshape(1, *problem.system.shape)
        finished = torch.empty_like(cube)
        for span in channel_spans(len(units), _AT_ONCE):
            part = Problem(subsystem(problem.system, span, True), problem.coefficients[:, span], problem.noise[:, span])
            finished[:, span] = self._finished(part, cube[:, span], is_noisy)
        return finished

    def _weights(self, problem: Problem, basis: Tensor, coefficients: Tensor, is_noisy: bool) -> Tensor:
        """Return the image of each component, as (components, height, width)."""

        def solved(mixtures: Tensor, solver: Solver) -> Tensor:
            rows = (mixtures @ coefficients)[:, None]
            unit = rows.detach().abs().amax(2, keepdim=True).clamp_min(1)
            images = solver(Problem(problem.system, rows / unit, is_noisy / unit, problem.exact))
            return torch.linalg.solve(mixtures, (images[:, 0] * unit).flatten(1))

        weights = solved(torch.eye(basis.shape[1]).to(basis), self.signed)
        if not problem.system.determined:
            purest = scipy.linalg.qr(basis.T.numpy(force=True), mode="r", pivoting=True)[1][: basis.shape[1]]
            mixtures = basis[purest] / basis[purest].norm(dim=1, keepdim=True)
            weights = (weights + solved(mixtures, self.alone)) / 2
        return weights.unflatten(1, problem.system.shape[1:])

    def _finished(self, problem: Problem, cube: Tensor, is_noisy: bool) -> Tensor:
        """Fit the channels to what the basis cannot hold, and clip those that are light."""
        excess = _misfit(problem, cube) > 0
        if excess.any():  # without known noise, or with more spectra than a basis takes
            total = problem.residual(cube).square().sum(-1, keepdim=True) + TINY
            gain = (1 - problem.system.count * problem.noise.square() / total).clamp_min(0) * excess
            cube = cube + gain.detach()[..., None] * problem.correction(cube, problem.damping)
        if self.nonnegative is None and self.sees_light:
            signal = problem.coefficients.square().sum(-1, keepdim=True)
            allowed = _CLIPPING_COST if is_noisy else light.ROUND_OFF
            is_light = _misfit(problem, cube.clamp_min(0)) <= allowed**2 * signal
            return cube.where(~is_light[..., None], cube.clamp_min(0))
        return cube.clamp_min(0) if self.nonnegative else cube


def _misfit(problem: Problem, cube: Tensor) -> Tensor:
    """The squared residual of each channel, beyond what noise gives by chance."""
    count = problem.system.count
    return problem.residual(cube).square().sum(-1, keepdim=True) - (count + 5 * (2 * count).sqrt()) * problem.noise**2


def _units(measured: Tensor, noise: Tensor) -> Tensor:
    """Return each channel's noise. Where none is known, the weakest principal components stand in for it."""
    floor = _ROUND_OFF * measured.square().mean(1, keepdim=True).sqrt() + 1e-20
    if not noise.any():
        sizes = bases.principal(measured)[1]
        return (sizes[len(sizes) // 2] / sum(map(math.sqrt, measured.shape))).clamp_min(floor.max()).expand_as(noise)
    return noise.clamp_min(floor)


def _compresses(measured: Tensor, basis: Tensor) -> bool:
    """Say whether a few components hold all but the noise, or else whether their coding gain is worth having."""
    channels, components = basis.shape
    variances = measured.square().mean(1)
    kept = (basis.T @ measured).square().mean(1)
    rest = bases.without(measured, basis).square().mean(1).sum() / max(1, channels - components)
    if 2 * components < channels and rest < _LEAST_GAIN:
        return True
    before, after, left = (each.clamp_min(1).log().sum() for each in (variances, kept, rest))
    return bool(before - after - (channels - components) * left > channels * math.log(_LEAST_GAIN))
