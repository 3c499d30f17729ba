"""Chooses the patterns of a film's frames, and packs the frames into loads of the modulator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras.patterned.blocks import LONGEST_LAG, Block, Masks, random_half
from codedlight.cameras.patterned.rig import Rig
from codedlight.config.schema import FilmSettings
from codedlight.formats.header import Film
from codedlight.patterns import PatternSet, WalshPatterns
from codedlight.patterns.film import film_schedule
from codedlight.readings import CELLS, LEAD_IN, OFF, ON, ReadingTable

_HEAD = np.array([LEAD_IN, ON, OFF, OFF, ON, *CELLS], np.int32)
_TAIL = np.array([ON, OFF, OFF, ON], np.int32)
_REFERENCES = len(_HEAD) + len(_TAIL)
_SHORTEST_PLAY_S = 1.0  # so that the pause between two plays counts for little
_LONGEST_PLAY_S = 60.0  # a crash or a lost trigger costs one play
_NEGLIGIBLE = 0.1  # of the time of a frame, for its upload
_SAMPLED_PATTERNS = 48
_LARGEST_LOAD = 1 << 15  # which bounds the computer's memory


@dataclass(frozen=True, eq=False)
class Load:
    """Blocks of one colour that play without a pause, each between a film's references."""

    blocks: Sequence[Block]

    @property
    def channel(self) -> int:
        return self.blocks[0].channel

    @cached_property
    def pattern(self) -> NDArray[np.int32]:
        """As that of a `Block`."""
        parts = [part for block in self.blocks for part in (_HEAD, block.pattern[block.pattern >= 0], _TAIL)]
        return np.concatenate([*parts, np.full(LONGEST_LAG, LEAD_IN)], dtype=np.int32)

    @cached_property
    def sign(self) -> NDArray[np.int8]:
        sign = np.ones(len(self.pattern), np.int8)
        sign[self.pattern >= 0] = np.concatenate([block.sign[block.pattern >= 0] for block in self.blocks])
        return sign

    def frames(self) -> NDArray[Any]:
        """Booleans, or a screen's 8-bit values."""
        body = np.concatenate([block.frames()[block.pattern >= 0] for block in self.blocks])
        references = _reference_frames(body.shape[1:])
        frames = np.empty((len(self.pattern), *body.shape[1:]), body.dtype)
        frames[self.pattern >= 0] = body
        frames[self.pattern < 0] = references[self.pattern[self.pattern < 0]] * (body.dtype.type(255))
        return frames

    def split(self, table: ReadingTable) -> list[ReadingTable]:
        """Cut the readings of one play into those of each block."""
        lead_ins = np.flatnonzero(table.pattern == CELLS[0]) - _HEAD.tolist().index(CELLS[0])
        edges = [0, *lead_ins[1:], len(table)]
        return [table[start:stop] for start, stop in pairwise(edges)]


