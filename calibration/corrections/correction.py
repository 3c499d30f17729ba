"""A correction of readings, and the one function that applies it. The run file is never changed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.corrections import Step
from codedlight.findings import Finding
from codedlight.readings import Values, mean_levels

Rows = slice | NDArray[np.intp]


class Distortion(Protocol):
    """What a detector does to the light: a bent response, or a memory of earlier patterns."""

    def undone(self, readings: Values, /) -> Values: ...


@dataclass(frozen=True, eq=False)
class Correction:
    """One change to the readings. Its parts are applied in this order, and those that are left out change nothing.

    Attributes
    ----------
    finding : Finding, optional
        What the user is told.
    source : ndarray of int, optional
        For a lag or a lost reading: which reading belongs in each row.
    rows, channels
        Where the next three apply.
    response : optional
        Is undone.
    offset, gain : float or ndarray
        For polarity, dark level and drift: a reading becomes ``(reading - offset) / gain``.
    rebuilt : ndarray, optional
        Replaces the readings, which then count as measured.
    rejected : ndarray of int, optional
        The rows to leave out.
    """

    finding: Finding | None = None
    source: NDArray[np.intp] | None = None
    rows: Rows = field(default_factory=lambda: slice(None))
    channels: int | slice = field(default_factory=lambda: slice(None))
    response: Distortion | None = None
    offset: Values | float = 0.0
    gain: Values | float = 1.0
    rebuilt: Values | None = None
    rejected: NDArray[np.intp] | None = None


@dataclass(frozen=True, eq=False)
class CorrectedReadings:
    """Readings, shaped (count, channels), after some corrections.

    `step` is the detector's resolution, and `origin` the number under which each row is stored.
    """

    values: Values
    rejected: NDArray[np.bool_]
    origin: NDArray[np.intp]
    step: float
    findings: tuple[Finding, ...] = ()
    steps: tuple[Step, ...] = ()

    @classmethod
    def uncorrected(cls, readings: NDArray[np.number], step: float) -> Self:
        values = np.asarray(readings, np.float64).reshape(len(readings), -1)
        return cls(values, np.zeros(len(values), np.bool_), np.arange(len(values)), step)

    @cached_property
    def levels(self) -> Values:
        """The mean of each reading over its channels."""
        return self.values[:, 0] if self.values.shape[1] == 1 else mean_levels(self.values)


def applied(correction: Correction, readings: CorrectedReadings) -> CorrectedReadings:
    """Return the readings after a correction. Neither argument is changed."""
    source = slice(None) if correction.source is None else correction.source
    values = readings.values[source]
    rejected = readings.rejected[source].copy()
    rescales = np.any(correction.offset != 0) or np.any(correction.gain != 1)
    if correction.response is not None or rescales or correction.rebuilt is not None:
        values = values.copy()
        place = correction.rows, correction.channels
        if correction.response is not None:
            values[place] = correction.response.undone(values[place])
        if rescales:
            values[place] -= correction.offset
            values[place] /= correction.gain
        if correction.rebuilt is not None:
            values[place] = correction.rebuilt
            rejected[correction.rows] = False
    if correction.rejected is not None:
        rejected[correction.rejected] = True
    findings = readings.findings
    if correction.finding is not None and correction.finding not in findings:
        findings += (correction.finding,)
    return replace(readings, values=values, rejected=rejected, origin=readings.origin[source], findings=findings)


def inverted_polarity(full_scale: float = 0.0) -> Correction:
    """The correction for a detector that reads less when it gets more light."""
    finding = Finding("polarity", "corrected", "More light read less, so the polarity was inverted.")
    return Correction(finding, offset=full_scale, gain=-1.0)


def drift_finding(lights: Values) -> Finding:
    """Say that the changes among these `lights` were divided out."""
    seen = f"The light drifted by {np.ptp(lights) / lights.max():.0%} during the run, which was divided out."
    return Finding("drift", "corrected", seen)


def lag_finding(lag: int) -> Finding:
    seen = f"The readings had a lag of {lag} behind their patterns, and were matched up again."
    return Finding("lag", "corrected", seen)
