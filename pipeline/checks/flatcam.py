"""The checks of a FlatCam: with its screen if the bench file has one, else with whatever is in view."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from codedlight.errors import CaptureError
from codedlight.pipeline.checks import findings
from codedlight.pipeline.checks.findings import Finding, judged
from codedlight.pipeline.flatcam.camera import Camera
from codedlight.pipeline.flatcam.stage import Stage, unclipped_frame

_FRAMES, _WATCH_S = 12, 20.0
_LEAST_LIGHT, _LEAST_CONTRAST, _DIM = 0.05, 3.0, 0.2


def findings_of(camera: Camera) -> Iterator[Finding]:
    sensor, clock, stage = camera.devices["detector"], camera.clock, None
    try:
        if "modulator" in camera.devices:
            stage = Stage(camera.devices["modulator"], sensor, camera.config.region, clock)
            if camera.virtual:
                camera.hands.place("white")
            stage.measure_latency()
            yield Finding("lag", f"the screen is given {stage.screen.latency_s:.2g} s")
            black = float(stage.frame_of(stage.uniform(0), 1).mean())
            stage.frame_of(stage.uniform(255), 1)
        frame = unclipped_frame(sensor) / sensor.full_scale
    except CaptureError as error:
        yield Finding.from_error("clipping" if " clip " in str(error) else "contrast", error)
        return

    def means() -> findings.Values:
        return np.array([unclipped_frame(sensor).mean() for _ in range(_FRAMES)]) / sensor.full_scale

    started_s, first = clock.now(), means()
    white, white_error = float(first.mean()), float(first.std() / np.sqrt(_FRAMES))
    yield Finding("clipping", f"the brightest pixels are at {np.quantile(frame, 0.99):.0%} of full scale")
    chance = float(np.std(frame - unclipped_frame(sensor) / sensor.full_scale) / np.sqrt(frame.size))
    yield findings.unsteady(first, chance, "Set `detector.exposure_s` to whole periods of the screen and of the mains.")
    yield _lit_region(frame)
    if stage is None:
        yield judged("contrast", f"the mean is {white:.0%} of full scale", white < _LEAST_LIGHT, "Raise the exposure.")
    else:
        yield judged(
            "contrast",
            f"white reads {white:.1%} of full scale and black {black:.1%}",
            white < _LEAST_CONTRAST * black or white < _LEAST_LIGHT,
            "Darken the room, turn the screen up, or raise `detector.exposure_s`.",
        )
        left = stage.uniform(255) * (np.arange(stage.shape[1]) % 2 == 0)[:, None]
        halves = sum(float(stage.frame_of(each, 2).mean()) for each in (left, 255 - left))
        remedy = "Turn off the screen's dynamic contrast and the camera's gamma."
        yield findings.nonlinearity(halves - white - black, white - black, float(first.std()), remedy)
        stage.frame_of(stage.uniform(255), 1)
    clock.sleep(started_s + _WATCH_S - clock.now())
    yield findings.drift(white, float(means().mean()), white_error, clock.now() - started_s)
    if stage is not None:
        stage.screen.stop()


def _lit_region(frame: Any) -> Finding:
    patches = [patch.mean() for band in np.array_split(frame, 4) for patch in np.array_split(band, 4, axis=1)]
    share = float(np.mean(patches > _DIM * np.max(patches)))
    return judged(
        "lit region", f"{share:.0%} of the sensor", share < 0.8, "Face the screen squarely, and clear the view."
    )
