import dataclasses
from itertools import islice

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import codedlight as cl
from benchmarks import lensless
from codedlight.calibration import point_spread
from codedlight.calibration.registration import psnr
from codedlight.cameras.devices import ADDED_DRIVERS
from codedlight.cameras.lensless.exposures import Exposer
from codedlight.cameras.lensless.quality import judge
from codedlight.cameras.registry import load_bench
from codedlight.drivers.simulated.webcam import TONE_CURVE
from codedlight.errors import CalibrationError, CaptureError, ConfigError, DeviceError, InputError

SCREEN, PI, WEBCAM = "sim-lensless", "sim-lensless-pi", "sim-lensless-webcam"
FLAWS = {"sensor": [80, 96], "field": 0.6, "grain_px": 3, "hot_pixels": 1e-3}


def small(preset=SCREEN, flaws=None, calibration=None, **changes):
    changes |= {"calibration": {"frames": 4, **(calibration or {})}, "simulation": {"flaws": FLAWS | (flaws or {})}}
    return cl.Bench.open(preset, changes)


def misfit(run):
    """How far the true scene's predicted frame is from the readings, and the findings' codes."""
    posed = cl.pose(run)
    margins = np.subtract(posed.operator.shape, run.header.scene.shape) // 2
    predicted = posed.operator.forward(np.pad(run.header.scene, np.transpose([margins, margins])))
    error = np.linalg.norm(predicted - posed.readings) / np.linalg.norm(predicted)
    return error, [each.code for each in posed.findings]


def image_of(run, *solver, **options):
    posed = cl.pose(run)
    return posed.finish(posed.solve(*solver, **options).image)


def score(run):
    return psnr(image_of(run), run.header.scene, run.header.scene_peak)


@pytest.fixture(scope="module")
def on_screen(tmp_path_factory):
    with small() as bench:
        yield bench, bench.capture(tmp_path_factory.mktemp("screen") / "run.h5", bench.calibrate())


