"""How a detector's second channel improves its first: as a reference for the lamp, or as the other arm of a pair.

Each fit takes the raw tables of some blocks of one colour. Its result joins the two channels of any sequence into one
reading, in the counts of the first channel.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.calibration.likelihood import MARGIN, TINY, spread
from codedlight.readings import LEAD_IN, OFF, ON, ReadingTable, Values

SecondChannel = Literal["reference", "complement"]
_WINDOW = 15  # readings, over which the slow part of the reference is averaged
_ONLY_SLOW = np.array([0.0, 0.0, 0.0, 1.0])
_DIMMEST = 0.1  # of the lamp's usual light; dividing by less would hide that it has failed
_ITERATIONS = 4
_SPIKE = 5  # times the usual error
_SHARE_WIDTH = 0.1  # by which the best weight of an arm usually differs from a half
_PRIOR_WIDTHS = np.array([1.0, 1.0, 1.0, 1.0, 0.1])  # of the four gains, and of the dark level in units of the light


class Lamp(NamedTuple):
    """Divides the lamp out: ``dark + (first - dark) / (1 + parts @ gains)``.

    The parts of ``second / level - 1`` are its fast part one reading earlier, now and one later, and its slow part.
    Their `gains` are fitted, so the reference's offset need not be known, and a part that is only its own noise gets no
    weight. The neighbours make up for a converter that reads the two channels one after the other.

    Attributes
    ----------
    evidence : float
        The nats by which the fitted gains make the readings steadier than those that were presumed.
    """

    level: float
    dark: float
    gains: Values
    evidence: float = 0.0

    def brightness(self, second: Values) -> Values:
        """Return the lamp's light in each reading of a sequence, over its usual light."""
        return np.maximum(1 + _parts(second, self.level) @ self.gains, _DIMMEST)

    def joined(self, first: Values, second: Values) -> Values:
        return self.dark + (first - self.dark) / self.brightness(second)


def fit_lamp(blocks: Sequence[ReadingTable], pairs: bool, presume_drift: bool = False) -> Lamp:
    """Find the gains under which each reference frame, and the sums of a block's `pairs`, read most alike.

    Without evidence for them nothing is divided out. With `presume_drift` the slow part then is, as the reference
    shows it. That is for a measurement that is too short to see the lamp wander.
    """
    table = ReadingTable.joined(blocks)
    level = float(table.second[table.pattern != LEAD_IN].mean()) or TINY
    on, off = (table.readings[table.pattern == kind].mean() for kind in (ON, OFF))
    parts = np.concatenate([_parts(block.second, level) for block in blocks])
    sums = _SteadySums(blocks, pairs)
    unit = abs(on - off) + TINY

    def errors_and_slopes(values: Values) -> tuple[Values, Values]:
        dark = off + unit * values[4]
        brightness = np.maximum(1 + parts @ values[:4], _DIMMEST)
        light = (table.readings - dark) / brightness
        slopes = np.column_stack([-parts * (light / brightness)[:, None], unit * (1 - 1 / brightness)])
        return sums.errors(light[:, None])[:, 0], sums.errors(slopes)

    prior = np.append(_ONLY_SLOW, 0.0)
    presumed = prior * presume_drift
    fitted = prior
    for _ in range(_ITERATIONS):  # Gauss-Newton
        errors, slopes = errors_and_slopes(fitted)
        noise = float(spread(errors)) + 1e-9 * unit
        usual = np.abs(errors) <= _SPIKE * noise
        design = np.vstack([slopes[usual] / noise, np.diag(1 / _PRIOR_WIDTHS)])
        misfit = np.append(errors[usual] / noise, (fitted - prior) / _PRIOR_WIDTHS)
        fitted = fitted - np.linalg.lstsq(design, misfit, rcond=None)[0]
    before, after = (spread(errors_and_slopes(each)[0]) + 1e-9 * unit for each in (presumed, fitted))
    evidence = float(sums.freedom * np.log(before / after)) - len(fitted)
    if not evidence > MARGIN:
        return Lamp(level, off, presumed[:4])
    return Lamp(level, off + unit * fitted[4], fitted[:4], evidence)


