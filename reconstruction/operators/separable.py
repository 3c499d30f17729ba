"""Cameras that act separately on the rows and on the columns of the image."""

from __future__ import annotations

import torch
from torch import Tensor

from codedlight.reconstruction.operators.base import LinearOperator, image_sides
from codedlight.reconstruction.operators.factors import Matrices, factorise, matrix_parameter, require_columns
from codedlight.reconstruction.systems import System


class Line(LinearOperator):
    """A line sensor behind a modulator: ``Y = phi @ X``.

    Parameters
    ----------
    phi : array, shape (count, height), or a list with one for each channel
    shape : (height, width) or (height, width, channels)
    """

    def __init__(self, phi: Matrices, shape: tuple[int, ...]) -> None:
        height, width, channels = image_sides(shape)
        self._phi = matrix_parameter(phi, "matrix", channels)
        require_columns(self._phi(), "matrix", height, "the image height")
        super().__init__(shape, (self._phi().shape[1], width))

    @property
    def learns(self) -> bool:
        return self._phi.learns

    def _forward(self, image: Tensor) -> Tensor:
        return self._phi().to(image) @ image

    def _adjoint(self, readings: Tensor) -> Tensor:
        return self._phi().to(readings).mT @ readings

    def _system(self, device: torch.device) -> System:
        ut, gains, vt, norm, read_order = factorise(self._phi(), device)
        return System(
            shape=self._planes,
            gains=gains.repeat_interleave(self.width, 1),
            norm=norm,
            analyse=lambda image: (vt @ image).flatten(2),
            synthesise=lambda coefficients: vt.mT @ coefficients.unflatten(2, (-1, self.width)),
            rotate=lambda readings: (ut @ readings).flatten(2),
            read_order=read_order.repeat_interleave(self.width),
        )


class Separable(LinearOperator):
    """A separable mask, as in FlatCam: ``Y = left @ X @ right.T``.

    Parameters
    ----------
    left : array, shape (rows, height), or a list with one for each channel
    right : array, shape (columns, width), or a list with one for each channel
    shape : (height, width) or (height, width, channels)
    """

    def __init__(self, left: Matrices, right: Matrices, shape: tuple[int, ...]) -> None:
        height, width, channels = image_sides(shape)
        self._left = matrix_parameter(left, "left matrix", channels)
        self._right = matrix_parameter(right, "right matrix", channels)
        require_columns(self._left(), "left matrix", height, "the image height")
        require_columns(self._right(), "right matrix", width, "the image width")
        super().__init__(shape, (self._left().shape[1], self._right().shape[1]))

    @property
    def learns(self) -> bool:
        return self._left.learns or self._right.learns

    def _forward(self, image: Tensor) -> Tensor:
        return self._left().to(image) @ image @ self._right().to(image).mT

    def _adjoint(self, readings: Tensor) -> Tensor:
        return self._left().to(readings).mT @ readings @ self._right().to(readings)

    def _system(self, device: torch.device) -> System:
        left, right = factorise(self._left(), device), factorise(self._right(), device)
        gains = left.gains[:, :, None] * right.gains[:, None, :]
        # The last readings resemble the missing ones only along a side that has fewer readings than pixels.
        down = left.read_order * (len(left.read_order) < self.height)
        across = right.read_order * (len(right.read_order) < self.width)
        read_order = torch.maximum(down[:, None], across).flatten()
        return System(
            shape=self._planes,
            read_order=read_order if read_order.any() else None,
            gains=gains.flatten(1),
            norm=left.norm * right.norm,
            analyse=lambda image: (left.vt @ image @ right.vt.mT).flatten(2),
            synthesise=lambda coefficients: left.vt.mT @ coefficients.unflatten(2, gains.shape[1:]) @ right.vt,
            rotate=lambda readings: (left.ut @ readings @ right.ut.mT).flatten(2),
        )
