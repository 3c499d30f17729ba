"""What a check of the bench reports, and the tests of a time series that every camera shares."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
_LARGEST_DRIFT = 0.01  # of the light, in the time watched
_LARGEST_BEND = 0.01


class Finding(NamedTuple):
    """One check: what was measured and, if that is a fault, what to do about it."""

    name: str
    measured: str
    remedy: str = ""

    @classmethod
    def from_error(cls, name: str, error: Exception) -> "Finding":
        """An error's message gives the fact and then, after a semicolon, the next move."""
        fact, _, remedy = str(error).partition("; ")
        return cls(name, fact.rstrip("."), remedy[:1].upper() + remedy[1:] or "Put that right first.")

    @property
    def sound(self) -> bool:
        return not self.remedy

    def __str__(self) -> str:
        return f"{self.name.capitalize()}: {self.measured}. {self.remedy}".strip()


def judged(name: str, measured: str, faulty: object, remedy: str) -> Finding:
    return Finding(name, measured, remedy if faulty else "")


def drift(before: float, after: float, error: float, seconds: float | None) -> Finding:
    """Judge two measurements of the light, each with this standard error."""
    change = (after - before) / max(abs(before), 1e-300)
    return judged(
        "drift",
        f"the light changed by {change:+.2%}" + (f" in {seconds:.0f} s" if seconds else ""),
        abs(after - before) > _LARGEST_DRIFT * abs(before) + 6 * error,
        "Let the lamp warm up, and use a regulated supply.",
    )


def nonlinearity(excess: float, light: float, error: float, remedy: str) -> Finding:
    """Judge by how much two halves of the field together read more than all of it."""
    return judged(
        "nonlinearity",
        f"two halves of the light read {excess / light:+.1%} against the whole",
        abs(excess) > _LARGEST_BEND * light + 5 * error,
        remedy,
    )


def unsteady(levels: Values, chance: float, remedy: str) -> Finding:
    """Judge the mean levels of successive frames, each of which has the standard error `chance`."""
    scatter, level = float(np.diff(levels).std() / np.sqrt(2)), float(levels.mean())
    measured = f"the light varies by {scatter / level:.2%} from frame to frame"
    return judged("flicker", measured, scatter > _LARGEST_DRIFT * level + 3 * chance, remedy)


def strongest_tone(levels: Values) -> tuple[float, float]:
    """Return the peak and the cycles per reading of a periodic ripple, or zeros if noise explains all that there is."""
    places, window = np.arange(len(levels)), np.hanning(len(levels))
    rest = levels - np.polyval(np.polyfit(places, levels, 2), places)
    peaks = np.abs(np.fft.rfft(rest * window, 16 * len(levels))) * 2 / window.sum()
    if peaks.max() <= 6 * np.median(peaks):
        return 0.0, 0.0
    return float(peaks.max()), float(peaks.argmax() / (16 * len(levels)))
