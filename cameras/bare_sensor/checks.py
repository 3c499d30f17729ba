"""The checks of a lensless camera: with its screen if the bench file has one, else with whatever is in view."""

from collections.abc import Iterator

import numpy as np

from codedlight.cameras import checks, judged
from codedlight.cameras.bare_sensor.rig import ScreenRig, unclipped_frame
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import Clock
from codedlight.findings import Finding
from codedlight.readings import Values

_FRAMES = 12
_LEAST_LIGHT = 0.05  # of full scale
_LEAST_CONTRAST = 3.0
_DIM = 0.2  # of the brightest patch


def check_sensor(sensor: AreaCamera, rig: ScreenRig | None, clock: Clock, lit_all_over: bool) -> Iterator[Finding]:
    """`lit_all_over` says that the light should fill the sensor, as it need not behind an aperture."""

    def frame() -> Values:
        return unclipped_frame(sensor) / sensor.full_scale

    if rig is not None:
        rig.measure_latency()
        yield judged("lag", f"the screen is given {rig.screen.latency_s:.2g} s")
        black = float(rig.frame_of(rig.uniform(0), 1).mean())
        rig.frame_of(rig.uniform(255), 1)
    lit = frame()
    started_s = clock.now()
    levels = np.array([frame().mean() for _ in range(_FRAMES)])
    white = float(levels.mean())
    yield judged("clipping", f"the brightest pixels are at {np.quantile(lit, 0.99):.0%} of full scale")
    chance = float(np.std(lit - frame()) / np.sqrt(lit.size))
    remedy = "Set `detector.exposure_s` to whole periods of the screen and of the mains."
    yield checks.frame_flicker(levels, chance, remedy)
    if lit_all_over:
        yield _lit_region(lit)
    if rig is None:
        yield judged("contrast", f"the mean is {white:.0%} of full scale", white < _LEAST_LIGHT, "Raise the exposure.")
    else:
        yield judged(
            "contrast",
            f"white reads {white:.1%} of full scale and black {black:.1%}",
            white < _LEAST_CONTRAST * black or white < _LEAST_LIGHT,
            "Darken the room, turn the screen up, or raise `detector.exposure_s`.",
        )
    if rig is not None and sensor.linear:
        stripes = rig.uniform(255) * (np.arange(rig.shape[1]) % 2 == 0)[:, None]
        halves = sum(float(rig.frame_of(each, 2).mean()) for each in (stripes, 255 - stripes))
        remedy = "Turn off the screen's dynamic contrast and the camera's gamma."
        yield checks.nonlinearity(halves - white - black, white - black, float(levels.std()), remedy)
        rig.frame_of(rig.uniform(255), 1)
    clock.sleep(started_s + checks.DRIFT_TEST_S - clock.now())
    later = float(np.mean([frame().mean() for _ in range(_FRAMES)]))
    yield checks.drift(white, later, float(levels.std() / np.sqrt(_FRAMES)), clock.now() - started_s)
    if rig is not None:
        rig.screen.stop()


def _lit_region(frame: Values) -> Finding:
    patches = [patch.mean() for band in np.array_split(frame, 4) for patch in np.array_split(band, 4, axis=1)]
    share = float(np.mean(patches > _DIM * np.max(patches)))
    remedy = "Face the screen squarely, and clear the view."
    return judged("lit-region", f"{share:.0%} of the sensor", share < 0.8, remedy)
