"""Shares out the slots of a round among the tiles, so that the image's expected squared error falls the most."""

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns.packets import SPARE
from codedlight.patterns.tiles import FUNCTIONS, Tiling
from codedlight.readings import Values

_WIDTHS = (1, 2, 4, 8, 16, 32)
_TINY = 1e-150


def allocate(tiles: Tiling, doubt: Values, noise: float, size: int, rounds: float = 1.0) -> NDArray[np.int32]:
    """Return the coefficient that each of the `size` slots reads, or `SPARE`.

    A tile that reads ``n`` functions shows each for ``size / n`` patterns. So it pays for more functions with more
    noise in each, and under heavy noise it reads few, or reads them again.

    Parameters
    ----------
    doubt : ndarray, shape (tiles, FUNCTIONS)
        The variance of each coefficient, given the readings so far.
    noise : float
        The variance of a reading.
    rounds : float
        For how many rounds like this one to plan. A busy tile then spreads its functions over them.
    """
    doubt = np.where(tiles.present, doubt, -1.0)
    doubt[:, 0] = -1  # the means have their own patterns
    order = np.argsort(-doubt, axis=1, kind="stable")
    ranked = np.maximum(np.take_along_axis(doubt, order, axis=1), 0)
    available = tiles.areas[:, None] - 1
    gains = np.zeros((len(tiles), len(_WIDTHS) + 1))
    for k, width in enumerate(_WIDTHS, 1):
        planned = np.minimum(width * rounds, available)
        error = noise * planned / (rounds * size * tiles.areas[:, None])
        share = np.clip(planned - np.arange(FUNCTIONS), 0, 1)
        gains[:, k] = np.sum(share * ranked * (ranked / (ranked + error + _TINY)), axis=1)
    rates = np.minimum.accumulate(np.diff(gains) / np.diff(_WIDTHS, prepend=0), axis=1)
    rates[available < _WIDTHS] = 0

    widths = _widths(rates, size)
    if not widths.all():  # the tiles that rest need the last slot
        widths = _widths(rates, size - 1)
    widest_first = np.argsort(-widths, kind="stable")[:, None]
    reads = (widest_first * FUNCTIONS + order[widest_first[:, 0]])[np.arange(FUNCTIONS) < widths[widest_first]]
    return np.append(reads, np.full(size - len(reads), SPARE)).astype(np.int32)


def _widths(rates: Values, room: int) -> NDArray[np.int64]:
    """Widen tile after tile by one step, the most rewarding first. `rates` is the gain of each step for a slot."""
    widths = [0] * len(rates)
    best_first = np.argsort(-rates, axis=None, kind="stable")[: np.count_nonzero(rates > 0)]
    for tile, step in np.transpose(np.divmod(best_first, len(_WIDTHS))).tolist():
        wider = _WIDTHS[step]
        if widths[tile] == wider // 2 and wider - widths[tile] <= room:
            room -= wider - widths[tile]
            widths[tile] = wider
    return np.array(widths)
