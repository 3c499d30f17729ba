"""Pattern sets: the one source of both the mirrors and the operator."""

from codedlight.patterns.adaptive import AdaptivePatterns
from codedlight.patterns.base import PatternSet, checked_shape, pattern_count
from codedlight.patterns.fourier import FourierPatterns
from codedlight.patterns.hadamard import HadamardPatterns, WalshPatterns
from codedlight.patterns.near_hadamard import NearHadamardPatterns, hadamard_patterns
from codedlight.patterns.raster import RasterPatterns
from codedlight.patterns.stored import BlockPatterns, StoredPatterns
from codedlight.patterns.strategy import BlockLimits, Selection, Strategy
from codedlight.patterns.walsh import ORDERS, Order

__all__ = [
    "ORDERS",
    "AdaptivePatterns",
    "BlockLimits",
    "BlockPatterns",
    "FourierPatterns",
    "HadamardPatterns",
    "NearHadamardPatterns",
    "Order",
    "PatternSet",
    "RasterPatterns",
    "Selection",
    "StoredPatterns",
    "Strategy",
    "WalshPatterns",
    "checked_shape",
    "hadamard_patterns",
    "pattern_count",
]
