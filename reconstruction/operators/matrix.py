"""Cameras described by a stored matrix, over the whole image or block by block."""

from __future__ import annotations

import math
from abc import abstractmethod

import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.patterns import checked_shape
from codedlight.reconstruction.arrays import Array, as_tensor
from codedlight.reconstruction.operators.base import LinearOperator, image_sides
from codedlight.reconstruction.operators.factors import (
    Matrices,
    Parameter,
    factorise,
    matrix_parameter,
    require_columns,
    times,
)
from codedlight.reconstruction.systems import System


class _MatrixOperator(LinearOperator):
    """A matrix applied to vectors that are cut from the image."""

    _phi: Parameter
    _mixed = False

    @property
    def learns(self) -> bool:
        return self._phi.learns

    @abstractmethod
    def _cut(self, image: Tensor) -> Tensor: ...

    @abstractmethod
    def _paste(self, vectors: Tensor) -> Tensor: ...

    def _forward(self, image: Tensor) -> Tensor:
        return times(self._phi(), self._cut(image))

    def _adjoint(self, readings: Tensor) -> Tensor:
        return self._paste(times(self._phi().mT, readings))

    def _system(self, device: torch.device) -> System:
        ut, gains, vt, norm, read_order = factorise(self._phi(), device)
        layout = (*self._cut(torch.zeros(1, *self._planes)).shape[2:-1], gains.shape[1])
        return System(
            shape=self._planes,
            gains=gains.repeat(1, math.prod(layout[:-1])),
            norm=norm,
            analyse=lambda image: times(vt, self._cut(image)).flatten(2),
            synthesise=lambda coefficients: self._paste(times(vt.mT, coefficients.unflatten(2, layout))),
            rotate=lambda readings: times(ut, readings).flatten(2),
            mixes_channels=self._mixed,
            read_order=read_order.repeat(math.prod(layout[:-1])),
        )


class Matrix(_MatrixOperator):
    """Any matrix: ``y = phi @ image.ravel()``.

    Parameters
    ----------
    phi : array, shape (count, height * width), or a list with one for each channel
        With ``height * width * channels`` columns it mixes the channels, and the readings have no channel axis.
    shape : (height, width) or (height, width, channels)
    """

    def __init__(self, phi: Matrices, shape: tuple[int, ...]) -> None:
        height, width, channels = image_sides(shape)
        self._phi = matrix_parameter(phi, "matrix", channels)
        self._mixed = channels > 1 and len(self._phi()) == 1 and self._phi().shape[2] == height * width * channels
        if not self._mixed:
            require_columns(self._phi(), "matrix", height * width, f"the number of pixels in {height} x {width}")
        super().__init__(shape, (self._phi().shape[1],), self._mixed)

    def _cut(self, image: Tensor) -> Tensor:
        return image.movedim(1, -1).reshape(len(image), 1, -1) if self._mixed else image.flatten(2)

    def _paste(self, vectors: Tensor) -> Tensor:
        return vectors.reshape(-1, *self.shape).movedim(-1, 1) if self._mixed else vectors.unflatten(2, self.shape[:2])


class Blocks(_MatrixOperator):
    """One matrix for every block of a grid: ``y[b] = phi @ block[b].ravel()``.

    Parameters
    ----------
    phi : array, shape (count, block height * block width), or a list with one for each channel
    shape : (height, width) or (height, width, channels)
        A whole number of blocks each way.
    block : (height, width)
    positions : array, shape (blocks, 2), optional
        The row and column in the grid of each measured block. The default is every block, row by row.
    """

    def __init__(
        self, phi: Matrices, shape: tuple[int, ...], block: tuple[int, int], positions: Array | None = None
    ) -> None:
        height, width, channels = image_sides(shape)
        self._block = checked_shape(block)[:2]
        if height % block[0] or width % block[1]:
            raise InputError(f"{height} x {width} pixels is not a whole number of {block[0]} x {block[1]} blocks.")
        down, across = height // block[0], width // block[1]
        self._grid = (down, across)
        self._phi = matrix_parameter(phi, "matrix", channels)
        require_columns(self._phi(), "matrix", math.prod(block), "the number of pixels in a block")
        self._places = torch.arange(down * across)
        if positions is not None:
            places = as_tensor(positions, "block positions").cpu()
            # Wrapping and rounding change every position that is outside the grid, or is not a whole number.
            inside = places.shape[1:] == (2,) and (places % torch.tensor(self._grid)).floor().equal(places)
            if not inside or len(places.unique(dim=0)) < len(places):
                raise InputError(
                    f"Block positions must be distinct (row, column) pairs in a grid of {down} x {across}."
                )
            self._places = (places[:, 0] * across + places[:, 1]).long()
        super().__init__(shape, (len(self._places), self._phi().shape[1]))

    def _cut(self, image: Tensor) -> Tensor:
        tiles = image.unflatten(3, (-1, self._block[1])).unflatten(2, (-1, self._block[0])).transpose(3, 4)
        return tiles.flatten(4).flatten(2, 3)[:, :, self._places.to(image.device)]

    def _paste(self, vectors: Tensor) -> Tensor:
        tiles = vectors.new_zeros(*vectors.shape[:2], math.prod(self._grid), vectors.shape[3])
        tiles = tiles.index_copy(2, self._places.to(vectors.device), vectors)
        return tiles.reshape(-1, self.channels, *self._grid, *self._block).transpose(3, 4).reshape(-1, *self._planes)
