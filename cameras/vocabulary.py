"""The words in which a report explains a camera's settings, calibration and charts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

READING_UNIT = "<reading>"
"""Stands for the unit of a reading, which only the detector knows."""
_EXPLAINED_UNITS = {
    "": "the unit of the recording",
    "counts": "counts, the steps of the detector's converter",
    "units": "the instrument's own units",
}
_PARTS_OF_A_SECOND = ((1e-3, 1e6, "microseconds"), (1.0, 1e3, "ms"))  # below, factor, name


def reading_unit_of(detector: Mapping[str, str] | None) -> str:
    """Return the unit of a reading, from the identity of the `detector`. That of an import is not known."""
    return f"{detector.get('unit', 'count')}s" if detector else ""


class Fact(NamedTuple):
    """A value with its unit, and a sentence that says what it means."""

    name: str
    value: str
    meaning: str = ""


class Term(NamedTuple):
    """How a stored value is shown.

    Parameters
    ----------
    name : str
    meaning : str, or a mapping with the meaning of each value
    unit : str
        With ``%`` the value is a share of 1.
    """

    name: str
    meaning: str | Mapping[str, str] = ""
    unit: str = ""

    def fact(self, value: str | float, reading_unit: str = "") -> Fact:
        """Return `value` with its unit and its meaning. A reading is in `reading_unit`."""
        meaning = self.meaning if isinstance(self.meaning, str) else self.meaning.get(str(value), "")
        if isinstance(value, bool):
            return Fact(self.name, "yes" if value else "no", meaning)
        if isinstance(value, str):
            return Fact(self.name, value, meaning)
        number, unit = self._scaled(value)
        digits = f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"
        return Fact(self.name, f"{digits} {unit.replace(READING_UNIT, reading_unit)}".strip(), meaning)

    def _scaled(self, value: float) -> tuple[float, str]:
        if self.unit == "s":
            for below, factor, name in _PARTS_OF_A_SECOND:
                if 0 < value < below:
                    return factor * value, name
        return 100 * value if self.unit == "%" else value, self.unit


@dataclass(frozen=True)
class Vocabulary:
    """A camera's own words. Whatever it lacks is shown under its stored name, unexplained.

    Parameters
    ----------
    terms : mapping of Term
        By the name of a field of the camera's metadata, or of a figure of its calibration's quality.
    captions : mapping of str
        How to read each chart that the camera draws, by the chart's title.
    image_unit : str
        That of an image's values, where it does not depend on a calibration.
    """

    terms: Mapping[str, Term] = field(default_factory=dict)
    captions: Mapping[str, str] = field(default_factory=dict)
    image_unit: str = ""

    def __or__(self, other: Self) -> Self:
        unit = other.image_unit or self.image_unit
        return type(self)({**self.terms, **other.terms}, {**self.captions, **other.captions}, unit)

    def caption(self, title: str, reading_unit: str) -> str:
        """Return the caption of the chart with this `title`. A reading is in `reading_unit`, if that is known."""
        return self.captions.get(title, "").replace(READING_UNIT, _EXPLAINED_UNITS.get(reading_unit, reading_unit))

    def term(self, name: str) -> Term:
        """Return the term for the stored value `name`."""
        words = name.replace("held_out", "held-out").replace("_", " ").capitalize()
        return self.terms.get(name, Term(words.removesuffix(" s"), unit="s" if words.endswith(" s") else ""))


STEP = Term("Step", "The smallest difference that was seen between two samples.", READING_UNIT)
TONE_GAMMA = Term("Tone curve gamma", "The light grows about as the camera's counts to this power. That is undone.")
TONE_CURVE_ERROR = Term("Tone curve error", "What is left of the camera's bend once it is undone.", "%")


def calibration_errors(test: str, uncalibrated: str, unit: str) -> dict[str, Term]:
    """Return the terms for the three errors that every calibration has.

    `test` is what the calibration predicts, `uncalibrated` is what is assumed without it, and `unit` is the errors'.
    """
    return {
        "held_out_error": Term(
            "Held-out error", f"The root-mean-square error in predicting {test}, which the fit did not use.", unit
        ),
        "uncalibrated_error": Term("Uncalibrated error", f"The same error with no calibration: {uncalibrated}.", unit),
        "noise_floor": Term("Noise floor", "The error of noise alone, which a perfect calibration would have.", unit),
    }
