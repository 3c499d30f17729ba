"""The checks of a binary sensor or of its recording, with whatever is in view."""

from collections.abc import Iterator

import numpy as np

from codedlight.cameras import checks, judged
from codedlight.cameras.binary.layout import SensorLayout
from codedlight.drivers.binary_sensor import BinarySensor, block_frames, count_ones
from codedlight.findings import Finding
from codedlight.readings import Values

CHECKED_FRAMES = 16
_FULLEST = 0.95  # of the jots, that fire
_FAINTEST = 1e-4


def check_sensor(sensor: BinarySensor, layout: SensorLayout) -> Iterator[Finding]:
    count = min(CHECKED_FRAMES, sensor.available or CHECKED_FRAMES, block_frames(sensor.shape))
    frames = sensor.grab(count)
    rates = count_ones(frames, sensor.shape[1]) / count
    shares = np.bitwise_count(frames).sum((1, 2)) / rates.size
    frozen = 0.01 < rates.mean() < 0.9 and any(map(np.array_equal, frames[1:], frames[:-1]))
    measured = f"{count} arrived, and some repeat the one before" if frozen else f"{count} arrived"
    yield judged("frames", measured, frozen, "The sensor or its software is repeating frames; lower the frame rate.")

    measured = f"{shares.mean():.2%} of the jots fire in a frame"
    yield judged("contrast", measured, shares.mean() < _FAINTEST, "Uncap the lens, add light or expose for longer.")

    yield clipping(rates, count, layout)

    if count >= 8 and shares.mean() >= _FAINTEST:
        chance = float(np.sqrt(np.mean(rates * (1 - rates)) * count / (count - 1) / rates.size))
        yield checks.frame_flicker(
            shares, chance, "Use a DC lamp and hold the scene still, or sum whole mains periods."
        )
        early, late = (float(half.mean()) for half in np.array_split(shares, 2))
        yield checks.drift(early, late, max(chance, float(np.diff(shares).std())) / np.sqrt(count / 2), None)


def clipping(rates: Values, frames: int, layout: SensorLayout) -> Finding:
    """Judge the share of so many `frames` in which each jot fired."""
    full = np.mean(layout.pixel_means(rates) > max(_FULLEST, 1 - 0.5 / (frames * layout.oversampling**2)))
    remedy = "Dim the light, shorten the exposure or raise `sensor.thresholds.high`."
    return judged("clipping", f"in {full:.1%} of the pixels every jot always fires", full > 0.05, remedy)
