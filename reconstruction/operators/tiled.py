"""The single-pixel camera with adaptive patterns, which read Walsh functions tile by tile."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from codedlight.errors import InputError
from codedlight.patterns import AdaptivePatterns, walsh
from codedlight.patterns.packets import SPARE, Packets, Step, transformed
from codedlight.patterns.tiles import FUNCTIONS, SIDE
from codedlight.reconstruction.operators.base import PatternOperator
from codedlight.reconstruction.operators.kronecker import Kronecker
from codedlight.reconstruction.systems import IterativeSystem, Map, System


class _Rounds:
    """The rounds of one set of patterns, between the signed sums of the tiles' functions and the readings."""

    def __init__(self, packets: Packets, coefficients: int, device: torch.device) -> None:
        def tensors(steps: list[Step]) -> list[Step]:
            return [
                (torch.tensor(first, device=device), torch.tensor(second, device=device), weights(weight))
                for first, second, weight in steps
            ]

        def weights(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        used = np.flatnonzero(packets.reads != SPARE)
        resting = [each.resting for each in packets.rounds]
        last = np.repeat(np.array(packets.starts[1:], np.int64) - 1, [len(each) for each in resting])
        self._slots = torch.tensor(np.append(used, last), device=device)
        self._reads = torch.tensor(np.concatenate([packets.reads[used].astype(np.int64), *resting]), device=device)
        self._used = len(used)
        self._coefficients = coefficients
        self.encoding = tensors(packets.encoding)
        self.decoding = tensors(packets.decoding)
        self.shows = weights(packets.shows)

    def forward(self, sums: Tensor) -> Tensor:
        slots = sums.new_zeros(*sums.shape[:2], len(self.shows)).index_add(2, self._slots, sums[..., self._reads])
        return transformed(slots, self.encoding)

    def adjoint(self, readings: Tensor, with_resting: bool = True) -> Tensor:
        return self.collected(transformed(readings, self.decoding), with_resting)

    def collected(self, slots: Tensor, with_resting: bool = False) -> Tensor:
        """Add the value of each slot to the coefficient that it reads."""
        part = slice(None if with_resting else self._used)
        sums = slots.new_zeros(*slots.shape[:2], self._coefficients)
        return sums.index_add(2, self._reads[part], slots[..., self._slots[part]])

    def for_slots(self, values: Tensor) -> Tensor:
        """Give each slot the value of the coefficient that it reads, and a spare one zero."""
        part = slice(self._used)
        return values.new_zeros(len(self.shows)).index_add(0, self._slots[part], values[self._reads[part]])


@dataclass(eq=False, kw_only=True)
class _PartialSystem(IterativeSystem):
    """Rounds that lack some readings. The inverse of the whole rounds preconditions theirs."""

    to_slots: Map
    from_slots: Map
    slot_power: Tensor
    steps: int = 60  # a limit only: the iteration stops when it has converged

    def precondition(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        slots = self.to_slots(self._measured * coefficients)
        return self._measured * self.from_slots(slots / (self.slot_power + self.effective_damping(damping)))


class Tiled(PatternOperator[AdaptivePatterns]):
    """Coefficients of adaptive +1/-1 patterns: ``y[k] = sum(P[k] * x)``, for each channel. Use `from_patterns`."""

    def _set_patterns(self, patterns: AdaptivePatterns, shape: tuple[int, ...]) -> None:
        super()._set_patterns(patterns, shape)
        if len(patterns.reads) not in (1, self.channels):
            raise InputError(f"These patterns are for {len(patterns.reads)} channels, not {self.channels}.")
        self._tiles = tiles = patterns.tiles
        self._packets = [patterns.packets(k, int(patterns.numbers.max()) + 1) for k in range(len(patterns.reads))]
        self._whole = len(tiles) + self._packets[0].starts[-1]
        self._numbers = torch.tensor(patterns.numbers, dtype=torch.int64)
        self._bases = torch.tensor(tiles.down.basis), torch.tensor(tiles.across.basis)
        self._root_areas = torch.tensor(np.sqrt(tiles.areas).repeat(FUNCTIONS))
        self._mean_rows = torch.tensor(patterns.means.rows[0])
        down = patterns.means.down * np.sqrt(tiles.down.lengths)
        across = patterns.means.across * np.sqrt(tiles.across.lengths)
        self._mean_codes = Kronecker(torch.tensor(down), torch.tensor(across))
        self._rounds_on: dict[torch.device, list[_Rounds]] = {}

    def noise_in(self, readings: Tensor) -> Tensor:
        return readings.new_zeros(*readings.shape[:2], 1)  # a run measures its noise by its pairs and references

    def _rounds(self, device: torch.device) -> list[_Rounds]:
        if device not in self._rounds_on:
            self._rounds_on[device] = [_Rounds(each, len(self._root_areas), device) for each in self._packets]
        return self._rounds_on[device]

    def _by_set(self, values: Tensor) -> list[tuple[_Rounds, Tensor]]:
        """Pair the rounds of each set with the channels of `values` that it served."""
        rounds = self._rounds(values.device)
        return list(zip(rounds, values.chunk(len(rounds), 1), strict=True))

    def _analyse(self, image: Tensor) -> Tensor:
        down, across = (basis.to(image) for basis in self._bases)
        return (down @ image @ across.T).unflatten(3, (-1, SIDE)).unflatten(2, (-1, SIDE)).transpose(3, 4).flatten(2)

    def _synthesise(self, coefficients: Tensor) -> Tensor:
        down, across = (basis.to(coefficients) for basis in self._bases)
        tiles = coefficients.unflatten(2, (*self._tiles.grid, SIDE, SIDE)).transpose(3, 4)
        return down.T @ tiles.flatten(4).flatten(2, 3) @ across

    def _spread(self, readings: Tensor) -> Tensor:
        """Return the readings of whole rounds, with zero for those that are missing."""
        whole = readings.new_zeros(*readings.shape[:2], self._whole)
        return whole.index_add(2, self._numbers.to(readings.device), readings)

    def _split(self, readings: Tensor) -> tuple[Tensor, Tensor]:
        """Return the readings of the means, in the order of their matrix's rows, and those of the rounds."""
        whole = self._spread(readings)
        return whole[..., self._mean_rows.argsort().to(whole.device)], whole[..., len(self._tiles) :]

    def _joined(self, means: Tensor, rounds: Tensor) -> Tensor:
        """The transpose of `_split`."""
        whole = torch.cat([means[..., self._mean_rows.to(means.device)], rounds], 2)
        return whole[..., self._numbers.to(means.device)]

    def _forward(self, image: Tensor) -> Tensor:
        coefficients = self._analyse(image)
        sums = coefficients * self._root_areas.to(image)
        rounds = torch.cat([each.forward(part) for each, part in self._by_set(sums)], 1)
        return self._joined(self._mean_codes.forward(coefficients[..., ::FUNCTIONS]), rounds)

    def _adjoint(self, readings: Tensor) -> Tensor:
        means, rounds = self._split(readings)
        sums = torch.cat([each.adjoint(part) for each, part in self._by_set(rounds)], 1)
        return self._synthesise(sums * self._root_areas.to(sums) + _as_means(self._mean_codes.adjoint(means)))

    def _system(self, device: torch.device) -> System:
        root_areas = self._root_areas.to(device, torch.float32)
        shows = torch.cat([each.collected(each.shows[None, None])[0] for each in self._rounds(device)])
        lengths = shows.sqrt() * root_areas
        norm = max(float(lengths.max()), self._mean_codes.norm())
        if not np.array_equal(np.sort(self.patterns.numbers), np.arange(self._whole)):
            return self._partial_system(lengths / norm, norm, device)
        ut, mean_lengths, vt = self._mean_codes.svd(device)

        def turned(coefficients: Tensor, turn: Map) -> Tensor:
            means = coefficients[..., ::FUNCTIONS]
            return coefficients.slice_scatter(turn(means), 2, step=FUNCTIONS)

        def rotate(readings: Tensor) -> Tensor:
            means, rounds = self._split(readings)
            sums = torch.cat([each.adjoint(part, with_resting=False) for each, part in self._by_set(rounds)], 1)
            return sums / shows.clamp_min(1).sqrt() + _as_means(ut.forward(means))

        return System(
            shape=self._planes,
            gains=(lengths + _as_means(mean_lengths)) / norm,
            norm=norm,
            analyse=lambda image: turned(self._analyse(image), vt.forward),
            synthesise=lambda coefficients: self._synthesise(turned(coefficients, vt.adjoint)),
            rotate=rotate,
            read_order=torch.stack([_read_order(each) for each in shows]).to(device),
            coarse_first=True,
        )

    def _partial_system(self, gains: Tensor, norm: float, device: torch.device) -> System:
        """`gains` are those that the coefficients would have if the rounds were whole."""
        usual = math.sqrt(self.patterns.pixels) / norm

        def to_slots(readings: Tensor) -> Tensor:
            means, rounds = self._split(readings)
            slots = [transformed(part, each.decoding) / each.shows.sqrt() for each, part in self._by_set(rounds)]
            return torch.cat([means, torch.cat(slots, 1)], 2)

        def from_slots(slots: Tensor) -> Tensor:
            means, rounds = slots.tensor_split([len(self._tiles)], 2)
            readings = [transformed(part / each.shows.sqrt(), each.encoding) for each, part in self._by_set(rounds)]
            return self._joined(means, torch.cat(readings, 1))

        slot_gains = torch.stack([each.for_slots(own) for each, own in zip(self._rounds(device), gains, strict=True)])
        slot_gains = pad(slot_gains, (len(self._tiles), 0))
        return _PartialSystem(
            shape=self._planes,
            gains=torch.full((1, len(self.patterns)), usual, device=device),
            norm=norm,
            analyse=lambda image: self._forward(image) / norm,
            synthesise=lambda readings: self._adjoint(readings) / norm,
            rotate=lambda readings: readings,
            to_slots=to_slots,
            from_slots=from_slots,
            slot_power=slot_gains.where(slot_gains > 0, usual).square(),
        )


def _as_means(means: Tensor) -> Tensor:
    """Make coefficients that are zero but for the tiles' `means`."""
    return pad(means[..., None], (0, FUNCTIONS - 1)).flatten(-2)


def _read_order(shows: Tensor) -> Tensor:
    """Rank the coefficients that were read from 0 to 1, so that the last are like the unread ones.

    The order in time would not serve, because a strong function may be found late. This one is drawn at random. The
    more tiles have left a function unread, the later it tends to come.
    """
    is_read = (shows > 0).view(-1, FUNCTIONS).cpu().numpy()
    is_read[:, 0] = True  # the means
    read = np.flatnonzero(is_read)
    unread_share = 1 - is_read.mean(0)[read % FUNCTIONS]
    ranked = read[np.argsort(unread_share / (1 + walsh.shuffled(len(read), 0)), kind="stable")]
    order = np.zeros(is_read.size, np.float32)
    order[ranked] = np.arange(len(read)) / len(read)
    return torch.from_numpy(order)