def _reference_frames(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The frames of a film's references, each at the negative index that is its number."""
    frames = np.zeros((-CELLS[-1], *shape), np.bool_)
    frames[ON] = True
    across = math.isqrt(len(CELLS))
    rows, columns = (np.arange(side) * across // side for side in shape)
    frames[list(CELLS)] = np.add.outer(across * rows, columns) == np.arange(len(CELLS))[:, None, None]
    return frames


def planned(rig: Rig, settings: FilmSettings, frame: Block, varies: bool) -> Film:
    """Choose the cycle for frames like this one. If the set `varies`, it can give each frame other patterns.

    Frames that fit the modulator are uploaded once, and the cycle is as long as it holds. Even a cycle of one is then
    better than new patterns, whose upload would slow the film. New patterns cost nothing where every frame has to be
    uploaded anyway, or where there is time to spare for that.
    """
    size = _size(len(frame.numbers), frame.pairs)
    cycle = settings.cycle if varies else 1
    held = 0 if rig.stepped or rig.passes > 1 else _room(rig) // size
    frame_s = size * rig.pace_s
    if held and _upload_s(rig, frame) > max(settings.interval_s - frame_s, _NEGLIGIBLE * frame_s):
        cycle = 1 if settings.interval_s else min(cycle, held)
    return Film(patterns=len(frame.numbers), cycle=cycle, interval_s=settings.interval_s)


def _upload_s(rig: Rig, frame: Block) -> float:
    """From a sample of its patterns."""
    sample = replace(frame, numbers=frame.numbers[:: math.ceil(len(frame.numbers) / _SAMPLED_PATTERNS)])
    return rig.upload_cost(sample.frames())[1] * len(frame.pattern) / len(sample.pattern)


def _size(count: int, pairs: bool) -> int:
    return count * (2 if pairs else 1) + _REFERENCES


def _room(rig: Rig) -> int:
    """The most readings in one load, without those at its end."""
    timely = max(rig.capacity, min(int(_LONGEST_PLAY_S / rig.pace_s), _LARGEST_LOAD))
    if rig.stepped:
        return timely - LONGEST_LAG
    held = max(rig.capacity, rig.modulator.memory)
    return min(timely, held, getattr(rig.detector, "max_count", timely)) - LONGEST_LAG


class Reel:
    """The blocks of each frame of a film's cycle.

    Attributes
    ----------
    frames : list of lists of Block
    """

    def __init__(self, rig: Rig, film: Film, patterns: PatternSet, masks: Masks, pairs: bool) -> None:
        self._rig = rig
        self._film = film
        self._size = _size(film.patterns, pairs)
        most = (_room(rig) - _REFERENCES) // (2 if pairs else 1)
        self.frames = [
            [
                Block(masks, part, channel, pairs)
                for channel in range(rig.passes)
                for part in np.array_split(numbers, math.ceil(len(numbers) / most))
            ]
            for numbers in _cycle(patterns, film)
        ]
        if patterns.flips_unpaired and not pairs:
            self.frames = [
                [replace(block, flips=random_half(block.numbers, key)) for block in frame]
                for key, frame in enumerate(self.frames)
            ]

    def takes(self, first: int, wanted: int) -> list[list[Load]]:
        """Return what to play in turn, again and again, for `wanted` frames from number `first` on.

        A take gives whole frames. It is one load with many of them, or else the loads of one.
        """
        cycle = len(self.frames)
        frames = [self.frames[(first + k) % cycle] for k in range(cycle)]
        if len(frames[0]) > 1 or self._rig.stepped or self._film.interval_s:  # a load that has started cannot wait
            return [[Load([block]) for block in frame] for frame in frames]
        held = _room(self._rig) // self._size
        repeats = min(held // cycle, math.ceil(_SHORTEST_PLAY_S / (cycle * self._size * self._rig.pace_s)))
        blocks = ([block for (block,) in frames] * max(repeats, 1))[:wanted]
        return [[Load(blocks[start : start + held])] for start in range(0, len(blocks), held)]


def _cycle(patterns: PatternSet, film: Film) -> list[NDArray[np.int32]]:
    """The numbers of each frame's patterns, in the order in which they are shown."""
    order = patterns.display_order()
    if not isinstance(patterns, WalshPatterns):
        return [order]
    if patterns.columns is not None:  # scrambled ones are all alike, but for the first, which is all on
        others = np.resize(np.arange(1, len(patterns)), (film.cycle, film.patterns - 1))
        return [np.append(0, each).astype(np.int32) for each in others]
    schedule = film_schedule(patterns, film.patterns, film.cycle) if film.patterns < len(patterns) else [order]
    return [_coarsest_in_the_middle(order[np.isin(order, numbers)]) for numbers in schedule]


def _coarsest_in_the_middle(numbers: NDArray[np.int32]) -> NDArray[np.int32]:
    """The patterns that carry most of the image are then as near in time to all the others as they can be."""
    return np.concatenate([numbers[1::2][::-1], numbers[::2]])
