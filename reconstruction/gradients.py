"""Lets gradients reach an operator's own parameters through its system.

A system is built from a factorisation, whose own gradient is unstable wherever singular values are equal. So the system
stays as it is, and terms are added that are zero in value and carry the first-order effect of a change ``dA``::

    d(A x) = dA x
    d(S y) = (1 - S A) dA^T w - S dA x,    where S y = A^T w = x, and w = (A A^T + damping)^-1 y
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import torch
from torch import Tensor

from codedlight.reconstruction.systems import Map, System, WarmStart


@dataclass(eq=False, kw_only=True)
class TrackedSystem(System):
    """`fixed`, with gradients. `change` and `change_back` are ``dA`` and its transpose."""

    fixed: System
    change: Map
    change_back: Map

    def __post_init__(self) -> None:
        self.level(self.gains[None])  # it caches the constant image's readings, which must not happen without gradients

    @classmethod
    def of(cls, fixed: System, forward: Map, adjoint: Map, readings: Tensor) -> Self:
        """`forward` and `adjoint` are the operator's own maps, and `readings` has the shape of one image's."""
        return cls(
            **{field.name: getattr(fixed, field.name) for field in fields(System)},
            fixed=fixed,
            change=lambda image: _only_gradient(fixed.rotate(forward(image.detach())) / fixed.norm),
            change_back=lambda weights: _only_gradient(
                adjoint(fixed.unrotate(weights.detach(), readings)) / fixed.norm
            ),
        )

    @property
    def invertible(self) -> bool:
        return self.fixed.invertible

    @property
    def is_iterative(self) -> bool:  # type: ignore[override]
        return self.fixed.is_iterative

    def apply(self, image: Tensor) -> Tensor:
        coefficients = self.fixed.apply(image)
        return coefficients + self.change(image) if torch.is_grad_enabled() else coefficients

    def adjoint(self, coefficients: Tensor) -> Tensor:
        image = self.fixed.adjoint(coefficients)
        return image + self.change_back(coefficients) if torch.is_grad_enabled() else image

    def solve(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        return self.solve_next(coefficients, damping, WarmStart())

    def solve_next(self, coefficients: Tensor, damping: Tensor, warm: WarmStart) -> Tensor:
        fixed = self.fixed
        image = fixed.solve_next(coefficients, damping, warm)
        if not torch.is_grad_enabled():
            return image
        turned = self.change_back(fixed.dual(coefficients.detach(), damping.detach()))
        return image + turned - fixed.solve(fixed.apply(turned) + self.change(image), damping.detach())

    def change_of_range(self, readings: Tensor, adjoint: Map) -> Tensor | float:
        """Return what `rotate` misses: a changed operator also sees the part of the readings outside its range."""
        fixed = self.fixed
        if fixed.is_iterative:
            return 0.0
        readings = readings.detach()
        outside = readings - fixed.unrotate(fixed.rotate(readings) * (fixed.gains > 0), readings)
        seen = fixed.analyse(_only_gradient(adjoint(outside)) / fixed.norm)
        return seen / fixed.gains.where(fixed.gains > 0, float("inf"))

    def weighted(self, weights: Tensor) -> Self:
        weights = weights.detach()
        return replace(
            self,
            gains=self.gains * weights,
            model_error=None,
            fixed=self.fixed.weighted(weights),
            change=lambda image: weights * self.change(image),
            change_back=lambda coefficients: self.change_back(weights * coefficients),
        )

    def roughly_inverted(self) -> System:
        return replace(self, fixed=self.fixed.roughly_inverted())


def _only_gradient(values: Tensor) -> Tensor:
    return values - values.detach()
