import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import codedlight as cl
from benchmarks.flatcam_truth import separable_miss, true_calibration
from codedlight.calibration import mosaic, refinement
from codedlight.calibration.registration import psnr
from codedlight.calibration.separable_terms import Terms
from codedlight.calibration.stripes import Estimate
from codedlight.cameras.flatcam.model import SeparableModel
from codedlight.cameras.flatcam.problem import pose_frame
from codedlight.errors import CalibrationError, CaptureError, ConfigError, InputError

QUICK = {"pictures": 0, "frames": 1}


def interrupt_after(steps):
    def progress(done, total):
        if done == steps:
            raise KeyboardInterrupt

    return progress


def score(frame, calibration, scene):
    posed = pose_frame(frame, "BGGR", calibration)
    return psnr(cl.reconstruct(posed.readings, posed.operator, "tv", noise=posed.noise).image, scene)


@pytest.mark.parametrize(("size", "sensor"), [(24, None), ([20, 28], [91, 117])])
def test_the_shadow_of_the_mask_agrees_with_the_true_matrices(small_bench, size, sensor):
    with small_bench(size, flaws={"sensor": sensor, "rotation_deg": 2, "pixel_gain": 0, "hot_pixels": 0}) as bench:
        virtual = bench.virtual
    scene, model = np.moveaxis(virtual.scene, 2, 0), SeparableModel.of(true_calibration(virtual))
    planes = model.planes(virtual.actual.offset + virtual.actual.light_level * virtual.optics.frame(scene), "BGGR")
    predicted = [
        terms.predict(colour) for terms, colour in zip(model.terms, scene[mosaic.COLOUR_OF_PLANE], strict=True)
    ]
    assert (planes - predicted).std() < 0.02 * planes.std()
    assert virtual.optics.mask.mean() == pytest.approx(0.5, abs=0.01)


def test_the_sensors_noise_is_gaussian_white_and_new_in_every_frame(small_bench):
    with small_bench(32, flaws={"light_level": 0, "read_noise": 0.01, "offset": 0.5, "hot_pixels": 0}) as bench:
        virtual = bench.virtual
    frames = np.array([virtual.expose(0.05, 1, 16) for _ in range(4)]) / 65_535
    noise = (frames - virtual.actual.offset) / virtual.actual.read_noise
    assert_allclose([noise.mean(), noise.var(), np.mean(noise**4) / 3], [0, 1, 1], atol=0.02)
    for axis in range(3):
        assert abs(np.mean(noise * np.roll(noise, 1, axis))) < 0.01


def test_calibration_finds_the_hidden_flaws(calibrated):
    virtual, calibration, _ = calibrated
    quality, arrays = calibration.quality, calibration.arrays
    assert quality["angle_deg"] == pytest.approx(virtual.actual.rotation_deg, abs=0.05)
    assert virtual.actual.latency_s + 1 / 60 < quality["screen_latency_s"] < 0.3
    assert len(virtual.hot) > 0
    assert_array_equal(arrays["hot_pixels"], virtual.hot)
    assert_allclose(arrays["screen_curves"], virtual.curves, atol=0.005)
    assert_allclose(arrays["screen_mixing"], virtual.mixing[mosaic.COLOUR_OF_PLANE], atol=0.005)
    assert quality["held_out_error"] < 1.15 * quality["noise_floor"] < quality["stripes_error"]
    assert quality["stripes_error"] < 0.3 * quality["uncalibrated_error"]
    assert not calibration.notes


def test_refinement_beats_stripes_and_nears_the_true_matrices(calibrated, small_bench):
    virtual, refined, run = calibrated
    with small_bench(32, flaws={"ghost": 0.1}, calibration={"pictures": 0}) as bench:
        alone = bench.calibrate()
    frame = run.readings.mean(0) / 1023
    stripes, found, true = (score(frame, each, virtual.scene) for each in (alone, refined, true_calibration(virtual)))
    assert 0.07 < separable_miss(virtual) < 0.13
    assert found > stripes + 2
    assert found > true - 1


def test_refinement_tries_a_third_term_where_the_second_gains_nothing(monkeypatch):
    def model(*gains):
        return Terms(np.multiply.outer(gains, np.eye(2)), np.array([np.eye(2)] * len(gains)))

    fits = iter([model(0.9), model(0.7, 0.1), model(0.7, 0.2, 0.1)])
    monkeypatch.setattr(refinement, "_fitted", lambda *arguments: next(fits))
    scenes = np.ones((1, 8, 2, 2))
    (best,) = refinement.refined(Estimate([model(0.5)], np.ones((1, 2)), 1.0), scenes, scenes, 3)
    assert len(best.left) == 3


def test_refinement_does_not_lose_on_a_separable_bench(small_bench):
    with small_bench(flaws={"ghost": 0, "diffraction": 0, "fall_off": 0}, calibration={"pictures": 8}) as bench:
        quality = bench.calibrate().quality
    assert quality["held_out_error"] < 1.002 * quality["stripes_error"]


