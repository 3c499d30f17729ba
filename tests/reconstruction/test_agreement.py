"""Whatever its prior prefers, an image fits its readings to within their noise."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter, median_filter

import codedlight as cl
from benchmarks import trust
from benchmarks.specimens import specimen
from codedlight.reconstruction.agreement import NoiseFloor

ops = cl.operators
SIDE = 48
ROWS, COLUMNS = np.indices((SIDE, SIDE))
PRIORS = {
    "auto": {},
    "tv": {},
    "pixelcnn": {"steps": 10},
    "plug-and-play": {"denoiser": lambda image: median_filter(image, 3), "steps": 10},
}


def spot(height, row, column):
    return height * np.exp(-((ROWS - row) ** 2 + (COLUMNS - column) ** 2) / 4.5)


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize("index", range(30))  # the same cases under any version of Hypothesis; the benchmark has 1,000
def test_the_default_is_not_behind_the_plain_inverse(index):
    case = trust.draw_case(seed=1, index=index, shapes=[(32, 32), (24, 40)])
    assert case.score("auto") > case.score("linear") - trust.BEHIND_LINEAR_DB


@pytest.mark.parametrize("solver", PRIORS)
def test_a_patch_of_fine_grain_in_a_smooth_field_survives(solver):
    rng, patch = np.random.default_rng(0), np.s_[8:20, 26:38]
    scene = 0.3 + 0.3 * ROWS / SIDE
    scene[patch] += rng.choice((-0.1, 0.1), (12, 12))
    op = ops.Hadamard(scene.shape, 1, "zigzag")
    readings = op.forward(scene) + rng.normal(0, 0.01 * SIDE, op.reading_shape)
    error = cl.reconstruct(readings, op, solver, noise=0.01 * SIDE, **PRIORS[solver]).image - scene
    assert rms(error[patch]) < 0.015
    assert rms(error[26:]) < 0.009  # the smooth part still has less than the noise


@pytest.mark.parametrize("solver", PRIORS)
@pytest.mark.parametrize("camera", ["scrambled", "fourier", "line", "mask", "separable"])
def test_the_image_of_beads_fits_its_readings(solver, camera):
    rng = np.random.default_rng(0)
    scene, op = 1.0 * (rng.random((32, 32)) < 0.2), trust.CAMERAS[camera](rng, (32, 32), 0.6)
    noise = 0.02 * op.forward(scene).std()
    readings = op.forward(scene) + rng.normal(0, noise, op.reading_shape)
    image = cl.reconstruct(readings, op, solver, noise=noise, **PRIORS[solver]).image
    assert rms(op.forward(image) - readings) < 1.3 * noise


@pytest.mark.parametrize("solver", ["auto", "tv"])
def test_grain_is_signal_where_the_noise_is_unknown(solver):
    scene = specimen(np.random.default_rng(0), "texture", (32, 32))
    op = ops.Hadamard(scene.shape, 1)
    assert np.abs(cl.reconstruct(op.forward(scene), op, solver).image - scene).max() < 1e-4


@pytest.mark.parametrize("solver", ["auto", "tv"])
def test_a_spot_at_a_hundredth_of_the_peak_keeps_its_flux(solver):
    scene, box = spot(1, 10, 30) + spot(0.01, 34, 14), np.s_[31:38, 11:18]
    op = ops.Hadamard(scene.shape, 1, "cake-cutting")
    readings = op.forward(scene) + np.random.default_rng(1).normal(0, 0.12, (8, *op.reading_shape))
    flux = cl.reconstruct(readings, op, solver, noise=0.12).image.mean(0)[box].sum()
    assert flux == pytest.approx(scene[box].sum(), rel=0.2)


@pytest.mark.parametrize(("solver", "frames"), [("auto", 100), ("auto", 400), ("mlnet", 400), ("fista", 400)])
def test_beads_on_a_binary_sensor_keep_their_height(solver, frames):
    rng = np.random.default_rng(1)
    beads = rng.random((SIDE, SIDE)) < 0.03
    sensor = ops.Jots(beads.shape)
    image = cl.reconstruct(sensor.forward(0.04 + 0.7 * beads, frames), sensor, solver).image
    assert image[beads].mean() == pytest.approx(0.74, rel=0.15)


def test_noise_is_not_taken_for_signal_and_a_spot_is():
    torch.manual_seed(0)
    chance, noise = NoiseFloor(torch.randn(1, 1, SIDE, SIDE)), torch.randn(20, 1, SIDE, SIDE)
    faint = torch.tensor(spot(3, 20, 20), dtype=torch.float32)
    assert chance.signal_in(noise).square().mean() < 0.02
    assert chance.signal_in(noise + faint)[..., 15:26, 15:26].sum() / 20 > 0.75 * faint.sum()


@pytest.mark.parametrize("feature", ["column", "fringe", "checker"])
def test_faint_features_that_spread_over_the_field_are_kept(feature):
    added = {
        "column": 0.03 * (COLUMNS == 20),
        "fringe": 0.012 * np.cos(1.7 * ROWS + 0.9 * COLUMNS),
        "checker": 0.01 * (-1.0) ** (ROWS + COLUMNS),
    }[feature]
    scene, op = 0.3 + spot(0.5, 20, 30), ops.Hadamard((SIDE, SIDE), 1, "zigzag")
    readings = op.forward(scene + added) + np.random.default_rng(0).normal(0, 1, op.reading_shape)
    image = cl.reconstruct(readings, op, noise=1).image
    assert np.vdot(image - scene, added) / np.vdot(added, added) > 0.7


@pytest.mark.parametrize("noise", [0, 0.1])
def test_nothing_is_drawn_beyond_the_band_of_a_smooth_scene(noise):
    rng = np.random.default_rng(0)
    scene, op = gaussian_filter(rng.random((SIDE, SIDE)), 3, mode="wrap") * 10, ops.Fourier((SIDE, SIDE), 0.3)
    readings = op.forward(scene) + rng.normal(0, noise, op.reading_shape)
    auto, linear = (rms(cl.reconstruct(readings, op, each, noise=noise).image - scene) for each in ("auto", "linear"))
    assert auto < 1.035 * linear + 1e-5
