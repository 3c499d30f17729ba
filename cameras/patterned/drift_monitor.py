"""Judges each block of a capture by its references and its pairs."""

from dataclasses import dataclass, field

import numpy as np

from codedlight.calibration.corrections.references import References
from codedlight.calibration.pair_sums import FEWEST, sum_errors
from codedlight.errors import UnsteadyError
from codedlight.readings import ReadingTable, Values, mean_levels

# Shares of the light
_LARGEST_STEP = 0.1  # between blocks
_LARGEST_SWING = 0.3  # within a block
_LARGEST_LOSS = 0.5  # since the first block
_LARGEST_MOVE = 1e-3
_LARGEST_DARK_STEP = 0.02
_NEGLIGIBLE = 0.01
_MOST_FAULTY = 0.1  # of the pairs of a block


@dataclass
class DriftMonitor:
    """Compares each block of one colour with the first block and with the one before.

    Attributes
    ----------
    noise, step : float
        The scatter of a reading, and the detector's resolution.
    carry_over : float
        The share of a step in the light that may be left in the next reading.
    expected : float
        The light that the quick test saw in this colour, if it looked.
    """

    noise: float
    step: float
    carry_over: float = 0.0
    expected: float = 0.0
    _change: float = field(default=0.0, init=False)
    _first: References | None = field(default=None, init=False)
    _last: References | None = field(default=None, init=False)

    @property
    def slack(self) -> float:
        return 8 * self.noise + 1.5 * self.step

    def accept(self, table: ReadingTable) -> None:
        self._last = References.of(table.pattern, table.readings)
        self._first = self._first or self._last

    def doubts(self, table: ReadingTable, pairs: bool) -> int:
        """Count the readings that another try may improve. Raises `UnsteadyError` if the block is unusable."""
        now = References.of(table.pattern, table.readings)
        head, tail = now.light
        light = float(np.abs(now.light).max())
        slack = self.slack + self.carry_over * light
        if self._first and self._last:
            self._require_same_light(self._last.light[1], head, _LARGEST_STEP, slack, "between two blocks")
            self._require_same_light(self._first.light[0], head, _LARGEST_LOSS, slack, "since the run began")
        elif head < self.expected:
            self._require_same_light(self.expected, head, _LARGEST_SWING, slack, "since the quick test")
        self._require_same_light(head, tail, _LARGEST_SWING, slack, "within a block")
        if now.largest_difference > slack + _NEGLIGIBLE * light:
            raise UnsteadyError(
                f"Two readings of the same reference differ by {now.largest_difference:.3g} counts",
                "the light or the signal is disturbed, or the triggers slipped, so run `codedlight check`",
            )
        dark_step = np.ptp(mean_levels(now.off))
        if not pairs and dark_step > slack + _LARGEST_DARK_STEP * light:
            raise UnsteadyError(
                f"The dark level moves by {dark_step:.3g} counts within a block, which only pairs cancel",
                "couple the amplifier for DC, shut out the room's light, or set `patterns.pairs: true`",
            )
        # If the last try showed the same change, it is drift, which the references correct. Else it may be a step.
        change = tail - head
        stepped = min(abs(change), abs(change - self._change)) > slack + _NEGLIGIBLE * light
        self._change = change
        faulty = self.faulty_pairs(table, now) if pairs else 0
        return faulty + 1 if stepped else faulty

    def _require_same_light(self, then: float, now: float, share: float, slack: float, when: str) -> None:
        if abs(now - then) > share * abs(then) + slack:
            cause = "the gain, the lamp or the sample has changed"
            if abs(now) < 0.1 * then + slack:
                cause = "the lamp is dead, the beam is blocked or the detector has stopped"
            raise UnsteadyError(
                f"The light went from {then:.4g} to {now:.4g} counts {when}, so {cause}",
                "restore it and resume, or start a new run",
                code="light-changed",
            )

    def usual_sums(self, sums: Values) -> Values:
        """What each pair should add up to."""
        return np.full_like(sums, np.median(sums))

    def faulty_pairs(self, table: ReadingTable, now: References) -> int:
        """Count the pairs that do not add up. Raises `UnsteadyError` if they are too many to leave out."""
        shown = table.pattern >= 0
        pairs = mean_levels(table.readings[shown]).reshape(-1, 2)
        if len(pairs) < FEWEST:
            return 0
        light = now.light.max()
        sums = pairs.sum(1)
        # A bent response, or a clipped end, moves the sums of the widest pairs as it does those of the references.
        bend = abs(np.mean(now.on + now.off) - np.median(sums))
        bent = bend * (np.diff(pairs)[:, 0] / max(abs(light), self.step)) ** 2
        errors, _ = sum_errors(sums, np.zeros(len(sums), np.bool_), self.step / 2)
        faulty = int(np.count_nonzero(np.abs(errors) > self.carry_over * light + 3 * bent))
        # A long slip of the triggers spoils so many sums that it hides in their scatter. So the sums are also tested
        # against the noise that the quick test measured.
        allowed = self.slack + (self.carry_over + 3 * _LARGEST_MOVE) * light + bend + np.ptp(now.light)
        squares = np.diff(pairs)[:, 0] ** 2 / (4 * max(abs(light), self.step))  # what a bent response may add
        allowed += np.abs(squares - np.median(squares))
        outliers = int(np.count_nonzero(np.abs(sums - self.usual_sums(sums)) > allowed))
        most = max(faulty, outliers)
        if most > _MOST_FAULTY * len(pairs) + 5:
            raise UnsteadyError(
                f"{most} of {len(pairs)} pairs do not add up to the whole light",
                "the triggers slipped, the light failed or the modulator showed other patterns, so run "
                "`codedlight check`",
            )
        return most if outliers > 5 else faulty
