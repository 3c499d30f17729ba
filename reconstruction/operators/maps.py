"""The algebra of linear maps: calling, ``@``, ``.T`` and scaling."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from codedlight.errors import InputError


class LinearMap(ABC):
    """Maps arrays of `shape` to arrays of `reading_shape`. Leading axes are a batch."""

    shape: tuple[int, ...]
    reading_shape: tuple[int, ...]
    __array_ufunc__ = None  # so that a NumPy number on the left leaves the product to us

    @abstractmethod
    def forward(self, image: Any) -> Any: ...

    @abstractmethod
    def adjoint(self, readings: Any) -> Any: ...

    def __call__(self, image: Any) -> Any:
        return self.forward(image)

    @property
    def T(self) -> LinearMap:
        """The transpose. It is not the inverse."""
        return _Transpose(self)

    def __matmul__(self, other: Any) -> Any:
        if not isinstance(other, LinearMap):
            return self.forward(other)
        if other.reading_shape != self.shape:
            raise InputError(f"The right side of @ gives shape {other.reading_shape}, and the left takes {self.shape}.")
        return other._like_itself(
            lambda image: self.forward(other.forward(image)),
            lambda readings: other.adjoint(self.adjoint(readings)),
            self.reading_shape,
        )

    def __mul__(self, factor: float) -> LinearMap:
        if not isinstance(factor, Real):
            return NotImplemented
        if not factor or not np.isfinite(factor):
            raise InputError(f"An operator times {factor} measures nothing", "give a finite factor other than 0")
        return self._scaled(float(factor))

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> LinearMap:
        return self * (1 / divisor)

    def __neg__(self) -> LinearMap:
        return self * -1

    def _scaled(self, factor: float) -> LinearMap:
        return self._like_itself(
            lambda image: factor * self.forward(image),
            lambda readings: factor * self.adjoint(readings),
            self.reading_shape,
        )

    def _like_itself(
        self, forward: Callable[[Any], Any], adjoint: Callable[[Any], Any], reading_shape: tuple[int, ...]
    ) -> LinearMap:
        """Return another map from the same arrays."""
        return _Plain(forward, adjoint, self.shape, reading_shape)


@dataclass(repr=False)
class _Plain(LinearMap):
    there: Callable[[Any], Any]
    back: Callable[[Any], Any]
    shape: tuple[int, ...]
    reading_shape: tuple[int, ...]

    def forward(self, image: Any) -> Any:
        return self.there(image)

    def adjoint(self, readings: Any) -> Any:
        return self.back(readings)

    def __repr__(self) -> str:
        return f"<LinearMap from {self.shape} to {self.reading_shape}>"


class _Transpose(_Plain):
    def __init__(self, original: LinearMap) -> None:
        super().__init__(original.adjoint, original.forward, original.reading_shape, original.shape)
        self._original = original

    @property
    def T(self) -> LinearMap:
        return self._original


def dot_test(operator: LinearMap, tolerance: float = 1e-4, seed: int = 0) -> float:
    """Check that ``<A x, y> = <x, A^T y>`` for random x and y. Return the mismatch, or raise `InputError`.

    Parameters
    ----------
    operator : any linear operator
    tolerance : float
        The largest mismatch, against the usual size of either side. The default allows for single precision.
    seed : int
        Draws x and y.
    """
    rng = np.random.default_rng(seed)
    mismatch = 0.0
    for _ in range(3):
        image, readings = rng.normal(size=operator.shape), rng.normal(size=operator.reading_shape)
        there, back = operator.forward(image), operator.adjoint(readings)
        usual = max(np.linalg.norm(there), np.linalg.norm(back))
        if not usual:
            raise InputError("The operator gives only zeros, so it measures nothing.")
        mismatch = max(mismatch, float(abs(np.vdot(there, readings) - np.vdot(image, back)) / usual))
    if mismatch > tolerance:
        raise InputError(
            f"The operator fails the dot test by {mismatch:.2g}: its adjoint is not the transpose of its forward map",
            "check the scale, the flips and the borders of the adjoint, and that the forward map adds no constant",
        )
    return mismatch
