"""Turns what a counter or a detector with a second channel gives into the readings of one plain, linear detector.

Everything that judges a bench or a run sees only those. The raw channels are what is stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.corrections.references import blocks_by_colour
from codedlight.calibration.counting import Counting
from codedlight.calibration.second_channel import Balance, Lamp, SecondChannel, Swing, fit_balance, fit_lamp
from codedlight.cameras.checks import judged
from codedlight.corrections import ALL, Corrections, Step
from codedlight.drivers.contracts import Detector, Readings
from codedlight.errors import CaptureError
from codedlight.findings import Finding
from codedlight.readings import LEAD_IN, OFF, ON, ChannelAxis, ReadingTable, Values

_UNSETTLED = 4  # frames after a change of the light, which covers the longest lag
TEST_CYCLE = np.array([*[LEAD_IN] * _UNSETTLED, *[OFF] * 8, *[LEAD_IN] * _UNSETTLED, *[ON] * 16], np.int32)
"""The `pattern` of the frames on which a second channel is measured."""
TEST_CYCLE_LIT = np.roll(TEST_CYCLE == ON, -_UNSETTLED) | (TEST_CYCLE == ON)
_WEAK = 0.1  # one signal, against another
_NOTABLE = 0.01  # RMS of the lamp


@dataclass(frozen=True, eq=False, repr=False)
class TwoChannels(Readings):
    """`values` are those of the first channel. The flags are those of either."""

    second: Values


class _FirstChannel:
    """All but the form of the readings is the detector's own."""

    reading_shape = ()
    channels = ChannelAxis("grey")

    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def __getattr__(self, name: str) -> Any:
        return getattr(self._detector, name)

    def collect(self) -> Readings:
        return _split(self._detector.collect())

    def heard(self, count: int) -> Readings:
        return _split(self._detector.heard(count))

    def take(self, samples: int = 1) -> Readings:
        return _split(self._detector.take(samples))


def first_channel(detector: Detector) -> Detector:
    """Show a `detector` of two channels as one of a single channel, whose readings carry the `second` with them."""
    return cast(Detector, _FirstChannel(detector))


def _split(readings: Readings) -> TwoChannels:
    first, second = readings.values.T
    clipped, floored = (np.asarray(flags.any(1)) for flags in (readings.clipped, readings.floored))
    return TwoChannels(first, clipped, floored, readings.times_s, second)


def table_of(readings: Readings, **columns: NDArray[Any]) -> ReadingTable:
    """Return a table of raw `readings`, with these further `columns`."""
    table = ReadingTable(readings.values, **columns)
    return replace(table, second=readings.second) if isinstance(readings, TwoChannels) else table


