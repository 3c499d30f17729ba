"""Ends a capture early, as `patterns.until` asks: at a time budget, or when the image's error is small enough."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from codedlight.cameras import Forecast
from codedlight.cameras.patterned.blocks import REFERENCES, patterns_in_a_block
from codedlight.cameras.patterned.closing_check import LARGEST_SHARE
from codedlight.cameras.patterned.rig import Rig
from codedlight.cameras.patterned.settings import PatternedMetadata, UntilSettings
from codedlight.drivers.contracts import Clock
from codedlight.formats import Header
from codedlight.formats.header import Ending
from codedlight.patterns import BlockLimits, PatternSet, Selection, hadamard_patterns
from codedlight.patterns.strategy import checkpoints
from codedlight.readings import ReadingTable

Taken = Mapping[int, ReadingTable]
ImageError = Callable[[ReadingTable], float]
"""Bounds the error of the image of some readings."""

_FEWEST_TURNS = 8  # places at which a capture could end
_HELD_OUT_SHARE = 1 / 16  # of the patterns
_FEWEST_HELD_OUT = 8


def patterns_between_decisions(rig: Rig, until: UntilSettings, count: int, pairs: bool) -> int:
    """Return the size of a block. A capture of `count` patterns can end only between blocks, so it needs several."""
    frames = math.inf  # of the whole capture, in one colour
    if until.error:
        frames = count * (2 if pairs else 1)
    if until.seconds:
        frames = min(frames, until.seconds / (rig.passes * rig.pace_s))
    body = max(frames / _FEWEST_TURNS, REFERENCES)  # with fewer, most of the time would go on the references
    return patterns_in_a_block(int(min(rig.capacity, body + REFERENCES)), pairs)


def held_out_patterns(patterns: PatternSet, room: int, seed: int) -> PatternSet | None:
    """Return the random patterns that test the image, at most `room`. An image of a few pixels has too few of them.

    `seed` is that of the capture's own `patterns`.
    """
    pixels = math.prod(patterns.shape)
    count = min(max(round(_HELD_OUT_SHARE * len(patterns)), _FEWEST_HELD_OUT), room, pixels - 1)
    if count < _FEWEST_HELD_OUT:
        return None
    with_all_on = hadamard_patterns(patterns.shape, (count + 1) / pixels, "scrambled", seed + 1)
    return with_all_on.take(slice(1, None))


class Stopwatch:
    """The time that a capture has spent on the bench's clock, with the `earlier_s` of its other sittings."""

    def __init__(self, clock: Clock, earlier_s: float = 0.0) -> None:
        self._clock = clock
        self._zero_s = clock.now() - earlier_s

    @property
    def spent_s(self) -> float:
        return self._clock.now() - self._zero_s

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave out a wait for a person or for a lamp."""
        spent_s = self.spent_s
        yield
        self._zero_s = self._clock.now() - spent_s


class EarlyEnd:
    """Decides after each block whether the capture of `header` has enough.

    Attributes
    ----------
    ending : Ending or None
        Why it has. The other colours then still need the patterns of the first.
    """

    def __init__(self, until: UntilSettings, header: Header, limits: BlockLimits, stopwatch: Stopwatch) -> None:
        self._until = until
        self._blocks = header.blocks
        self._limits = limits
        self._stopwatch = stopwatch
        self._error_of: ImageError | None = None
        self.ending = header.ending
        self._shown: dict[int, Selection] = {}
        self._began_s: float | None = None  # of the block in hand
        self._durations_s: list[float] = []

    def begin(self, error_of: ImageError | None) -> None:
        """Say that the first block of this sitting begins. From now on `error_of` tests the image."""
        self._error_of = error_of
        self._began_s = self._stopwatch.spent_s

    def review(self, taken: Taken) -> None:
        """Look at the blocks that are new among those `taken`, and decide whether the capture should end."""
        if self._until == UntilSettings() or not taken:
            return
        new = sorted(set(taken) - self._shown.keys())
        if new and self._began_s is not None:
            self._durations_s.append(self._stopwatch.spent_s - self._began_s)
            self._began_s = self._stopwatch.spent_s
        self._shown |= {number: _selection(taken[number]) for number in new}
        if max(taken) >= len(taken):  # a damaged block is taken again first, as the later ones build on it
            return
        first = len(self._first_colour())
        if self.ending and first < self.ending.blocks:  # some were set aside after a move
            self.ending = None
        turn = 1 if self._limits.colour_by_colour else self._limits.passes
        if not self.ending and len(taken) == first * turn and first * self._limits.passes < self._blocks:
            self.ending = self._within_error(taken, first) or self._out_of_time(first)

    @property
    def reached(self) -> bool:
        """Whether the first colour has all its blocks, so that only those `owed` remain."""
        return self.ending is not None and len(self._first_colour()) >= self.ending.blocks

    def owed(self) -> list[Selection]:
        """Return the blocks that the other colours lack, once it is `reached`."""
        done = {(block.channel, block.numbers.tobytes()) for block in self._shown.values()}
        first = self._first_colour()
        every = (Selection(block.numbers, channel) for channel in range(self._limits.passes) for block in first)
        return [block for block in every if (block.channel, block.numbers.tobytes()) not in done]

    def _first_colour(self) -> list[Selection]:
        blocks = [self._shown[number] for number in sorted(self._shown)]
        return [block for block in blocks if block.channel == blocks[0].channel]

    def _out_of_time(self, blocks: int) -> Ending | None:
        """One more block in every colour, and the closing check, would overrun the budget."""
        budget_s = self._until.seconds
        if budget_s is None:
            return None
        spent_s = self._stopwatch.spent_s
        durations_s = self._durations_s or [spent_s / len(self._shown)]
        usual_s = float(np.mean(durations_s))
        block_s = max(durations_s[-1], usual_s)  # finer patterns take longer to upload
        passes = self._limits.passes
        owed_s = (blocks * passes - len(self._shown)) * usual_s
        needed_s = spent_s + owed_s + passes * block_s + min(block_s, LARGEST_SHARE * budget_s)
        return Ending(cause="seconds", limit=budget_s, blocks=blocks) if needed_s > budget_s else None

    def _within_error(self, taken: Taken, blocks: int) -> Ending | None:
        if self._until.error is None or self._error_of is None or blocks not in checkpoints(blocks):
            return None
        error = self._error_of(ReadingTable.joined(taken.values()))
        if not error <= self._until.error:
            return None
        return Ending(cause="error", limit=self._until.error, blocks=blocks, error=error)

    def noted_in(self, header: Header) -> Header:
        """Return `header` with the ending, and with the time spent, which a resume carries on from."""
        if self._until.seconds is None:
            return header if header.ending == self.ending else replace(header, ending=self.ending)
        spent = {"spent_s": self._stopwatch.spent_s}
        metadata = PatternedMetadata.of(header).model_copy(update=spent)
        return replace(header, metadata=metadata, ending=self.ending and self.ending.model_copy(update=spent))


def _selection(table: ReadingTable) -> Selection:
    """The patterns of a block, in the order in which they were shown."""
    shown = table.pattern[table.pattern >= 0]
    return Selection(shown[np.sort(np.unique(shown, return_index=True)[1])], int(table.channel[0]))


def shortened(forecast: Forecast, until: UntilSettings, passes: int) -> Forecast:
    """Allow for `until` in the `forecast` of a whole capture of so many colours in turn."""
    caveats = []
    whole_s = forecast.duration_s
    if until.seconds is not None and whole_s is not None:
        turns = forecast.blocks // passes
        blocks_s = whole_s - forecast.overhead_s
        share = min(1, max(1, math.floor(turns * (until.seconds - forecast.overhead_s) / blocks_s)) / turns)
        longest_s = forecast.longest_s and min(forecast.longest_s, until.seconds)
        forecast = replace(
            forecast,
            blocks=round(share * forecast.blocks),
            readings=round(share * forecast.readings),
            file_bytes=round(share * forecast.file_bytes),
            upload_bytes=round(share * forecast.upload_bytes),
            duration_s=forecast.overhead_s + share * blocks_s,
            longest_s=longest_s if share == 1 else None,
        )
        if forecast.duration_s and forecast.duration_s > until.seconds:
            caveats.append("The checks and one block in each colour may overrun `patterns.until.seconds`.")
        if share < 1:
            caveats.append(f"`patterns.until.seconds` ends it after about {share:.0%} of the patterns.")
    if until.error is not None:
        caveats.append("`patterns.until.error` may end it sooner. Testing the image takes time on top.")
    return replace(forecast, caveats=(*forecast.caveats, *caveats))
