"""Operators that are known only by their forward and adjoint maps: a user's own, products and stacks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from codedlight.errors import CodedlightError, InputError
from codedlight.patterns import checked_shape
from codedlight.reconstruction.arrays import as_tensor
from codedlight.reconstruction.operators.base import LinearOperator, Probed
from codedlight.reconstruction.operators.maps import dot_test
from codedlight.reconstruction.systems import Map, System


class Custom(Probed):
    """Your own camera, from two functions: ``y = forward(x)``. They must pass `dot_test`.

    Parameters
    ----------
    forward : callable
        From one image of `shape` to its real readings, of any shape.
    adjoint : callable
        Its transpose.
    shape : (height, width) or (height, width, channels)
    tensors : bool
        Whether the functions take torch tensors, and not NumPy arrays. Gradients then pass through them.
    """

    def __init__(
        self,
        forward: Callable[[Any], Any],
        adjoint: Callable[[Any], Any],
        shape: tuple[int, ...],
        tensors: bool = False,
    ) -> None:
        shape = checked_shape(shape)
        self._tensors = tensors
        example = self._called(forward, "forward", torch.ones(shape))
        reading_shape = tuple(example.shape)
        if not example.ndim or not example.numel():
            raise InputError("The forward function must return an array of readings.")

        def batched(function: Callable[[Any], Any], name: str, gives: tuple[int, ...]) -> Map:
            return lambda batch: torch.stack([self._called(function, name, each, gives) for each in batch])

        super().__init__(
            batched(forward, "forward", reading_shape), batched(adjoint, "adjoint", shape), shape, reading_shape
        )
        dot_test(self)

    @property
    def learns(self) -> bool:
        return self._tensors and super().learns

    def _called(
        self, function: Callable[[Any], Any], name: str, given: Tensor, gives: tuple[int, ...] | None = None
    ) -> Tensor:
        if given.requires_grad and torch.is_grad_enabled() and not self._tensors:
            raise InputError("Gradients cannot pass through NumPy", "write the functions in torch, and set `tensors`")
        try:
            returned = function(given.float().clone() if self._tensors else given.numpy(force=True).astype(float))
        except CodedlightError:
            raise
        except Exception as error:
            kind = "a tensor" if self._tensors else "a NumPy array (or a tensor, if `tensors` is set)"
            raise InputError(
                f"The {name} function raised {type(error).__name__} ({str(error)[:300]})",
                f"it must take {kind} of shape {tuple(given.shape)}",
            ) from error
        result = as_tensor(returned, f"result of the {name} function").to(given, copy=True)
        if gives is not None and result.shape != gives:
            raise InputError(f"The {name} function returned shape {tuple(result.shape)}, and not {gives}.")
        return result


class Stack(Probed):
    """Several cameras on one image: ``y = concatenate([each.forward(x).ravel() for each in operators])``.

    Parameters
    ----------
    operators : sequence of linear operators
        Of one shape. Scale each so that all readings have the same noise.
    """

    def __init__(self, operators: Sequence[LinearOperator]) -> None:
        parts = list(operators)
        if not all(isinstance(each, LinearOperator) for each in parts) or len({each.shape for each in parts}) != 1:
            raise InputError("A stack needs at least one linear operator, and all must have the same image shape.")
        sizes = [math.prod(each.reading_shape) for each in parts]

        def forward(images: Tensor) -> Tensor:
            return torch.cat([each.forward(images).flatten(1) for each in parts], 1)

        def adjoint(readings: Tensor) -> Tensor:
            pieces = zip(parts, readings.split(sizes, 1), strict=True)
            return torch.stack([each.adjoint(piece.unflatten(1, each.reading_shape)) for each, piece in pieces]).sum(0)

        super().__init__(forward, adjoint, parts[0].shape, (sum(sizes),))
        self.sees_light = all(each.sees_light for each in parts)


class LeftOut(LinearOperator):
    """An operator that gives zero for the coefficients in `fold`, and keeps the shape of its readings."""

    def __init__(self, operator: LinearOperator, fold: Tensor) -> None:
        self._adopt_shapes(operator)
        self._operator = operator
        self._fold = fold

    def hidden(self, readings: Tensor) -> Tensor:
        """Take those coefficients out of readings, as planes."""
        system = self._operator.system(readings.device)
        part = system.rotate(readings.float()) * self._fold.to(readings.device)
        return readings - system.unrotate(part, readings.float())

    def scene_planes(self, solution: Tensor) -> Tensor:
        return self._operator.scene_planes(solution)

    def _forward(self, image: Tensor) -> Tensor:
        return self.hidden(self._operator._forward(image))

    def _adjoint(self, readings: Tensor) -> Tensor:
        return self._operator._adjoint(self.hidden(readings))

    def _system(self, device: torch.device) -> System:
        whole = self._operator.system(device)
        kept = (~self._fold).to(whole.gains)
        return replace(whole.weighted(kept), rotate=lambda readings: kept * whole.rotate(readings))
