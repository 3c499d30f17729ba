"""The words in which a report explains a camera's settings, calibration and charts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

READING_UNIT = "<reading>"
"""Stands for the unit of a reading, which only the detector knows."""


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
        if isinstance(value, str | bool):
            return Fact(self.name, str(value), meaning)
        number = 100 * value if self.unit == "%" else value
        digits = f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"
        return Fact(self.name, f"{digits} {self.unit.replace(READING_UNIT, reading_unit)}".strip(), meaning)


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
        explained = {"": "the unit of the recording", "counts": "counts, the steps of the detector's converter"}
        return self.captions.get(title, "").replace(READING_UNIT, explained.get(reading_unit, reading_unit))

    def term(self, name: str) -> Term:
        """Return the term for the stored value `name`."""
        words = name.replace("held_out", "held-out").replace("_", " ").capitalize()
        return self.terms.get(name, Term(words.removesuffix(" s"), unit="s" if words.endswith(" s") else ""))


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
