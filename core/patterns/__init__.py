"""Pattern sets."""

from codedlight.patterns.fourier import FourierPatterns
from codedlight.patterns.raster import RasterPatterns
from codedlight.patterns.sets import BlockPatterns, HadamardPatterns, StoredPatterns, checked_shape, pattern_count
from codedlight.patterns.walsh import ORDERS, Order

Patterns = HadamardPatterns | FourierPatterns | RasterPatterns | StoredPatterns | BlockPatterns

__all__ = [
    "ORDERS",
    "BlockPatterns",
    "FourierPatterns",
    "HadamardPatterns",
    "Order",
    "Patterns",
    "RasterPatterns",
    "StoredPatterns",
    "checked_shape",
    "pattern_count",
]
