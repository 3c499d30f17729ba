"""One calibration serves other settings of its bench."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import codedlight as cl
from codedlight.app.live.session import Session
from codedlight.calibration.detector import NoiseModel
from codedlight.calibration.registration import psnr
from codedlight.calibration.regridding import merged_channels
from codedlight.cameras.flatcam import adapt as flatcam
from codedlight.cameras.prompter import Prompter
from codedlight.config.schema import Region
from codedlight.errors import CalibrationError, InputError

FIELD = {"size": 16, "pitch": 8, "top": 400, "left": 800}
PART = {"size": "8x12", "pitch": 7, "top": 463, "left": 805}
SPC = {"region": FIELD, "patterns": {"ratio": 1}, "simulation": {"flaws": {"vignetting": 0.7, "settling_s": 6e-4}}}
CHANGED = SPC | {"region": PART, "timing": {"samples": 8}}


def score(run, **options):
    return psnr(cl.reconstruct(run, solver="linear", **options).image, np.asarray(run.header.scene))


def codes(run):
    return [finding.code for finding in run.findings]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The path of a calibration, and the truth about its bench."""
    path = tmp_path_factory.mktemp("adaptation") / "calibration.h5"
    with cl.Bench.open("sim-spc", SPC) as bench:
        bench.calibrate(path)
        return path, bench.virtual.ground_truth()


def test_a_part_with_fewer_samples_is_as_good_as_a_fresh_calibration(original, tmp_path):
    with cl.Bench.open("sim-spc", CHANGED) as bench:
        virtual = bench.camera.prompter
        bench.camera.prompter = Prompter(pytest.fail)  # as at a real bench, where the sample is in place
        forecast = bench.dry_run(original[0])
        started_s = bench.camera.clock.now()
        run = bench.capture(tmp_path / "run.h5", original[0])
        assert forecast.duration_s == pytest.approx(bench.camera.clock.now() - started_s, rel=0.15)
        assert bench.virtual.target == "sample"
        bench.camera.prompter = virtual
        fresh = bench.calibrate()
    adapted = cl.Run.open(run.path).header.calibration
    assert_allclose(adapted.arrays["response"][..., 0], bench.virtual.true_response(), rtol=0.03)
    assert adapted.arrays["carry_over"] == pytest.approx(fresh.arrays["carry_over"], abs=0.01)
    assert adapted.arrays["carry_over"] > 1.5 * cl.Calibration.open(original[0]).arrays["carry_over"]
    noises = [NoiseModel(*map(each.arrays.get, NoiseModel._fields)).mean_noise(80) for each in (adapted, fresh)]
    assert noises[0] == pytest.approx(noises[1], rel=0.3)
    assert score(run) > score(run, calibration=fresh) - 0.5
    assert score(run, calibration=original[0]) == score(run)
    assert codes(run)[:2] == ["calibration-adapted", "settling"]
    assert "timing.samples was 32 and is now 8" in run.findings[0].seen
    assert run.findings[0].seen in forecast.caveats


def test_binning_measures_nothing_and_shows_the_same_picture(original, tmp_path):
    with cl.Bench.open("sim-spc", SPC | {"region": FIELD | {"size": 8, "pitch": 16}}) as bench:
        run = bench.capture(tmp_path / "run.h5", original[0])
    given = cl.Calibration.open(original[0]).arrays
    adapted = run.header.calibration.arrays
    assert_allclose(adapted["response"], given["response"].reshape(8, 2, 8, 2, 1).sum((1, 3)))
    assert_array_equal(adapted["dark_variance"], given["dark_variance"])
    assert_allclose(run.header.scene, original[1].reshape(8, 2, 8, 2).mean((1, 3)), atol=1e-6)
    assert score(run) > 35