@pytest.fixture(scope="module")
def by_lamp(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lamp")
    with small(PI, {"room_light": 0.3}) as bench:
        return bench.capture(folder / "run.h5", bench.calibrate(folder / "calibration.h5"))


@pytest.fixture
def played(tmp_path, monkeypatch):
    """A bench file with a real camera of the user's own, which is mono and needs a person."""
    monkeypatch.setitem(ADDED_DRIVERS["detector"].known, "played", lensless.PLAYED)
    psf = np.pad(np.random.default_rng(0).exponential(size=(32, 40)) ** 3, 16)
    scene = np.pad(np.ones((10, 14)), ((22, 32), (24, 34)))
    np.save(tmp_path / "psf.npy", psf)
    np.save(tmp_path / "frame.npy", cl.operators.Convolution(psf).forward(scene).clip(0))
    detector = {"driver": "played", "psf": str(tmp_path / "psf.npy"), "capture": str(tmp_path / "frame.npy")}
    path = tmp_path / "bench.yaml"
    path.write_text(yaml.safe_dump({"camera": "lensless", "detector": detector, "calibration": {"frames": 2}}))
    return path, psf, scene


def test_a_screen_gives_the_field_the_white_and_an_image_far_better_than_wieners(on_screen):
    bench, run = on_screen
    calibration = run.header.calibration
    quality = calibration.quality
    assert quality["noise_floor"] < quality["held_out_error"] < 0.2 * quality["uncalibrated_error"]
    assert quality["point_size"] == pytest.approx(1, abs=0.05)
    assert_allclose(calibration.arrays["field"], bench.virtual.scene.shape[:2], rtol=0.03)
    assert_array_equal(calibration.arrays["hot_pixels"], bench.virtual.hot)
    assert not calibration.findings
    assert bench.detector.exposure_s == 0.05
    wieners = [cl.pose(run).finish(lensless.wiener(run, constant)) for constant in (1e-5, 1e-4, 1e-3, 1e-2)]
    assert score(run) > max(22, 5 + max(psnr(image, run.header.scene) for image in wieners))


def test_a_wide_point_blurs_the_image_and_does_not_make_it_ring(tmp_path):
    with small(flaws={"optics": "mask"}, calibration={"point_px": 150}) as bench:
        run = bench.capture(tmp_path / "run.h5", bench.calibrate())
    assert run.header.calibration.quality["point_size"] > 3
    assert score(run) > 15  # it is 7 if the frame is not blurred to match


def test_light_from_beyond_the_images_edges_does_not_spoil_it(tmp_path):
    with small(PI, {"field": 1.5, "light_level": 0.5}) as bench:
        assert score(bench.capture(tmp_path / "run.h5", bench.calibrate())) > 16  # it is 9 without `wide_scene`


def test_a_lamps_function_explains_the_frame_at_any_exposure(by_lamp, tmp_path):
    assert by_lamp.header.calibration.quality["exposures"] == 4
    assert misfit(by_lamp) == (pytest.approx(0.03, abs=0.02), [])
    with small(PI, {"room_light": 0.3}, detector={"exposure_s": 0.02}) as bench:
        assert misfit(bench.capture(tmp_path / "short.h5", by_lamp.header.calibration))[0] < 0.05


def test_a_background_that_has_gone_is_not_taken_off_and_can_be_measured_again(by_lamp, tmp_path):
    with small(PI, {"room_light": 0}, {"psf": str(by_lamp.path.with_name("calibration.h5"))}) as bench:
        error, codes = misfit(bench.capture(tmp_path / "stale.h5", by_lamp.header.calibration))
        assert (error < 0.05, codes) == (True, ["background-changed"])
        again = bench.calibrate()
    assert_array_equal(again.arrays["psf"], by_lamp.header.calibration.arrays["psf"])
    assert misfit(cl.Run.open(tmp_path / "stale.h5").calibrated(again)) == (pytest.approx(0.03, abs=0.02), [])


@pytest.mark.parametrize(("preset", "fixed"), [(WEBCAM, False), (WEBCAM, True), (SCREEN, True)])
def test_a_webcams_tone_curve_is_undone(tmp_path, preset, fixed):
    path = tmp_path / "bench.yaml"
    detector = {"driver": "webcam", "simulated": True, "exposure_s": 0.04, "keep_settings": fixed}
    path.write_text(yaml.safe_dump(yaml.safe_load(load_bench(preset).text) | {"detector": detector}))
    with small(path, calibration={"point_px": 150}) as bench:
        calibration = bench.calibrate()
        run = bench.capture(tmp_path / "run.h5", calibration)
    is_measured = preset == SCREEN or not fixed
    assert [finding.code for finding in calibration.findings] == ([] if is_measured else ["nonlinearity"])
    if is_measured:
        linear = np.interp(TONE_CURVE[200:2800], np.arange(256), calibration.arrays["tone_curve"])
        assert np.corrcoef(linear, np.arange(len(linear)))[0, 1] > 0.9999
    if preset == WEBCAM:
        assert misfit(run)[0] < (0.05 if is_measured else 0.15)


def test_a_person_is_asked_once_for_each_step_also_across_an_interruption(played, tmp_path):
    path, psf, scene = played
    asked = []

    def ask(request):
        asked.append(request.split()[0])
        if asked == ["Cover", "Put", "Move"]:
            raise KeyboardInterrupt
        bench.detector.obey(request)

    with cl.Bench.open(path, ask=ask) as bench:
        with pytest.raises(KeyboardInterrupt):
            bench.calibrate(tmp_path / "calibration.h5")
        calibration = bench.calibrate(tmp_path / "calibration.h5", resume=True)
        run = bench.capture(tmp_path / "run.h5", calibration)
    assert asked == ["Cover", "Put", "Move", "Move", "Switch", "Light", "Put"]
    measured = calibration.arrays["psf"]
    assert np.abs(measured / measured.sum() - psf / psf.sum()).max() < 0.02 * psf.max() / psf.sum()
    assert np.corrcoef(image_of(run, "tv", steps=30).ravel(), scene.ravel())[0, 1] > 0.98


def test_with_nobody_there_only_a_given_picture_calibrates(played, tmp_path):
    path, _, scene = played
    with cl.Bench.open(path, ask=None) as bench, pytest.raises(CaptureError, match="needs somebody"):
        bench.calibrate()
    with cl.Bench.open(path, {"calibration": {"psf": "psf.npy"}}, ask=None) as bench:
        bench.detector.obey("Put the sample")
        run = bench.capture(tmp_path / "run.h5", bench.calibrate())
    assert np.corrcoef(image_of(run, "tv", steps=30).ravel(), scene.ravel())[0, 1] > 0.9


def test_a_webcams_own_picture_of_a_point_is_made_linear(tmp_path):
    with small(WEBCAM) as bench:
        bench.virtual.target = "lamp"
        bench.detector.set_exposure(Exposer(bench.detector, 1).fitting(bench.virtual.hot) / 2)
        Image.fromarray(bench.detector.grab().astype(np.uint8)).save(tmp_path / "point.png")
        measured = bench.calibrate().arrays["psf"]
    with small(WEBCAM, calibration={"psf": str(tmp_path / "point.png")}) as bench:
        given = bench.calibrate().arrays
    assert np.corrcoef(given["psf"].ravel(), measured.ravel())[0, 1] > 0.98  # the picture itself has 0.93


def test_exposures_are_merged_although_they_clip_and_are_not_what_they_say():
    rng = np.random.default_rng(0)
    light = 10 ** rng.uniform(0, 4, (60, 60))
    frames = np.multiply.outer([0.01, 0.045, 0.15], light) + rng.normal(0, 0.1, (3, 60, 60))
    merged = point_spread.merged(frames.clip(max=110), np.array([0.01, 0.04, 0.16]), frames < 110)
    assert_allclose(merged, light, rtol=0.01, atol=3)


def test_a_camera_that_refuses_an_exposure_gets_the_nearest_that_it_takes(played, monkeypatch):
    def set_exposure(camera, exposure_s):
        if not 0.002 <= exposure_s <= 0.3:
            raise DeviceError("Out of range.")
        camera.exposure_s = exposure_s

    monkeypatch.setattr(lensless.PlayedCamera, "set_exposure", set_exposure)
    with cl.Bench.open(played[0]) as bench:
        shortest, longest = Exposer(bench.detector, 2).nearest(np.array([1e-4, 2]))
        assert (0.002 <= shortest < 0.004, 0.15 < longest <= 0.3, bench.detector.exposure_s) == (True, True, 0.05)


@pytest.mark.parametrize(
    ("flaws", "codes"),
    [
        ({"lamp_colour": [1, 0.02, 0.02]}, ["coloured-point"]),
        ({"lamp_level": 2e-5}, ["underexposed"]),
    ],
)
def test_a_poor_point_gets_a_finding(flaws, codes):
    with small(PI, flaws) as bench:
        assert [finding.code for finding in bench.calibrate().findings] == codes


@pytest.mark.parametrize(("kept", "words"), [(0.5, "misses the frame"), (0, "not found again")])
def test_a_pattern_that_changes_as_the_point_moves_gets_a_finding(kept, words):
    rng = np.random.default_rng(0)
    psf, other = rng.exponential(size=(2, 64, 64)) ** 2
    halves = kept * np.roll(psf, 5, 1) + (1 - kept) * other + rng.normal(0, 0.01, (2, 64, 64))
    (finding,) = judge(psf, halves, 1, on_screen=False).findings
    assert (finding.code, words in finding.seen) == ("poor-calibration", True)


@pytest.mark.parametrize(
    ("preset", "changes", "error", "message"),
    [
        (PI, {"flaws": {"lamp_level": 1e-9}}, CalibrationError, "brighter lamp"),
        (PI, {"flaws": {"lamp_level": 1e4}}, CaptureError, "dim the point"),
        (PI, {"flaws": {"room_light": 30}}, CaptureError, "room's light alone"),
        (PI, {"crop": "81x10"}, InputError, "reaches outside"),
        (PI, {"calibration": {"psf": "absent.png"}}, ConfigError, "no file"),
        (SCREEN, {"calibration": {"point_px": 1, "longest_exposure_s": 0.05}}, CalibrationError, "with a lamp"),
        (SCREEN, {"calibration": {"point_px": 2000}}, ConfigError, "larger than the region"),
    ],
)
def test_a_calibration_that_cannot_work_says_why(preset, changes, error, message):
    with small(preset, **changes) as bench, pytest.raises(error, match=message):
        bench.calibrate()


def test_a_run_resumes_only_at_its_own_exposure(tmp_path):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with small(PI) as bench, pytest.raises(KeyboardInterrupt):
        bench.capture(tmp_path / "run.h5", progress=interrupt)
    with small(PI, detector={"exposure_s": 0.02}) as bench, pytest.raises(InputError, match="started with exposures"):
        bench.capture(tmp_path / "run.h5", resume=True)
    with small(PI) as bench:
        run = bench.capture(tmp_path / "run.h5", resume=True)
    assert run.complete
    with pytest.raises(CalibrationError, match="no calibration"):
        cl.pose(run)


def test_a_frame_from_elsewhere_is_imported_with_the_calibration(by_lamp, cli):
    calibration = by_lamp.path.with_name("calibration.h5")
    with small(PI, {"room_light": 0.3}) as bench:
        bench.virtual.target = "room"
        np.save("room.npy", bench.detector.grab())
    Image.fromarray(by_lamp.readings[0] << 4).save("frame.png")
    cli("import", "frame.png", "--calibration", calibration, "--background", "room.npy", "-o", "run.h5")
    assert_allclose(cl.pose("run.h5").readings, cl.pose(by_lamp).readings, atol=0.05 * cl.pose(by_lamp).readings.max())
    for frame, message in [(by_lamp.readings[0, 2:], "has shape"), (np.uint8(by_lamp.readings[0] >> 4), "8 bits")]:
        np.save("wrong.npy", frame)
        assert message in cli.fails("import", "wrong.npy", "--calibration", calibration, "-o", "wrong.h5")


def test_an_import_that_was_stored_as_a_flatcam_opens_as_before(played, tmp_path):
    run = cl.import_file(tmp_path / "frame.npy", tmp_path / "run.h5", psf=tmp_path / "psf.npy")
    readings = cl.pose(run).readings
    assert run.header.camera == "lensless"
    run.header = dataclasses.replace(run.header, camera="flatcam")
    assert_array_equal(cl.pose(run).readings, readings)


def test_the_preview_keeps_its_operator_and_shows_the_scene(by_lamp):
    with small(PI, {"room_light": 0.3}) as bench:
        view = bench.kind.live_view(bench.camera, by_lamp.header.calibration)
        assert next(view.aligning("on")).meter.contrast > 0.5
        first, second = (update.pose() for update in islice(view.previewing(64), 2))
        assert next(bench.kind.live_view(bench.camera, None).previewing(64)).picture.shape == (40, 48)
    assert first.operator is second.operator
    solver, options = next(iter(bench.kind.solvers.previews.items()))
    assert (
        np.corrcoef(second.finish(second.solve(solver, **options).image).ravel(), by_lamp.header.scene.ravel())[0, 1]
        > 0.9
    )


@pytest.mark.parametrize(
    ("preset", "flaws", "codes"),
    [(SCREEN, {"light_level": 2}, []), (WEBCAM, {}, []), (PI, {"light_level": 4}, ["clipping"])],
)
def test_the_check(preset, flaws, codes):
    with small(preset, flaws) as bench:
        assert [finding.code for finding in bench.findings() if not finding.sound] == codes


@pytest.mark.parametrize(("preset", "size", "colours"), [(PI, [760, 1014], 1), (WEBCAM, [480, 640], 3)])
def test_a_dry_run_needs_no_camera(preset, size, colours):
    forecast = cl.Bench.forecast(preset, {"detector": {"simulated": False, "size": size}, "crop": 400})
    assert forecast.file_bytes == pytest.approx(16 * 2 * colours * np.prod(size), rel=0.02)
    assert (len(forecast.caveats), 0.6 < forecast.duration_s < 5) == (1, True)


def test_the_report_has_words_for_every_figure(on_screen):
    bench, run = on_screen
    vocabulary = bench.kind.vocabulary
    assert {*run.header.calibration.quality, "tone_gamma", "exposure_s"} <= vocabulary.terms.keys()
    assert bench.kind.calibration_map(run.header.calibration)[0] in vocabulary.captions
