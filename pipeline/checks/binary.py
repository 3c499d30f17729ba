"""The checks of a binary sensor or of its recording, with whatever is in view."""

from collections.abc import Iterator

import numpy as np

from codedlight.drivers.binary_sensor import block_frames, count_ones
from codedlight.pipeline.binary.camera import Camera
from codedlight.pipeline.checks import findings
from codedlight.pipeline.checks.findings import Finding, judged

_FRAMES = 16
_FULLEST, _FAINTEST = 0.95, 1e-4  # shares of the jots that fire


def findings_of(camera: Camera) -> Iterator[Finding]:
    sensor, side = camera.sensor, camera.layout.oversampling
    camera.hands.place("sample")
    count = min(_FRAMES, sensor.available or _FRAMES, block_frames(sensor.shape))
    frames = sensor.grab(count)
    jots, rates = np.prod(sensor.shape), count_ones(frames, sensor.shape[1]) / count
    shares = np.bitwise_count(frames).sum((1, 2)) / jots
    frozen = 0.01 < rates.mean() < 0.9 and any(map(np.array_equal, frames[1:], frames[:-1]))
    yield judged(
        "frames",
        f"{count} arrived{', and some repeat the one before' * bool(frozen)}",
        frozen,
        "The sensor or its software is repeating frames; lower the frame rate.",
    )
    fired = f"{shares.mean():.2%} of the jots fire in a frame"
    yield judged("contrast", fired, shares.mean() < _FAINTEST, "Uncap the lens, add light or expose for longer.")

    height, width = camera.layout.shape
    pixels = rates[: height * side, : width * side].reshape(height, side, width, side).mean((1, 3))
    full = float(np.mean(pixels > max(_FULLEST, 1 - 0.5 / (count * side**2))))
    remedy = "Dim the light, shorten the exposure or raise `sensor.thresholds.high`."
    yield judged("clipping", f"in {full:.1%} of the pixels every jot always fires", full > 0.05, remedy)
    if count >= 8 and shares.mean() >= _FAINTEST:
        chance = float(np.sqrt(np.mean(rates * (1 - rates)) * count / (count - 1) / jots))
        yield findings.unsteady(shares, chance, "Use a DC lamp and hold the scene still, or sum whole mains periods.")
        early, late = (float(half.mean()) for half in np.array_split(shares, 2))
        yield findings.drift(early, late, max(chance, float(np.diff(shares).std())) / np.sqrt(count / 2), None)