@pytest.mark.parametrize("again", [True, False])
def test_a_run_resumes_with_the_original_or_with_none(original, tmp_path, again):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    changes = CHANGED | {"region": {"size": 16, "pitch": 7, "top": 403, "left": 805}}
    with cl.Bench.open("sim-spc", changes) as bench, pytest.raises(KeyboardInterrupt):
        bench.capture(tmp_path / "run.h5", original[0], progress=interrupt)
    begun = cl.Run.open(tmp_path / "run.h5")
    assert not begun.complete
    with cl.Bench.open("sim-spc", changes) as bench:
        other = cl.Calibration.open(original[0])
        with pytest.raises(CalibrationError, match="not started with this"):
            bench.capture(begun.path, replace(other, arrays=other.arrays | {"offset": np.ones(1)}), resume=True)
    with cl.Bench.open("sim-spc", changes) as bench:
        run = bench.capture(begun.path, original[0] if again else None, resume=True)
    assert run.header.calibration.checksum == begun.header.calibration.checksum
    assert codes(run).count("calibration-adapted") == 1
    assert score(run) > 25


def test_a_recording_adapts_once_and_the_live_page_takes_it(original, tmp_path):
    with cl.Bench.open("sim-spc", CHANGED) as bench:
        cl.record(bench, tmp_path / "film", 1, original[0])
        runs = [cl.Run.open(path) for path in cl.record(bench, tmp_path / "film", 2, original[0], resume=True)]
        session = Session(bench, tmp_path, cl.Calibration.open(original[0]))
    assert runs[0].header.calibration.checksum == runs[1].header.calibration.checksum
    assert "calibration-adapted" in codes(runs[1])
    assert session.board.since()["bench"]["calibrated"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"region": FIELD | {"left": 801}}, "columns 801 to 928.*`{size: 16x16, pitch: 8, top: 400, left: 800}`"),
        (
            {"region": PART, "detector": {"driver": "ni-daqmx", "simulated": True}},
            "driver was serial-photodiode and is now ni-daqmx",
        ),
        ({"simulation": {"field": FIELD | {"size": 20}}}, "made with the `simulation.field`"),
    ],
)
def test_a_change_that_needs_the_white_target_is_refused_by_name(original, tmp_path, changes, cause):
    with cl.Bench.open("sim-spc", SPC | changes) as bench, pytest.raises(CalibrationError, match=cause) as caught:
        bench.capture(tmp_path / "run.h5", original[0])
    assert "region.size" not in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_lisens_follows_a_zoom_off_the_grid_on_a_tilted_sensor(tmp_path):
    field = {"size": "32x32", "pitch": 8, "top": 400, "left": 800}
    changes = {
        "detector": {"driver": "pylon-line", "simulated": True},
        "patterns": {"ratio": 1},
        "simulation": {"flaws": {"tilt_degrees": 2}},
    }
    with cl.Bench.open("sim-lisens", changes | {"region": field}) as bench:
        calibration = bench.calibrate()
    part = {"size": "16x16", "pitch": "6x12", "top": 553, "left": 835}
    with cl.Bench.open("sim-lisens", changes | {"region": part, "timing": {"samples": 2}}) as bench:
        run = bench.capture(tmp_path / "run.h5", calibration)
        fresh = bench.calibrate()
        view = bench.kind.live_view(bench.camera, run.header.calibration)
        assert next(islice(view.previewing(16), 1)).pose().readings.shape[1] == 16
    adapted = run.header.calibration
    for name in ("tilt_degrees", "pixels_per_column", "pixel_of_first_column"):
        assert adapted.quality[name] == pytest.approx(fresh.quality[name], rel=0.1)
    assert adapted.arrays["dark_variance"].mean() == pytest.approx(fresh.arrays["dark_variance"].mean(), rel=0.2)
    assert score(run) > score(run, calibration=fresh) - 0.5


def test_a_spectrometer_may_join_bands_and_leave_some_out_but_not_split_them(tmp_path):
    small = {"region": {"size": 8, "pitch": 8}, "patterns": {"ratio": 1}}
    with cl.Bench.open("sim-spectral", small) as bench:
        calibration = bench.calibrate()
    changes = {"detector": {"binning": 96, "range_nm": [480, 640]}, "region": {"size": 4, "pitch": 16}}
    with cl.Bench.open("sim-spectral", small | changes) as bench:
        run = bench.capture(tmp_path / "run.h5", calibration)
        fresh = bench.calibrate()
    assert_allclose(run.header.calibration.arrays["response"], fresh.arrays["response"], rtol=0.02)
    assert score(run) > 40
    finer = small | {"detector": {"binning": 72}}
    with cl.Bench.open("sim-spectral", finer) as bench, pytest.raises(CalibrationError, match="`binning` and `range"):
        bench.dry_run(calibration)