def test_the_command_line_runs_an_oblong_bench_with_a_turned_mask(cli, tmp_path):
    (tmp_path / "photos").mkdir()
    Image.effect_mandelbrot((90, 60), (-2, -1, 1, 1), 30).save(tmp_path / "photos/set.png")
    cli("init", "flatcam")
    text = (tmp_path / "bench.yaml").read_text().replace("64x64", "20x27").replace("{}", "{rotation_deg: 3}")
    (tmp_path / "bench.yaml").write_text(text.replace("# picture_folder", "picture_folder"))
    printed = cli("run", "bench.yaml", "-o", "out")
    assert float(printed.partition("PSNR ")[2].split()[0]) > 26
    assert np.asarray(Image.open("out/image.png")).shape == (20, 27, 3)
    assert "no ratio" in cli.fails("reconstruct", "out/run.h5", "--ratio", 0.5)


def test_an_interrupted_calibration_carries_on(small_bench, tmp_path):
    with small_bench() as bench, pytest.raises(KeyboardInterrupt):
        bench.calibrate(tmp_path / "c.h5", progress=interrupt_after(4))  # the stripes are done
    with small_bench() as bench:
        shown, display = [], bench.modulator.display
        bench.modulator.display = lambda picture, *place: (shown.append(picture), display(picture, *place))
        quality = bench.calibrate(tmp_path / "c.h5", resume=True).quality
    assert not any(np.unique(picture[..., 0]).tolist() == [0, 255] for picture in shown if picture.ndim == 3)
    assert quality["model_error"] < 0.03


def test_a_camera_that_moved_before_the_resume_is_noticed(small_bench, tmp_path):
    with small_bench() as bench, pytest.raises(KeyboardInterrupt):
        bench.calibrate(tmp_path / "c.h5", progress=interrupt_after(2))
    with small_bench(flaws={"rotation_deg": 4}) as bench, pytest.raises(CaptureError, match="has moved"):
        bench.calibrate(tmp_path / "c.h5", resume=True)


def test_stale_and_incomplete_frames_are_taken_again(small_bench):
    flaws = {"late_pictures": [3, 20, 33, 50], "incomplete_frames": [5, 90, 91]}
    with small_bench(flaws=flaws, calibration=QUICK, modulator={"latency_s": 0.15}) as bench:
        assert bench.calibrate().quality["model_error"] < 0.07


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"detector": {"exposure_s": 0.1}}, CaptureError, "clip.*exposure_s"),
        ({"flaws": {"light_level": 0}}, CaptureError, "does not see"),
        ({"flaws": {"light_level": 0}, "modulator": {"latency_s": 0.2}}, CalibrationError, "hardly sees"),
        (
            {"flaws": {"blur_px": 8, "shot_noise": 0.2, "light_level": 0.1, "offset": 0.4}},
            CalibrationError,
            "no shadow",
        ),
        ({"flaws": {"rotation_deg": 10}}, CalibrationError, "mount it square"),
        ({"modulator": None}, ConfigError, "with a screen"),
        ({"calibration": {"picture_folder": "nowhere"}}, ConfigError, "holds no pictures"),
        ({"calibration": {"pictures": 3}}, ConfigError, "at least 8"),
        ({"size": 1000}, ConfigError, "8 to 512"),
        ({"detector": {"pixel_format": "BayerBG8"}}, ConfigError, "8-bit and demosaiced"),
        ({"detector": {"pixel_format": "RGB8"}}, ConfigError, "8-bit and demosaiced"),
    ],
)
def test_a_bench_that_cannot_be_calibrated_says_why(small_bench, changes, error, message):
    with pytest.raises(error, match=message), small_bench(**changes) as bench:
        bench.calibrate()


def test_a_capture_needs_no_screen_but_the_right_calibration(calibrated, small_bench, tmp_path):
    _, calibration, _ = calibrated
    with small_bench(32, flaws={"ghost": 0.1}, modulator=None, frames=5) as bench:
        run = bench.capture(tmp_path / "run.h5", calibration)
        assert run.readings.shape == (5, 192, 224)
        assert psnr(cl.reconstruct(run, solver="linear").image, bench.virtual.scene) > 27
        with pytest.raises(CalibrationError, match="has no calibration"):
            cl.reconstruct(bench.capture(tmp_path / "bare.h5"))
    with small_bench(16) as bench, pytest.raises(CalibrationError, match="`region` covers"):
        bench.capture(tmp_path / "other.h5", calibration)
    with small_bench(32, flaws={"light_level": 3}) as bench, pytest.raises(CaptureError, match="clip"):
        bench.capture(tmp_path / "bright.h5", calibration)
    with pytest.raises(InputError, match="no ratio"):
        cl.reconstruct(run, ratio=0.5)


def test_the_simulator_calibrates_and_captures_without_torch_or_a_vendor_library(tmp_path):
    script = f"""
import sys
import codedlight as cl
from codedlight.cameras.flatcam import importing
with cl.Bench.open("sim-flatcam", {{"region": {{"size": 8}}, "calibration": {{"pictures": 8}}}}) as bench:
    print(bench.capture({str(tmp_path / "run.h5")!r}, bench.calibrate()).complete)
print(sorted(sys.modules.keys() & ["torch", "pypylon", "pygame"]))
"""
    assert subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True).stdout == "True\n[]\n"
