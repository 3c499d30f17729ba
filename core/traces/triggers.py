"""Finds where each pattern begins from a trigger line that was recorded beside the signal."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.traces.edges import clean_edges
from codedlight.traces.idle import patterns_among
from codedlight.traces.windows import Cut, means_between, running_totals, settled_means

Place = Callable[[int], str]
_DOUBLED = 0.6  # of a period; an edge that comes sooner starts no pattern


def cut_by_trigger(
    samples: NDArray[Any], trigger: NDArray[Any], expected: int, pairs: bool = False, place: Place = "sample {}".format
) -> Cut:
    """Return one reading for each pattern that the trigger marks.

    Parameters
    ----------
    samples : ndarray, shape (count, channels)
    trigger : ndarray, shape (count,)
        A pulse or a gate for each pattern, active high or low, or a level that toggles with each.
    expected : int
        The number of patterns in a whole recording. The trace may hold fewer. Only a whole one proves that an edge was
        lost, and that the patterns did not pause.
    pairs : bool
        Whether each pattern is followed by its complement.
    place : callable
        Says where a sample stands, for messages.
    """
    bounds = np.concatenate([[0], clean_edges(trigger), [len(trigger)]])
    toggles = _toggles(samples, bounds, expected)
    starts = _toggle_starts(bounds, expected) if toggles else _pulse_starts(bounds, place)
    period = float(np.median(np.diff(starts)))
    starts, doubled = _without_doubles(starts, period)
    if len(starts) > expected and starts[-1] + period / 2 > len(trigger):  # an edge that ends the last pattern
        starts = starts[:-1]
    starts, lost = _with_lost(starts, period, expected, place)
    goes_on = starts[-1] + 1.5 * period < len(trigger)
    if len(starts) == expected - 1 and goes_on:
        raise InputError(
            f"The trigger marks {len(starts)} of {expected} patterns, so it lacks an edge before {place(starts[0])} or "
            f"after {place(starts[-1])}. Restore that edge, or cut the trace with `samples_per_pattern=`."
        )
    cut = settled_means(samples, starts, period)
    if toggles and starts[0] == 0 and len(starts) < expected:  # no edge proves that the first stretch is a pattern
        cut = cut.take(slice(min(1, patterns_among(cut, expected, pairs, False).start or 0), None))
    findings = (*_mended(doubled, "Extra", "ignored", place), *_mended(lost, "Lost", "restored", place))
    return replace(cut, findings=findings + cut.findings)


def _mended(edges: list[int], kind: str, outcome: str, place: Place) -> tuple[Finding, ...]:
    if not edges:
        return ()
    more = f" and {len(edges) - 3} more" if len(edges) > 3 else ""
    seen = f"{kind} trigger edges were {outcome}: at {'; '.join(map(place, edges[:3]))}{more}."
    return (Finding("triggers", "corrected", seen, "Check the trigger's cable and level."),)


def _toggles(samples: NDArray[Any], bounds: NDArray[np.int64], expected: int) -> bool:
    """Say whether both kinds of edge start a pattern, which they do if the signal changes at both and is never dark."""
    begin, end = bounds[1:-2], bounds[2:-1]
    lengths = end - begin
    shorter, longer = sorted(np.median(lengths[k::2]) for k in (0, 1))
    if longer > 1.2 * shorter + 1 or len(lengths) > 1.5 * expected or len(lengths) < 6:
        return False
    totals = running_totals(samples)
    quarter = (lengths + 3) // 4
    levels = means_between(totals, end - quarter, end)
    earlier = means_between(totals, np.maximum(begin, end - 2 * quarter), np.maximum(begin + 1, end - quarter))
    least_change, most_change = _by_parity(np.diff(levels, axis=0))
    least_spread, most_spread = _by_parity(levels[2:] - levels[:-2])
    contrast = np.abs(np.median(levels[::2], axis=0) - np.median(levels[1::2], axis=0)).mean()
    is_gate = contrast > most_spread * (0.5 if least_spread <= 0.3 * most_spread else 3)
    if is_gate or least_change <= 0.3 * most_change:
        return False
    noise = _by_parity(levels - earlier)[1]
    changes = np.abs(np.diff(levels, axis=0)).mean(1)
    largest = min(changes[::2].max(), changes[1::2].max())  # where most patterns read alike, only these tell
    return bool(least_change > 1.5 * noise or largest > 6 * noise)


def _by_parity(differences: NDArray[np.float64]) -> list[float]:
    """Return the usual size of the even differences and of the odd ones, the smaller first."""
    sizes = np.abs(differences).mean(1)
    sizes = np.minimum(sizes, np.quantile(sizes, 0.9) or np.inf)
    return sorted(float(sizes[k::2].mean()) for k in (0, 1))


def _toggle_starts(bounds: NDArray[np.int64], expected: int) -> NDArray[np.int64]:
    """The start of the trace counts as an edge if the next comes one pattern later, and the edges lack one."""
    lengths = np.diff(bounds)
    lacks_one = len(lengths) - (2 * lengths[-1] < lengths[1]) <= expected
    return bounds[:-1] if lacks_one and _against(lengths[0], lengths[1:-1]) == 0 else bounds[1:-1]


def _against(length: int, usual: NDArray[np.int64]) -> int:
    """Return -1 if `length` is shorter than the `usual` ones, +1 if it is longer, and 0 if it is like them."""
    shortest, longest = np.quantile(usual, (0.05, 0.95), method="nearest")
    return int(length > longest) - int(length < shortest)


def _pulse_starts(bounds: NDArray[np.int64], place: Place) -> NDArray[np.int64]:
    """Return the edges that leave the idle level, which the first and the last stretch of the trace show."""
    lengths = np.diff(bounds)
    like_first = lengths[2:-1:2]
    first = _against(lengths[0], like_first)
    last = _against(lengths[-1], lengths[-3:0:-2])
    ends_as_it_began = len(lengths) % 2 == 1
    if first > 0:
        starts_idle = True
    elif last > 0:
        starts_idle = ends_as_it_began
    else:
        starts_idle = first < 0 or (ends_as_it_began and last == 0)
    if starts_idle:
        return bounds[1:-1:2]
    starts = bounds[:-1:2].copy()
    starts[0] = min(0, lengths[0] - int(np.median(like_first)))
    if -starts[0] > 1 + 0.25 * (starts[2] - starts[1]):
        raise InputError(
            f"The trace begins inside a pattern, and the next begins at {place(starts[1])}. Record from before the "
            "first trigger or, if that pattern is not of the set, delete its samples."
        )
    return starts


def _without_doubles(starts: NDArray[np.int64], period: float) -> tuple[NDArray[np.int64], list[int]]:
    """Of two edges that are too close, keep the one that is a whole number of periods after the one before."""
    if np.diff(starts).min() >= _DOUBLED * period:
        return starts, []
    kept = [int(starts[0])]
    doubled = []
    for edge in starts[1:].tolist():
        if edge - kept[-1] >= _DOUBLED * period:
            kept.append(edge)
            continue
        anchor = kept[-2] if len(kept) > 1 else int(starts[2])
        better, worse = sorted((kept[-1], edge), key=lambda each: abs(((each - anchor) / period + 0.5) % 1 - 0.5))
        kept[-1] = better
        doubled.append(worse)
    return np.array(kept), doubled


def spacing_slack(gaps: NDArray[np.int64], period: float, share: float = 0.1) -> float:
    """Return by how many samples a gap may miss the period: one, a `share` of the period, or the gaps' own jitter."""
    return max(1.0, share * period, min(0.45 * period, 7 * float(np.median(np.abs(gaps - period)))))


