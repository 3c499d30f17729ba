"""Channels that share their patterns are solved through their common spectra."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data, transform

import codedlight as cl
from codedlight.reconstruction.film import solve as film
from codedlight.reconstruction.spectra import basis

SIDE = 32


def cube(bands):
    colours = transform.resize(data.coffee(), (SIDE, SIDE), anti_aliasing=True)
    mixing = np.exp(-(((np.linspace(0, 1, bands)[:, None] - [0.9, 0.5, 0.1]) / 0.3) ** 2))
    return colours @ (mixing / mixing.sum(1, keepdims=True)).T


def solved(scene, rng, ratio=1.0, noise=0.05, order="zigzag", **options):
    operator = cl.operators.Hadamard(scene.shape, ratio, order)
    readings = operator.forward(scene) + rng.normal(0, 1, operator.reading_shape) * noise * SIDE
    return cl.reconstruct(readings, operator, **{"noise": noise * SIDE, **options}).image


def psnr(image, scene):
    return -10 * np.log10(np.mean((image - scene) ** 2))


@pytest.mark.parametrize(("ratio", "gain"), [(1, 3), (0.25, 0.5)])
def test_bands_together_beat_each_alone(rng, ratio, gain):
    scene = cube(16)
    together, alone = (psnr(solved(scene, rng, ratio, solver="tv", together=each), scene) for each in (True, False))
    assert together > alone + gain


@pytest.mark.parametrize(("ratio", "order"), [(1, "zigzag"), (0.4, "zigzag")])
def test_a_line_that_two_pixels_emit_survives(rng, ratio, order):
    scene = cube(200)
    line = np.zeros_like(scene)
    line[20, 8:10, 90:92] = 0.7
    found = solved(scene + line, rng, ratio, order=order) - scene
    assert found[19:22, 7:11, 90:92].sum() > 0.6 * line.sum()
    assert abs(found[19:22, 7:11, 100:102].sum()) < 0.15 * line.sum()


def test_noise_of_each_band_is_weighed_and_unlit_bands_stay_dark(rng):
    scene = cube(24) * (np.arange(24) > 3)
    noise = np.geomspace(0.005, 0.3, 24) * (np.arange(24) > 3)
    image = solved(scene, rng, noise=noise, solver="tv")
    assert abs(image[..., :4]).max() < 1e-3
    alone = solved(scene[..., -1], rng, noise=0.3, solver="tv")
    assert psnr(image[..., -1], scene[..., -1]) > psnr(alone, scene[..., -1]) + 5


@pytest.mark.parametrize("ratio", [1, 0.3])
def test_without_known_noise_every_reading_is_fitted(rng, ratio):
    scene = cube(12) + rng.normal(0, 0.02, (SIDE, SIDE, 12))
    operator = cl.operators.Hadamard(scene.shape, ratio, "zigzag")
    image = cl.reconstruct(operator.forward(scene), operator, "tv").image
    np.testing.assert_allclose(operator.forward(image), operator.forward(scene), atol=0.02)


@pytest.mark.parametrize("background", [0, 2])
def test_unrelated_channels_are_solved_one_by_one(rng, background):
    scene = gaussian_filter(rng.normal(size=(SIDE, SIDE, 5)), (1.5, 1.5, 0)) + background
    images = [solved(scene, np.random.default_rng(0), 0.3, 0.01, solver="tv", together=each) for each in (True, False)]
    np.testing.assert_array_equal(*images)


def test_unrelated_and_unlit_bands_with_patterns_of_their_own_are_solved_one_by_one():
    pictures = [transform.resize(each, (16, 16), anti_aliasing=True) for each in (data.camera(), data.camera().T)]
    scene = np.dstack([*pictures, np.zeros((16, 16, 2))])
    operator = cl.operators.Hadamard(scene.shape, 0.4)
    together, alone = (cl.reconstruct(operator(scene), operator, together=each).image for each in (True, False))
    assert psnr(together, scene) > psnr(alone, scene) - 0.3
    assert abs(together[..., 2:]).max() < 1e-9


def test_a_very_dim_band_keeps_its_own_picture():
    scene = cube(6)
    scene[..., 2] = 1e-5 * scene[::-1, :, 2]
    noise = 0.003 * scene.max((0, 1))
    ours, plain = (solved(scene, np.random.default_rng(0), 0.3, noise, solver=each) for each in ("tv", "linear"))
    assert psnr(ours[..., 2], scene[..., 2]) > psnr(plain[..., 2], scene[..., 2]) + 2


def test_more_spectra_than_a_basis_takes_are_not_lost(rng, monkeypatch):
    monkeypatch.setattr(basis, "MOST_COMPONENTS", 1)
    scene = cube(12) + 0.02 * rng.normal(size=(SIDE, SIDE, 12))
    assert psnr(solved(scene, rng, noise=0.002, solver="tv"), scene) > 53


def test_light_is_not_negative_and_a_difference_may_be(rng):
    scene = cube(8) * (np.arange(SIDE) > 15)[:, None]
    operator = cl.operators.Hadamard(scene.shape, 0.5, "zigzag")
    operator.sees_light = True
    noise = rng.normal(0, 0.5, operator.reading_shape)
    assert cl.reconstruct(operator.forward(scene) + noise, operator, "tv", noise=0.5).image.min() == 0
    assert cl.reconstruct(operator.forward(scene - 0.3) + noise, operator, "tv", noise=0.5).image.min() < -0.2


def test_bands_with_patterns_of_their_own_share_their_readings(rng, monkeypatch):
    monkeypatch.setattr(film, "_LONGEST", 8)
    scene = cube(11)
    together, alone = (
        psnr(solved(scene, rng, 0.15, 0.01, "scrambled", together=each), scene) for each in (True, False)
    )
    assert together > alone + 1
