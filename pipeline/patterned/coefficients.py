"""Turns the raw readings of a patterned camera into one coefficient for each pattern."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.detector import Memory
from codedlight.calibration.pair_sums import spread
from codedlight.errors import InputError
from codedlight.patterns import pattern_count
from codedlight.pipeline.patterned.corrections import INVERTED, LEAST_DRIFT, Corrections
from codedlight.pipeline.patterned.inversion import folded
from codedlight.pipeline.patterned.references import References, Values, resolution, trace
from codedlight.pipeline.patterned.schedule import OFF, ON
from codedlight.pipeline.storage.journal import Arrays

Meaning = Literal["pairs", "masks", "values"]
"""What a reading is: half of a pair, the light behind the mask of a +1/-1 pattern, or the weighted sum itself."""

_UNDITHERED = 0.1  # of the readings, which are a whole number of steps


@dataclass(frozen=True)
class Coefficients:
    """One value for each pattern and each colour that was taken in turn.

    Attributes
    ----------
    values : ndarray, shape (patterns, passes, *reading_shape)
    repeats : ndarray, shape (patterns, passes)
        How many times each was measured soundly.
    taken : ndarray of bool, shape (patterns,)
        Whether it was shown in every colour, which an unfinished run has not done for all.
    level : ndarray, shape (passes, *reading_shape)
        The mean raw reading, which sets the shot noise.
    noise : ndarray, shape (passes, *reading_shape), optional
        The standard deviation of one raw reading, where pair sums or references show it.
    noise_gain : float
        The noise of a coefficient that was measured once, over that of a raw reading.
    rounding : float
        The error of one raw reading from the converter's steps, where no noise smooths them out.
    referenced : bool
        Whether reference patterns gave the offset.
    notes : tuple of str
        The corrections that the readings needed.
    """

    values: Values
    repeats: Values
    taken: NDArray[np.bool_]
    level: Values
    noise: Values | None
    noise_gain: float
    rounding: float
    referenced: bool
    notes: tuple[str, ...]


def coefficients(
    columns: Arrays,
    count: int,
    passes: int,
    meaning: Meaning,
    memory: Memory | None = None,
    full_scale: float = 0.0,
    patterns: object = None,
) -> Coefficients:
    """Correct the readings, remove the offset and the drift, and join pairs and repeats.

    Parameters
    ----------
    columns
        `readings`, `pattern`, `sign`, `channel` and, if there are reference patterns, `block`.
    full_scale
        Of the detector, if it is known.
    patterns
        The pattern set, by which readings without references are checked.
    """
    shape, referenced = columns["readings"].shape[1:], bool((columns["pattern"] < 0).any())
    readings = columns["readings"].astype(np.float64).reshape(len(columns["pattern"]), -1)
    rounding = _rounding(readings[:, 0], resolution(full_scale or 255)) if referenced else 0.0
    inverted = referenced and _reads_less_when_lit(columns["pattern"], trace(readings))
    if inverted:
        np.subtract(full_scale, readings, out=readings)
    if memory is not None and memory.carry_over.any():
        readings = memory.undone(readings)
    columns = folded(columns | {"readings": readings})
    readings, pattern, channel = columns["readings"], columns["pattern"], columns["channel"].astype(np.intp)
    work = Corrections(readings, _resolution(readings, referenced, full_scale), notes=[INVERTED] * inverted)
    if not referenced:
        work.without_references(columns, patterns, meaning)
    elif meaning == "pairs":
        _examine_pairs(work, columns)

    shown = pattern >= 0
    used = shown & ~work.lost
    level, noise = _level_and_noise(readings, used, channel, passes, meaning == "pairs")
    scatter = _remove_offset_and_drift(work, columns, meaning) if referenced else {}
    if noise is None and len(scatter) == passes:
        noise = np.stack([np.full(level.shape[1:], np.sqrt(np.mean(np.square(scatter[k])))) for k in range(passes)])

    slot = pattern * passes + channel
    readings *= (columns["sign"] * used * (2 if meaning == "masks" else 1))[:, None]
    total = np.zeros((count * passes, readings.shape[1]))
    np.add.at(total, np.where(used, slot, 0), readings)
    each = 2 if meaning == "pairs" else 1
    repeats, shows = (np.bincount(slot[rows], minlength=count * passes) / each for rows in (used, shown))
    total /= np.maximum(repeats, 1)[:, None]
    return Coefficients(
        total.reshape(count, passes, *shape),
        repeats.reshape(count, passes),
        shows.reshape(count, passes).min(1) >= 1,
        level.reshape(passes, *shape),
        None if noise is None else noise.reshape(passes, *shape),
        {"pairs": np.sqrt(2), "masks": 2.0, "values": 1.0}[meaning],
        rounding,
        referenced,
        tuple(work.notes),
    )


def _rounding(readings: Values, step: float) -> float:
    """The converter's error, unless noise has spread each reading's samples over several steps.

    The sums of pairs cannot show it, because their halves round in opposite directions.
    """
    return step / np.sqrt(12) if np.mean(readings % step == 0) > _UNDITHERED else 0.0


def _reads_less_when_lit(pattern: NDArray[np.integer], levels: Values) -> bool:
    """An inverted pass has its references the other way round, so only the first block's first pass is asked."""
    on, off = (levels[pattern == kind][:4] for kind in (ON, OFF))
    return bool(off.mean() - on.mean() > 2 * np.hypot(on.std(), off.std()))


