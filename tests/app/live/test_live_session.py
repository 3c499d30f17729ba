"""The session and its sources, without a browser."""

import base64
import io
import threading
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data, transform

import codedlight as cl
from codedlight.app.live import pictures
from codedlight.app.live.pictures import Preview
from codedlight.app.live.session import Session
from codedlight.app.live.signals import meter_for_page, sharpness, spectrum, strongest_line
from codedlight.cameras.live import alignment_pattern
from codedlight.cameras.patterned.live import PatternedView
from codedlight.config.schema import View
from codedlight.errors import CalibrationError, InputError
from codedlight.formats import Journal


def pixels(picture):
    with Image.open(io.BytesIO(base64.b64decode(picture["source"].partition(",")[2]))) as image:
        return np.asarray(image, float)


def likeness(image, scene):
    image, scene = (np.atleast_3d(each).mean(2) for each in (image, scene))
    return np.corrcoef(image.ravel(), transform.resize_local_mean(scene, image.shape).ravel())[0, 1]


def caption(state):
    return state.get("picture", {}).get("caption", "")


def ended(state):
    return state["capture"] and state["capture"]["state"] != "running" and state["order"]["mode"] == "pause"


@pytest.mark.parametrize("shape", [(16, 16), (33, 70), (128, 128)])
def test_the_alignment_patterns(shape):
    cross, border, letter = (alignment_pattern(name, shape) for name in ("cross", "border", "letter"))
    assert np.array_equal(cross, cross[::-1, ::-1])
    assert cross[shape[0] // 2].all() & cross[:, shape[1] // 2].all() & ~cross[0, 0]
    assert border[[0, -1]].all() & border[:, [0, -1]].all() & ~border[8:-8, 8:-8].any()
    assert not any(np.array_equal(letter, other) for other in (letter[::-1], letter[:, ::-1], letter[::-1, ::-1]))


def test_the_spectrum_finds_a_hum_in_unevenly_timed_readings():
    times = np.cumsum(np.random.default_rng(0).uniform(2e-3, 4e-3, 512))
    frequencies, amplitudes = spectrum(times, 500 + 3 * np.sin(2 * np.pi * 100 * times))
    assert frequencies[amplitudes.argmax()] == pytest.approx(100, abs=0.5)
    assert amplitudes.max() == pytest.approx(3, rel=0.2)


@pytest.mark.parametrize("count", [8, 40, 512])
def test_noise_and_drift_are_not_called_a_line(count, rng):
    times = np.arange(count) * 3e-3
    noises = rng.normal(size=(20, count))
    for values in (*noises, *noises.cumsum(1), noises[0] + 50 * times, np.full(count, 0.1)):
        assert strongest_line(spectrum(times, 500 + values)[1], 500) is None


def test_a_line_as_strong_as_the_noise_is_found(rng):
    times = np.arange(512) * 3e-3
    frequencies, amplitudes = spectrum(times, np.sin(2 * np.pi * 100 * times) + rng.normal(size=512) + 20 * times)
    assert frequencies[strongest_line(amplitudes, 1)] == pytest.approx(100, abs=1)


@pytest.mark.parametrize(
    ("camera", "flaw"),
    [("spc", "defocus"), ("lisens", "defocus"), ("lisens", "blur"), ("flatcam", "defocus"), ("binary", "defocus")],
)
def test_the_sharpness_peaks_at_the_least_blur(small, camera, flaw):
    """LiSens has no calibration here, so its preview finds the field's edges by the light."""
    calibration = None
    figures = []
    for blur in (0.1, 0.6, 1, 2, 3):
        with small(camera, simulation={"flaws": {flaw: blur}}) as bench:
            if camera == "flatcam":
                calibration = calibration or bench.calibrate()
            *_, whole = islice(bench.kind.live_view(bench.camera, calibration).previewing(16), 4)
            solver, options = next(iter(bench.kind.solvers.previews.items()))
            figures.append(Preview(solver, options, View()).of_update(whole)["focus"]["sharpness"])
    assert np.all(np.diff(figures) < 0), figures


def test_sharpness_follows_the_focus_and_not_the_light():
    noise = np.random.default_rng(0).normal(0, 2, (64, 64))
    scenes = [ndimage.gaussian_filter(data.camera()[::8, ::8] * 1.0, blur) + noise for blur in (0, 0.5, 1, 2, 4)]
    assert np.all(np.diff([sharpness(scene) for scene in scenes]) < 0)
    assert sharpness(7 * scenes[0]) == pytest.approx(sharpness(scenes[0]))
    assert sharpness(np.zeros((4, 4))) == 0


@pytest.mark.parametrize("camera", ["spc", "lisens", "flatcam", "binary"])
def test_each_camera_aligns_previews_and_captures(live, tmp_path, camera):
    served = live(camera, calibrate=camera in ("lisens", "flatcam"))
    scene = served.bench.camera.plan(None).scene
    bright = served.until(lambda state: state.get("meter"))["meter"]
    assert 0 < bright["level"] <= bright["peak"] < bright["full_scale"]
    if camera != "binary":
        served.session.ask({"pattern": "off"})
        served.until(lambda state: state["meter"]["level"] < 0.9 * bright["level"])
    served.session.ask({"mode": "preview"})
    served.until(lambda state: "Preview" in caption(state) and likeness(pixels(state["picture"]), scene) > 0.88)
    served.session.ask({"mode": "capture", "sample": "first"})
    state = served.until(lambda state: "finished" in caption(state) and ended(state))
    assert likeness(pixels(state["picture"]), scene) > 0.9
    assert state["meter"]["contrast"] > 0.02
    run = cl.Run.open(tmp_path / "run-001.h5")
    assert (run.complete, run.header.sample) == (True, "first")


def test_an_adaptive_capture_that_ends_early_is_shown_as_whole(live):
    served = live(patterns={"order": "adaptive", "ratio": 0.9, "until": {"seconds": 8}})
    served.session.ask({"mode": "capture"})
    state = served.until(lambda state: "finished" in caption(state) and ended(state))
    assert state["capture"]["done"] == state["capture"]["total"]
    assert "time budget of 8 s" in caption(state)


@pytest.mark.parametrize(
    "changes",
    [
        {"region": {"size": "40x23", "pitch": 4}},
        {"colour": "channels", "detector": {"channels": 3}},
        {"colour": "leds", "patterns": {"order": "fourier"}},
        {"simulation": {"flaws": {"inverted_polarity": True, "lag": 1}}},
    ],
    ids=["oblong", "channels", "leds", "inverted"],
)
def test_a_preview_keeps_its_operator_and_follows_the_view(small, changes):
    with small(**changes) as bench:
        frames = [update.pose() for update in islice(PatternedView(bench.camera, None).previewing(32), 4)]
        scene = bench.virtual.ground_truth()
    assert all(frame.operator is frames[0].operator for frame in frames)
    picture = Preview("linear", {}, View(flip_vertical=True, turn_degrees=90)).of(frames[-1])["picture"]
    assert likeness(pixels(picture), np.rot90(scene[::-1])) > 0.85


def test_aligning_shows_flicker_and_clipping_and_needs_no_trigger(small):
    flaws = {"ripple": 0.02, "trigger_unplugged": True, "light_level": 4}
    with small(simulation={"flaws": flaws}) as bench:
        source = PatternedView(bench.camera, None)
        dim = meter_for_page(list(islice(source.aligning("letter"), 5))[-1].meter)
        bright = next(source.aligning("on")).meter
    assert dim["flicker"] == pytest.approx(100, abs=2)
    assert bright.peak == bright.full_scale


@pytest.mark.parametrize(
    ("camera", "flaws"),
    [
        ("spc", {}),
        ("spc", {"inverted_polarity": True}),
        ("spc", {"light_level": 0, "read_noise": 0.01}),
        ("spc", {"ripple": 0.3}),
        ("lisens", {}),
        ("binary", {}),
        ("counter", {}),
        ("projector-webcam", {}),
    ],
    ids=["ordinary", "inverted", "dark", "flickering", "lisens", "binary", "dead time", "tone curve"],
)
def test_light_within_the_range_is_not_called_clipping(small, camera, flaws):
    with small(camera, simulation={"flaws": flaws}) as bench:
        meters = [update.meter for update in islice(bench.kind.live_view(bench.camera, None).aligning("on"), 32)]
    assert not any(meter.clipping for meter in meters)
    assert all(meter.level < 0.7 * meter.full_scale for meter in meters)
    assert meters[-1].contrast > 0.3 or flaws.get("light_level") == 0


def test_a_counter_has_one_level_and_one_unit_in_every_mode(small):
    with small("counter") as bench:
        view = bench.kind.live_view(bench.camera, None)
        held, previewed = next(view.aligning("on")).meter, next(view.previewing(16)).meter
    assert held.level == pytest.approx(previewed.level, rel=0.02)
    assert held.unit == previewed.unit == "photons"


def test_a_webcam_that_clips_says_so(small):
    with small("projector-webcam", simulation={"flaws": {"light_level": 5}}) as bench:
        assert next(bench.kind.live_view(bench.camera, None).aligning("on")).meter.clipping


def test_a_scanner_stops_warning_once_the_light_is_dimmed(small):
    with small("scan", simulation={"flaws": {"light_level": 20}}) as bench:
        updates = bench.kind.live_view(bench.camera, None).aligning("on")
        assert next(updates).meter.clipping
        bench.virtual.target = "cap"
        dimmed = list(islice(updates, 3))[-1]
    assert not dimmed.meter.clipping
    assert "middle pixel" in dimmed.caption


def test_a_whole_coarse_scan_has_a_sharpness(small):
    figures = []
    for blur in (0.1, 1):
        with small("scan", simulation={"flaws": {"defocus": blur}}) as bench:
            whole = next(each for each in bench.kind.live_view(bench.camera, None).previewing(8) if each.pose)
        assert not whole.meter.steady
        figures.append(Preview("linear", {}, View()).of_update(whole)["focus"]["sharpness"])
    assert figures[0] > figures[1]


def test_a_restart_uses_the_newest_calibration_that_fits(small, serve, tmp_path):
    bench = small(region={"size": 8, "pitch": 4})
    made = bench.calibrate(tmp_path / "calibration-002.h5")
    cl.Calibration("binary", {}).save(tmp_path / "calibration-003.h5")
    (tmp_path / "calibration-004.h5").write_text("damaged")
    served = serve(bench)
    state = served.session.board.since()
    assert (state["in_use"]["name"], state["passed_over"]["name"]) == ("calibration-002.h5", "calibration-004.h5")
    served.session.ask({"mode": "capture"})
    served.until(ended)
    assert cl.Run.open(tmp_path / "run-001.h5").header.calibration.checksum == made.checksum


def test_the_level_of_a_stopped_capture_does_not_arrive_late(live, monkeypatch):
    served, reached, release = live(patterns={"ratio": 1}), threading.Event(), threading.Event()
    meter_of = PatternedView.meter_of

    def slow(view, block):
        served.session.ask({"mode": "pause"})
        reached.set()
        release.wait(60)
        return replace(meter_of(view, block), unit="stale")

    posted = []
    post = served.session.board.post
    monkeypatch.setattr(PatternedView, "meter_of", slow)
    monkeypatch.setattr(served.session.board, "post", lambda **parts: (posted.append(parts), post(**parts)))
    served.session.ask({"mode": "capture"})
    served.until(lambda state: reached.is_set() and ended(state))
    served.session.ask({"mode": "align"})
    served.until(lambda state: state["activity"]["mode"] == "align")
    release.set()
    served.until(lambda state: "modulator" in caption(state))
    assert {parts["meter"]["unit"] for parts in posted if parts.get("meter")} == {"counts"}


def test_a_calibration_stops_and_resumes_after_a_restart(live, tmp_path, monkeypatch):
    served = live(region={"size": 8, "pitch": 4})
    commit = Journal.commit

    def commit_and_stop(journal, name, arrays):
        commit(journal, name, arrays)
        if name == "memory":
            served.session.ask({"mode": "pause"})

    monkeypatch.setattr(Journal, "commit", commit_and_stop)
    served.session.ask({"mode": "calibrate"})
    served.until(lambda state: state["calibration"] and state["calibration"]["resumable"] and state["picture"])
    served.until(lambda state: caption(state) == "calibration-001.h5: stopped")
    assert served.bench.virtual.target == "sample"
    served.session.close()
    monkeypatch.setattr(Journal, "commit", commit)
    served = live(region={"size": 8, "pitch": 4})
    assert served.session.board.since()["calibration"]["resumable"]
    served.session.ask({"mode": "calibrate", "resume": "calibration-001.h5"})
    served.until(lambda state: state["bench"]["calibrated"])
    assert [path.name for path in tmp_path.iterdir()] == ["calibration-001.h5"]


def test_a_fault_goes_to_the_page_and_ends_nothing(live, tmp_path):
    served = live(simulation={"flaws": {"trigger_unplugged": True}})
    served.session.ask({"mode": "capture"})
    assert "TRIG_OUT_2" in served.until(ended)["fault"]["remedy"]
    served.session.ask({"mode": "align"})
    served.until(lambda state: state["fault"] is None and state["meter"])
    assert list(tmp_path.iterdir()) == []


def test_a_capture_asks_stops_and_resumes_and_overwrites_nothing(live, tmp_path, monkeypatch):
    (tmp_path / "run-001.h5").write_text("yesterday")
    served = live(patterns={"ratio": 0.5})
    commit = Journal.commit

    def ask_and_commit(journal, name, arrays):
        if int(name) == 1:
            served.bench.camera.prompter.request("Put the red filter in")
        commit(journal, name, arrays)

    monkeypatch.setattr(Journal, "commit", ask_and_commit)
    served.session.ask({"mode": "capture"})
    served.until(lambda state: state["prompt"])
    for refused in ({"mode": "preview"}, {"mode": "capture"}, {"solver": "tv"}):
        with pytest.raises(InputError, match="stop it first"):
            served.session.ask(refused)
    served.session.ask({"mode": "pause"})
    state = served.until(ended)
    assert (state["capture"]["state"], state["capture"]["done"], state["prompt"]) == ("stopped", 1, None)
    assert cl.Run.open(tmp_path / "run-002.h5").blocks_taken == 1

    served.session.ask({"mode": "capture", "resume": "run-002.h5"})
    assert served.until(lambda state: state["prompt"])["prompt"] == {"number": 2, "text": "Put the red filter in"}
    served.session.ask({"done": 1})
    assert served.session.board.since()["prompt"], "the answer to an earlier prompt counts for nothing"
    served.session.ask({"done": 2})
    served.until(lambda state: state["capture"]["state"] == "finished" and ended(state))
    assert cl.Run.open(tmp_path / "run-002.h5").complete
    assert (tmp_path / "run-001.h5").read_text() == "yesterday"


def test_a_stuck_or_failing_picture_costs_no_reading(live, tmp_path, monkeypatch):
    served, release, calls = live(patterns={"ratio": 1}), threading.Event(), []

    def stuck(run, solver):
        calls.append(solver)
        release.wait(60)
        raise InputError("no picture")

    monkeypatch.setattr(pictures, "reconstruct", stuck)
    served.session.ask({"mode": "capture"})
    state = served.until(lambda state: state["capture"] and 0 < state["capture"]["done"] == state["capture"]["total"])
    assert state["capture"]["total"] > 4
    assert len(calls) <= 1
    release.set()
    served.until(lambda state: caption(state) == "No picture: no picture")
    assert cl.Run.open(tmp_path / "run-001.h5").complete


def test_a_calibration_of_another_bench_is_refused_at_the_start(small, tmp_path):
    with small() as bench, pytest.raises(CalibrationError, match="for a binary camera"):
        Session(bench, tmp_path, cl.Calibration("binary", {}))
