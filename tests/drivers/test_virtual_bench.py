import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated import SCENES, Flaws, VirtualBench, load_scene
from codedlight.errors import InputError

ON, OFF = np.ones((1, 6, 8), bool), np.zeros((1, 6, 8), bool)
WHITE = np.ones((6, 8))
COLOURS = ("red", "green", "blue")


@pytest.fixture
def colour_scene():
    return np.random.default_rng(2).random((6, 8, 3))


@pytest.mark.parametrize("mechanism", ["white", "leds", "filters", "channels"])
def test_readings_are_the_true_response_times_the_scene(make_rig, random_frames, colour_scene, mechanism):
    flaws = Flaws(shot_noise=0, read_noise=0, drift=0, settling_s=0, adc_bits=16)
    rig = make_rig(flaws, colour_scene, channels=3 if mechanism == "channels" else 1)
    bench, frames = rig.bench, np.concatenate([OFF, random_frames(30)])
    for index, colour in enumerate(COLOURS):
        bench.filter = colour if mechanism == "filters" else None
        values = rig.measure(frames, led=colour if mechanism == "leds" else None).values
        values = values[:, index] if mechanism == "channels" else values
        seen = bench.true_response(colour) * bench.ground_truth(3)[..., index]
        seen = bench.true_response() * bench.ground_truth(1) if mechanism == "white" else seen
        assert_allclose(values - values[0], (frames * seen).sum(axis=(1, 2)), atol=1.01)
    assert len({bench.true_response(colour).sum() for colour in COLOURS}) == 3


def test_cap_white_and_all_off_separate_the_backgrounds(make_rig):
    rig = make_rig(Flaws.none(offset=0.02, ambient=0.01, contrast=50, outside_light=0.5))
    actual, frames = rig.bench.actual, np.concatenate([OFF, ON])
    rig.bench.target = "cap"
    assert rig.measure(frames).values / 65_535 == pytest.approx([actual.offset] * 2, abs=1e-5)
    rig.bench.target = "white"
    off, on = rig.measure(frames).values / 65_535
    leak = actual.light_level * (1 + actual.outside_light) / actual.contrast
    assert off == pytest.approx(actual.offset + actual.ambient + leak, abs=1e-5)
    assert on - off == pytest.approx(actual.light_level * (1 - 1 / actual.contrast), abs=2e-5)


def test_mirrors_outside_the_region_are_lit(make_rig):
    rig = make_rig(Flaws.none(light_level=0.5, outside_light=0.5), WHITE)
    rig.dmd.show([[1]], Placement(0, 0, (1080, 1920)))
    actual = rig.bench.actual
    assert rig.diode.read() / 65_535 == pytest.approx(actual.light_level * (1 + actual.outside_light), abs=1e-5)
    rig.bench.target = "cap"
    assert rig.diode.read() == 0


def test_settling_carries_over_from_earlier_patterns(make_rig, random_frames):
    rig, frames = make_rig(Flaws.none(settling_s=8e-3)), random_frames(40)
    tau, state, expected = rig.bench.actual.settling_s, 0.0, []
    for level in (frames * rig.bench.true_response() * rig.bench.ground_truth()).sum(axis=(1, 2)):
        expected.append(level + (state - level) * np.exp(-1e-3 / tau))
        state = level + (state - level) * np.exp(-4e-3 / tau)
    assert_allclose(rig.measure(frames, 1e-3, 1, dwell_s=4e-3).values, expected, atol=0.51)


def test_noise_grows_with_light_and_falls_with_samples(make_rig):
    rig = make_rig(Flaws.none(offset=0.05, read_noise=0.001, shot_noise=0.003), WHITE)
    actual = rig.bench.actual
    for frame, light, samples in ((OFF, 0, 1), (ON, actual.light_level, 1), (ON, actual.light_level, 16)):
        sigma = np.sqrt((actual.read_noise**2 + actual.shot_noise**2 * light) / samples)
        assert rig.measure(frame.repeat(400, 0), 0, samples).values.std() / 65_535 == pytest.approx(sigma, rel=0.12)


def test_drift_is_slow_and_bounded(make_rig):
    rig = make_rig(Flaws.none(drift=0.02), WHITE)
    lamp = rig.measure(ON.repeat(400, 0), dwell_s=3.0).values / rig.bench.true_response().sum() - 1
    assert 0.005 < np.abs(lamp).max() <= rig.bench.actual.drift
    assert np.abs(np.diff(lamp)).max() < 0.001


@pytest.mark.parametrize("vignetting", [0.0, 0.3, 0.6, 0.9])
def test_vignetting_is_the_loss_at_the_corners(vignetting):
    bench = VirtualBench(WHITE, Flaws.none(vignetting=vignetting), 3, Placement(0, 0, (1, 1)), (129, 129))
    response = bench.true_response()
    assert 1 - response[::128, ::128].mean() / response[64, 64] == pytest.approx(vignetting, abs=0.01)


def test_the_seed_fixes_flaws_and_noise(make_rig, random_frames):
    frames = random_frames(10)
    first, again, other = (make_rig(Flaws(), seed=seed) for seed in (4, 4, 5))
    values = first.measure(frames).values
    assert np.array_equal(again.measure(frames).values, values)
    assert not np.array_equal(again.measure(frames).values, values)
    assert first.bench.actual == again.bench.actual != other.bench.actual


@pytest.mark.parametrize("seed", range(10))
def test_an_ordinary_bench_neither_clips_nor_floors(make_rig, seed):
    readings = make_rig(Flaws(), WHITE, seed=seed, channels=3).measure(np.concatenate([OFF, ON]), samples=64)
    assert not (readings.clipped | readings.floored).any()


@pytest.mark.parametrize("size", [(6, 8), (24, 16), (7, 31), (2, 3)])
def test_ground_truth_is_the_area_average_of_any_scene(make_rig, size):
    scene = np.random.default_rng(0).random(size)
    average = np.kron(scene, np.ones((6, 8))).reshape(6, size[0], 8, size[1]).mean(axis=(1, 3))
    rig = make_rig(scene=scene)
    assert_allclose(rig.bench.ground_truth(), average)
    assert_allclose(
        rig.measure(np.eye(48).reshape(48, 6, 8)).values, (average * rig.bench.true_response()).ravel(), atol=0.51
    )


def test_bad_scenes_and_choices_are_refused(make_rig):
    for scene in (WHITE * 255, WHITE * np.nan, np.ones((6, 8, 2)), np.ones(4)):
        with pytest.raises(InputError, match="The scene has"):
            make_rig(scene=scene)
    with pytest.raises(InputError, match="not a target"):
        make_rig().bench.target = "black"
    with pytest.raises(InputError, match="choose from astronaut"):
        load_scene("astronot", (8, 8))


@pytest.mark.parametrize("name", SCENES)
def test_named_scenes_have_the_size_asked_for(name):
    scene = load_scene(name, (24, 40), 3)
    assert scene.shape == (24, 40, 3)
    assert 0 <= scene.min() < scene.max() - 0.1 <= 0.9
    assert_allclose(load_scene(name, (24, 40), 1), scene.mean(axis=2))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_an_image_file_is_cropped_to_its_middle(tmp_path, dtype):
    pixels = np.zeros((4, 12), dtype)
    pixels[:, 4:8] = np.iinfo(dtype).max // 5
    Image.fromarray(pixels).save(tmp_path / "wide.png")
    assert_allclose(load_scene(tmp_path / "wide.png", (2, 2)), 0.2)
