"""A camera that is nearly separable."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction.operators.base import ENOUGH_SAMPLES, LinearOperator, image_sides
from codedlight.reconstruction.operators.factors import Matrices, factorise, require_columns, stacked
from codedlight.reconstruction.systems import IterativeSystem, System

_DAMPINGS = (1e-2, 1e-3, 1e-4, 0)


class SeparableSum(LinearOperator):
    """``Y = sum(left[t] @ X @ right[t].T)``, as in a FlatCam whose mask diffracts.

    The first term should be much the strongest. The solvers use only the readings within its range, and its SVD
    preconditions their conjugate gradients.

    Parameters
    ----------
    left, right : sequences with one entry for each term
        Each entry is what `Separable` takes: a matrix, or one for each channel.
    shape : (height, width) or (height, width, channels)
    """

    def __init__(self, left: Iterable[Matrices], right: Iterable[Matrices], shape: tuple[int, ...]) -> None:
        height, width, channels = image_sides(shape)
        self._left = _terms(left, "left matrix", channels, height, "the image height")
        self._right = _terms(right, "right matrix", channels, width, "the image width")
        if len(self._left) != len(self._right):
            raise InputError(f"There are {len(self._left)} left and {len(self._right)} right terms", "pair them")
        super().__init__(shape, (self._left.shape[2], self._right.shape[2]))

    def _forward(self, image: Tensor) -> Tensor:
        return _sum(self._left.to(image), image, self._right.to(image))

    def _adjoint(self, readings: Tensor) -> Tensor:
        return _sum(self._left.to(readings).mT, readings, self._right.to(readings).mT)

    def noise_in(self, readings: Tensor) -> Tensor:
        # Where there are more readings than pixels, the residual of the best of a few damped fits is the noise.
        system = self.system(readings.device)
        spare = readings[0, 0].numel() - system.count.mean(0)
        if bool((spare < ENOUGH_SAMPLES).any()):
            return super().noise_in(readings)
        frames = readings / system.norm
        dampings = torch.tensor(_DAMPINGS, device=readings.device)[:, None, None, None]
        fits = (system.solve(system.rotate(frames), damping) for damping in dampings)
        residuals = torch.stack([(readings - self._forward(fit)).square().sum((2, 3)) for fit in fits])
        return (residuals.amin(0)[..., None] / spare).sqrt()

    def _system(self, device: torch.device) -> System:
        down, across = factorise(self._left[0], device), factorise(self._right[0], device)
        left = down.ut @ (self._left / down.norm).to(down.ut)
        right = across.ut @ (self._right / across.norm).to(across.ut)
        rows, columns = (torch.einsum("scik,tcik->stci", side, side) for side in (left, right))
        power = torch.einsum("stci,stcj->cij", rows, columns).clamp_min(0)  # the diagonal of A A^T
        return IterativeSystem(
            shape=self._planes,
            gains=power.flatten(1).sqrt(),
            norm=down.norm * across.norm,
            analyse=lambda image: _sum(left, image, right).flatten(2),
            synthesise=lambda coefficients: _sum(left.mT, coefficients.unflatten(2, power.shape[1:]), right.mT),
            rotate=lambda readings: (down.ut @ readings @ across.ut.mT).flatten(2),
        )


def _terms(matrices: Iterable[Matrices], name: str, channels: int, columns: int, meaning: str) -> Tensor:
    """Return (terms, channels, rows, columns)."""
    terms = [stacked(each, name, channels).expand(channels, -1, -1) for each in matrices]
    if len({term.shape for term in terms}) != 1:
        raise InputError(f"Give at least one term, and a {name} of the same shape for each.")
    require_columns(terms[0], name, columns, meaning)
    if any(term.requires_grad for term in terms):
        raise InputError(f"Gradients do not reach the {name} of a sum", "detach it, or use `Separable` or `Custom`")
    return torch.stack(terms)


def _sum(left: Tensor, planes: Tensor, right: Tensor) -> Tensor:
    return (left @ planes[:, None] @ right.mT).sum(1)
