"""An area camera as a bucket, a colour bucket or a line sensor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import codedlight as cl
from benchmarks import camera_bucket
from codedlight.cameras.catalogue import AREA_CAMERAS
from codedlight.cameras.devices import ADDED_DRIVERS
from codedlight.cameras.patterned.summing import FrameSum, SummingSettings
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.simulated.webcam import TONE_CURVE
from codedlight.errors import CaptureError, ClippingError, ConfigError

SMALL = {"region": {"size": 4, "pitch": 64}, "patterns": {"ratio": 1}, "modulator": {"latency_s": 0.15}}


def small(flaws=None, preset="sim-projector-webcam", replay=None, trace=None, **changes):
    return cl.Bench.open(preset, SMALL | {"simulation": {"flaws": flaws or {}}} | changes, replay=replay, trace=trace)


def entry(driver, **settings):
    return {"driver": driver, "simulated": True, **settings}


def errors_of(result, scene):
    """Without a calibration each colour has its own gain."""
    image = result.image * np.median(scene / result.image, axis=(0, 1))
    return np.abs(image - scene).max(2)


EVEN = {"vignetting": 0, "unevenness": 0}


def test_a_webcam_comes_within_one_decibel_of_a_photodiode_with_its_noise():
    webcam = camera_bucket.webcam_bench(16, 0, EVEN | {"shot_noise": 0.02, "read_noise": 0.003})
    webcam |= {"region": {"size": 16, "pitch": 32}, "modulator": {"latency_s": 0.15}}
    benches = (webcam, camera_bucket.photodiode_bench(webcam))
    ours, photodiodes = (camera_bucket.score(changes, "linear", calibrated=False) for changes in benches)
    assert ours > photodiodes - 1 > 35


@pytest.mark.parametrize("pitch", [128, 8], ids=["by stripes", "by exposures"])
def test_the_tone_curve_is_measured_whether_or_not_the_camera_sees_single_rows(pitch):
    with small(region={"size": 4, "pitch": pitch}) as bench:
        detector = bench.camera.rig.detector
        assert [finding.code for finding in detector.survey() if finding.sound] == ["clipped-pixels", "tone-curve"]
        assert detector.camera.exposure_s == pytest.approx(0.0167)
    light = np.linspace(0.04, 0.45, 12)
    undone = np.interp(TONE_CURVE[np.rint(4095 * light).astype(int)], np.arange(256), detector.curve.table)
    assert_allclose(np.polyval(np.polyfit(undone, light, 1), undone), light, atol=0.005)


def test_a_curve_that_is_measured_again_gives_the_same_readings():
    with small({"drift": 0, "light_level": 0.3}) as bench:
        rig = bench.camera.rig
        levels = []
        for _ in range(3):
            rig.detector.adopt(None)
            rig.detector.survey()
            rig.modulator.show(np.ones((4, 4), bool), rig.placement)
            bench.camera.clock.sleep(1)
            levels.append(rig.detector.read(4).sum())
    assert np.ptp(levels) < 0.005 * levels[0]


def test_a_calibration_brings_its_tone_curve_and_holds_only_for_its_area(tmp_path):
    with small(region={"size": 2, "pitch": 128}) as bench:
        bench.calibrate(tmp_path / "calibration.h5")
    calibration = tmp_path / "calibration.h5"
    with small(region={"size": 2, "pitch": 128}) as bench:
        run = bench.capture(tmp_path / "run.h5", calibration)
        assert bench.camera.rig.detector.curve is None
    assert_allclose(cl.reconstruct(run, solver="linear").image, run.header.scene, atol=0.01)
    assert run.findings == ()
    bench = small(region={"size": 2, "pitch": 128}, summing={"area": {"left": 0.1}})
    with bench, pytest.raises(cl.errors.CalibrationError, match="area"):
        bench.capture(tmp_path / "other.h5", calibration)


def test_a_highlight_is_named_and_with_hot_pixels_spoils_nothing_else(tmp_path):
    with small(EVEN | {"highlight": 10, "hot_pixels": 0.004}) as bench:
        result = cl.reconstruct(run := bench.capture(tmp_path / "run.h5"), solver="linear")
    assert [(finding.code, finding.severity) for finding in run.findings] == [("clipped-pixels", "doubtful")]
    errors = errors_of(result, run.header.scene)
    errors[1:3, 1:3] = 0  # where the highlight is
    assert errors.max() < 0.01


def test_hot_pixels_alone_are_no_fault_and_later_clipping_is():
    with small({"hot_pixels": 0.004}, detector=entry("pi-camera")) as bench:
        detector = bench.camera.rig.detector
        assert detector.take().clipped.all()
        (finding,) = detector.survey()
        assert finding.sound
        assert "hot ones are left out" in finding.seen
        assert not detector.take().clipped.any()
        bench.camera.rig.modulator.show(np.ones((4, 4), bool), bench.camera.rig.placement)
        detector.camera.set_exposure(0.5)
        assert detector.take().clipped.all()


@pytest.mark.parametrize(
    ("flaws", "changes", "error", "said"),
    [
        ({"light_level": 3}, {}, ClippingError, "pixels clip"),
        ({"light_level": 0}, {}, CaptureError, "does not see the patterns"),
        ({}, {"detector": {"simulated_faults": ["auto-gain"]}}, CaptureError, "its own exposure"),
        ({}, {"detector": {"simulated_faults": ["auto-gain"], "keep_settings": True}}, CaptureError, "automatic"),
        ({}, {"detector": {"keep_settings": True}, "region": {"size": 4, "pitch": 4}}, CaptureError, "defocus"),
        ({}, {"detector": entry("micro-manager")}, ConfigError, "gives mono frames"),
        ({}, {"detector": entry("ni-daqmx"), "summing": {"tone_curve": 2}}, ConfigError, "only for a detector"),
    ],
)
def test_what_would_give_a_wrong_image_is_refused(tmp_path, flaws, changes, error, said):
    with pytest.raises(error, match=said), small(flaws, **changes) as bench:
        bench.capture(tmp_path / "run.h5")


def test_the_exposure_spans_whole_frames_of_the_screen_and_one_frame_is_a_reading():
    with small(detector=entry("genicam", exposure_s=0.03)) as bench:
        assert bench.camera.rig.detector.exposure_s == pytest.approx(2 / 60)
        assert bench.camera.rig.timing.samples == 1


class Still(AreaCamera):
    """A camera from outside, with nothing but the contract."""

    shape = (4, 8)
    bayer = "GBRG"
    full_scale = 1023
    exposure_s = 0.025

    def __init__(self, transport=None, settings=None):
        self.identity = {"model": "still"}

    def grab(self):
        return np.tile(np.array([[10, 100], [1, 30]], np.uint16), (2, 4)) * np.arange(1, 5, dtype=np.uint16).repeat(2)

    def _closing_steps(self):
        return []


@pytest.mark.parametrize(
    ("form", "settings", "expected"),
    [
        ("colours", {}, [20, 400, 2000]),
        ("bucket", {"area": {"left": 0.3, "right": 0.7, "bottom": 0.5}}, 121 * (2 + 3)),
        ("line", {}, [242, 484, 726, 968]),
        ("line", {"line": "down"}, [1210, 1210]),
    ],
)
def test_a_mosaic_is_summed_by_colour_over_whole_groups(form, settings, expected):
    total = FrameSum(Still(), SummingSettings(**settings), form)
    assert_array_equal(total.reading(total.repaired(Still().grab())), expected)
    assert np.max(total.reading(np.full_like(total.cells(Still().grab()), 1023))) == total.full_scale


@pytest.mark.parametrize(("preset", "shape"), [("sim-projector-webcam", (3,)), ("sim-lisens-camera", (4,))])
def test_a_camera_from_outside_needs_only_to_be_named(monkeypatch, preset, shape):
    driver = cl.Driver(lambda settings: None, Still, cl.config.schema.DeviceEntry, lambda bench, settings: None)
    monkeypatch.setitem(ADDED_DRIVERS["detector"].known, "still", driver)
    with small(preset=preset, detector=entry("still"), region={"size": 16}) as bench:
        assert bench.camera.rig.detector.read().shape == shape
        assert bench.camera.rig.detector.survey()[-1].code == "flicker"  # it cannot change its exposure


def test_a_webcams_columns_are_a_line_sensor(tmp_path):
    with small(
        preset="sim-lisens-camera", detector=entry("webcam"), region={"size": "4x16", "pitch": "64x16"}
    ) as bench:
        run = bench.capture(tmp_path / "run.h5", bench.calibrate())
    assert np.sqrt(np.mean((cl.reconstruct(run, solver="linear").image - run.header.scene) ** 2)) < 0.025


@pytest.mark.parametrize("name", [name for name in AREA_CAMERAS if name != "pylon"])
def test_each_camera_is_traced_and_replayed(tmp_path, name):
    def readings(**tap):
        with small({"sensor": 8}, detector=entry(name), colour="grey", summing={"tone_curve": 1}, **tap) as bench:
            bench.camera.rig.detector.survey()
            return bench.camera.rig.detector.read(2)

    assert readings(trace=tmp_path / "a.trace") == readings(replay=tmp_path / "a.trace")
