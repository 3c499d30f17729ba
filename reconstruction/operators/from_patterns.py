"""The operator of each kind of pattern set."""

from functools import singledispatch

import numpy as np

from codedlight.patterns import (
    AdaptivePatterns,
    BlockPatterns,
    FourierPatterns,
    HadamardPatterns,
    NearHadamardPatterns,
    PatternSet,
    RasterPatterns,
)
from codedlight.patterns.split import SplitCosinePatterns
from codedlight.reconstruction.operators.base import LinearOperator
from codedlight.reconstruction.operators.cosine import Cosine
from codedlight.reconstruction.operators.fourier import Fourier
from codedlight.reconstruction.operators.hadamard import Hadamard
from codedlight.reconstruction.operators.mask import Mask
from codedlight.reconstruction.operators.matrix import Blocks, Matrix
from codedlight.reconstruction.operators.tiled import Tiled


@singledispatch
def operator_of(patterns: PatternSet, shape: tuple[int, ...]) -> LinearOperator:
    """Return the operator ``y[k] = sum(P[k] * x)`` of `patterns`, for images of `shape`.

    Any set gets its dense matrix. Give a set a faster operator with ``@operator_of.register``.
    """
    return Matrix(patterns.matrix(), shape)


@operator_of.register
def _walsh(patterns: HadamardPatterns | NearHadamardPatterns, shape: tuple[int, ...]) -> LinearOperator:
    return Hadamard.from_patterns(patterns, *shape[2:])


@operator_of.register
def _adaptive(patterns: AdaptivePatterns, shape: tuple[int, ...]) -> LinearOperator:
    return Tiled.from_patterns(patterns, *shape[2:])


@operator_of.register
def _fourier(patterns: FourierPatterns, shape: tuple[int, ...]) -> LinearOperator:
    return Fourier.from_patterns(patterns, *shape[2:])


@operator_of.register
def _cosine(patterns: SplitCosinePatterns, shape: tuple[int, ...]) -> LinearOperator:
    return Cosine.from_patterns(patterns, *shape[2:])


@operator_of.register
def _raster(patterns: RasterPatterns, shape: tuple[int, ...]) -> LinearOperator:
    return Mask(np.isin(np.arange(patterns.pixels), patterns.places).reshape(patterns.shape), shape)


@operator_of.register
def _blocks(patterns: BlockPatterns, shape: tuple[int, ...]) -> LinearOperator:
    return Blocks(patterns.matrix(), shape, patterns.weights.shape[1:], patterns.positions)