@dataclass
class Readout:
    """What a detector's readings are. The default is a plain detector, whose readings stay as they are.

    Attributes
    ----------
    second_channel : {"reference", "complement"}, optional
    counting : Counting, optional
        If it counts photons.
    lamp_levels : sequence of float, optional
        For each colour, the reference's level to which a run is brought. By default that is its own mean.
    """

    second_channel: SecondChannel | None = None
    counting: Counting | None = None
    lamp_levels: Sequence[float] = ()
    _fits: dict[int, Lamp | Balance] = field(default_factory=dict, init=False)  # for each colour

    def described(self) -> dict[str, Any]:
        """Return what differs from a plain detector, as plain data for a run and a calibration."""
        described = {"second_channel": self.second_channel, "counting": self.counting and self.counting.model_dump()}
        return {name: value for name, value in described.items() if value}

    @property
    def plain_counting(self) -> Counting | None:
        """The statistics of the plain readings. A photon on one arm of a pair moves their mean by half as much."""
        if self.counting and self.second_channel == "complement":
            return self.counting.model_copy(update={"photon": self.counting.photon / 2})
        return self.counting

    # During a capture

    def learn(self, test: ReadingTable, colour: int) -> Finding:
        """Measure and judge the second channel on the raw readings of some `TEST_CYCLE`. A miswired one is refused."""
        test = self._linear(test)
        first, second = (Swing.of(test.pattern, channel) for channel in (test.readings, test.second))
        self._fits[colour] = self._fit([test], pairs=False, presume_drift=True)
        return _judged_reference(first, second) if self.second_channel == "reference" else _judged_arms(first, second)

    def plain(self, table: ReadingTable, colour: int) -> Values:
        """Return the plain readings of one raw sequence. A colour that was not tested learns from its first block."""
        table = self._linear(table)
        if self.second_channel and colour not in self._fits and len(table.pattern):
            self._fits[colour] = self._fit([table], pairs=False, presume_drift=True)
        return self._fits[colour].joined(table.readings, table.second) if colour in self._fits else table.readings

    def whole_light(self, table: ReadingTable, colour: int) -> Values | None:
        """Return the light on both arms of a pair in each raw reading, which only a fault changes; else None."""
        fit = self._fits.get(colour)
        if not (isinstance(fit, Balance) and fit.gain):
            return None
        table = self._linear(table)
        return fit.whole_light(table.readings, table.second)

    def learnt_lamp_levels(self) -> tuple[float, ...]:
        """Return the usual level of a reference photodiode in each colour that has been seen."""
        return tuple(fit.level for _, fit in sorted(self._fits.items()) if isinstance(fit, Lamp))

    # Afterwards

    def plain_run(
        self, table: ReadingTable, pairs: bool, allowed: Corrections = ALL
    ) -> tuple[ReadingTable, tuple[Finding, ...], tuple[Step, ...]]:
        """Return the plain readings of a run's raw `table`, and what was corrected. The fit is made on all of it."""
        if "nonlinearity" in allowed:
            table = self._linear(table)
        if self.second_channel is None or (self.second_channel == "reference" and "drift" not in allowed):
            return table, (), ()
        readings = np.empty(len(table))
        variation = evidence = 0.0
        for colour, spans in blocks_by_colour(table).items():
            blocks = [table[span] for span in spans]
            fit = self._fit(blocks, pairs)
            for span, block in zip(spans, blocks, strict=True):
                readings[span] = fit.joined(block.readings, block.second)
                if isinstance(fit, Lamp) and self.lamp_levels:
                    readings[span] = fit.dark + (readings[span] - fit.dark) * self.lamp_levels[colour] / fit.level
            if isinstance(fit, Lamp):
                variation = max(variation, np.concatenate([fit.brightness(block.second) for block in blocks]).std())
                evidence += fit.evidence
        seen = f"The lamp varied by {variation:.1%} RMS, which the reference photodiode divided out."
        findings = (Finding("second-channel", "corrected", seen),) if variation > _NOTABLE else ()
        return replace(table, readings=readings), findings, (Step("drift", evidence),) if evidence else ()

    def _fit(self, blocks: Sequence[ReadingTable], pairs: bool, presume_drift: bool = False) -> Lamp | Balance:
        return fit_lamp(blocks, pairs, presume_drift) if self.second_channel == "reference" else fit_balance(blocks)

    def _linear(self, table: ReadingTable) -> ReadingTable:
        if self.counting is None:
            return table
        return replace(table, readings=self.counting.undone(table.readings), second=self.counting.undone(table.second))


def _judged_reference(first: Swing, second: Swing) -> Finding:
    if second.is_clear and abs(second.size) > _WEAK * abs(second.middle):
        raise CaptureError(
            f"The reference changes by {second.size:+.4g} counts when the mirrors go on, so it sees the patterns",
            "give it light from before the modulator, and wire it to the second channel",
            code="second-channel",
        )
    return judged(
        "second-channel",
        f"the reference reads {second.middle:.4g} counts, and all on adds {first.size:.4g} to the signal",
        abs(second.middle) < _WEAK * abs(first.size),
        "So dim a reference divides out little. Give it more light, or raise its gain.",
        "doubtful",
    )


def _judged_arms(first: Swing, second: Swing) -> Finding:
    measured = f"when the mirrors go on, the first arm changes by {first.size:+.4g} counts and the second by "
    return judged(
        "second-channel",
        f"{measured}{second.size:+.4g}",
        first.is_clear and abs(second.size) + 3 * second.error < _WEAK * abs(first.size),
        "So weak an arm adds nothing. Put the second photodiode in the light of the off mirrors, or raise its gain.",
        "doubtful",
    )
