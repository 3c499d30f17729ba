"""The figures that show how well a bench is aligned."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from codedlight.cameras import Meter
from codedlight.cameras.live import HISTORY_LENGTH

_LEAST_FOR_SPECTRUM = 8
_LOBE = 2  # bins: half the width of a line under the window
_REACH = 32  # bins on either side of a line, whose median is the noise there
_FALSE_LINES = 1e-4  # of the spectra of pure noise
_ROUNDING = 1e-9  # of the level
_EDGE = 8  # the outer eighth of a picture does not count towards its sharpness


def spectrum(times: NDArray[Any], values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return frequencies and amplitudes, up to half the usual rate. The times need not be evenly spaced."""
    step = np.median(np.diff(times)) if len(times) >= _LEAST_FOR_SPECTRUM else 0
    if step <= 0:
        return np.empty(0), np.empty(0)
    elapsed = times - times[0]
    frequencies = np.linspace(0, 0.5 / step, len(times) // 2 + 1)[1:]
    window = np.sin(np.pi * (elapsed + step / 2) / (elapsed[-1] + step)) ** 2
    varying = window * (values - np.average(values, weights=window))
    return frequencies, 2 * np.abs(np.exp(-2j * np.pi * np.outer(frequencies, elapsed)) @ varying) / window.sum()


def strongest_line(amplitudes: NDArray[Any], level: float) -> int | None:
    """Return the bin of the highest peak that noise does not explain, or None.

    Each peak is compared with the median of its neighbours, as an order-statistic CFAR detector does.
    No more are taken above it than below it, so that the falling spectrum of a drift has no line.
    """
    peaks = np.flatnonzero(amplitudes == ndimage.maximum_filter(amplitudes, 2 * _LOBE + 1))
    for peak in sorted(peaks.tolist(), key=lambda each: -amplitudes[each]):
        reach = min(peak, _REACH)
        neighbours = amplitudes[peak - reach : peak + reach + 1]
        noise = max(np.median(neighbours), _ROUNDING * abs(level) + 1e-100)
        independent = len(neighbours) // _LOBE
        ranks = independent - np.arange(independent // 2)
        chance = np.prod(ranks / (ranks + (amplitudes[peak] / noise) ** 2))
        if len(amplitudes) * chance < _FALSE_LINES:
            return int(peak)
    return None


def sharpness(image: NDArray[Any]) -> float:
    """The RMS step between neighbouring pixels, in percent of the mean level, after a slight blur against noise.

    Only the middle counts. Blur draws the darkness around the field into its edge, which would look like more detail.
    """
    middle = tuple(slice(side // _EDGE, side - side // _EDGE) for side in image.shape[:2])
    grey = ndimage.gaussian_filter(np.atleast_3d(image[middle]).mean(2, np.float64), 0.7)
    steps = sum(np.sum(np.diff(grey, axis=axis) ** 2) for axis in (0, 1)) / grey.size
    return float(100 * np.sqrt(steps) / (np.abs(grey).mean() + 1e-300))


def meter_for_page(meter: Meter) -> dict[str, Any]:
    """Return the meter as plain data, with its contrast and the spectrum of its latest levels."""
    times = meter.times[-HISTORY_LENGTH:]
    values = meter.values[-HISTORY_LENGTH:]
    frequencies, amplitudes = spectrum(times, values)
    curves = {"times": times - times[-1], "values": values, "frequencies": frequencies, "amplitudes": amplitudes}
    line = strongest_line(amplitudes, meter.level) if meter.steady else None
    verdicts = {
        "contrast": meter.contrast,
        "clipping": meter.clipping,
        "flicker": None if line is None else frequencies[line],
    }
    return {name: np.asarray(part).tolist() for name, part in (vars(meter) | curves | verdicts).items()}