def _parts(second: Values, level: float) -> Values:
    change = second / level - 1
    slow = scipy.ndimage.uniform_filter1d(change, _WINDOW, mode="reflect")
    fast = np.pad(change - slow, 1)
    return np.column_stack([fast[:-2], fast[1:-1], fast[2:], slow])


class _SteadySums:
    """The readings that a steady lamp makes equal: those of one reference frame, and the pair sums of one block."""

    def __init__(self, blocks: Sequence[ReadingTable], pairs: bool) -> None:
        pattern = np.concatenate([block.pattern for block in blocks])
        block_of_row = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        self._references = np.flatnonzero((pattern < 0) & (pattern != LEAD_IN))
        self._pairs = np.flatnonzero((pattern >= 0) & pairs).reshape(-1, 2)
        labels = np.append(pattern[self._references], block_of_row[self._pairs[:, 0]])
        _, self._group, self._sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.freedom = len(labels) - len(self._sizes)

    def errors(self, columns: Values) -> Values:
        """Return how far each is from the mean of its group, with the noise of one reading, for each column."""
        values = np.vstack([columns[self._references], columns[self._pairs].sum(1) / np.sqrt(2)])
        means = np.column_stack([np.bincount(self._group, column) / self._sizes for column in values.T])
        return values - means[self._group]


class Balance(NamedTuple):
    """Averages the two arms of a pair, after the second is brought to the counts of the first.

    Attributes
    ----------
    offset, gain : float
        ``offset + gain * second`` is what the first arm reads for the same frame. The gain is negative, or zero if the
        second arm does not see the patterns.
    share : float
        The weight of the second arm. It is a half where the two are alike.
    """

    offset: float = 0.0
    gain: float = 0.0
    share: float = 0.0

    def joined(self, first: Values, second: Values) -> Values:
        return first + self.share * (self.offset + self.gain * second - first)

    def whole_light(self, first: Values, second: Values) -> Values:
        """Return the light on both arms together, up to a constant. It does not depend on the pattern."""
        return first - self.gain * second


def fit_balance(blocks: Sequence[ReadingTable]) -> Balance:
    """Match the arms at all on and at all off, and weigh them so that repeats of the reference frames agree best.

    That weight favours the quieter arm, and cancels a flicker of the lamp as far as two arms can.
    """
    table = ReadingTable.joined(blocks)
    first, second = (Swing.of(table.pattern, channel) for channel in (table.readings, table.second))
    if not (first.is_clear and second.is_clear):
        return Balance()
    gain = first.size / second.size
    columns = np.column_stack([table.readings, table.readings - gain * table.second])
    own, whole = _SteadySums(blocks, pairs=False).errors(columns).T
    power = whole @ whole + TINY
    share = own @ whole / power
    variance = np.mean((own - share * whole) ** 2) / power
    share += (0.5 - share) * variance / (variance + _SHARE_WIDTH**2)  # few references say little
    return Balance(first.middle - gain * second.middle, gain, float(np.clip(share, 0, 1)))


class Swing(NamedTuple):
    """All on less all off in one channel, its standard error, and the mean of the two."""

    size: float
    error: float
    middle: float

    @classmethod
    def of(cls, pattern: NDArray[np.integer], readings: Values) -> "Swing":
        on, off = (readings[pattern == kind] for kind in (ON, OFF))
        error = np.sqrt(on.var(ddof=1) / len(on) + off.var(ddof=1) / len(off))
        return cls(float(on.mean() - off.mean()), float(error), float(on.mean() + off.mean()) / 2)

    @property
    def is_clear(self) -> bool:
        return self.size**2 / 2 > MARGIN * self.error**2
