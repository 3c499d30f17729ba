"""What the reference patterns of a block say about the bench."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import pair_sums
from codedlight.errors import CaptureError
from codedlight.pipeline.patterned.schedule import OFF, ON, PROBES
from codedlight.pipeline.storage.journal import Arrays

Values = NDArray[np.float64]
# Shares of the light
_LARGEST_STEP, _LARGEST_SWING, _LARGEST_LOSS = 0.1, 0.3, 0.5  # between blocks, within one, and since the first
_LARGEST_MOVE, _CALM, _LARGEST_DARK_STEP = 1e-3, 0.01, 0.02
_MOST_FAULTY = 0.1  # of the pairs of a block


class Unsteady(CaptureError):
    """The references of a block disagree with each other, or with those of earlier blocks."""


def resolution(full_scale: float) -> float:
    """A detector's step: one count, unless its full scale is so small that it must be in volts."""
    return 1.0 if full_scale >= 255 else full_scale / 2**16


def trace(readings: NDArray[np.number]) -> Values:
    """Each reading as a mean over the detector's pixels."""
    return readings.reshape(len(readings), -1).mean(1, dtype=np.float64)


@dataclass(frozen=True)
class References:
    """The references of one block.

    Attributes
    ----------
    on, off : ndarray, shape (2, *reading_shape)
        The mean readings at the head of the block and at its tail.
    places : ndarray, shape (2,)
        Where in the block those lie.
    noise, discord : float
        The scatter of one reference, and the most by which two neighbouring ones differ.
    probes : ndarray, shape (2, probes)
        Like the last two, a mean over the detector's pixels.
    """

    on: Values
    off: Values
    places: Values
    noise: float
    discord: float
    probes: Values

    @classmethod
    def of(cls, pattern: NDArray[np.integer], readings: NDArray[np.floating]) -> Self:
        places = [np.flatnonzero(pattern == kind).reshape(2, -1) for kind in (ON, OFF)]
        on, off = (readings[each].astype(np.float64) for each in places)
        levels = np.stack([on, off]).reshape(4, on.shape[1], -1).mean(-1)
        noise = np.sqrt(np.median(levels.var(1, ddof=1)) * 2)
        probes = trace(readings[pattern <= PROBES[0]]).reshape(2, -1)
        return cls(on.mean(1), off.mean(1), np.mean(places, (0, 2)), float(noise), np.ptp(levels, axis=1).max(), probes)

    @property
    def light(self) -> Values:
        """All-on less all-off at the head and at the tail, as a mean over the detector's pixels."""
        return trace(self.on - self.off)

    def along(self, values: Values, count: int) -> Values:
        """Interpolate a quantity from the head and the tail to every reading of the block."""
        fraction = (np.arange(count) - self.places[0]) / (self.places[1] - self.places[0])
        return values[0] + np.multiply.outer(fraction, values[1] - values[0])


