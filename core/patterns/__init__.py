"""Pattern sets."""

from codedlight.patterns.fourier import FourierPatterns
from codedlight.patterns.near_hadamard import NearHadamardPatterns, hadamard_patterns
from codedlight.patterns.raster import RasterPatterns
from codedlight.patterns.sets import BlockPatterns, HadamardPatterns, StoredPatterns, checked_shape, pattern_count
from codedlight.patterns.walsh import ORDERS, Order

Patterns = HadamardPatterns | NearHadamardPatterns | FourierPatterns | RasterPatterns | StoredPatterns | BlockPatterns

__all__ = [
    "ORDERS",
    "BlockPatterns",
    "FourierPatterns",
    "HadamardPatterns",
    "NearHadamardPatterns",
    "Order",
    "Patterns",
    "RasterPatterns",
    "StoredPatterns",
    "checked_shape",
    "hadamard_patterns",
    "pattern_count",
]
