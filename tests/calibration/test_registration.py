import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data, transform

from codedlight.calibration.registration import Registration, register
from codedlight.drivers.simulated import load_scene

PHOTO = transform.resize_local_mean(data.astronaut(), (96, 144))
shifts = st.floats(-7, 7)


@settings(max_examples=12)
@given(st.booleans(), st.integers(0, 3), shifts, shifts, st.floats(-6, 6))
def test_flip_turn_shift_and_gain_are_recovered(flipped, turns, down, right, decades):
    """The reference has three times the pixels, and the image is cut from it before it is shrunk."""
    moved = ndimage.shift(PHOTO, (3 * down, 3 * right, 0), order=1, mode="reflect")
    gains, noise = 10**decades * np.array([1, 0.8, 0.5]), np.random.default_rng(0).normal(0, 0.02, (32, 48, 3))
    image = gains * (transform.resize_local_mean(moved, (32, 48)) + noise + 0.3)
    reference = np.rot90(PHOTO, -turns)[:, :: -1 if flipped else 1]
    found = register(image, reference)
    assert (found.flipped, found.turn_degrees) == (flipped, 90 * turns)
    assert found.shift == pytest.approx((down, right), abs=0.1)
    gain, offset = found.levels(image)
    assert gain == pytest.approx(gains, rel=0.04)
    assert offset == pytest.approx(0.3 * gains, rel=0.1)
    assert 28 < found.scores(image).psnr < 35  # the noise alone gives 34 dB


def test_noise_is_not_fitted_away():
    reference = 0.4 + 0.2 * PHOTO.mean(2)
    noisy = reference + np.random.default_rng(0).normal(0, 0.05, reference.shape)
    found = register(noisy, reference)
    assert found.levels(noisy)[0] == pytest.approx(1, abs=0.03)
    assert found.scores(noisy) == pytest.approx(Registration(reference, peak=1).scores(noisy), rel=0.03)


def test_a_symmetric_picture_is_left_alone_and_a_stranger_does_not_correlate():
    stripes = np.broadcast_to(np.cos(np.linspace(-9, 9, 32)) > 0, (32, 32)).astype(float)
    found = register(stripes, stripes)
    assert (found.flipped, found.turn_degrees, found.shift) == (False, 0, (0, 0))
    assert register(np.random.default_rng(0).random((32, 32, 3)), PHOTO.mean(2)).correlation < 0.3
    assert register(np.zeros((8, 8)), PHOTO).correlation == 0


def test_spoilt_images_match_their_own_scene_and_no_other(rng):
    scenes = [load_scene(name, (48, 48)) for name in ("astronaut", "camera", "coffee", "rocket")]
    for number, scene in enumerate(scenes):
        image = ndimage.gaussian_filter(np.roll(scene, 3, 1), 1.2) + rng.normal(0, 0.5 * scene.std(), scene.shape)
        assert [register(image, each).matches for each in scenes] == [other == number for other in range(4)]
    grating = np.tile(np.arange(64) // 4 % 2, (64, 1)).astype(float)
    assert register(ndimage.gaussian_filter(grating, 1) + rng.normal(0, 0.05, grating.shape), grating).matches
