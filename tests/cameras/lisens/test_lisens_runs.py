import re
from dataclasses import replace

import numpy as np
import pytest

import codedlight as cl
from codedlight.errors import CalibrationError, CaptureError
from codedlight.formats.runs import Run
from codedlight.pipeline.reconstruct import pose

LINE_SCAN = {"driver": "pylon-line", "simulated": True}
SCREEN = {"driver": "screen", "simulated": True}


@pytest.fixture(scope="module")
def calibration(small_bench):
    with small_bench(detector=LINE_SCAN) as bench:
        return bench.calibrate()


@pytest.fixture(scope="module")
def run(small_bench, calibration, tmp_path_factory):
    with small_bench(detector=LINE_SCAN) as bench:
        return bench.capture(tmp_path_factory.mktemp("lisens") / "run.h5", calibration)


def test_the_demo(cli):
    printed = cli("demo", "lisens", "-o", "out")
    assert float(re.search(r"PSNR ([\d.]+)", printed)[1]) > 29
    assert "Tilt degrees" in cli("info", "out/calibration.h5")


def test_the_papers_size_at_both_of_its_ratios(small_bench, tmp_path, score):
    sections = {"region": {"size": "768x256"}, "patterns": {"ratio": 0.33}, "simulation": {"scene": "astronaut"}}
    with small_bench(detector=LINE_SCAN, **sections) as bench:
        run = bench.capture(tmp_path / "run.h5", bench.calibrate())
    assert np.linalg.matrix_rank(2.0 * run.header.patterns.frames(slice(None))[..., 0] - 1) == 253
    assert len(pose(run, 0.16).readings) == 123
    assert score(run) > score(run, ratio=0.16) + 1 > 25


@pytest.mark.parametrize(
    "sections",
    [
        {"patterns": {"ratio": None, "order": "scrambled"}, "colour": "leds"},
        {"colour": "filters", "region": {"size": "20x17", "pitch": 4}},
        {"patterns": {"ratio": None, "pairs": False}},
        {"patterns": {"ratio": None, "pairs": False}, "region": {"size": "24x32", "pitch": "3x5"}},
    ],
    ids=["scrambled leds", "filters", "unpaired", "unpaired, 24 rows"],
)
def test_every_way_of_showing_patterns_gives_the_scene(small_bench, tmp_path, score, sections):
    with small_bench(detector=LINE_SCAN, **sections) as bench:
        assert score(bench.capture(tmp_path / "run.h5", bench.calibrate())) > 37


@pytest.fixture(scope="module")
def odd_rows(small_bench):
    """The sections of a bench with a prime number of rows, and its calibration."""
    sections = {"detector": LINE_SCAN, "region": {"size": "19x16", "pitch": "6x4"}}
    with small_bench(**sections) as bench:
        return sections, bench.calibrate()


@pytest.mark.parametrize("order", [*cl.patterns.ORDERS, "fourier", "raster"])
def test_every_order_gives_the_scene_from_one_pattern_for_each_row(small_bench, odd_rows, tmp_path, score, order):
    sections, calibration = odd_rows
    with small_bench(patterns={"order": order, "ratio": 1}, **sections) as bench:
        run = bench.capture(tmp_path / "run.h5", calibration)
    assert len(run.header.patterns) == 19
    assert score(run) > (28 if order == "raster" else 37)


def test_the_posed_noise_is_that_of_the_readings(small_bench, calibration, run, tmp_path):
    with small_bench(detector=LINE_SCAN) as bench:
        bench.detector.read(256)  # moves the bench on to other noise
        again = bench.capture(tmp_path / "run.h5", calibration)
    first, second = pose(run), pose(again)
    assert np.std((first.readings - second.readings)[1:]) / np.sqrt(2) == pytest.approx(first.noise[0], rel=0.15)


