from dataclasses import replace

import numpy as np
import pytest

import codedlight as cl
from codedlight.calibration.registration import psnr
from codedlight.cameras.prompter import Prompter
from codedlight.errors import CalibrationError, CaptureError


def bench_with(seed=0, **changes):
    simulation = {"seed": seed, "flaws": changes.pop("flaws", {})}
    region = {"size": changes.pop("size", 32), "pitch": 4}
    return cl.Bench.open("sim-spc", {"region": region, "simulation": simulation, **changes})


def test_it_finds_the_hidden_flaws():
    with bench_with(flaws={"adc_bits": 12, "shot_noise": 0.002}, calibration={"cap": True}) as bench:
        found, actual, response = bench.calibrate(), bench.virtual.actual, bench.virtual.true_response()
    arrays, quality, full = found.arrays, found.quality, 4095
    assert np.std(arrays["response"][..., 0] / response) < 0.005
    assert quality["gain"] == pytest.approx(response.sum(), rel=0.01)
    assert arrays["electronic_offset"] == pytest.approx(actual.offset * full, abs=0.5)
    assert quality["offset"] > (actual.offset + actual.ambient) * full
    assert arrays["variance_per_count"] * 32 == pytest.approx(actual.shot_noise**2 * full, rel=0.5)
    assert quality["settling_s"] == pytest.approx(np.log(1000) * actual.settling_s, rel=0.25)
    assert quality["held_out_error"] < 3 * quality["noise_floor"] < 0.1 * quality["uncalibrated_error"]


@pytest.mark.parametrize(
    ("seed", "bits", "vignetting"), [(1, 8, 0), (2, 8, 0.6), (3, 10, 0.3), (4, 16, 0), (5, 16, 0.6)]
)
def test_it_never_hurts_and_comes_close_to_the_truth(tmp_path, seed, bits, vignetting):
    flaws = {"adc_bits": bits, "vignetting": vignetting, "unevenness": vignetting / 10}
    with bench_with(seed, size=64, flaws=flaws) as bench:
        run, response = bench.capture(tmp_path / "run.h5", bench.calibrate()), bench.virtual.true_response()
    header = run.header

    def score(calibration):
        image = cl.reconstruct(cl.Run(run.path, replace(header, calibration=calibration))).image
        return psnr(image * (image * header.scene).sum() / (image**2).sum(), header.scene)

    true = replace(header.calibration, arrays=header.calibration.arrays | {"response": response[..., None]})
    assert score(header.calibration) > max(score(None) - 0.2, score(true) - 1)


def test_a_slow_detector_is_corrected_and_named(tmp_path):
    with bench_with(flaws={"settling_s": 1.5e-3}, patterns={"ratio": 1}) as bench:
        run = bench.capture(tmp_path / "run.h5", bench.calibrate())
    assert "settle_s" in run.header.calibration.notes[0]
    assert psnr(cl.reconstruct(run, solver="linear").image, run.header.scene) > 36


def test_a_slow_detector_is_refused_where_it_cannot_be_corrected(tmp_path):
    with bench_with(flaws={"settling_s": 2e-3}) as bench, pytest.raises(CaptureError, match=r"about 0\.01"):
        bench.capture(tmp_path / "run.h5")
    with bench_with(flaws={"settling_s": 8e-3}) as bench, pytest.raises(CaptureError, match="not settled"):
        bench.calibrate()


def test_an_interrupted_calibration_carries_on(tmp_path):
    def stop(done, total):
        if done == 3:
            raise KeyboardInterrupt

    path = tmp_path / "calibration.h5"
    with bench_with() as bench:
        with pytest.raises(KeyboardInterrupt):
            bench.calibrate(path, progress=stop)
        first = bench.virtual.clock.now()
    with bench_with() as bench:
        resumed = bench.calibrate(path, resume=True)
        assert bench.virtual.clock.now() < first / 2
    stored = cl.Calibration.open(path)
    assert np.array_equal(stored.arrays["response"], resumed.arrays["response"])
    assert stored.quality == resumed.quality
    assert stored.quality["held_out_error"] < 0.1 * stored.quality["uncalibrated_error"]


@pytest.fixture(scope="module")
def calibration():
    with bench_with() as bench:
        return bench.calibrate()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"size": 128}, "`region` covers"),
        ({"colour": "leds"}, "colour was grey and is now leds"),
        ({"seed": 1}, "seed"),
    ],
)
def test_it_is_bound_to_its_settings(tmp_path, calibration, changes, cause):
    with bench_with(**changes) as bench, pytest.raises(CalibrationError, match=cause):
        bench.capture(tmp_path / "run.h5", calibration)
    assert not list(tmp_path.iterdir())


def test_a_real_bench_asks_for_each_swap_once():
    requests = []
    prompter = Prompter(requests.append)
    for target in ("white", "white", "sample", "sample"):
        prompter.place(target)
    assert [request.split()[2] for request in requests] == ["white", "sample"]


def test_with_nobody_there_the_white_target_is_never_captured_as_the_sample():
    prompter = Prompter(None)
    prompter.place("white")
    with pytest.raises(CaptureError, match="separate commands"):
        prompter.place("sample")


def test_the_steps_of_a_coarse_converter_count_as_noise(tmp_path):
    flaws = {"adc_bits": 8, "vignetting": 0, "unevenness": 0}
    with cl.Bench.open("sim-spc", {"simulation": {"flaws": flaws}}) as bench:
        run = bench.capture(tmp_path / "run.h5")
    posed = cl.pose(run)
    expected = posed.operator.forward(run.header.scene)
    error = posed.readings - expected * (expected @ posed.readings) / (expected @ expected)
    assert error.std() < posed.noise < 2.5 * error.std()
