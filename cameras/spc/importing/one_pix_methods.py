"""What the projector of ONE-PIX shows in each of its imaging methods."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError
from codedlight.findings import Finding
from codedlight.formats.tables.arrays import MAX_VALUES
from codedlight.patterns import FourierPatterns, HadamardPatterns, PatternSet, StoredPatterns, checked_shape, walsh
from codedlight.patterns.split import SplitCosinePatterns, SplitFourierPatterns
from codedlight.readings import Meaning

_STEADY_BLACK = 0.1  # of the all-on light


class Frames(NamedTuple):
    """The spectrum of each frame, and its name ``word(a,b)``: the place of the word among the method's, and (a, b)."""

    spectra: NDArray[Any]
    words: NDArray[np.int64]
    places: NDArray[np.int64]
    side: int


class Shown(NamedTuple):
    """The whole set of `patterns`, from coarse to fine, and for each reading its pattern's number and its sign."""

    patterns: PatternSet
    readings: NDArray[Any]
    numbers: NDArray[np.int64]
    signs: NDArray[np.int64]
    meaning: Meaning = "pairs"
    findings: tuple[Finding, ...] = ()


class Method(NamedTuple):
    words: tuple[str, ...]
    read: Callable[[Frames], Shown]


def _numbers(known: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the place of each row of `wanted` among the rows of `known`, or -1."""
    places = {tuple(row): k for k, row in enumerate(known.tolist())}
    return np.array([places.get(tuple(row), -1) for row in wanted.tolist()])


def _zigzag(side: int) -> NDArray[np.int64]:
    checked_shape((side, side))
    return np.stack(walsh.ordered_sequencies((side, side), "zigzag"), axis=1)


def _hadamard(frames: Frames, by_sequency: bool) -> Shown:
    side = walsh.padded(frames.side)
    sequencies = frames.places if by_sequency else np.argsort(walsh.by_sequency(side))[frames.places]
    numbers = _numbers(_zigzag(side), sequencies)
    return Shown(HadamardPatterns.make((side, side), None, "zigzag"), frames.spectra, numbers, 1 - 2 * frames.words)


def _cosine(frames: Frames) -> Shown:
    patterns = SplitCosinePatterns((frames.side, frames.side), _zigzag(frames.side))
    return Shown(patterns, frames.spectra, _numbers(patterns.waves, frames.places), 1 - 2 * frames.words)


def _waves(frames: Frames, sine: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return (u, v, sine) for each frame. `a` counts the vertical frequency u from the most negative."""
    half = frames.side // 2
    if frames.side % 2 == 0 or frames.places[:, 1].max() > half:
        raise InputError("The Fourier patterns' names do not make half of an odd-sided square", "copy the folder again")
    return np.stack([frames.places[:, 0] - half, frames.places[:, 1], sine], axis=1)


def _fringes(patterns: FourierPatterns, waves: NDArray[np.int64], readings: NDArray[Any], meaning: Meaning) -> Shown:
    """Where v is 0, the waves u and -u are one, with the sine's sign reversed. The sine of nothing measures nothing."""
    mirrored = (waves[:, 1] == 0) & (waves[:, 0] < 0)
    numbers = _numbers(patterns.waves, np.where(mirrored[:, None], waves * [-1, 1, 1], waves))
    signs = np.where(mirrored & (waves[:, 2] == 1), -1, 1)
    kept = numbers >= 0
    return Shown(patterns, readings[kept], numbers[kept], signs[kept], meaning)


def _fourier_split(frames: Frames) -> Shown:
    patterns = SplitFourierPatterns.make((frames.side, frames.side))
    waves = _waves(frames, frames.words // 2)
    shown = _fringes(patterns, waves, frames.spectra, "pairs")
    halves = 1 - 2 * (frames.words % 2)
    is_black = (waves == [0, 0, 1]).all(1)
    findings = _black_level_findings(frames.spectra[(waves == 0).all(1)], frames.spectra[is_black])
    return shown._replace(signs=shown.signs * halves[~is_black], findings=findings)


def _black_level_findings(on_and_off: NDArray[Any], blacks: NDArray[Any]) -> tuple[Finding, ...]:
    """Both frames of the sine of frequency zero are black, so they must read alike."""
    if len(blacks) != 2 or len(on_and_off) != 2:
        return ()
    light, difference = (np.subtract(*pair, dtype=np.float64) for pair in (on_and_off, blacks))
    error = difference.std() / np.sqrt(len(difference))
    if not 0 < _STEADY_BLACK * abs(light.mean()) < abs(difference.mean()) - 5 * error:
        return ()
    share = abs(difference.mean() / light.mean())
    seen = f"Two black frames differ by {share:.0%} of the all-on light, so the image may have false fringes."
    return (Finding("black-level", "doubtful", seen, "Take it again, with one integration time for all patterns."),)


def _fourier_shift(frames: Frames) -> Shown:
    """Take the level of weight 0 from every reading, and see whether the negative weights were shown as black.

    The sines of u and -u add up to twice that level if they were not. If they were, they add up to ``|sin t|``, which
    passes 2/pi of the light.
    """
    waves = _waves(frames, frames.words)
    spectra = frames.spectra.astype(np.float64)
    level_sines = spectra[(waves[:, 1] == 0) & (waves[:, 2] == 1)]
    if len(level_sines) != frames.side:
        raise InputError("The acquisition lacks some of the patterns pim(a,0), which give its black level", "repeat it")
    white, black = (spectra[(waves == [0, 0, sine]).all(1)][0] for sine in (0, 1))
    light = white - black
    bright = np.abs(light) >= np.median(np.abs(light))
    shares = (level_sines.mean(0) - black)[bright] / np.where(light, light, np.inf)[bright]
    patterns = FourierPatterns.make((frames.side, frames.side))
    if np.median(shares) < 1 / (4 * np.pi):  # it is about 1/pi, or else 0
        return _fringes(patterns, waves, spectra - level_sines.mean(0), "values")

    lit = np.flatnonzero((waves != [0, 0, 1]).any(1))
    coarse_first = lit[np.argsort(np.hypot(*waves[lit, :2].T), kind="stable")]
    clipped = StoredPatterns(_positive_parts(replace(patterns, waves=waves[coarse_first])))
    return Shown(clipped, spectra[lit] - black, np.argsort(coarse_first), np.ones(len(lit), np.int64), "values")


def _positive_parts(patterns: FourierPatterns) -> NDArray[np.float32]:
    """Return ``max(fringe, 0)`` as its Fourier series, without the harmonics that are finer than the pixels."""
    side = patterns.shape[0]
    if len(patterns) * patterns.pixels > MAX_VALUES:
        raise InputError(f"Clipped fringes of {side} x {side} are past the limit of {MAX_VALUES} values", "use fewer")
    weights = np.empty((len(patterns), side, side), np.float32)
    for k, (u, v, sine) in enumerate(patterns.waves.tolist()):
        angles = 2 * np.pi / side * np.add.outer(u * np.arange(side), v * np.arange(side)) - sine * np.pi / 2
        if u == v == 0:
            weights[k] = 1
            continue
        orders = np.arange(2, side // 2 // max(abs(u), v) + 1, 2)
        amplitudes = -2 / np.pi * (-1.0) ** (orders // 2) / (orders**2 - 1)
        weights[k] = 1 / np.pi + np.cos(angles) / 2 + np.cos(angles[..., None] * orders) @ amplitudes
    return weights


METHODS = {
    "FourierSplit": Method(("posr", "negr", "posim", "negim"), _fourier_split),
    "FourierShift": Method(("preal", "pim"), _fourier_shift),
    "HadamardSplit": Method(("hpos", "hneg"), partial(_hadamard, by_sequency=False)),
    "HadamardWalshSplit": Method(("hpos", "hneg"), partial(_hadamard, by_sequency=True)),
    "DCT": Method(("posr", "negr"), _cosine),
}
