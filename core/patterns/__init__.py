"""Pattern sets."""

from codedlight.patterns.sets import (
    BlockPatterns,
    HadamardPatterns,
    Patterns,
    StoredPatterns,
    checked_shape,
    pattern_count,
)
from codedlight.patterns.walsh import ORDERS, Order

__all__ = [
    "ORDERS",
    "BlockPatterns",
    "HadamardPatterns",
    "Order",
    "Patterns",
    "StoredPatterns",
    "checked_shape",
    "pattern_count",
]
