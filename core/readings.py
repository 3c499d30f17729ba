"""The readings of a run, and what their channels are."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from codedlight.errors import InputError

Values = NDArray[np.float64]
Arrays = dict[str, NDArray[Any]]
ChannelKind = Literal["grey", "rgb", "spectral", "spatial"]
Meaning = Literal["pairs", "masks", "values"]
"""What a reading is: half of a pair, the light behind the mask of a +1/-1 pattern, or the weighted sum itself."""

ON, OFF, LEAD_IN = -1, -2, -3
"""The `pattern` of a reference frame. The lead-in is dark and is not used: it takes the transient after an upload."""
PROBES = (-4, -5, -6, -7)
"""The left half, the top half, upright stripes and level ones. Their share of the light changes if the sample moves."""
CELLS = tuple(range(-8, -17, -1))
"""The field cut into 3 x 3, row by row. A film shows them, as a lamp changes them all alike and motion does not."""


@dataclass(frozen=True, repr=False)
class ChannelAxis:
    """What the values of one reading are.

    Parameters
    ----------
    kind : {"grey", "rgb", "spectral", "spatial"}
        One value; red, green and blue; any number of bands; or the pixels of a sensor.
    wavelengths_nm : sequence of float, optional
        Of each band of a spectral axis.
    """

    kind: ChannelKind = "grey"
    wavelengths_nm: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.kind not in get_args(ChannelKind):
            raise InputError(
                f"There is no channel axis {self.kind!r}", f"choose from {', '.join(get_args(ChannelKind))}"
            )

    @classmethod
    def presumed(cls, count: int) -> Self:
        """The usual meaning of `count` values in a reading, where nothing declares it."""
        if count == 1:
            return cls("grey")
        return cls("rgb" if count == 3 else "spectral")

    @property
    def is_profile(self) -> bool:
        """Whether the values form a curve, a spectrum or a line, and are not a few separate detectors."""
        return self.kind in ("spectral", "spatial")

    def __repr__(self) -> str:
        if self.wavelengths_nm is None:
            return f"<ChannelAxis {self.kind}>"
        return f"<ChannelAxis {self.kind}, {min(self.wavelengths_nm):g} to {max(self.wavelengths_nm):g} nm>"


def _absent() -> NDArray[Any]:
    return np.empty(0, np.int8)


@dataclass(frozen=True, eq=False, repr=False)
class ReadingTable:
    """The columns of a run or of one block, with a row for each reading. A column that is not recorded is empty.

    Parameters
    ----------
    readings : ndarray, shape (count, ...)
    pattern : ndarray of int
        The pattern's place in its set, or one of `ON`, `OFF`, `LEAD_IN`, the `PROBES` and the `CELLS`.
    sign : ndarray of int
        -1 where the pattern's complement was shown, else +1.
    channel : ndarray of int
        The colour, where colours are taken in turn.
    inverted : ndarray of int
        1 where the modulator flipped every mirror of a block, else 0.
    times_s : ndarray
    block, repetition : ndarray of int
        The block of a capture, and the frame of a film or the pass through the patterns of an import.
    timestamps : ndarray
        Another program's time stamps, in its own unit.
    second : ndarray
        The raw second channel of a detector that has a reference photodiode, or is a balanced pair.
    """

    readings: NDArray[Any]
    pattern: NDArray[np.integer] = field(default_factory=_absent)
    sign: NDArray[np.integer] = field(default_factory=_absent)
    channel: NDArray[np.integer] = field(default_factory=_absent)
    inverted: NDArray[np.integer] = field(default_factory=_absent)
    times_s: NDArray[np.floating] = field(default_factory=_absent)
    block: NDArray[np.integer] = field(default_factory=_absent)
    repetition: NDArray[np.integer] = field(default_factory=_absent)
    timestamps: NDArray[np.floating] = field(default_factory=_absent)
    second: NDArray[Any] = field(default_factory=_absent)

    @classmethod
    def joined(cls, tables: Iterable[Self]) -> Self:
        """Put tables that have the same columns one below the other."""
        return cls(**joined([table.columns for table in tables]))

    @property
    def columns(self) -> Arrays:
        """The recorded columns, by name."""
        return {name: column for name, column in vars(self).items() if len(column)}

    def __len__(self) -> int:
        return len(self.readings)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(**{name: column[rows] for name, column in self.columns.items()})

    def __repr__(self) -> str:
        return f"<ReadingTable of {len(self)} rows: {', '.join(self.columns)}>"


def joined(parts: Sequence[Mapping[str, NDArray[Any]]], axis: int = 0) -> Arrays:
    """Join the arrays of the same name."""
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}


def mean_levels(readings: NDArray[np.number]) -> Values:
    """Return each reading as a mean over its channels or pixels."""
    return readings.reshape(len(readings), -1).mean(1, dtype=np.float64)