def test_an_unfinished_run_gives_an_image_and_resumes(small_bench, tmp_path, score):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    path = tmp_path / "run.h5"
    with small_bench(detector=LINE_SCAN, region={"size": "256x16", "pitch": 2}) as bench:
        calibration = bench.calibrate()
        with pytest.raises(KeyboardInterrupt):
            bench.capture(path, calibration, progress=interrupt)
        assert "unfinished" in pose(path).notes[0]
        assert score(Run.open(path)) > 28
        assert score(bench.capture(path, resume=True)) > 30


def test_without_a_calibration_the_image_is_rough_and_says_so(small_bench, tmp_path):
    with small_bench({"flip": False}) as bench:
        run = bench.capture(tmp_path / "run.h5")
    result = cl.reconstruct(run, solver="linear")
    assert np.corrcoef(result.image.ravel(), run.header.scene.ravel())[0, 1] > 0.8
    assert "no calibration" in result.notes[0]


def test_a_calibration_of_another_size_sensor_or_camera_is_refused(small_bench, calibration, run, tmp_path):
    others = [
        ({"detector": LINE_SCAN, "region": {"size": 64, "pitch": 4}}, "`region` covers rows 412 to 667"),
        ({}, "detector.driver was pylon-line and is now tcd1304"),
        ({"preset": "sim-spc"}, "for a lisens camera, not spc"),
    ]
    for sections, message in others:
        with small_bench(**sections) as bench, pytest.raises(CalibrationError, match=message):
            bench.capture(tmp_path / "run.h5", calibration)
    shorter = replace(calibration, arrays=calibration.arrays | {"response": calibration.arrays["response"][:16]})
    with pytest.raises(CalibrationError, match=r"is for 16 rows, .* the run has 32 rows"):
        pose(Run(run.path, replace(run.header, calibration=shorter)))


@pytest.mark.parametrize("latency_s", [0.03, 0.4])
@pytest.mark.parametrize(
    "camera",
    [
        {"detector": {"exposure_s": 1 / 60}},
        {"preset": "sim-spc", "region": {"size": 8, "pitch": 4}, "calibration": {"repeats": 1}},
    ],
    ids=["lisens", "spc"],
)
def test_a_late_and_flickering_screen_serves_as_the_modulator(small_bench, tmp_path, score, camera, latency_s):
    with small_bench({"light_level": 0.4, "screen_latency_s": latency_s}, modulator=SCREEN, **camera) as bench:
        assert score(bench.capture(tmp_path / "run.h5", bench.calibrate())) > 42
        assert bench.modulator.latency_s < 3 * latency_s + 0.05


def test_a_screens_colours_take_turns(small_bench, tmp_path, score):
    sections = {"region": {"size": 4, "pitch": 4}, "calibration": {"repeats": 1}, "colour": "leds"}
    with small_bench(preset="sim-spc", modulator=SCREEN, **sections) as bench:
        assert score(bench.capture(tmp_path / "run.h5", bench.calibrate())) > 42


@pytest.mark.parametrize(
    ("flaws", "modulator", "message"),
    [({"light_level": 2}, SCREEN, "A reading clips"), ({}, SCREEN | {"latency_s": 0.02}, "raise `latency_s`")],
)
def test_stepping_refuses_clipped_and_stale_readings(small_bench, flaws, modulator, message):
    with small_bench(flaws, preset="sim-spc", modulator=modulator) as bench, pytest.raises(CaptureError, match=message):
        bench.calibrate()


def test_a_reading_that_outlasts_its_pattern_is_taken_again(small_bench):
    with small_bench() as bench:
        take, stalls = bench.detector.take, [60.0]

        def stalled(samples):
            bench.virtual.clock.sleep(stalls.pop() if stalls else 0)
            return take(samples)

        bench.detector.take = stalled
        levels = bench.camera.rig.take(np.ones((2, 32, 48), bool)).values.mean(1)
    assert levels[0] == pytest.approx(levels[1], rel=0.01)