def _resolution(readings: Values, referenced: bool, full_scale: float) -> float:
    """One count of a captured run; in an import, the smallest step between readings."""
    if referenced:
        return resolution(full_scale or 255)
    steps = np.diff(np.unique(readings[:, 0]))
    return float(min(steps.min(), 0.01 * np.ptp(readings[:, 0]))) if len(steps) else 0.0


def _level_and_noise(
    readings: Values, used: NDArray[np.bool_], channel: NDArray[np.intp], passes: int, pairs: bool
) -> tuple[Values, Values | None]:
    """Every pair adds up to the same light, so the steps between the sums of neighbours are noise alone."""
    each_pass = [np.flatnonzero(used & (channel == k)) for k in range(passes)]
    level = np.stack([readings[rows].sum(0) / max(1, len(rows)) for rows in each_pass])
    if not pairs or min(map(len, each_pass)) < 32:
        return level, None
    steps = (np.diff(readings[rows[0::2]] + readings[rows[1::2]], axis=0) for rows in each_pass)
    return level, np.stack([spread(step) / 2 for step in steps])


def _blocks_by_colour(columns: Arrays) -> dict[int, list[slice]]:
    edges = [0, *(np.flatnonzero(np.diff(columns["block"])) + 1), len(columns["block"])]
    spans: dict[int, list[slice]] = {}
    for start, stop in pairwise(edges):
        spans.setdefault(int(columns["channel"][start]), []).append(slice(start, stop))
    return spans


def _examine_pairs(work: Corrections, columns: Arrays) -> None:
    pattern = columns["pattern"]
    for colour, spans in _blocks_by_colour(columns).items():

        def ends(channel: Values, spans: list[slice] = spans) -> Values:
            found = ((References.of(pattern[span], channel[span]), pattern[span] >= 0) for span in spans)
            levels = [each.along(np.column_stack([each.on, each.off]), len(shown))[shown] for each, shown in found]
            return np.concatenate(levels)[::2]

        own = columns["channel"] == colour
        rows = np.flatnonzero(own & (pattern >= 0)).reshape(-1, 2)
        work.examine_pairs(rows, ends, references=np.flatnonzero(own & (pattern < 0)))


def _remove_offset_and_drift(work: Corrections, columns: Arrays, meaning: Meaning) -> dict[int, list[float]]:
    """Correct the readings from each block's references, and return their scatter for each pass."""
    scatter, readings = {}, work.readings
    for channel, spans in _blocks_by_colour(columns).items():
        references = [References.of(columns["pattern"][span], readings[span]) for span in spans]
        scatter[channel] = [each.noise for each in references]
        lights = np.array([each.light for each in references])
        usual, noise = lights.mean(), np.median(scatter[channel])
        if np.ptp(lights) > LEAST_DRIFT * abs(usual) + 15 * noise + 2 * work.step:
            work.note_drift(lights)
        # References that hardly stand above their own noise would add more error than they remove.
        slope = usual / (usual**2 + (30 * noise) ** 2 + 1e-300)
        for span, each in zip(spans, references, strict=True):
            count = span.stop - span.start
            if meaning != "pairs":
                readings[span] -= each.along((each.on + each.off) / 2 if meaning == "masks" else each.off, count)
            readings[span] /= np.clip(1 + slope * (each.along(each.light, count) - usual), 0.1, 10)[:, None]
    return scatter


def kept_patterns(found: Coefficients, pixels: int, ratio: float | None) -> NDArray[np.intp]:
    """Return the patterns that every colour has, or the first ``ratio * pixels`` of them, less those left out."""
    whole = np.flatnonzero(found.taken)
    if not len(whole):
        raise InputError("The run stopped before every colour had a block; finish it with `capture --resume`.")
    first = whole if ratio is None else whole[: pattern_count(ratio, pixels, len(whole))]
    if not len(sound := first[(found.repeats[first] >= 1).all(1)]):
        raise InputError("Every reading of these patterns is faulty; raise the ratio, or take the run again.")
    return sound
