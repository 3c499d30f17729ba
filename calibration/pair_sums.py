"""What the sums of pairs say about a detector and its light.

A pattern and its complement together pass about the same light, whatever the scene. So their sum shows dropouts,
spikes, lost readings and a bent response, while their difference, however large, is signal.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.calibration.level import WINDOW, running_median
from codedlight.calibration.likelihood import (
    MARGIN,
    TINY,
    outlier_cost,
    robust_scale,
    scatter,
    student_cost,
    tail_costs,
)
from codedlight.readings import Values

FEWEST = 16
"""The pairs, or unpaired readings, from which anything is concluded."""
STEADIEST = 5e-4  # no lamp or modulator is steadier than this share of the light
_LEAST_BEND = 0.01  # of the light, to be worth a correction
_MODEL_ERROR = 0.15  # no detector follows the model of a bend to better than this share of it
_SUSPECT = 4.0  # standard deviations
_NARROW = 0.5  # the squared contrast of a pair that a clipped end cannot have reached
_LEAST_SPAN = 20.0  # times the noise, for a bend to be looked for
_MOST_SPLITS = 3  # stretches in which the pairs are split


class Saturation(NamedTuple):
    """A detector that reads ``dark + light / (1 + curvature * light)``, much as a photoresistor does."""

    dark: float
    curvature: float

    def undone(self, readings: Values) -> Values:
        """Return what a linear detector would have read."""
        above = readings - self.dark
        return self.dark + above / np.maximum(1 - self.curvature * above, 0.02)


class Bend(NamedTuple):
    """What the sums of pairs say of a detector.

    Attributes
    ----------
    excess : float
        How much more all on and all off add up to than the other pairs, as a share of the light.
    support : float
        The evidence that this is not zero.
    smooth : float
        The evidence for a smooth bend against a clipped end.
    saturation : Saturation
        The smooth bend that would explain it.
    railed : ndarray of bool
        The pairs with a reading at the end that may have clipped.
    """

    excess: float
    support: float
    smooth: float
    saturation: Saturation
    railed: NDArray[np.bool_]


def sum_errors(sums: Values, uniform: NDArray[np.bool_], floor: float) -> tuple[Values, float]:
    """Return by how much each faulty sum misses its neighbours, with zero for the sound ones, and the evidence.

    Sums may depend on the pattern, so their own scatter and tails are the measure. The `uniform` pairs lose no light at
    edges, so a sum that rises no higher than theirs is sound too. `floor` is the least noise of a reading.
    """
    errors = _from_neighbours(sums)
    light = float(np.median(np.abs(sums)))
    steps = np.diff(sums)
    noise = max(2 * floor, robust_scale(steps - np.median(steps)) / np.sqrt(2))
    costs, scale = tail_costs(errors, np.hypot(noise, STEADIEST * light))
    suspect = (np.abs(errors) > _SUSPECT * scale) & ~uniform
    if uniform.any():
        highest = np.median(sums[uniform])
        lowest = np.quantile(sums, 0.25)
        slack = (highest - lowest) / 4
        suspect &= (sums < lowest - slack) | (sums > highest + slack)
    # A dropout lasts for some pairs, so the place and the size of a stretch are paid for once.
    stretches, count = scipy.ndimage.label(suspect)
    numbers = np.arange(1, count + 1)
    gains = scipy.ndimage.sum_labels(costs - 2, stretches, numbers)
    gains = gains - outlier_cost(np.asarray(scipy.ndimage.mean(np.abs(errors) / scale, stretches, numbers)), len(sums))
    certain = gains > MARGIN / 2
    return errors * np.isin(stretches, numbers[certain]), float(gains[certain].sum())


def moving_sum_errors(sums: Values, uniform: NDArray[np.bool_], floor: float) -> tuple[Values, Values]:
    """Return the errors of the faulty sums of a sample that moves, and those of the sums that straddle a jump.

    Motion and cuts take the sums from one level to another. A fault leaves the level and returns to it. The `uniform`
    pairs are at both ends, and any other sum may rise as far as they both do.
    """
    level = running_median(sums, mode="nearest")
    steps = np.abs(np.diff(sums, prepend=sums[0], append=sums[-1]))
    least = _SUSPECT * max(2 * floor, STEADIEST * float(np.median(np.abs(sums))))
    allowed = least + WINDOW / 2 * np.maximum(running_median(steps[1:]), np.median(steps))
    first, last = np.flatnonzero(~uniform)[[0, -1]]
    rise = max(0.0, min(sums[first - 1] - level[first], sums[last + 1] - level[last]))
    errors = sums - level
    faulty = ~uniform & ((errors < -allowed) | (errors > allowed + rise))
    jumps = np.minimum(steps[:-1], steps[1:])
    return errors * faulty, jumps * (~uniform & ~faulty & (jumps > allowed + rise))


def _from_neighbours(sums: Values) -> Values:
    """How far each sum is from its neighbours. A steep warm-up at the start, and a slope at the end, are no error."""
    errors = sums - running_median(sums, mode="nearest")
    half = WINDOW // 2
    if len(sums) > 2 * WINDOW:
        earlier, later = np.median(sums[-2 * WINDOW :].reshape(2, -1), axis=1)
        errors[-half:] = sums[-half:] - later - (later - earlier) / WINDOW * np.arange(1, half + 1)
    return errors


def unpaired_evidence(errors: Values, differences: Values) -> float:
    """The evidence that neighbouring readings are no pairs, from the `errors` of their sums.

    One large reading then moves a sum as far as a difference, and as often down as up. The patterns of true pairs move
    their sums one way, or whatever their difference is.
    """
    largest = np.argsort(-np.abs(differences))[: max(FEWEST, len(errors) // 20)]
    shares = errors[largest] / (np.abs(differences[largest]) + TINY)
    alike = np.abs(np.abs(shares) - 1) < 0.5
    bounds = np.searchsorted(np.sort(np.abs(errors)), np.outer([0.5, 1.5], np.abs(differences[largest])))
    chance = max(np.diff(bounds, axis=0).mean(), 1) / len(errors)
    fewer = min(np.count_nonzero(alike & (shares > 0)), np.count_nonzero(alike & (shares < 0)))
    return -float(np.log(scipy.special.bdtrc(2 * fewer - 1, len(largest), chance) + TINY))


def split_edges(readings: Values, floor: float) -> list[int]:
    """Return the pairs at which the sums seem to change from whole to split, or back.

    After a lost or an extra reading, each one adds up with its other neighbour and not with its partner.
    """
    sums = readings[:-1] + readings[1:]
    within, between = sums[: len(sums) // 2 * 2].reshape(-1, 2).T
    whole = np.abs(np.diff(within, prepend=within[1]))
    split = np.abs(np.diff(between, append=between[-2]))
    blur = 2 * running_median(np.minimum(whole, split)) + floor
    leaning = np.log((whole + blur) / (split + blur))
    edges: set[int] = set()
    for _ in range(_MOST_SPLITS):
        total = np.cumsum(np.append(0, leaning))
        rise = total - np.minimum.accumulate(total)
        stop = int(rise.argmax())
        if rise[stop] < MARGIN / 2:
            break
        start = int(total[:stop].argmin())
        edges ^= {start, stop + 1}  # the differences blur the end of a stretch
        leaning[start:stop] *= -1
    return sorted(edge for edge in edges if edge < len(leaning) - FEWEST // 2)


def fit_bend(pairs: Values, uniform: NDArray[np.bool_], floor: float) -> Bend | None:
    """Compare the `uniform` pairs with the others, which are in the order taken. `floor` is a reading's least noise.

    A smooth bend shows in every pair, by the square of its difference. A clipped end shows only where it is reached.
    """
    sums = pairs.sum(1)
    top, dark = np.median(pairs[uniform].max(1)), np.median(pairs[uniform].min(1))
    span = float(top - dark)
    contrast = (np.diff(pairs)[:, 0] / max(span, floor)) ** 2
    narrow = np.flatnonzero((contrast < _NARROW) & ~uniform)
    if len(narrow) < FEWEST // 2:
        return None
    places = np.arange(len(sums))
    errors = sums - np.interp(places, narrow, running_median(sums[narrow], 15))
    nearest = narrow[np.argsort(np.abs(narrow - places[uniform][0]))[:FEWEST]]
    noise = max(scatter(sums[narrow]), 2 * floor)
    excess = float(np.median(errors[uniform]))
    is_outshone = np.quantile(pairs, 0.99) > top + _SUSPECT * noise + 5 * _LEAST_BEND * span  # no bend does that
    if is_outshone or span < _LEAST_SPAN * noise or abs(excess) < _LEAST_BEND * span + _SUSPECT * floor:
        return None
    # The neighbours of a lone uniform pair may lie on a steep warm-up.
    doubt = noise if uniform.sum() > 2 else max(noise, 2 * np.std(np.sort(sums[nearest])[1:-1]))
    size = excess / doubt
    support = float(student_cost(size, 30) * min(uniform.sum(), 4) - outlier_cost(size, 1))

    ends = pairs.max(1) - top if excess < 0 else dark - pairs.min(1)
    railed = (np.abs(ends) < _SUSPECT * noise + _LEAST_BEND * span) | uniform
    others = ~railed & (contrast < 1)
    smooth_sums = excess * (contrast - np.interp(places, narrow, running_median(contrast[narrow], 15)))
    smooth = _smoothness(errors[others], smooth_sums[others], noise)
    half = max((1 - excess / span) / 2, 0.01)  # the share of the span that half of the light reads
    return Bend(excess / span, support, smooth, Saturation(dark, (2 - 1 / half) / span), railed)


def _smoothness(errors: Values, expected: Values, noise: float) -> float:
    """The evidence that the sums have the `expected` errors of a smooth bend, and not none."""
    expected = expected * (np.abs(expected) > noise)  # smaller ones come from the noise of the differences
    energy = float(expected @ expected)
    if energy < noise**2:
        return 0.0
    reach = 2 * np.abs(expected) + _SUSPECT * noise  # a dropout is no bend
    share = np.clip(errors, -reach, reach) @ expected / energy
    return float((share**2 - (share - 1) ** 2) / 2 / (noise**2 / energy + _MODEL_ERROR**2))
