"""Patterns that travel as video give the readings of an ordinary run, whatever happens to the frames."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import codedlight as cl
from codedlight.cameras.patterned import plane_order
from codedlight.cameras.patterned.markers import Frames, Layout
from codedlight.errors import CaptureError, ConfigError, TriggerError

ROUGH = {"video_drops": 0.1, "video_repeats": 0.1, "video_tears": 0.2}
NI = {"driver": "ni-daqmx", "simulated": True}
USB_6009 = NI | {"mode": "stream", "trigger_input": "ai1", "simulated_faults": ["usb-6009"]}
ARDUINO = {"driver": "serial-photodiode", "simulated": True, "port": "COM3"}


def opened(flaws=None, preset="sim-stream", tap=None, **sections):
    """The region is narrow, to be quick, and as high as the array, so that every tear crosses it."""
    changes = {"region": {"size": 8, "pitch": [128, 2]}, "patterns": {"ratio": 1}, "simulation": {"flaws": flaws or {}}}
    return cl.Bench.open(preset, changes | sections, **tap or {})


def codes(findings):
    return [finding.code for finding in findings]


@pytest.mark.parametrize(
    ("flaws", "sections"),
    [
        ({}, {}),
        (ROUGH | {"video_channels": "BGR", "video_delay": 9}, {}),
        (ROUGH | {"inverted_polarity": True}, {"preset": "sim-lightcrafter4500"}),
        (ROUGH, {"detector": USB_6009}),
        (ROUGH, {"timing": {"samples": 60}}),
    ],
)
def test_each_reading_is_that_of_its_pattern(rng, flaws, sections):
    frames = rng.random((250, 8, 8)) < 0.5
    with opened(flaws, **sections) as bench:
        readings = bench.camera.rig.take(frames).values
        light = (frames * bench.virtual.true_response() * bench.virtual.ground_truth()).sum((1, 2))
        assert codes(bench.camera.findings) == ["video"] * bool(flaws)
    errors = readings - np.polyval(np.polyfit(light, readings, 1), light)
    assert np.abs(errors).max() < 0.03 * np.ptp(readings)


def test_a_calibrated_run_is_as_good_as_an_uploaded_one(tmp_path):
    errors = []
    slow = {"settling_s": 130e-6}  # so that a marker would linger in the next reading
    for name, flaws in (("dlpc900", slow), ("dlpc900-video", slow | ROUGH)):
        with opened(flaws, modulator={"driver": name, "simulated": True}, complements="uploaded") as bench:
            run = bench.capture(tmp_path / f"{name}.h5", bench.calibrate())
        errors.append(np.std(cl.reconstruct(run, solver="linear").image - run.header.scene))
    assert codes(run.findings) == ["video"]
    assert errors[1] < 1.4 * errors[0]


def test_a_light_that_changes_as_in_a_film_tears_no_frame(rng):
    with opened({"drift": 0.2, "drift_period_s": 1}) as bench:
        for count in (200, 5, 5):
            bench.camera.rig.take(rng.random((count, 8, 8)) < 0.5)
        assert bench.camera.findings == []


def test_a_slipped_trigger_has_its_block_taken_again(rng):
    frames = rng.random((400, 8, 8)) < 0.5
    quick = {"settle_s": 1e-4, "samples": 4}  # a busy detector would not see the false trigger
    with opened({"settling_s": 0}, timing=quick) as bench:
        rig = bench.camera.rig
        sound = rig.take(frames).values
        faults = bench.virtual.faults
        for name in ("lost_triggers", "extra_triggers"):
            faults._flaws = bench.virtual.actual.model_copy(update={name: tuple(faults.sequences + np.arange(6, 9))})
            with pytest.raises(TriggerError, match="out of step"):
                rig.play()
            assert_allclose(rig.play().values, sound, rtol=0.02)


def test_frames_in_which_the_light_failed_are_not_numbered_by_their_noise(rng):
    layout = Layout(8, padded=False)
    levels = np.array([np.append(layout.marks(number), [0] * 5) for number in (None, *range(30), None)], float)
    levels[8:24] = 0
    frames = Frames(levels + rng.normal(0, 0.01, levels.shape), layout)
    assert not frames.whole(0.01, 0.0)[8:24].any()


def shown(numbers):
    layout = Layout(8, padded=False)
    levels = [np.append(layout.marks(number), [0] * 5) for number in (None, *numbers, None)]
    frames = Frames(np.array(levels, float), layout)
    return frames.find(20, frames.whole(0.01, 0.0))


def test_frames_are_never_numbered_wrongly():
    assert shown([1, 1, 2, 7, *range(8, 18)]).tolist() == [-1, 1, 3, -1, -1, -1, -1, *range(4, 15), -1, -1]
    for lost in (5, 6, 7, 12):  # five look like a repeated frame
        with pytest.raises(TriggerError, match="cannot be numbered"):
            shown([0, 1, *range(2 + lost, 20)])


@pytest.mark.parametrize("planes", [8, 13, 24])
def test_any_order_of_the_colours_and_their_bits_is_measured(rng, planes):
    for direction in (1, -1) * 3:
        bits = np.concatenate([8 * colour + np.arange(8)[::direction] for colour in rng.permutation(3)])[:planes]
        pictures = np.append(0, plane_order.TEST_PIXELS).repeat(2)
        levels = (pictures[:, None] >> bits & 1) + rng.normal(0, 0.01, (len(pictures), planes))
        assert_array_equal(plane_order.plane_order(levels, 0.0).bits, bits)


@pytest.mark.parametrize(
    ("flaws", "code", "words"),
    [
        ({"video_limited_range": True}, "video", "full-range RGB"),
        ({"light_level": 0.003}, "contrast", "too little to tell the video frames apart"),
        ({"settling_s": 500e-6}, "settling", "raise `timing.settle_s`"),
        ({"trigger_unplugged": True}, "triggers", "0 triggers"),
    ],
)
def test_a_bench_that_cannot_stream_is_told_why(tmp_path, flaws, code, words):
    with opened(flaws) as bench:
        with pytest.raises(CaptureError, match=words) as refusal:
            bench.capture(tmp_path / "run.h5")
        assert refusal.value.finding.code == code


def test_a_slow_detector_gets_fewer_planes_or_a_refusal():
    with opened(timing={"samples": 40}) as bench:
        assert bench.modulator.planes_for(bench.camera.rig.timing.dwell_s) == 12
    for sections, words in (
        ({"timing": {"samples": 100}}, "leaves it at most 0.002"),
        ({"detector": ARDUINO}, "cannot follow a video stream"),
        ({"detector": USB_6009, "preset": "sim-lightcrafter4500"}, "low for only 20"),
    ):
        with pytest.raises(ConfigError, match=f"{words}.*`modulator.stream: false`"):
            opened(**sections)


def test_any_detector_can_be_shown_one_pattern_at_a_time():
    with opened(modulator={"driver": "dlpc350", "simulated": True, "stream": False}, detector=ARDUINO) as bench:
        lit = np.array([0, 1, 1, 0, 1], np.bool_)
        readings = bench.camera.rig.take(bench.camera.rig.uniform(lit)).values
    assert_array_equal(readings > readings.mean(), lit)


def test_a_lightcrafters_pixels_are_square():
    with cl.Bench.open("sim-lightcrafter4500") as bench:
        assert bench.camera.rig.placement.pitch == (8, 4)


def test_the_check_the_dry_run_and_the_live_view_work(tmp_path):
    with opened() as bench:
        assert [finding for finding in bench.findings() if not finding.sound] == []
        view = bench.kind.live_view(bench.camera, None)
        assert next(view.previewing(8)).pose is not None
        on, off = (next(view.aligning(pattern)).meter.level for pattern in ("on", "off"))
        assert on > 5 * off
    with opened() as bench:
        forecast = bench.dry_run()
        began_s = bench.camera.clock.now()
        bench.capture(tmp_path / "run.h5")
        assert forecast.duration_s == pytest.approx(bench.camera.clock.now() - began_s, rel=0.1)


def test_a_trace_replays(tmp_path):
    runs = []
    for tap in ("trace", "replay"):
        with opened(ROUGH, tap={tap: tmp_path / "bench.trace"}) as bench:
            runs.append(bench.capture(tmp_path / f"{tap}.h5"))
    assert_array_equal(runs[0].readings, runs[1].readings)


def test_a_capture_resumes(tmp_path):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with opened(colour="leds") as bench, pytest.raises(KeyboardInterrupt):
        bench.capture(tmp_path / "run.h5", progress=interrupt)
    with opened(colour="leds") as bench:
        run = bench.capture(tmp_path / "run.h5", resume=True)
    assert run.complete
    assert np.corrcoef(cl.reconstruct(run, solver="linear").image.ravel(), run.header.scene.ravel())[0, 1] > 0.95
