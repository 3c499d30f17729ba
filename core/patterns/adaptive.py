"""Patterns that are chosen during the capture, round by round, where the image so far is least sure."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from codedlight.patterns.allocation import allocate
from codedlight.patterns.base import PatternSet, Which, checked_shape, pattern_count
from codedlight.patterns.near_hadamard import NearHadamardPatterns
from codedlight.patterns.packets import SPARE, Packets, transformed
from codedlight.patterns.strategy import BlockLimits, FixedOrder, Strategy
from codedlight.patterns.tiles import FUNCTIONS, Tiling, tiling
from codedlight.patterns.variances import USUAL, brightness, variances, with_survey
from codedlight.readings import Values


@dataclass(frozen=True, eq=False, repr=False)
class AdaptivePatterns(PatternSet):
    """The first patterns read the mean of every tile. Rounds then read finer Walsh functions within the tiles.

    A new set has the rounds that suit an average photograph. A capture replaces them as it goes, with `adapted`.

    Parameters
    ----------
    shape : (height, width)
    sizes : ndarray
        The patterns in each round.
    reads : ndarray, shape (sets, patterns in all rounds)
        The coefficient of each slot, as in `packets`. There is one set for each colour, or one that all share.
    chosen : ndarray, shape (sets,)
        How many patterns are final.
    numbers : ndarray
        Which of all these patterns belong to the set.
    """

    kind = "adaptive"
    flips_unpaired = True
    shape: tuple[int, int]
    sizes: NDArray[np.int64]
    reads: NDArray[np.int32]
    chosen: NDArray[np.int64]
    numbers: NDArray[np.int32]

    @classmethod
    def make(cls, shape: tuple[int, ...], ratio: float | None = 1.0) -> Self:
        """Plan ``round(ratio * height * width)`` patterns for an image of `shape`, or one for each pixel."""
        height, width, *_ = checked_shape(shape)
        count = pattern_count(ratio, height * width, height * width)
        tiles = tiling((height, width))
        sizes = _round_sizes(count, len(tiles))
        unread = np.tile(USUAL, (len(tiles), 1))
        reads = [np.empty(0, np.int32)]
        for size in sizes.tolist():
            reads.append(allocate(tiles, unread, 0.0, size))
            unread.flat[reads[-1][reads[-1] != SPARE]] = 0
        chosen = np.array(_stage_ends(count, len(tiles), sizes)[:1])
        return cls((height, width), sizes, np.concatenate(reads)[None], chosen, np.arange(count, dtype=np.int32))

    def for_each_colour(self, colours: int) -> Self:
        """Return the set in which each of so many `colours` has rounds of its own."""
        return replace(self, reads=self.reads.repeat(colours, axis=0), chosen=self.chosen.repeat(colours))

    @property
    def tiles(self) -> Tiling:
        return tiling(self.shape)

    @cached_property
    def means(self) -> NearHadamardPatterns:
        """The first patterns, with one pixel for each tile."""
        return NearHadamardPatterns.make(self.tiles.grid)

    def packets(self, channel: int, end: int) -> Packets:
        """Return the rounds of the colour `channel` that begin before the pattern `end`."""
        starts = len(self.tiles) + self.sizes.cumsum() - self.sizes
        return Packets(self.reads[channel % len(self.reads)], self.sizes[starts < end], self.tiles)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, which: Which) -> Self:
        return replace(self, numbers=self.numbers[which])

    def frames(self, which: Which, channel: int = 0) -> NDArray[np.bool_]:
        numbers = self.numbers[which]
        tiles = self.tiles
        frames = np.empty((len(numbers), *self.shape), np.bool_)
        coarse = numbers < len(tiles)
        frames[coarse] = self.means.frames(numbers[coarse])[:, tiles.down.tile][:, :, tiles.across.tile]
        packets = self._all_packets[channel % len(self.reads)]
        for start, each in zip(packets.starts, packets.rounds, strict=False):
            places = numbers - len(tiles) - start
            inside = (places >= 0) & (places < len(each))
            if inside.any():
                frames[inside] = each.masks(places[inside])
        return frames

    def strategy(self, limits: BlockLimits) -> Strategy:
        """Every block, within `limits`. None holds patterns of two stages, and only those `chosen` may be shown."""
        return FixedOrder(self.display_order(), limits, _stage_ends(len(self), len(self.tiles), self.sizes))

    def adapted(self, readings: Values, noise: float, channel: int = 0) -> Self:
        """Return the set with its next stage chosen.

        Parameters
        ----------
        readings : ndarray, shape (patterns, channels)
            The coefficient of each pattern. Those that are not yet `chosen` are ignored.
        noise : float
            The standard deviation of one of them, above zero.
        channel : int
            The colour, if each has rounds of its own.
        """
        tiles = self.tiles
        own = channel % len(self.reads)
        done = int(self.chosen[own])
        end = min(each for each in _stage_ends(len(self), len(tiles), self.sizes) if each > done)
        values, precision = self._coefficients(readings[:done].T / noise, own)
        prior = variances(tiles, values, precision)
        lit = tiles.present & (brightness(tiles, values) > 0.5)[:, None]
        reads = self.reads.copy()
        start = done - len(tiles)
        for size in self.sizes[len(self.packets(own, done).rounds) : len(self.packets(own, end).rounds)].tolist():
            # Later rounds will know better, so this one plans for only a part of them.
            rounds = np.sqrt((reads.shape[1] - start) / size)
            doubt = with_survey(prior / (1 + prior * precision), precision > 0, lit, len(self) / self.pixels)
            new = allocate(tiles, doubt, 1.0, size, rounds)
            precision += _precision(Packets(new, np.array([size]), tiles), tiles)
            reads[own, start : start + size] = new
            start += size
        return replace(self, reads=reads, chosen=np.where(np.arange(len(reads)) == own, end, self.chosen))

    def _coefficients(self, readings: Values, channel: int) -> tuple[Values, Values]:
        """Return the tiles' coefficients and their precision, from whole rounds of `readings` with a noise of 1."""
        tiles = self.tiles
        packets = self.packets(channel, readings.shape[1])
        used = packets.reads != SPARE
        slots = transformed(readings[:, len(tiles) :], packets.decoding)[:, used]
        totals = np.zeros((len(tiles) * FUNCTIONS, len(readings)))
        np.add.at(totals, packets.reads[used], slots.T)
        values = totals.T.reshape(len(readings), len(tiles), FUNCTIONS)
        precision = _precision(packets, tiles)
        values *= np.sqrt(tiles.areas)[:, None] / np.maximum(precision, 1)

        spectrum = readings[:, np.argsort(self.means.rows[0])].reshape(-1, *tiles.grid)
        sums = np.linalg.inv(self.means.down) @ spectrum @ np.linalg.inv(self.means.across).T
        values[..., 0] = sums.reshape(len(readings), -1) / np.sqrt(tiles.areas)
        precision[:, 0] = tiles.areas * len(tiles)
        return values, precision

    @cached_property
    def _all_packets(self) -> list[Packets]:
        return [Packets(reads, self.sizes, self.tiles) for reads in self.reads]


