"""The findings of a report, and what they add up to."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from codedlight.app.report.analysis import Analysis
from codedlight.app.report.reference import mismatch
from codedlight.findings import Finding, Severity
from codedlight.formats import Run

INVENTING = 1.1
"""Times the error of making no guess."""

_HEADLINES: dict[Severity, str] = {
    "failed": "Do not rely on this image",
    "doubtful": "The image may be wrong",
    "corrected": "The image passed the checks, after corrections",
    "ok": "The image passed the checks",
}


class Verdict(NamedTuple):
    """`remarks` are sentences on what the image is made from, and on what was not checked."""

    severity: Severity
    headline: str
    remarks: list[str]


def findings_of(run: Run, analysis: Analysis | None) -> tuple[Finding, ...]:
    """Return the findings of the run, its calibration and any image, each once."""
    own = analysis.main.findings if analysis else run.findings
    of_calibration = run.header.calibration.findings if run.header.calibration else ()
    of_report = (*_invented_detail(analysis).values(), *_on_the_reference(analysis)) if analysis else ()
    return tuple(dict.fromkeys((*own, *of_calibration, *of_report)))


def worst_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -get_args(Severity).index(finding.severity))


def verdict_on(run: Run, analysis: Analysis | None, findings: Sequence[Finding]) -> Verdict:
    """The verdict is as bad as the worst finding on the image itself. An image that had no test cannot pass."""
    asides = _on_other_solvers(analysis) if analysis else []
    weighed = worst_first([finding for finding in findings if finding not in asides])
    severity = weighed[0].severity if weighed else "ok"
    headline = _HEADLINES[severity]
    if severity in ("ok", "corrected") and not (analysis and analysis.comparison.predictions):
        severity = "doubtful"
        headline = "The image could not be tested"
    if not run.complete:
        headline = f"The capture stopped early, {'so the image is incomplete' if analysis else 'and gives no image'}"
    remarks = [] if findings else ["There are no findings."]
    if severity in ("ok", "corrected"):
        if asides:
            remarks.append("The doubt below is about the image of another solver.")
        remarks.append("The checks compare the image with its readings, and cannot find every fault.")
    return Verdict(
        severity, headline, [*remarks, *_on_the_capture(run), *(_unchecked(run, analysis) if analysis else ())]
    )


def _invented_detail(analysis: Analysis) -> dict[str, Finding]:
    """The finding of each solver that fails the first test."""
    predictions = analysis.comparison.predictions
    found = {}
    for solver, error in (predictions[0].errors if predictions else {}).items():
        if error > INVENTING:
            seen = (
                f"The image of `{solver}` guesses readings that it was not given {error - 1:.0%} worse than an even "
                "grey image does, so part of its finest detail is not in the scene."
            )
            found[solver] = Finding("invented-detail", "doubtful", seen, "Take more readings before you rely on it.")
    return found


def _on_other_solvers(analysis: Analysis) -> list[Finding]:
    return [finding for solver, finding in _invented_detail(analysis).items() if solver != analysis.main.solver]


def _on_the_reference(analysis: Analysis) -> Iterator[Finding]:
    if analysis.registration and not analysis.match:
        yield mismatch(analysis.registration)


def _on_the_capture(run: Run) -> Iterator[str]:
    header = run.header
    if not run.complete:
        yield f"The readings are saved in blocks, and this run has {run.blocks_taken or 'none'} of {header.blocks}."
        if header.stop_reason:
            yield "The first finding says why it stopped."
        else:
            yield "It left no reason, so its program was killed, lost its power, or is still running."
    if header.simulated:
        yield "The bench is simulated."
    if header.source:
        yield "The readings were imported, so the bench that took them was not checked."


def _unchecked(run: Run, analysis: Analysis) -> Iterator[str]:
    if run.header.calibration is None:
        yield "There is no calibration, so any uneven light shows in the image."
    if analysis.switched_off:
        yield f"These faults were not looked for: {', '.join(analysis.switched_off)}."
    if not analysis.comparison.predictions:
        yield "The readings are too few, or too much alike, to test the image on them. Look at their chart below."
