"""The patterns that align a bench, and the figures that show how well it is aligned."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Pattern = Literal["on", "off", "cross", "border", "letter"]
TRACE_LENGTH = 512
_LEAST_FOR_SPECTRUM = 8


def alignment_pattern(name: Pattern, shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The mirror states. The letter is an F, which no flip or turn leaves the same."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    line = max(1, min(shape) // 32)
    if name == "cross":
        return (np.abs(2 * rows + 1 - shape[0]) <= line) | (np.abs(2 * columns + 1 - shape[1]) <= line)
    if name == "border":
        return (np.minimum(rows, shape[0] - 1 - rows) < line) | (np.minimum(columns, shape[1] - 1 - columns) < line)
    if name == "letter":
        letter = np.zeros((7, 7), np.bool_)
        letter[1:6, 2] = letter[1, 2:6] = letter[3, 2:5] = True
        return letter[7 * (2 * rows + 1) // (2 * shape[0]), 7 * (2 * columns + 1) // (2 * shape[1])]
    return np.full(shape, name == "on")


def spectrum(times: NDArray[Any], values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return frequencies and amplitudes, up to half the usual rate. The times need not be evenly spaced."""
    if len(times) < _LEAST_FOR_SPECTRUM or (step := np.median(np.diff(times))) <= 0:
        return np.empty(0), np.empty(0)
    elapsed = times - times[0]
    frequencies = np.linspace(0, 0.5 / step, len(times) // 2 + 1)[1:]
    window = np.sin(np.pi * (elapsed + step / 2) / (elapsed[-1] + step)) ** 2
    varying = window * (values - np.average(values, weights=window))
    return frequencies, 2 * np.abs(np.exp(-2j * np.pi * np.outer(frequencies, elapsed)) @ varying) / window.sum()


def sharpness(image: NDArray[Any]) -> float:
    """The RMS step between neighbouring pixels, in percent of the mean level, after a slight blur against noise."""
    grey = ndimage.gaussian_filter(np.atleast_3d(image).mean(2, np.float64), 0.7)
    steps = sum(np.sum(np.diff(grey, axis=axis) ** 2) for axis in (0, 1)) / grey.size
    return float(100 * np.sqrt(steps) / (np.abs(grey).mean() + 1e-300))


@dataclass(frozen=True)
class Meter:
    """What the detector reads now.

    Attributes
    ----------
    level, peak, full_scale : float
        The mean reading, the highest, and the highest possible, in `unit`.
    bright, dark : float
        The two levels that give the contrast. `between` says what they are.
    times, values : ndarray
        The trace, against seconds if it is `timed`, and else against frames.
    line : ndarray, optional
        The pixels of a line sensor.
    """

    level: float
    peak: float
    full_scale: float
    bright: float
    dark: float
    between: tuple[str, str]
    times: NDArray[Any]
    values: NDArray[Any]
    unit: str = "counts"
    timed: bool = True
    line: NDArray[Any] | None = None

    @property
    def contrast(self) -> float:
        return (self.bright - self.dark) / (abs(self.bright) + abs(self.dark) + 1e-300)

    def shown(self) -> dict[str, Any]:
        """As plain data for the page."""
        times, values = self.times[-TRACE_LENGTH:], self.values[-TRACE_LENGTH:]
        frequencies, amplitudes = spectrum(times, values)
        curves = {"times": times - times[-1], "values": values, "frequencies": frequencies, "amplitudes": amplitudes}
        parts = {**vars(self), **curves, "contrast": self.contrast}
        return {name: np.asarray(part).tolist() for name, part in parts.items()}