def _precision(packets: Packets, tiles: Tiling) -> Values:
    """One over the variance with which `packets` read each coefficient, where that of a reading is 1."""
    used = packets.reads != SPARE
    shows = np.bincount(packets.reads[used], packets.shows[used], len(tiles) * FUNCTIONS)
    return (shows.reshape(len(tiles), FUNCTIONS) * tiles.areas[:, None]).astype(np.float64)


def _one_for_each(tiles: int) -> int:
    """The size of a round that has about one slot for each tile."""
    return 1 << round(float(np.log2(tiles)))


def _round_sizes(count: int, tiles: int) -> NDArray[np.int64]:
    """Rounds grow with what is known, and shrink towards the end. Small ones make up the exact `count`."""
    sizes = []
    done = tiles
    while (left := count - done) > 0:
        wanted = max(min(done * 3 // 2, left // 2), 2 * _one_for_each(tiles))
        sizes.append(1 << (min(wanted, left).bit_length() - 1))
        done += sizes[-1]
    return np.array(sizes, np.int64)


def _stage_ends(count: int, tiles: int, sizes: NDArray[np.int64]) -> list[int]:
    """Where the capture looks at the image. The first large round needs no look, and the small ones share one."""
    large = tiles + sizes[sizes >= _one_for_each(tiles)].cumsum()
    return sorted({*(large.tolist() or [min(tiles, count)]), count})
