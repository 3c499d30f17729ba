"""The virtual scene stays on its mirrors, and can be swapped."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import codedlight as cl
from codedlight.errors import InputError

FIELD = {"size": 16, "pitch": 4, "top": 400, "left": 800}
LEFT = np.tile([0.8, 0.1], (8, 1)).repeat(4, 1)
SMALL = {
    "sim-spc": {"region": FIELD},
    "sim-lisens": {"region": FIELD, "detector": {"driver": "pylon-line", "simulated": True}},
    "sim-spectral": {"region": FIELD},
    "sim-flatcam": {"region": {"size": 8}},
    "sim-lensless": {"simulation": {"flaws": {"sensor": [64, 64]}}},
    "sim-binary": {"detector": {"rows": 40, "columns": 40}},
}


def opened(preset, region):
    return cl.Bench.open(preset, SMALL[preset] | {"region": region, "simulation": {"field": FIELD}})


def light(bench, frame):
    bench.modulator.show(frame, bench.camera.rig.placement)
    bench.camera.clock.sleep(0.01)
    return bench.detector.read(64)


@pytest.mark.parametrize("preset", ["sim-spc", "sim-lisens"])
def test_the_same_mirrors_give_the_same_light_in_any_region(preset):
    corner = np.zeros((16, 16), bool)
    corner[8:, :8] = True
    with opened(preset, FIELD) as whole, opened(preset, FIELD | {"pitch": 2, "top": 432}) as part:
        zoomed = part.virtual.ground_truth().reshape(8, 2, 8, 2)
        assert_allclose(zoomed.mean((1, 3)), whole.virtual.ground_truth()[8:, :8])
        assert zoomed.std((1, 3)).mean() > 0.01  # it shows new detail
        binned = part.virtual.true_response().reshape(8, 2, 8, 2).sum((1, 3))
        assert_allclose(binned, whole.virtual.true_response()[8:, :8])
        part.virtual.swap(whole.virtual.ground_truth())  # without that detail, which a line sensor would see
        expected = light(whole, corner)
        assert_allclose(light(part, np.ones_like(corner)), expected, atol=0.02 * np.max(expected))
        assert np.max(np.abs(light(whole, corner[:, ::-1]) - expected)) > 0.1 * np.max(expected)


def test_beyond_the_field_there_is_only_stray_light():
    with opened("sim-spc", FIELD | {"left": 832}) as bench:
        response = bench.virtual.true_response()
    assert 0 < response[:, 8:].max() < 0.01 * response[:, :8].min()


def reading(bench):
    if hasattr(bench.detector, "accumulate"):
        return bench.detector.accumulate(64)
    if hasattr(bench.detector, "grab"):
        return bench.detector.grab()
    return light(bench, np.ones((16, 16), bool))


@pytest.mark.parametrize("preset", SMALL)
def test_a_swapped_sample_is_as_if_it_had_been_there(virtual_lab, preset):
    virtual_lab.simulate(LEFT)
    expected = np.asarray(reading(cl.Bench.open(preset, SMALL[preset])), float)
    truth = virtual_lab.ground_truth
    virtual_lab.simulate("bars")
    bench = cl.Bench.open(preset, SMALL[preset])
    before = reading(bench)
    virtual_lab.swap(LEFT)
    assert_allclose(virtual_lab.ground_truth, truth, atol=1e-5)
    assert np.abs(reading(bench) - expected).mean() < 0.3 * np.abs(before - expected).mean()
    bench.virtual.swap("points")
    bench.virtual.swap(LEFT)
    assert_allclose(virtual_lab.ground_truth, truth, atol=1e-5)
    with pytest.raises(InputError, match="0 to 1"):
        bench.virtual.swap(255 * LEFT)