def test_bands_are_recognised_only_where_one_grouping_fits():
    old_nm = np.linspace(400, 410, 11)
    assert merged_channels(old_nm, np.array([402.5, 404.5])).tolist() == [[2, 3], [4, 5]]
    assert merged_channels(old_nm, np.array([409.5, 411.5])) is None
    assert merged_channels(old_nm, np.array([405.0])) is None


@pytest.mark.parametrize(
    ("name", "changes", "shape"),
    [
        ("spc-leds", {"region": {"size": 4, "pitch": 48}, "timing": {"samples": 8}}, (4, 4, 3)),
        ("spc-channels", {"timing": {"samples": 8, "settle_s": 0.001}}, (8, 8, 3)),
        ("lisens", {"region": {"size": "8x16", "pitch": "8x16"}, "timing": {"samples": 2}}, (8, 16)),
    ],
)
def test_a_calibration_of_the_release_is_adapted(release, tmp_path, name, changes, shape):
    (tmp_path / "bench.yaml").write_text(cl.Run.open(release / f"runs/{name}.h5").header.bench, "utf-8")
    with cl.Bench.open(tmp_path / "bench.yaml", changes | {"view": {"white_balance": None}}) as bench:
        run = bench.capture(tmp_path / "run.h5", release / f"calibrations/{name}.h5")
    assert run.header.scene.shape == shape
    assert score(run) > 30


def test_a_flatcam_crops_the_image_of_its_whole_field(release, tmp_path):
    with cl.Bench.open("sim-flatcam", {"region": {"size": 16, "pitch": 32}, "calibration": {"pictures": 0}}) as bench:
        calibration = bench.calibrate()
        whole = bench.capture(tmp_path / "whole.h5", calibration)
    with cl.Bench.open("sim-flatcam", {"region": {"size": 8, "pitch": 32}, "frames": 9, "modulator": None}) as bench:
        run = bench.capture(tmp_path / "run.h5", calibration)
    assert_allclose(run.header.scene, whole.header.scene[4:12, 4:12], atol=1e-6)
    part = cl.reconstruct(whole, solver="linear").image[4:12, 4:12]
    assert score(run) > psnr(part, run.header.scene) - 1
    assert codes(run) == ["calibration-adapted"]

    stored = cl.Calibration.open(release / "calibrations/flatcam.h5")  # it does not know its screen's size
    assert flatcam.image_size(flatcam.for_region(stored, Region(size=4), None).arrays) == (4, 4)
    for region, cause in ((Region(size=4, pitch=2), "screen's size"), (Region(size=16), "smaller pixels")):
        with pytest.raises(CalibrationError, match=cause):
            flatcam.for_region(stored, region, None)


def test_a_binary_sensor_needs_no_adaptation_for_other_frames_or_pixels(release, tmp_path):
    side = len(cl.Calibration.open(release / "calibrations/binary.h5").arrays["tile"])
    changes = {"detector": {"rows": 40, "columns": 40}, "frames": 9}
    changes["sensor"] = {"oversampling": 2 * side, "thresholds": {"side": side}}
    with cl.Bench.open("sim-binary", changes) as bench:
        run = bench.capture(tmp_path / "run.h5", release / "calibrations/binary.h5")
    assert cl.reconstruct(run, solver="ml").image.shape == (20 // side, 20 // side)
    assert not codes(run)


def test_other_settings_do_not_resume_a_run(original, tmp_path):
    with cl.Bench.open("sim-spc", SPC | {"region": PART}) as bench:
        bench.capture(tmp_path / "run.h5", original[0])
    with cl.Bench.open("sim-spc", CHANGED) as bench, pytest.raises(InputError, match="samples was 32 and is now 8"):
        bench.capture(tmp_path / "run.h5", original[0], resume=True)
