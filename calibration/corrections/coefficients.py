"""Turns the raw readings of a patterned camera into one coefficient for each pattern."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.corrections.captured import correct_capture, from_a_plain_detector
from codedlight.calibration.corrections.correction import CorrectedReadings
from codedlight.calibration.corrections.imported import correct_import
from codedlight.calibration.corrections.references import resolution
from codedlight.calibration.counting import Counting
from codedlight.calibration.detector import Memory
from codedlight.calibration.likelihood import spread
from codedlight.corrections import ALL, Corrections, Step
from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.patterns import PatternSet, pattern_count
from codedlight.readings import Meaning, ReadingTable, Values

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
    findings, steps
        What the user is told of the corrections, and those that were applied.
    """

    values: Values
    repeats: Values
    taken: NDArray[np.bool_]
    level: Values
    noise: Values | None
    noise_gain: float
    rounding: float
    referenced: bool
    findings: tuple[Finding, ...]
    steps: tuple[Step, ...]

    def kept(self, pixels: int, ratio: float | None) -> NDArray[np.intp]:
        """Return the patterns that every colour has, or the first ``ratio * pixels`` of them, less those rejected."""
        whole = np.flatnonzero(self.taken)
        if not len(whole):
            raise InputError("The run stopped before every colour had a block", "finish its capture with `resume=True`")
        first = whole[: pattern_count(ratio, pixels, len(whole))]
        sound = first[(self.repeats[first] >= 1).all(1)]
        if not len(sound):
            raise InputError("Every reading of these patterns is faulty", "raise the ratio, or take the run again")
        return sound


def coefficients(
    table: ReadingTable,
    patterns: PatternSet,
    passes: int,
    meaning: Meaning,
    memory: Memory | None = None,
    full_scale: float = 0.0,
    allowed: Corrections = ALL,
    counting: Counting | None = None,
    step: float | None = None,
) -> Coefficients:
    """Correct the readings, and join pairs and repeats.

    `full_scale` and `step` are the detector's, if they are known, and `counting` its statistics, if it counts photons.
    """
    shape = table.readings.shape[1:]
    referenced = bool((table.pattern < 0).any())
    for name in {"pattern", "sign", "channel", "block" if referenced else "readings"} - table.columns.keys():
        raise InputError(f"The run has lost its column `{name}`", "copy it again from its source")
    if referenced:
        readings = CorrectedReadings.uncorrected(table.readings, resolution(full_scale, step))
        rounding = 0.0 if counting else _rounding(readings.values[:, 0], readings.step)
        table, readings = from_a_plain_detector(table, readings, memory, full_scale, allowed)
        level = _mean_level(readings.values, table.pattern >= 0, table.channel, passes)
        readings, reference_noise = correct_capture(readings, table, meaning, allowed, counting)
        noise_share: float | None = 1.0
    else:
        readings = CorrectedReadings.uncorrected(table.readings, _smallest_step(table.readings))
        rounding = 0.0
        level = _mean_level(readings.values, table.pattern >= 0, table.channel, passes)
        readings, noise_share = correct_import(readings, table, patterns, meaning, allowed)
        reference_noise = {}

    shown = table.pattern >= 0
    used = shown & ~readings.rejected
    noise = None
    if meaning == "pairs" and noise_share is not None:
        noise = _noise_of_pairs(readings.values, used, table.channel, passes, noise_share)
    if counting:  # the references are brighter or darker than the patterns, and so is their noise
        noise = counting.noise(level) if noise is None else np.maximum(noise, counting.noise(level))
    if noise is None and len(reference_noise) == passes:
        noise = np.stack([np.full(level.shape[1:], reference_noise[colour]) for colour in range(passes)])

    slots = len(patterns) * passes
    slot = table.pattern * passes + table.channel.astype(np.intp)
    weights = table.sign * used * (2 if meaning == "masks" else 1)
    total = np.zeros((slots, readings.values.shape[1]))
    np.add.at(total, np.where(used, slot, 0), readings.values * weights[:, None])
    readings_each = 2 if meaning == "pairs" else 1
    repeats, shows = (np.bincount(slot[rows], minlength=slots) / readings_each for rows in (used, shown))
    total /= np.maximum(repeats, 1)[:, None]
    return Coefficients(
        values=total.reshape(-1, passes, *shape),
        repeats=repeats.reshape(-1, passes),
        taken=shows.reshape(-1, passes).min(1) >= 1,
        level=level.reshape(passes, *shape),
        noise=None if noise is None else noise.reshape(passes, *shape),
        noise_gain={"pairs": np.sqrt(2), "masks": 2.0, "values": 1.0}[meaning],
        rounding=rounding,
        referenced=referenced,
        findings=readings.findings,
        steps=readings.steps,
    )


def _rounding(readings: Values, step: float) -> float:
    """The converter's error, unless noise has spread each reading's samples over several steps.

    The sums of pairs cannot show it, because their halves round in opposite directions.
    """
    steps = readings / step
    return step / np.sqrt(12) if np.mean(np.abs(steps - np.rint(steps)) < 1e-9) > _UNDITHERED else 0.0


def _smallest_step(readings: NDArray[np.number]) -> float:
    """The resolution of an import, which does not state its own."""
    levels = np.unique(readings.reshape(len(readings), -1)[:, 0]).astype(np.float64)
    return float(min(np.diff(levels).min(), 0.01 * np.ptp(levels))) if len(levels) > 1 else 0.0


def _mean_level(readings: Values, shown: NDArray[np.bool_], channel: NDArray[np.integer], passes: int) -> Values:
    each_pass = (shown & (channel == k) for k in range(passes))
    return np.stack([readings.sum(0, where=rows[:, None]) / max(1, rows.sum()) for rows in each_pass])


def _noise_of_pairs(
    readings: Values, used: NDArray[np.bool_], channel: NDArray[np.integer], passes: int, share: float
) -> Values | None:
    """The steps between the sums of neighbouring pairs are noise, or a `share` of them is."""
    each_pass = [np.flatnonzero(used & (channel == k)) for k in range(passes)]
    if min(map(len, each_pass)) < 32:
        return None
    steps = (np.diff(readings[rows[0::2]] + readings[rows[1::2]], axis=0) for rows in each_pass)
    return np.stack([share * spread(step) / 2 for step in steps])
