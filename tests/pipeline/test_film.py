"""A film of a moving sample: one run, in which motion is no fault and every fault of the bench shows."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import codedlight as cl
from codedlight.drivers.simulated import load_scene
from codedlight.errors import CaptureError, InputError
from codedlight.formats.parts import frame_times_s, repetitions

SECOND_PLAY = [9]  # the quick test takes eight sequences


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bench_for(flaws=None, preset="sim-film", clip="ball", rate_hz=15, **sections):
    simulation = {"clip": clip, "clip_rate_hz": rate_hz, "flaws": {"vignetting": 0, "unevenness": 0, **(flaws or {})}}
    small = {"region": {"size": 16, "pitch": 2}, "patterns": {"ratio": 0.25}, "simulation": simulation}
    bench = cl.Bench.open(preset, small | sections)
    if preset == "sim-film":  # four frames, which is quick to emulate
        bench.modulator.memory = 600
    return bench


def filmed(frames, **settings):
    with bench_for(**settings) as bench:
        (path,) = cl.record(bench, "film.h5", frames)
    return cl.Run.open(path)


def codes(run):
    return {finding.code for frame in repetitions(run) for finding in cl.pose(frame).findings}


def misfits(run):
    """How far each frame's readings are from those of its true scene, as a share of their detail."""
    problems = [(cl.pose(frame), frame.header.scene) for frame in repetitions(run)]
    pairs = [(np.ravel(each.readings), np.ravel(each.operator.forward(scene))) for each, scene in problems]
    gain = sum(read @ true for read, true in pairs) / sum(true @ true for _, true in pairs)
    return np.array([np.linalg.norm(read / gain - true) / np.linalg.norm(true[1:]) for read, true in pairs])


def shown(frame):
    return set(frame.column("pattern").tolist()) - set(range(-16, 0))


def test_a_film_is_uploaded_once_and_follows_the_sample():
    with bench_for() as bench:
        cl.record(bench, "film.h5", 12)
        uploaded_s = bench.virtual.faults.uploaded_s
    run = cl.Run.open("film.h5")
    frames = repetitions(run)
    times_s = frame_times_s(run) - run.header.film.clock_zero_s
    assert uploaded_s < times_s[0]
    assert (len(frames), run.header.film.cycle, codes(run)) == (12, 4, set())
    assert shown(frames[0]) == shown(frames[4]) != shown(frames[1])
    assert np.median(np.diff(times_s)) == pytest.approx((2 * 64 + 18) * 198e-6, rel=1e-3)
    assert misfits(run).max() < 0.05
    assert np.abs(run.header.scene[0] - run.header.scene[-1]).max() > 0.3
    result = cl.reconstruct(run, solver="linear")
    assert result.series
    assert_array_equal(result.times_s, frame_times_s(run))


@pytest.mark.parametrize(
    ("settings", "cycle"),
    [
        ({"patterns": {"ratio": 0.25, "pairs": False}, "rate_hz": 3}, 7),
        ({"patterns": {"ratio": 0.25, "order": "scrambled"}, "rate_hz": 3}, 4),
        ({"patterns": {"ratio": 0.25, "order": "fourier"}}, 1),
        ({"flaws": {"lag": 2}}, 4),
        ({"film": {"interval_s": 0.1}}, 1),
        ({"film": {"interval_s": 2}}, 32),
        ({"preset": "sim-spc", "patterns": {"ratio": 0.5}, "rate_hz": 0.2}, 1),
        ({"preset": "sim-spc", "patterns": {"ratio": 0.8}, "rate_hz": 0.1}, 32),
        ({"preset": "sim-stream", "rate_hz": 2}, 32),
    ],
    ids=["unpaired", "scrambled", "fourier", "lag", "quick lapse", "slow lapse", "one fits", "less fits", "streamed"],
)
def test_other_sets_and_benches(settings, cycle):
    run = filmed(3, **settings)
    assert run.header.film.cycle == cycle
    assert codes(run) <= {"lag"}
    assert misfits(run).max() < 0.15
    if interval_s := run.header.film.interval_s:
        assert_allclose(np.diff(frame_times_s(run)), interval_s, atol=1e-3)


def test_cuts_are_no_fault():
    pictures = [load_scene(name, (16, 16)) for name in ("camera", "astronaut", "text")]

    def cut_after_the_first_frame(done, total):
        if done == 1:
            bench.virtual.play(np.repeat(pictures, 60, axis=0), 2500)

    with bench_for(clip=None) as bench:
        cl.record(bench, "film.h5", 16, progress=cut_after_the_first_frame)
    run = cl.Run.open("film.h5")
    assert codes(run) == set()
    assert min(len(cl.pose(frame).readings) for frame in repetitions(run)) < 64


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("lost_triggers", "film-gap"),
        ("dropouts", "rejected-readings"),
        ("lamp_deaths", "no-light"),
        ("gain_changes", "drift"),
        ("usb_unplugs", "reconnected"),
    ],
)
def test_a_fault_is_found_while_the_sample_moves(fault, code):
    run = filmed(10, flaws={fault: SECOND_PLAY})
    assert run.complete
    assert code in codes(run)
    assert (np.diff(frame_times_s(run)) > 0).all()