def _with_lost(
    starts: NDArray[np.int64], period: float, expected: int, place: Place
) -> tuple[NDArray[np.int64], list[int]]:
    """Fill the gaps that lost edges left, if that makes the recording whole. Refuse any other uneven spacing."""
    gaps = np.diff(starts)
    slack = spacing_slack(gaps, period)
    uneven = np.flatnonzero(np.abs(gaps - period) > slack)
    periods = np.maximum(np.rint(gaps[uneven] / period).astype(np.int64), 1)
    # A stray pulse in the idle time stands apart like this too, and with a lost edge it would make the count right.
    stray_and_lost = len(uneven) > 1 and (uneven[0] == 0 or uneven[-1] == len(gaps) - 1) and np.ptp(periods) > 0
    if not len(uneven) or (len(starts) == expected and not stray_and_lost):
        return starts, []
    whole_periods = np.abs(gaps[uneven] - periods * gaps[np.abs(gaps - period) <= slack].mean()) <= slack
    if len(starts) + (periods - 1).sum() != expected or not whole_periods.all():
        at = uneven[0]
        raise InputError(
            f"The trigger at {place(starts[at])} is followed by the next after {gaps[at]} samples, not {period:g}, and "
            f"there are {len(starts)} triggers for {expected} patterns. An edge was lost or added there, or the "
            "patterns paused. Mend the trigger, cut the file off before it, or use `samples_per_pattern=`."
        )
    lost = [
        int(starts[at] + gaps[at] * k // count)
        for at, count in zip(uneven, periods, strict=True)
        for k in range(1, count)
    ]
    return np.union1d(starts, np.array(lost, np.int64)), lost
