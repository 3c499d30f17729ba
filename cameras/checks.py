"""The checks of a bench that several cameras make."""

import numpy as np

from codedlight.findings import Finding, Severity
from codedlight.readings import Values

DRIFT_TEST_S = 20.0
_LARGEST_DRIFT = 0.01  # of the light, in the time watched
_LARGEST_BEND = 0.01


def judged(
    code: str, measured: str, faulty: object = False, remedy: str = "", severity: Severity = "failed"
) -> Finding:
    """Return the finding of one check. Its `severity` and `remedy` apply only if what was measured is `faulty`."""
    seen = f"{code.replace('-', ' ').capitalize()}: {measured}."
    return Finding(code, severity, seen, remedy) if faulty else Finding(code, "ok", seen)


def uneven_exposure(exposure_s: float, refresh_hz: float) -> list[Finding]:
    """Return a finding if an exposure does not span whole frames of a screen."""
    periods = exposure_s * refresh_hz
    if abs(periods - round(periods)) <= 0.02 * periods:
        return []
    seen = f"The exposure spans {periods:.2f} frames of the screen, so any flicker adds noise."
    return [Finding("flicker", "doubtful", seen, f"Set `exposure_s` to a multiple of {1 / refresh_hz:.5g}.")]


def drift(before: float, after: float, error: float, seconds: float | None) -> Finding:
    """Judge two measurements of the light, each with this standard error."""
    change = (after - before) / max(abs(before), error, 1e-300)
    return judged(
        "drift",
        f"the light changed by {change:+.2%}" + (f" in {seconds:.0f} s" if seconds else ""),
        abs(after - before) > _LARGEST_DRIFT * abs(before) + 6 * error,
        "Let the lamp warm up, and use a regulated supply.",
    )


def nonlinearity(excess: float, light: float, error: float, remedy: str) -> Finding:
    """Judge by how much two halves of the field together read more than all of it."""
    measured = f"two halves of the light read {excess / light:+.1%} against the whole"
    return judged("nonlinearity", measured, abs(excess) > _LARGEST_BEND * light + 5 * error, remedy)


def frame_flicker(levels: Values, chance: float, remedy: str) -> Finding:
    """Judge the mean levels of successive frames, each of which has the standard error `chance`."""
    scatter = np.diff(levels).std() / np.sqrt(2)
    measured = f"the light varies by {scatter / levels.mean():.2%} from frame to frame"
    return judged("flicker", measured, scatter > _LARGEST_DRIFT * levels.mean() + 3 * chance, remedy)