def test_a_reading_that_is_left_out_is_named_with_its_frame():
    frames = repetitions(filmed(10, flaws={"dropouts": SECOND_PLAY}))
    named = [(frame.number, each) for frame in frames for each in cl.pose(frame).notes if each.startswith("Reading")]
    assert named
    assert all(f" of frame {number} " in note for number, note in named)


def test_frames_whose_triggers_slipped_are_left_out(monkeypatch):
    with bench_for() as bench:
        collect = bench.detector.collect

        def slipping():
            readings = collect()
            values = readings.values.copy()
            if bench.virtual.faults.sequences - 1 in SECOND_PLAY:
                values[200:330] = values[201:331]
            return replace(readings, values=values)

        monkeypatch.setattr(bench.detector, "collect", slipping)
        cl.record(bench, "film.h5", 8)
    run = cl.Run.open("film.h5")
    assert codes(run) == {"film-gap"}
    assert misfits(run).max() < 0.05


def test_readings_of_a_later_moment_are_left_out_of_their_frame():
    filmed(2)
    with h5py.File("film.h5", "r+") as file:
        file["data/times_s"][20:26] += 1
    assert [len(cl.pose(frame).readings) for frame in repetitions(cl.Run.open("film.h5"))] == [61, 64]


def test_a_film_stops_in_the_dark_and_its_frames_can_be_used():
    with pytest.raises(CaptureError, match="the lamp is dead"):
        filmed(100, flaws={"lamp_deaths": SECOND_PLAY}, film={"dark_s": 0.1})
    run = cl.Run.open("film.h5")
    assert cl.reconstruct(run, solver="linear").image.shape == (run.blocks_taken, 16, 16)


def test_a_reference_photodiode_divides_the_lamp_out_of_the_whole_film():
    lapse = {"frames": 3, "interval_s": 60}
    run = filmed(None, preset="sim-reference", flaws={"warm_up": 0.3, "warm_up_s": 60}, clip=None, film=lapse)
    lights = [cl.pose(frame).readings[0] for frame in repetitions(run)]
    assert np.ptp(lights) < 0.03 * lights[0]


def test_a_dry_run_predicts_a_film():
    with cl.Bench.open("sim-film", {"region": {"size": 8, "pitch": 2}, "film": {"frames": 5, "cycle": 2}}) as bench:
        forecast = bench.dry_run()
        started_s = bench.camera.clock.now()
        run = bench.capture("film.h5")
        assert forecast.duration_s == pytest.approx(bench.camera.clock.now() - started_s, rel=0.02)
    assert forecast.readings == len(run.readings)


def test_a_film_resumes_and_is_lengthened_and_loses_nothing():
    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with bench_for() as bench, pytest.raises(KeyboardInterrupt):
        cl.record(bench, "film.h5", 5, progress=interrupt)
    first = cl.Run.open("film.h5").readings
    for asked, length in ((5, 5), (7, 7), (2, 7)):
        with bench_for() as bench:
            cl.record(bench, "film.h5", asked, resume=True)
        run = cl.Run.open("film.h5")
        assert run.complete
        assert len(repetitions(run)) == length
        assert_array_equal(run.readings[: len(first)], first)
        first = run.readings
    assert (np.diff(frame_times_s(run)) > 0).all()
    assert misfits(run).max() < 0.05
    assert [path.name for path in Path().iterdir()] == ["film.h5"]


def test_what_cannot_be_a_film_is_refused():
    with cl.Bench.open("sim-binary") as bench, pytest.raises(InputError, match="name a folder"):
        cl.record(bench, "film.h5", 2)
    with bench_for(preset="sim-spc", clip=None) as bench:
        with pytest.raises(InputError, match="`frames=`"):
            cl.record(bench, "film.h5")
        with pytest.raises(InputError, match="two or more pictures"):
            bench.virtual.play(np.zeros((4, 4)))
        bench.capture("still.h5")
        with pytest.raises(InputError, match="is a still image"):
            cl.record(bench, "still.h5", 2, resume=True)


def test_the_commands(cli):
    np.save("clip.npy", np.stack([load_scene(name, (16, 16)) for name in ("camera", "text")]))
    with bench_for(clip="clip.npy", rate_hz=1) as bench:
        Path("bench.yaml").write_text(bench.camera.file.text)
    assert "Wrote film.h5" in cli("record", "bench.yaml", "--frames", 3)
    assert "3, 34.6 a second" in cli("info", "film.h5")
    cli("reconstruct", "film.h5", "-o", "film.npy", "--solver", "linear")
    assert np.load("film.npy").shape == (3, 16, 16)
    cli("export", "film.h5", "-o", "film.mat")
    assert scipy.io.loadmat("film.mat")["frame_times_s"].size == 3