@dataclass
class Watch:
    """Holds each block of one colour against the first and the latest.

    Attributes
    ----------
    noise, step : float
        The scatter of a reading, and the detector's resolution.
    blur : float
        The share of a step in the light that may be left in the next reading.
    expected : float
        The light that the quick test saw in this colour, if it looked.
    """

    noise: float
    step: float
    blur: float = 0.0
    expected: float = 0.0
    _change: float = field(default=0.0, init=False)
    _first: References | None = field(default=None, init=False)
    _last: References | None = field(default=None, init=False)

    @property
    def slack(self) -> float:
        return 8 * self.noise + 1.5 * self.step

    def accept(self, columns: Arrays) -> None:
        self._last = References.of(columns["pattern"], columns["readings"])
        self._first = self._first or self._last

    def doubts(self, columns: Arrays, pairs: bool) -> int:
        """Count the readings that another try may improve. Raises `Unsteady` if the block must not be used."""
        now = References.of(columns["pattern"], columns["readings"])
        (head, tail), light = now.light, float(np.abs(now.light).max())
        slack = self.slack + self.blur * light
        if self._first and self._last:
            self._require_same_light(self._last.light[1], head, _LARGEST_STEP, slack, "between two blocks")
            self._require_same_light(self._first.light[0], head, _LARGEST_LOSS, slack, "since the run began")
        elif head < self.expected:
            self._require_same_light(self.expected, head, _LARGEST_SWING, slack, "since the quick test")
        self._require_same_light(head, tail, _LARGEST_SWING, slack, "within a block")
        if now.discord > slack + _CALM * light:
            raise Unsteady(
                f"Two readings of the same reference differ by {now.discord:.3g} counts, so the light or the signal is "
                "disturbed, or the triggers slipped; run `codedlight check`."
            )
        if not pairs and np.ptp(trace(now.off)) > slack + _LARGEST_DARK_STEP * light:
            raise Unsteady(
                f"The dark level moves by {np.ptp(trace(now.off)):.3g} counts within a block, which only pairs cancel; "
                "couple the amplifier for DC, shut out the room's light, or set `patterns.pairs: true`."
            )
        self._require_same_scene(self._first or now, now, slack)
        # A change that the try before had too is drift, which the references follow. Another may be a step.
        restless = int(abs(tail - head - self._change) > slack + _CALM * light < abs(tail - head))
        self._change = tail - head
        return restless + (self._faulty_pairs(columns, now) if pairs else 0)

    def _require_same_light(self, then: float, now: float, share: float, slack: float, when: str) -> None:
        if abs(now - then) > share * abs(then) + slack:
            cause = (
                "the lamp is dead, the beam is blocked or the detector has stopped"
                if abs(now) < 0.1 * then + slack
                else "the gain, the lamp or the sample has changed"
            )
            raise Unsteady(
                f"The light went from {then:.4g} to {now:.4g} counts {when}, so {cause}. Restore it and resume, or "
                "start a new run."
            )

    def _require_same_scene(self, first: References, now: References, slack: float) -> None:
        if min(first.light[0], *now.light) <= slack:
            return
        shares = (first.probes[0] - trace(first.off)[0]) / first.light[0]
        moved = np.abs(now.probes - trace(now.off)[:, None] - shares * now.light[:, None]).max()
        # Under a bent response, the shares also change a little with the light.
        if moved > slack + _LARGEST_MOVE * now.light.max() + 0.1 * np.abs(now.light - first.light[0]).max():
            raise Unsteady(
                f"{moved / now.light.max():.1%} of the light has shifted across the field, so the sample has moved. "
                "Put it back and resume, or start a new run."
            )

    def _faulty_pairs(self, columns: Arrays, now: References) -> int:
        shown = columns["pattern"] >= 0
        pairs = trace(columns["readings"][shown]).reshape(-1, 2)
        if len(pairs) < pair_sums.FEWEST:
            return 0
        ends = now.along(np.column_stack([trace(now.on), trace(now.off)]), len(shown))[shown][::2]
        verdict = pair_sums.examine(pairs, ends, self.step)
        faulty = int(np.count_nonzero(verdict.faulty & (np.abs(verdict.error) > self.blur * now.light.max())))
        # A long slip spoils so many sums that their own scatter hides it, but the quick test's noise does not.
        sums, light = verdict.pairs.sum(1), now.light.max()
        allowed = self.slack + (self.blur + 3 * _LARGEST_MOVE + abs(verdict.bend)) * light + np.ptp(now.light)
        squares = np.diff(pairs)[:, 0] ** 2 / (4 * max(abs(light), self.step))  # what a bent response may add
        allowed += np.abs(squares - np.median(squares))
        astray = int(np.count_nonzero(np.abs(sums - np.median(sums)) > allowed))
        if (most := max(faulty, astray)) > _MOST_FAULTY * len(pairs) + 5:
            raise Unsteady(
                f"{most} of {len(pairs)} pairs do not add up to the whole light, so the triggers slipped, the light "
                "failed or the modulator showed other patterns; run `codedlight check`."
            )
        return max(faulty, astray if astray > 5 else 0)
