"""The tone curve comes back from frames under known light, and its error says when it does not."""

import numpy as np
import pytest

from codedlight.calibration.tone_curve import estimate
from codedlight.errors import CalibrationError, InputError

CURVES = {
    "srgb": lambda x: np.where(x < 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055),
    "video": lambda x: (16 + 239 * (1.4 * x / (x + 0.4)) ** 0.7) / 255,
    "linear": lambda x: 0.03 + 0.97 * x,
}
SHARES = np.linspace(0, 1, 9)
ROWS, COLUMNS = np.indices((48, 64))
SCENE = 0.5 + 0.45 * np.sin(ROWS / 7) * np.cos(COLUMNS / 9)


def seen(light, curve, full_scale=255):
    noisy = light + np.sqrt(1e-6 + 1e-4 * light) * np.random.default_rng(0).standard_normal(light.shape)
    return np.rint(full_scale * CURVES[curve](np.clip(noisy, 0, 1))).astype(np.uint16)


def worst_error(found, curve):
    light = np.linspace(0.03, 0.9, 50)
    top = len(found.table) - 1
    undone = np.interp(top * CURVES[curve](light), np.arange(top + 1), found.table)
    return np.abs(np.polyval(np.polyfit(undone, light, 1), undone) - light).max()


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("full_scale", [255, 4095])
@pytest.mark.parametrize(("amounts", "background"), [(SHARES, 0.02), (2.0 ** np.arange(-5, 2), 0)])
def test_the_curve_is_found_from_shares_or_from_exposures_that_clip(curve, full_scale, amounts, background):
    light = amounts[:, None, None] * SCENE + background * SCENE[::-1]
    found = estimate(seen(light, curve, full_scale), amounts, full_scale)
    assert worst_error(found, curve) < 0.004
    assert found.error < 0.005
    assert (found.table[0], found.table[-1]) == (0, full_scale)
    assert np.all(np.diff(found.table) >= 0)


def test_wrong_amounts_of_light_show_in_the_error():
    amounts = SHARES[[0, 2, 1, 3, 4, 6, 5, 7, 8]]
    assert estimate(seen(SHARES[:, None, None] * SCENE, "srgb"), amounts, 255).error > 0.05


def test_frames_that_say_nothing_are_refused():
    for level in (0, 100, 255):
        with pytest.raises(CalibrationError, match="do not change"):
            estimate(np.full((9, 8, 8, 3), level), SHARES, 255)
    with pytest.raises(InputError, match="at least three"):
        estimate(np.ones((2, 8, 8), int), [1, 2], 255)
