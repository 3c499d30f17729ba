"""The operator of each kind of pattern set."""

import numpy as np

from codedlight.patterns import (
    BlockPatterns,
    FourierPatterns,
    HadamardPatterns,
    NearHadamardPatterns,
    Patterns,
    RasterPatterns,
)
from codedlight.reconstruction import operators


def operator_of(patterns: Patterns, shape: tuple[int, ...]) -> operators.LinearOperator:
    if isinstance(patterns, HadamardPatterns | NearHadamardPatterns):
        return operators.Hadamard.from_patterns(patterns, *shape[2:])
    if isinstance(patterns, FourierPatterns):
        return operators.Fourier.from_patterns(patterns, *shape[2:])
    if isinstance(patterns, RasterPatterns):
        return operators.Mask(np.isin(np.arange(patterns.pixels), patterns.places).reshape(patterns.shape), shape)
    phi = patterns.weights.reshape(len(patterns), -1).astype(np.result_type(patterns.weights, np.float32))
    if isinstance(patterns, BlockPatterns):
        return operators.Blocks(phi, shape, patterns.weights.shape[1:], patterns.positions)
    return operators.Matrix(phi, shape)
