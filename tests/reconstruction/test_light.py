"""The sign of an image, the weight of a penalty, and a point-spread function that is a little wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter
from scipy.optimize import nnls

import codedlight as cl
from benchmarks.specimens import specimen
from codedlight.errors import InputError

ops = cl.operators
CELLS = specimen(np.random.default_rng(1), "cells", (32, 32))
ON_BLACK = np.pad(specimen(np.random.default_rng(0), "texture", (12, 12)), 10)


def rms(values):
    return np.sqrt(np.mean(values**2))


def noisy(op, scene, noise):
    return op.forward(scene) + np.random.default_rng(0).normal(0, noise, op.reading_shape)


def imported(tmp_path, scene, ratio, noise):
    """A run of Hadamard pairs, with a constant that keeps every reading positive."""
    signed = ops.Hadamard(scene.shape, ratio, "zigzag").forward(scene)
    pairs = 1000 + np.c_[signed, -signed] / 2 + np.random.default_rng(0).normal(0, noise, (len(signed), 2))
    np.save(tmp_path / "y.npy", pairs)
    options = {"patterns": "walsh", "order": "zigzag", "size": 32, "pairs": True}
    return cl.import_file(tmp_path / "y.npy", tmp_path / "run.h5", **options)


@pytest.mark.parametrize("solver", ["linear", "tv", "auto", "pixelcnn"])
def test_knowing_that_the_scene_is_light_helps(solver):
    op = ops.Hadamard(ON_BLACK.shape, 0.3)
    readings = noisy(op, ON_BLACK, 0.3)
    light, signed = (cl.reconstruct(readings, op, solver, noise=0.3, nonnegative=sign).image for sign in (True, False))
    assert light.min() == 0 > signed.min()
    assert rms(light - ON_BLACK) < rms(signed - ON_BLACK)


def test_a_run_of_light_has_no_negative_pixels_except_from_the_plain_inverse(tmp_path):
    run = imported(tmp_path, ON_BLACK, 1, 0.5)
    assert cl.reconstruct(run).image.min() == cl.reconstruct(run, solver="tv").image.min() == 0
    assert cl.reconstruct(run, solver="linear").image.min() < 0
    assert cl.reconstruct(run, nonnegative=False).image.min() < 0


@pytest.mark.parametrize("ratio", [0.4, 1])
def test_a_run_whose_readings_insist_on_negative_values_keeps_them(tmp_path, ratio):
    scene = np.zeros((32, 32))
    scene[4:16, 4:20], scene[20:26, 20:28] = 1, -0.3
    image = cl.reconstruct(imported(tmp_path, scene, ratio, 0.1)).image
    assert image[21:25, 21:27].mean() == pytest.approx(-0.3, abs=0.03)


def test_the_weight_of_linear_is_tikhonovs():
    phi = np.random.default_rng(0).normal(size=(40, 64))
    phi /= np.linalg.norm(phi, 2)
    readings, op = phi @ ON_BLACK[::4, ::4].ravel(), ops.Matrix(phi, (8, 8))
    level = np.linalg.lstsq(phi.sum(1, keepdims=True), readings)[0]
    stack = np.vstack([phi, 0.1 * np.eye(64)]), np.r_[readings, np.full(64, 0.1 * level)]
    for nonnegative, expected in ((False, np.linalg.lstsq(*stack)[0]), (True, nnls(*stack)[0])):
        image = cl.reconstruct(readings, op, "linear", weight=0.01, nonnegative=nonnegative).image
        assert_allclose(image.ravel(), expected, atol=2e-3)


def test_a_larger_weight_makes_tv_smoother_in_any_unit():
    op = ops.Hadamard(CELLS.shape, 1)
    readings = noisy(op, CELLS, 1)
    images = [cl.reconstruct(readings, op, "tv", weight=weight).image for weight in (0, 0.1, 1)]
    variations = [np.abs(np.diff(image)).sum() for image in images]
    assert variations == sorted(variations, reverse=True)
    assert_allclose(images[0], op.adjoint(readings) / CELLS.size, atol=1e-4)
    assert_allclose(cl.reconstruct(1e5 * readings, op, "tv", weight=0.1).image / 1e5, images[1], atol=1e-4)


def test_the_command_takes_the_sign_and_the_weight(cli, tmp_path):
    run = imported(tmp_path, ON_BLACK, 1, 0.5)
    cli("reconstruct", run.path, "-o", "a.npy", "--solver", "linear", "--nonnegative", "--weight", 0.2)
    cli("reconstruct", run.path, "-o", "b.npy", "--signed")
    assert_allclose(np.load("a.npy"), cl.reconstruct(run, solver="linear", nonnegative=True, weight=0.2).image, 1e-5)
    assert np.load("a.npy").min() == 0 > np.load("b.npy").min()
    assert "no option 'weight'" in cli.fails("reconstruct", run.path, "--weight", 1)


@pytest.mark.parametrize("options", [{"weight": -1}, {"weight": np.nan}, {"weight": "1"}, {"nonnegative": "no"}])
def test_a_bad_weight_or_sign_is_named(options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}` is"):
        cl.reconstruct(np.ones(16), ops.Hadamard((4, 4)), "tv", **options)


def lensless(scene):
    """The frame of a camera whose light is hazier, and less even, than its recorded point-spread function."""
    rng = np.random.default_rng(0)
    psf = np.pad(1.0 * (rng.random((36, 36)) < 0.07), 14)
    true = ops.Convolution(psf * rng.normal(1, 0.15, psf.shape) + gaussian_filter(psf, 3))
    return noisy(true, scene, 0.02), psf


def test_black_stays_black_under_a_wrong_point_spread_function():
    frame, psf = lensless(np.pad(ON_BLACK, 16))
    inside = np.pad(np.ones((20, 20), bool), 22)
    shares = {}
    for solver in ("auto", "linear"):
        image = cl.reconstruct(frame, ops.Convolution(psf), solver).image
        shares[solver] = rms(image[~inside]) / rms(image[26:38, 26:38])
    assert shares["auto"] < min(0.04, shares["linear"] / 2)


def test_the_difference_of_two_lensless_frames_keeps_its_sign():
    scene = np.pad(ON_BLACK, ((4, 28), (16, 16))) - np.pad(ON_BLACK, ((28, 4), (16, 16)))
    op = ops.Convolution(lensless(scene)[1])
    assert rms(cl.reconstruct(noisy(op, scene, 0.02), op).image - scene) < 0.2 * rms(scene)


def test_an_impossible_model_error_is_refused():
    with pytest.raises(InputError, match="`error` is 5"):
        ops.Convolution(np.ones((8, 8)), error=5)


@pytest.mark.parametrize("solver", ["linear", "auto"])
@pytest.mark.parametrize("offset", [0, -0.5])
def test_an_exact_function_on_a_large_sensor_is_inverted_to_the_noise(solver, offset):
    scene = specimen(np.random.default_rng(0), "texture", (24, 24)) + offset
    op = ops.Convolution(np.pad(1.0 * (np.random.default_rng(0).random((24, 24)) < 0.1), 12), scene.shape)
    assert rms(cl.reconstruct(noisy(op, scene, 0.003), op, solver, noise=0.003).image - scene) < 0.002
