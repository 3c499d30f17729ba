"""Corrects the faults that the readings themselves show, and says what was done. The run file is never changed."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import alignment, pair_sums
from codedlight.patterns import HadamardPatterns, NearHadamardPatterns, StoredPatterns
from codedlight.pipeline.patterned.references import Values, trace
from codedlight.pipeline.storage.journal import Arrays

INVERTED = "More light read less, so the polarity was inverted."
LEAST_DRIFT = 0.02  # of the light, to be worth a note
_NO_ALL_ON = (
    "The all-on reading does not stand out as it should, so the image is doubtful. Check that the log has not lost its "
    "first line."
)
_MOST_CHANNELS = 3  # with more, a detector is examined as a whole
_MOST_GAPS = 4
_NEAR, _FIRST = 64, 4  # pairs


@dataclass
class Corrections:
    """The readings of a run while they are corrected in place.

    Attributes
    ----------
    readings : ndarray, shape (count, channels)
    lost : ndarray of bool, shape (count,)
        The readings to leave out.
    step : float
        The detector's resolution.
    """

    readings: Values
    step: float
    lost: NDArray[np.bool_] = field(init=False)
    notes: list[str] = field(default_factory=list)
    lag: int = 0

    def __post_init__(self) -> None:
        self.lost = np.zeros(len(self.readings), np.bool_)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def examine_pairs(
        self,
        rows: NDArray[np.intp],
        ends: Callable[[Values], Values | None],
        near: NDArray[np.bool_] | slice = slice(None),
        references: NDArray[np.intp] | None = None,
    ) -> None:
        """Straighten the response and find the faulty pairs among `rows`, which has shape (pairs, 2).

        `ends` gives the all-on and all-off levels at each pair from one channel's readings.
        """
        if len(rows) < pair_sums.FEWEST:
            return
        apart = self.readings.shape[1] <= _MOST_CHANNELS
        for channel in self.readings.T if apart else [trace(self.readings)]:
            found = pair_sums.examine(channel[rows], ends(channel), self.step, near)
            channel[rows] = found.pairs
            if references is not None:
                channel[references] = found.response.undone(channel[references])
            if found.bend:
                self._note_bend(found, apart)
            if references is None:  # a log's first pairs lie on the steepest drift, with neighbours on one side only
                found.faulty[:_FIRST] &= np.abs(found.error[:_FIRST]) > 0.1 * np.abs(np.median(found.pairs.sum(1)))
            # A coefficient that is far larger than its error is still better than none.
            small = np.abs(found.pairs[:, 0] - found.pairs[:, 1]) < 2 * np.abs(found.error) + self.step
            self._leave_out(rows[found.faulty & small], "a dropout or a spike")
            if (doubtful := rows[found.faulty & ~small]).size:
                self.note(f"{self._named(doubtful)} do not add up as pairs should, but are too large to leave out.")

    def _note_bend(self, found: pair_sums.Verdict, corrected: bool) -> None:
        amount = f"all on and all off add up to {found.bend:+.0%} of the light against the other pairs"
        if not corrected:
            self.note(f"The detector is nonlinear or clips ({amount}); dim the light.")
        elif found.response.curvature:
            self.note(f"The detector is nonlinear ({amount}), and its response was straightened.")
        if corrected and found.clipped.any():
            end = "all-on" if found.bend < 0 else "all-off"
            self.note(f"The {end} reading clips or is out of scale ({amount}), and was rebuilt from the pairs' sums.")

    def _leave_out(self, rows: NDArray[np.intp], cause: str) -> None:
        if (new := rows[~self.lost[rows]]).size:
            self.lost[new] = True
            self.note(f"{self._named(new)} were left out of the fit: {cause}.")

    def _named(self, rows: NDArray[np.intp]) -> str:
        """Number readings as they were stored, from 0."""
        numbers = np.sort(rows.ravel() + self.lag)
        runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
        spans = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
        return f"Readings {', '.join(spans[:5])}" + f" and {len(spans) - 5} more stretches" * (len(spans) > 5)

    def without_references(self, columns: Arrays, patterns: object, meaning: str) -> None:
        """Correct an import, which has only its pairs and its all-on pattern to go by."""
        if len(self.readings) < 2 * pair_sums.FEWEST:
            return
        if isinstance(patterns, HadamardPatterns):
            areas, balanced = (patterns.rows[0] == 0).astype(np.float64), True
        elif isinstance(patterns, NearHadamardPatterns):
            areas, balanced = patterns.areas().astype(np.float64), True
        elif isinstance(patterns, StoredPatterns):
            areas = patterns.weights.sum((1, 2), dtype=np.float64)
            balanced = not np.ptp(np.abs(patterns.weights))
        else:
            return
        areas, pairs = areas[columns["pattern"]] * columns["sign"], meaning == "pairs"
        if pairs and (columns["pattern"][::2] != columns["pattern"][1::2]).any():
            return
        tail = alignment.frozen_tail(levels := trace(self.readings))
        if tail and (not pairs or pair_sums.scatter(levels[:-tail:2][: (len(levels) - tail) // 2] + levels[1:-tail:2])):
            first = len(levels) - tail - (len(levels) - tail) % 2 * pairs
            self._leave_out(np.arange(first, len(levels)), "they repeat one value, as after a short read")
        has_all_on = not isinstance(patterns, StoredPatterns) and not patterns.rows[0].all()
        on = int(areas.argmax()) if has_all_on else None
        off = int(areas.argmin()) if on is not None and pairs else None
        checked = False
        if pairs and balanced and np.count_nonzero(~self.lost) >= 2 * pair_sums.FEWEST:
            if isinstance(patterns, HadamardPatterns) and (on, off, len(areas)) == (0, 1, 2 * len(patterns)):
                line_short = len(patterns) == np.prod(patterns.grid) - 1
                checked = not self._close_gaps(on, off, line_short) and self._check_first_line(patterns)
            else:
                self._close_gaps(on, off, False)
        if on is not None or isinstance(patterns, StoredPatterns):
            self._align(areas, on, off, pairs, balanced, checked)
        if pairs and balanced:
            self._correct_pairs(on, off)
        elif meaning == "masks":
            self._level_masks(on)

    def _close_gaps(self, on: int | None, off: int | None, line_short: bool) -> bool:
        """Mend the lost readings, and say whether there was one. An early split may be a lag, unless `line_short`."""
        for closed in range(_MOST_GAPS):
            expected, end = line_short and not closed, np.flatnonzero(~self.lost)[-1] + 1
            pair = pair_sums.first_split(trace(self.readings)[:end], self.step, expected)
            if pair is None or (2 * pair <= alignment.LONGEST_LAG and not expected):
                return bool(closed)
            self._close_gap(2 * pair, on, off)
        return True

    def _check_first_line(self, patterns: HadamardPatterns) -> bool:
        """Mend or name a lost all-on pair, and say whether the pairs were whole enough to tell."""
        levels = trace(self.readings)
        if alignment.pairs_are_split(levels[~self.lost]):
            return False
        found = alignment.from_all_on(levels, 0, 1, False) or alignment.Alignment()
        verdict = alignment.first_line(levels[~self.lost].reshape(-1, 2), patterns, found)
        if verdict == "doubtful":
            self.note(_NO_ALL_ON)
        elif verdict == "lost":
            self._make_room(0, 2)
            self.readings[0], self.readings[1] = self._sums_after(0), 0
            self.note(
                "The log has lost its first line, the all-on pair, and the others were matched up again. That pair was "
                "rebuilt from the sums as if darkness read 0. If it does not, the image has a wrong black level or is "
                "a negative; then add a first line with the readings of all on and all off."
            )
        return True

    def _align(
        self, areas: Values, on: int | None, off: int | None, pairs: bool, balanced: bool, checked: bool
    ) -> None:
        """Undo a lag and inverted polarity. `checked` says that the first line has been looked for already."""
        levels = trace(self.readings)
        split = pairs and balanced and alignment.pairs_are_split(levels[~self.lost])
        if on is None:
            most = alignment.LONGEST_LAG
            lags = range(-most + split, most + 1, 2) if pairs else range(-most, most + 1)
            found: alignment.Alignment | None = alignment.from_areas(levels[~self.lost], areas[~self.lost], lags)
        else:
            found = alignment.from_all_on(levels, on, off, split)
        if found is None or (split and not found.lag):
            self.note("The readings lag their patterns by an odd number, which could not be found; check the log.")
            return
        if on is not None and off is not None and split and _stands_alone(levels, on, found.lag):
            self._close_gap(2 * pair_sums.split_start(levels), on, off)
            found = alignment.from_all_on(trace(self.readings), on, off, False) or alignment.Alignment()
        if lag := found.lag:
            self.readings[:], self.lost = np.roll(self.readings, -lag, axis=0), np.roll(self.lost, -lag)
            self.lag += lag
            self.lost[slice(-lag, None) if lag > 0 else slice(-lag)] = True
            self.note(f"The readings had a lag of {lag} behind their patterns, and were matched up again.")
        if pairs:
            self.lost = self.lost.reshape(-1, 2).any(1).repeat(2)
        if found.polarity < 0:
            self.readings *= -1
            self.note(INVERTED)
        uniform = [row for row in (on, off) if row is not None]
        if uniform and _is_doubtful(
            trace(self.readings), self.lost, uniform, alignment.Alignment() if checked else found
        ):
            self.note(_NO_ALL_ON)

    def _close_gap(self, gap: int, on: int | None, off: int | None) -> None:
        """Make room for a reading that was lost from the pair at `gap`.

        That pair is left out, unless it is all on and all off. Then the one that is left is told by its level, as
        nothing else shows the polarity, and the other is rebuilt from the sums.
        """
        first, outcome = gap + 1 + self.lag, "left out"
        self._make_room(gap, 1)
        if on is not None and off is not None and gap == min(on, off):
            sums, outcome = self._sums_after(gap), "rebuilt"
            self.readings[off if 2 * self.readings[gap].mean() > sums.mean() else on] = sums - self.readings[gap]
        else:
            self.lost[gap : gap + 2] = True
        self.note(
            f"From reading {first} on the readings had a lag of {self.lag}, as after a lost one, and were matched up "
            f"again; its pair was {outcome}. If the log has one too many there instead, delete it."
        )

    def _make_room(self, at: int, count: int) -> None:
        for column in (self.readings, self.lost):
            column[at + count :] = column[at:-count]
        self.lost = self.lost.reshape(-1, 2).any(1).repeat(2)
        self.lag -= count

    def _sums_after(self, at: int) -> Values:
        after = np.roll(self.readings, -at, axis=0)[2 : 2 * pair_sums.FEWEST]
        return np.median(after[::2] + after[1::2], axis=0)

    def _correct_pairs(self, on: int | None, off: int | None) -> None:
        rows = np.flatnonzero(~self.lost).reshape(-1, 2)
        if len(rows) < 2 * pair_sums.FEWEST:
            return
        home = None if on is None or self.lost[on] else int(np.searchsorted(rows[:, 1], on))

        def ends(channel: Values) -> Values | None:
            if home is None:
                return None
            level = pair_sums.trend(channel[rows].sum(1)) - 2 * channel[off]
            drift = level / level[home] if level.min() > 0 else np.ones_like(level)
            return channel[off] + np.outer(drift, [channel[on] - channel[off], 0])

        self.examine_pairs(rows, ends, np.abs(np.arange(len(rows)) - (home or 0)) < _NEAR)
        rows = np.flatnonzero(~self.lost).reshape(-1, 2)
        levels = trace(self.readings)
        if len(rows) >= 8 * pair_sums.FEWEST and not pair_sums.look_paired(levels[rows]):
            self.note(
                "The readings do not add up as pairs do, so the image is doubtful. Look for a lost reading, and check "
                "that each pattern is followed by its complement."
            )
        sums = levels[rows].sum(1) - (0 if home is None else 2 * levels[off])
        if len(rows) >= 2 * pair_sums.FEWEST and (light := self._drift(pair_sums.trend(sums), sums)) is not None:
            self.readings[rows] /= light[:, None, None]

    def _level_masks(self, on: int | None) -> None:
        """Half of the light is in every unpaired reading, so its drift adds to every coefficient."""
        rows = np.flatnonzero(~self.lost)
        levels, places = trace(self.readings)[rows], np.linspace(-1, 1, len(rows))
        if len(rows) < 8 * pair_sums.FEWEST:
            return
        rough = pair_sums.trend(levels)
        unrest = np.abs(levels - rough)
        unrest = np.maximum(pair_sums.trend(unrest), unrest / 3) + np.median(unrest) + 1e-9 * np.abs(levels).max()
        slow = np.polyval(np.polyfit(places, levels, 3, w=1 / unrest), places)
        half = slow.mean() if on is None or self.lost[on] else trace(self.readings)[on] - slow[rows == on][0]
        if np.ptp(slow) > 3 * pair_sums.spread(levels - slow) and np.ptp(slow) < 0.6 * half:
            start = slow.mean() if on is None or self.lost[on] else slow[rows == on][0]
            light = (slow - start + half) / half
            middle = np.median(self.readings[rows], axis=0)
            centred = self.readings[rows] - middle - np.outer(slow - np.median(slow), middle / middle.mean())
            self.readings[rows] = middle + centred / (light / light.mean())[:, None]
            self.note_drift(light)

    def _drift(self, slow: Values, sums: Values) -> Values | None:
        if slow.min() <= 0 or np.ptp(slow) < LEAST_DRIFT * slow.mean() + 3 * pair_sums.scatter(sums) + self.step:
            return None
        self.note_drift(slow)
        return slow / slow.mean()

    def note_drift(self, light: Values) -> None:
        self.note(f"The light drifted by {np.ptp(light) / light.max():.0%} during the run, which was divided out.")


def _stands_alone(levels: Values, on: int, lag: int) -> bool:
    """Say whether all on or all off is in its place, so that the pairs are split by a loss and not by a `lag`."""
    first, *later = np.abs(levels[on : on + abs(lag) + 2] - np.median(levels))
    return lag < 0 or (lag > 1 and first > 1.6 * max(later))


def _is_doubtful(levels: Values, lost: NDArray[np.bool_], uniform: list[int], found: alignment.Alignment) -> bool:
    """Say whether another reading may stand in the all-on one's place.

    No frame is further than that one from half of the light. A dark one taken for it looks like inverted polarity,
    which is therefore only certain without a lag, and where it outweighs all of its neighbours together.
    """
    sizes = np.abs(levels - np.median(levels[~lost]))
    own = sizes[uniform].max()  # a bent response shrinks one of all on and all off
    near = np.delete(sizes * ~lost, uniform)[max(0, uniform[0] - _NEAR) : uniform[0] + _NEAR]
    outshone = near.max() > 1.5 * own + 5 * np.median(near)
    return bool(outshone or (found.polarity < 0 and (found.lag or np.linalg.norm(near) > 1.5 * own)))
