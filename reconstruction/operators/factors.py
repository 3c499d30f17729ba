"""Checks, applies and factorises the matrices that users give."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from codedlight.errors import InputError
from codedlight.reconstruction.arrays import Array, as_tensor
from codedlight.reconstruction.systems import sequential_order

Matrices = Array | Sequence[Array]
MAX_RANK = 16384


def stacked(matrices: Matrices, name: str, channels: int) -> Tensor:
    """Return one shared matrix, or one for each channel, as (1 or channels, rows, columns)."""
    if isinstance(matrices, list | tuple) and matrices and len(np.shape(matrices[0])) == 2:
        parts = [as_tensor(matrix, name) for matrix in matrices]
        if len({part.shape for part in parts}) > 1:
            raise InputError(f"The {name} must have the same shape for every channel.")
        stack = torch.stack(parts)
    else:
        stack = as_tensor(matrices, name)  # type: ignore[arg-type]
        stack = stack[None] if stack.ndim == 2 else stack
    if stack.ndim != 3 or len(stack) not in (1, channels) or not stack.numel():
        raise InputError(
            f"The {name} must be one matrix, or one for each of {channels} channels, not shape {tuple(stack.shape)}."
        )
    if min(stack.shape[1:]) > MAX_RANK:
        raise InputError(f"The {name} is {tuple(stack.shape[1:])}; the limit is {MAX_RANK} on its shorter side.")
    if not bool(stack.flatten(1).any(1).all()):
        raise InputError(f"The {name} holds only zeros, so it measures nothing.")
    return stack


class Parameter:
    """An array that the user gave, in an operator's own form. One that requires gradients is converted at each use."""

    def __init__(self, given: Any, convert: Callable[[Any], Tensor]) -> None:
        self._convert = partial(convert, given)
        with torch.enable_grad():
            self._value = self._convert()
        self.learns = self._value.requires_grad

    def __call__(self) -> Tensor:
        return self._convert() if self.learns else self._value


def matrix_parameter(matrices: Matrices, name: str, channels: int) -> Parameter:
    return Parameter(matrices, partial(stacked, name=name, channels=channels))


def require_columns(stack: Tensor, name: str, columns: int, meaning: str) -> None:
    """Refuse matrices that do not fit the image."""
    if stack.shape[2] != columns:
        raise InputError(f"The {name} has {stack.shape[2]} columns, but {meaning} is {columns}.")


def times(stack: Tensor, vectors: Tensor) -> Tensor:
    """Multiply each vector in (batch, channels, ..., columns) by its channel's matrix, reading each matrix once."""
    stack = stack.to(vectors.device)
    if len(stack) == 1:
        return (vectors.to(stack.dtype) @ stack[0].T).to(vectors.dtype)
    by_channel = vectors.to(stack.dtype).transpose(0, 1)
    product = by_channel.reshape(len(stack), -1, stack.shape[2]) @ stack.mT
    return product.reshape(*by_channel.shape[:-1], -1).transpose(0, 1).to(vectors.dtype)


class Factors(NamedTuple):
    """``stack = ut.mT @ diag(norm * gains) @ vt``, in float32, without the directions that no channel measures."""

    ut: Tensor
    gains: Tensor
    vt: Tensor
    norm: float
    read_order: Tensor
    """Each row's place from 0 to 1: as given, where the rows are orthogonal, and else from the strongest down."""


def factorise(stack: Tensor, device: torch.device) -> Factors:
    """Take the SVD through the smaller Gram matrix, or skip it where the rows are already orthogonal and equal."""
    stack = stack.detach().to(device)
    sets, rows, columns = stack.shape
    norm = float(stack[0, 0].double().norm())
    if rows <= columns and norm and _has_orthogonal_rows(stack, norm):
        ut = torch.eye(rows, device=device)[None]
        vt = stack.float() if abs(norm - 1) < 1e-6 else (stack / norm).float()
        return Factors(ut, vt.new_ones(sets, rows), vt, norm, sequential_order(rows, device))
    wide = (stack if rows <= columns else stack.mT).double()
    power, short = torch.linalg.eigh(wide @ wide.mT)
    keep = power > 1e-12 * power[:, -1:]
    rank = int(keep.sum(1).max())
    values = (keep * power)[:, -rank:].sqrt()
    short = (short.mT * keep[..., None])[:, -rank:]
    long = (short / values.clamp_min(1e-300)[..., None]) @ wide
    ut, vt = (short, long) if rows <= columns else (long, short)
    gains = (values / values.max()).float()
    return Factors(ut.float(), gains, vt.float(), float(values.max()), sequential_order(rank, device).flip(0))


def _has_orthogonal_rows(stack: Tensor, norm: float) -> bool:
    """Test ``A A^T = norm^2 I`` on one random vector."""
    probe = torch.randn(*stack.shape[:2], 1, generator=torch.Generator().manual_seed(0)).to(stack)
    return bool((stack @ (stack.mT @ probe / norm) / norm - probe).abs().max() < 1e-4)
