"""Adaptive patterns: their algebra, what they gain, and whole captures."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import codedlight as cl
from codedlight.patterns import AdaptivePatterns, hadamard_patterns
from codedlight.reconstruction.operators import operator_of

pytestmark = pytest.mark.usefixtures("cli")


def chosen_for(scene, ratio, noise=1e-3):
    patterns = AdaptivePatterns.make(scene.shape, ratio)
    while patterns.chosen[0] < len(patterns):
        patterns = patterns.adapted(operator_of(patterns, scene.shape).forward(scene)[:, None], noise)
    return patterns


def linear_error(patterns, scene):
    operator = operator_of(patterns, scene.shape)
    return np.std(cl.reconstruct(operator.forward(scene), operator, "linear", noise=0).image - scene)


def settings(size="16x24", colour="grey", **patterns):
    patterns = {"order": "adaptive", "ratio": 0.5} | patterns
    return {"region": {"size": size, "pitch": 8}, "colour": colour, "patterns": patterns}


@pytest.mark.parametrize(
    ("shape", "ratio"), [((32, 32), 0.25), ((37, 21), 0.4), ((64, 1), 0.5), ((5, 3), 1), ((1, 1), 1)]
)
@pytest.mark.parametrize("step", [1, 5])
def test_the_operator_is_what_the_mirrors_show(rng, shape, ratio, step):
    scene = rng.random(shape) * (np.arange(shape[0])[:, None] < 9)
    patterns = chosen_for(scene, ratio)
    if step > 1:  # as if readings had been rejected
        patterns = patterns.take(np.flatnonzero(np.arange(len(patterns)) % step != 3))
    operator = operator_of(patterns, shape)
    readings = patterns.matrix() @ scene.ravel()
    assert_allclose(operator.forward(scene), readings, atol=1e-9)
    assert_allclose(operator.adjoint(readings).ravel(), readings @ patterns.matrix(), atol=1e-8)
    system = operator.system(torch.device("cpu"))
    coefficients = system.rotate(torch.tensor(readings).float()[None, None]) / system.norm
    assert_allclose(system.apply(torch.tensor(scene).float()[None, None]), coefficients, atol=1e-5)
    assert_allclose(system.apply(system.solve(coefficients, torch.zeros(1, 1, 1))), coefficients, atol=2e-3)


def test_patterns_go_where_the_detail_is(rng):
    scene = np.zeros((64, 64))
    scene[8:32, 24:48] = rng.random((24, 24))
    assert linear_error(chosen_for(scene, 0.25), scene) < 0.6 * linear_error(hadamard_patterns((64, 64), 0.25), scene)


def test_a_grating_that_hides_from_the_coarse_functions_is_found():
    scene = np.tile(0.1 + 0.8 * (np.arange(64) // 2 % 2), (64, 1))
    assert linear_error(chosen_for(scene, 0.25, noise=1.0), scene) < 1e-3


def test_under_heavy_noise_fewer_coefficients_are_read_more_often(rng):
    scene = np.cumsum(np.cumsum(rng.normal(size=(64, 64)), 0), 1) / 300 + 1
    quiet, noisy = (len(np.unique(chosen_for(scene, 0.25, noise).reads)) for noise in (0.01, 10))
    assert noisy < 0.7 * quiet


@pytest.mark.parametrize(("colour", "pairs"), [("grey", False), ("leds", True), ("filters", True)])
def test_a_capture_resumes_to_the_same_patterns(colour, pairs):
    def stop(done, total):
        if done == total - 2:
            raise KeyboardInterrupt

    with cl.Bench.open("sim-spc", settings("11x24", colour, pairs=pairs)) as bench:
        calibration = bench.calibrate() if colour == "grey" else None
        with pytest.raises(KeyboardInterrupt):
            bench.capture("run.h5", calibration, progress=stop)
        before = cl.Run.open("run.h5").header.patterns
        unfinished = cl.reconstruct("run.h5", solver="linear")
        run = bench.capture("run.h5", resume=True)
    after = run.header.patterns
    assert len(after.reads) == (3 if colour == "filters" else 1)
    settled = before.chosen.min() - len(before.tiles)
    assert_array_equal(after.reads[:, :settled], before.reads[:, :settled])
    assert (after.reads != AdaptivePatterns.make((11, 24), 0.5).reads).any()
    assert [finding.code for finding in unfinished.findings] == ["unfinished", "interrupted"]
    result = cl.reconstruct(run, solver="linear")
    assert not result.findings
    scene = run.header.scene
    for image in (result.image, unfinished.image, cl.reconstruct(run, solver="linear", ratio=0.4).image):
        assert np.corrcoef(image.ravel(), scene.ravel())[0, 1] > 0.93


def test_the_same_readings_give_the_same_choice():
    with cl.Bench.open("sim-spc", settings()) as bench:
        forecast = bench.dry_run()
        started_s = bench.camera.clock.now()
        run = bench.capture("run.h5")
        assert forecast.duration_s == pytest.approx(bench.camera.clock.now() - started_s, rel=0.15)
    problem = cl.pose(run)
    again = AdaptivePatterns.make((16, 24), 0.5)
    while again.chosen[0] < len(again):
        again = again.adapted(problem.readings[:, None], float(problem.noise[0]))
    assert len(np.intersect1d(again.reads, run.header.patterns.reads)) > 0.9 * len(np.unique(again.reads))
