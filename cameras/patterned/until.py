"""Ends a capture early, as `patterns.until` asks: at a time budget, or when new readings are predicted well enough."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from codedlight.cameras import Forecast
from codedlight.cameras.patterned.closing_check import LARGEST_SHARE
from codedlight.cameras.patterned.settings import PatternedMetadata, UntilSettings
from codedlight.drivers.contracts import Clock
from codedlight.formats import Header
from codedlight.formats.header import Ending
from codedlight.patterns import BlockLimits, Selection
from codedlight.patterns.strategy import checkpoints
from codedlight.readings import ReadingTable

Taken = Mapping[int, ReadingTable]
PredictionError = Callable[[ReadingTable, ReadingTable], float]
"""By how much the image of some earlier readings misses some later ones."""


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

    def __init__(
        self,
        until: UntilSettings,
        header: Header,
        limits: BlockLimits,
        stopwatch: Stopwatch,
        error_of: PredictionError,
    ) -> None:
        self._until = until
        self._blocks = header.blocks
        self._limits = limits
        self._stopwatch = stopwatch
        self._error_of = error_of
        self.ending = header.ending
        self._shown: dict[int, Selection] = {}
        self._began_s: float | None = None  # of the block in hand
        self._durations_s: list[float] = []

    def begin(self) -> None:
        """Say that the bench is ready, and that the first block of this sitting begins."""
        self._began_s = self._stopwatch.spent_s

    def reached(self, taken: Taken) -> bool:
        """Look at the blocks that are new among those `taken`, and say whether the capture should end."""
        if self._until == UntilSettings() or not taken:
            return False
        if self._began_s is not None:
            self._durations_s.append(self._stopwatch.spent_s - self._began_s)
            self.begin()
        for number in sorted(set(taken) - self._shown.keys()):
            self._shown[number] = _selection(taken[number])
        counts = Counter(block.channel for block in self._shown.values())
        first = counts[self._shown[0].channel]
        if self.ending and first < self.ending.blocks:  # some were set aside after a move
            self.ending = None
        in_step = len(counts) == 1 if self._limits.colour_by_colour else len(taken) == first * self._limits.passes
        if not self.ending and in_step and first * self._limits.passes < self._blocks:
            self.ending = self._within_error(taken, first) or self._out_of_time(first)
        return self.ending is not None

    def owed(self) -> list[Selection]:
        """Return the blocks that the other colours lack, once it is `reached`."""
        done = {(block.channel, block.numbers.tobytes()) for block in self._shown.values()}
        first = [block.numbers for block in self._shown.values() if block.channel == self._shown[0].channel]
        every = (Selection(numbers, channel) for channel in range(self._limits.passes) for numbers in first)
        return [block for block in every if (block.channel, block.numbers.tobytes()) not in done]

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
        points = checkpoints(blocks)
        if self._until.error is None or len(points) < 2 or points[-1] != blocks:
            return None
        tables = list(taken.values())
        earlier = points[-2] * self._limits.passes
        error = self._error_of(ReadingTable.joined(tables[:earlier]), ReadingTable.joined(tables[earlier:]))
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
            caveats.append("It overruns `patterns.until.seconds`, as it needs its tests and one block in each colour.")
        if share < 1:
            caveats.append(f"`patterns.until.seconds` ends it after about {share:.0%} of the patterns.")
    if until.error is not None:
        caveats.append("`patterns.until.error` may end it sooner. Its tests take the computer's time on top.")
    return replace(forecast, caveats=(*forecast.caveats, *caveats))
