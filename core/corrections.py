"""The names by which a user chooses corrections."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, cast, get_args

from codedlight.errors import InputError

CorrectionName = Literal["outliers", "lag", "polarity", "nonlinearity", "drift", "flicker", "offset", "motion"]
Corrections = frozenset[CorrectionName]
CorrectionChoice = Literal["all", "none"] | str | Iterable[CorrectionName]
"""``all``, ``none``, some names, or some names in one text with commas."""

ALL: Corrections = frozenset(get_args(CorrectionName))


class Step(NamedTuple):
    """A correction that was applied, and the evidence for it in nats."""

    name: CorrectionName
    evidence: float


def chosen(choice: CorrectionChoice) -> Corrections:
    """Return the corrections that may be applied."""
    given = choice.split(",") if isinstance(choice, str) else choice if isinstance(choice, Iterable) else [choice]
    names = {str(name).strip().lower() for name in given}
    if names == {"all"}:
        return ALL
    if names == {"none"}:
        return frozenset()
    if len(names) > 1 and names & {"all", "none"}:
        raise InputError("`corrections=` is all, or none, or a list of names", "give only one of these")
    for name in sorted(names - ALL):
        known = ", ".join(get_args(CorrectionName))
        raise InputError(f"There is no correction {name!r}", f"give `corrections=` as all, none, or some of {known}")
    return cast(Corrections, frozenset(names))
