"""Turns the raw readings of a patterned camera into one coefficient for each pattern."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.detector import Memory
from codedlight.errors import InputError
from codedlight.patterns import pattern_count
from codedlight.pipeline.journal import Arrays
from codedlight.pipeline.references import References

Meaning = Literal["pairs", "masks", "values"]
"""What a reading is: half of a pair, the light behind the mask of a +1/-1 pattern, or the weighted sum itself."""


@dataclass(frozen=True)
class Coefficients:
    """One value for each pattern and each colour that was taken in turn.

    Attributes
    ----------
    values : ndarray, shape (patterns, passes, *reading_shape)
    repeats : ndarray, shape (patterns, passes)
        How many times each was measured; zero where an unfinished run lacks it.
    level : ndarray, shape (passes, *reading_shape)
        The mean raw reading, which sets the shot noise.
    noise : ndarray, shape (passes, *reading_shape), optional
        The standard deviation of one raw reading, where pair sums or references show it.
    noise_gain : float
        The noise of a coefficient that was measured once, over that of a raw reading.
    referenced : bool
        Whether reference patterns gave the offset.
    """

    values: NDArray[np.float64]
    repeats: NDArray[np.float64]
    level: NDArray[np.float64]
    noise: NDArray[np.float64] | None
    noise_gain: float
    referenced: bool


def coefficients(
    columns: Arrays, count: int, passes: int, meaning: Meaning, memory: Memory | None = None
) -> Coefficients:
    """Remove the detector's memory, the offset and the drift, and join pairs and repeats.

    Parameters
    ----------
    columns
        `readings`, `pattern`, `sign`, `channel` and, if there are reference patterns, `block`.
    """
    pattern, channel = columns["pattern"], columns["channel"].astype(np.intp)
    readings = columns["readings"].astype(np.float64)
    trailing = (slice(None), *(None,) * (readings.ndim - 1))
    if memory is not None and memory.carry_over.any():
        readings = memory.undone(readings)
    shown, referenced = pattern >= 0, bool((pattern < 0).any())
    signal = readings * (2 if meaning == "masks" else 1)
    scatter = _remove_offset_and_drift(signal, readings, columns, meaning) if referenced else {}

    slot = (pattern * passes + channel)[shown]
    total = np.zeros((count * passes, *readings.shape[1:]))
    np.add.at(total, slot, (signal * columns["sign"][trailing])[shown])
    repeats = np.bincount(slot, minlength=count * passes) / (2 if meaning == "pairs" else 1)
    values = (total / np.maximum(repeats, 1)[trailing]).reshape(count, passes, *readings.shape[1:])

    each_pass = [readings[shown & (channel == k)] for k in range(passes)]
    level = np.stack([part.sum(0) / max(1, len(part)) for part in each_pass])
    noise = None
    if meaning == "pairs" and min(map(len, each_pass)) >= 32:
        # Every pair adds up to the same light, so the steps between the sums of neighbours are noise alone.
        steps = [np.diff(part[0::2] + part[1::2], axis=0) for part in each_pass]
        noise = np.stack([_spread(step) / 2 for step in steps])
    elif len(scatter) == passes:
        noise = np.stack([np.full(level.shape[1:], np.sqrt(np.mean(np.square(scatter[k])))) for k in range(passes)])
    gain = {"pairs": np.sqrt(2), "masks": 2.0, "values": 1.0}[meaning]
    return Coefficients(values, repeats.reshape(count, passes), level, noise, gain, referenced)


def _spread(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A standard deviation that a few dropouts do not sway, and that whole ADC steps do not round to zero."""
    limit = np.maximum(7.5 * np.median(np.abs(values), axis=0), np.quantile(np.abs(values), 0.95, axis=0))
    return np.sqrt(np.mean(np.clip(values, -limit, limit) ** 2, axis=0))


def _remove_offset_and_drift(
    signal: NDArray[np.float64], readings: NDArray[np.float64], columns: Arrays, meaning: Meaning
) -> dict[int, list[float]]:
    """Correct `signal` in place from each block's references, and return their scatter for each pass."""
    edges = [0, *(np.flatnonzero(np.diff(columns["block"])) + 1), len(readings)]
    spans = [slice(start, stop) for start, stop in zip(edges[:-1], edges[1:], strict=True)]  # noqa: RUF007
    scatter = {}
    for channel in np.unique(columns["channel"]).tolist():
        own = [span for span in spans if columns["channel"][span.start] == channel]
        references = [References.of(columns["pattern"][span], readings[span]) for span in own]
        scatter[channel] = [each.noise for each in references]
        usual = np.mean([each.light for each in references])
        # References that hardly stand above their own noise would add more error than they remove.
        slope = usual / (usual**2 + (30 * np.median(scatter[channel])) ** 2 + 1e-300)
        for span, each in zip(own, references, strict=True):
            count = span.stop - span.start
            if meaning != "pairs":
                signal[span] -= each.along(each.on + each.off if meaning == "masks" else each.off, count)
            drift = np.clip(1 + slope * (each.along(each.light, count) - usual), 0.1, 10)
            signal[span] /= drift.reshape(-1, *(1,) * (signal.ndim - 1))
    return scatter


def kept_patterns(found: Coefficients, pixels: int, ratio: float | None) -> NDArray[np.intp]:
    """Return the patterns that every colour has, or the first ``ratio * pixels`` of them."""
    whole = np.flatnonzero((found.repeats >= 1).all(1))
    if not len(whole):
        raise InputError("The run stopped before every colour had a block; finish it with `capture --resume`.")
    return whole if ratio is None else whole[: pattern_count(ratio, pixels, len(whole))]
