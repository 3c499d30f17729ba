"""What a check, a capture, an import or a solver has to tell the user."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from codedlight.abridging import abridged

Severity = Literal["ok", "corrected", "doubtful", "failed"]


@dataclass(frozen=True)
class Finding:
    """One observation, and what to do about it.

    Parameters
    ----------
    code : str
        Names the kind of finding, such as ``lag``. Scripts test this, because the wording may change.
    severity : {"ok", "corrected", "doubtful", "failed"}
        A check passed; a fault was put right; the image may be wrong; or the work cannot go on.
    seen : str
        What was observed.
    remedy : str
        What to do. It is empty if nothing is needed, which a doubtful or failed finding cannot say.
    """

    code: str
    severity: Severity
    seen: str
    remedy: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "seen", abridged(self.seen))
        if self.severity not in get_args(Severity):
            known = ", ".join(get_args(Severity))
            raise ValueError(abridged(f"There is no severity {self.severity!r}; choose from {known}."))
        if self.severity in ("doubtful", "failed") and not self.remedy:
            raise ValueError(f"The {self.severity} finding {self.code!r} needs a remedy.")

    @property
    def sound(self) -> bool:
        """Whether nothing was wrong."""
        return self.severity == "ok"

    @property
    def advice(self) -> str:
        """The remedy, or a sentence that says that none is needed."""
        return self.remedy or "Nothing needs to be done."

    def __str__(self) -> str:
        return self.seen if self.sound else f"{self.seen} {self.advice}"


class HasFindings:
    """Gives the `findings` of an object as text too."""

    findings: tuple[Finding, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        """The text of each finding."""
        return tuple(map(str, self.findings))

    def _stored_findings(self) -> dict[str, object]:
        """Files hold the text too, for readers in other languages."""
        return {"notes": list(self.notes), "findings": [asdict(finding) for finding in self.findings]}


def merged_findings(parts: Iterable[Iterable[Finding]]) -> tuple[Finding, ...]:
    """Join the findings of a run's parts or frames. Each code and severity comes from the first part that has it."""
    merged: list[Finding] = []
    for findings in parts:
        known = {(finding.code, finding.severity) for finding in merged}
        merged += [finding for finding in findings if (finding.code, finding.severity) not in known]
    return tuple(merged)
