"""Walsh-Hadamard functions and the orders in which they are shown.

A pattern is named by its row in the Sylvester matrix ``H[k, p] = (-1) ** popcount(k & p)``, where ``p`` runs over the
pixels row by row. In a grid of width ``W``, row ``i * W + j`` is the outer product of the 1-D rows ``i`` and ``j``.
"""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError

Order = Literal["natural", "sequency", "zigzag", "cake-cutting", "scrambled"]
ORDERS: tuple[Order, ...] = get_args(Order)


def padded(side: int) -> int:
    """Return the smallest power of two that holds `side`."""
    return 1 << (side - 1).bit_length()


def positive(rows: NDArray[np.integer], columns: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Say where the Sylvester matrix is +1, for indices that broadcast."""
    return (np.bitwise_count(rows & columns) & 1) == 0


def by_sequency(size: int) -> NDArray[np.int64]:
    """Return the Sylvester row that has 0, 1, 2, ... sign changes: the Gray code with its bits reversed."""
    return reversed_bits(np.arange(size) ^ (np.arange(size) >> 1), size)


def reversed_bits(numbers: NDArray[np.integer], size: int) -> NDArray[np.int64]:
    """Reverse the bits of `numbers` that are below `size`, which is a power of two."""
    rows = np.zeros(len(numbers), np.int64)
    for bit in range(size.bit_length() - 1):
        rows = (rows << 1) | ((numbers >> bit) & 1)
    return rows


def shuffled(size: int, *key: int) -> NDArray[np.int64]:
    """Return a permutation that depends on `key` alone, and not on NumPy's generators (SplitMix64, sorted)."""

    def mix(state: NDArray[Any]) -> NDArray[Any]:
        state = (state + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return state ^ (state >> np.uint64(31))

    start = np.zeros(1, np.uint64)
    for part in key:
        start = mix(start + np.array([part % 2**64], np.uint64))
    return np.argsort(mix(start + np.arange(size, dtype=np.uint64)))


def ordered_sequencies(shape: tuple[int, int], order: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """List every pair of sequencies, down and across, in a fixed order. Each order starts with the all-on pattern."""
    height, width = shape
    down, across = np.divmod(np.arange(height * width), width)
    diagonal = down + across
    zigzag = (np.where(diagonal % 2, down, across), diagonal)
    if order == "natural":
        rank = np.lexsort((by_sequency(padded(width))[across], by_sequency(padded(height))[down]))
    elif order == "sequency":  # the sign changes of the whole pattern, read row by row
        rank = np.lexsort((np.where(across % 2, -down, down), across))
    elif order == "zigzag":
        rank = np.lexsort(zigzag)
    elif order == "cake-cutting":
        rank = np.lexsort((*zigzag, (down + 1) * (across + 1)))
    else:
        raise InputError(f"There is no pattern order {order!r}", f"choose from {', '.join(ORDERS)}")
    return down[rank], across[rank]


def ordered_rows(grid: tuple[int, int], order: str) -> NDArray[np.int64]:
    """List every Sylvester row of a power-of-two `grid` in a fixed order."""
    height, width = grid
    down, across = ordered_sequencies(grid, order)
    return by_sequency(height)[down] * width + by_sequency(width)[across]
