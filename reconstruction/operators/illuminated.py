"""A camera whose response varies across the field."""

from __future__ import annotations

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction.arrays import Array
from codedlight.reconstruction.operators.base import LinearOperator
from codedlight.reconstruction.systems import System


class Illuminated(LinearOperator):
    """The effective measurement matrix of a calibrated camera: ``y = operator.forward(response * x)``.

    The solvers recover the scene as it is lit, which keeps the fast inverse of `operator`, and then divide.

    Parameters
    ----------
    operator : LinearOperator
        The same camera under even light.
    response : array, shaped like the image
        What each pixel gives for a scene of 1. Positive.
    """

    def __init__(self, operator: LinearOperator, response: Array) -> None:
        self._operator = operator
        self._response, batch = operator.image_planes(response)
        if batch or not bool((self._response > 0).all()):
            raise InputError(f"The response must be one positive image of shape {operator.shape}.")
        self._adopt_shapes(operator)

    @property
    def learns(self) -> bool:
        return self._operator.learns

    def scene_planes(self, solution: Tensor) -> Tensor:
        return self._operator.scene_planes(solution) / self._response.to(solution)

    def noise_in(self, readings: Tensor) -> Tensor:
        return self._operator.noise_in(readings)

    def _forward(self, image: Tensor) -> Tensor:
        return self._operator._forward(image * self._response.to(image))

    def _adjoint(self, readings: Tensor) -> Tensor:
        return self._operator._adjoint(readings) * self._response.to(readings)

    def _system(self, device: torch.device) -> System:
        return self._operator.system(device)
