"""Photon counters, a reference photodiode and a balanced pair, from the bench file to the image."""

import numpy as np
import pytest

import codedlight as cl
from codedlight.cameras.patterned.readout import Readout
from codedlight.errors import CalibrationError, CaptureError, ConfigError
from codedlight.pipeline.reconstruct import pose

STEADY = {"ripple": 0, "drift": 0}
STREAM = {"driver": "ni-daqmx", "simulated": True, "mode": "stream", "trigger_input": "ai3", "grounded_input": "ai2"}


def light(photons, exposure_s, **flaws):
    """Gives about so many photons to a reading of half of the scene."""
    return {"count_rate_hz": photons / 0.2 / exposure_s, "dark_rate_hz": 0.05 / exposure_s, **flaws}


@pytest.mark.parametrize(
    ("photons", "patterns"),
    [(0.5, {}), (3, {"pairs": False}), (3, {"order": "raster"}), (300, {}), (3000, {"pairs": False}), (1e6, {})],
)
def test_few_or_many_photons_are_no_fault_and_have_poissons_noise(bench_with, tmp_path, photons, patterns):
    exposure_s = 1e-3 if photons < 1e4 else 0.1
    detector = {"exposure_s": exposure_s}
    flaws = light(photons, exposure_s, drift=0)
    with bench_with(flaws, preset="sim-counter", detector=detector, patterns=patterns) as bench:
        first, second = (pose(bench.capture(tmp_path / name)) for name in ("first.h5", "second.h5"))
    assert first.findings == second.findings == ()
    assert np.std(first.readings - second.readings) / np.sqrt(2) == pytest.approx(first.noise[0], rel=0.3)


def test_a_faint_counter_is_checked_and_calibrated(bench_with):
    with bench_with(light(3, 1e-3), preset="sim-counter", size=8, detector={"exposure_s": 1e-3}) as bench:
        assert [finding for finding in bench.findings() if not finding.sound] == []
        calibration = bench.calibrate()
    response = calibration.arrays["response"]
    assert calibration.findings == ()
    assert response.std() < 0.2 * response.mean()
    assert calibration.arrays["variance_per_count"] == pytest.approx(1, abs=0.3)


def test_a_declared_dead_time_is_undone_and_the_counts_are_stored_raw(bench_with, outcome, tmp_path):
    flaws = {"count_rate_hz": 3e7, "dead_time_s": 50e-9, "drift": 0}
    sections = {"preset": "sim-counter", "size": 8, "pairs": False}
    with bench_with(flaws, photons={"dead_time_s": 50e-9}, **sections) as bench:
        run = bench.capture(tmp_path / "run.h5")
    assert outcome(run) == (pytest.approx(0, abs=0.04), "")
    assert np.array_equal(run.readings, np.rint(run.readings))
    with (
        bench_with(flaws, photons={"dead_time_s": 0}, **sections) as bench,
        pytest.raises(CaptureError, match="linear"),
    ):
        bench.capture(tmp_path / "bent.h5")


def test_any_detector_can_be_declared_a_counter_also_behind_a_screen(bench_with, tmp_path):
    modulator = {"driver": "screen", "simulated": True}
    flaws = light(3 / 130, 1e-4, counting_s=1e-4, dark_rate_hz=1)  # a frame of the screen has 130 samples
    with bench_with(flaws, size=4, modulator=modulator, photons=True) as bench:
        run = bench.capture(tmp_path / "run.h5")
    problem = pose(run)
    assert problem.findings == ()
    assert problem.noise[0] == pytest.approx(np.sqrt(2 * 3) / 130, rel=0.4)


def test_a_counter_is_traced_and_replayed(tmp_path):
    changes = {"region": {"size": 4, "pitch": 2}}
    with cl.Bench.open("sim-counter", changes, trace=tmp_path / "counter.trace") as bench:
        run = bench.capture(tmp_path / "run.h5")
    with cl.Bench.open("sim-counter", changes, replay=tmp_path / "counter.trace") as bench:
        assert np.array_equal(bench.capture(tmp_path / "again.h5").readings, run.readings)


def test_a_reference_removes_the_lamp_and_does_a_steady_one_no_harm(bench_with, outcome, tmp_path):
    def captured(name, flaws):
        with bench_with(flaws, preset="sim-reference") as bench:
            return bench.capture(tmp_path / name)

    steady = captured("steady.h5", STEADY)
    plain, _, _ = Readout("reference").plain_run(steady.table(), pairs=True)
    assert plain.readings == pytest.approx(steady.readings, rel=1e-12)
    best, notes = outcome(steady)
    assert not notes
    for name, flaws in {"flicker.h5": {"drift": 0}, "wander.h5": {"ripple": 0, "drift_period_s": 0.3}}.items():
        run = captured(name, flaws)
        error, notes = outcome(run)
        assert error < 1.3 * best
        assert "reference photodiode" in notes
        raw = pose(run, corrections="none").readings
        assert np.std(raw - pose(run).readings) > 5 * pose(run).noise
        assert run.column("second").shape == run.readings.shape


def test_a_balanced_pair_matches_pairs_in_turn_with_half_the_frames(bench_with, outcome, tmp_path):
    flaws = {"light_level": 0.55, "second_gain": 1.1, "second_offset": 0.1}
    sections = {"timing": {"samples": 16}, "size": 24}
    with bench_with(flaws, preset="sim-balanced", **sections) as bench:
        balanced = bench.capture(tmp_path / "balanced.h5")
    with bench_with({"light_level": 0.55}, detector=STREAM, complements="uploaded", **sections) as bench:
        in_turn = bench.capture(tmp_path / "pairs.h5")
    assert 2 * np.sum(balanced.column("pattern") >= 0) == np.sum(in_turn.column("pattern") >= 0)
    assert outcome(balanced) == (pytest.approx(outcome(in_turn)[0], rel=0.15), "")


def test_a_second_channel_calibrates_resumes_and_has_a_spike_retaken(bench_with, outcome, tmp_path):
    def interrupt(done, total):
        if done == 1:
            raise KeyboardInterrupt

    sections = {"preset": "sim-balanced", "size": 24, "timing": {"samples": 4}, "calibration": {"repeats": 1}}
    with bench_with({"spikes": [9]}, **sections) as bench:
        with pytest.raises(KeyboardInterrupt):
            bench.capture(tmp_path / "run.h5", progress=interrupt)
        run = bench.capture(tmp_path / "run.h5", resume=True)
        calibration = bench.calibrate()
    error, notes = outcome(run.calibrated(calibration))
    assert error < 0.06
    assert "taken again" in notes
    with (
        bench_with(**sections | {"second_channel": "reference"}) as bench,
        pytest.raises(CalibrationError, match="second_channel was complement"),
    ):
        bench.capture(tmp_path / "other.h5", calibration)


@pytest.mark.parametrize("preset", ["sim-reference", "sim-balanced"])
def test_a_dark_second_photodiode_is_named(bench_with, tmp_path, preset):
    with bench_with({"second_gain": 0, "second_offset": 0.01, **STEADY}, preset=preset, size=4) as bench:
        (finding,) = bench.capture(tmp_path / "run.h5").findings
    assert (finding.code, finding.severity) == ("second-channel", "doubtful")


def test_a_reference_that_sees_the_patterns_is_refused(bench_with, tmp_path, monkeypatch):
    monkeypatch.setattr("codedlight.drivers.simulated.two_channels.ReferenceBench._sees_the_off_mirrors", True)
    with bench_with(preset="sim-reference", size=4) as bench, pytest.raises(CaptureError, match="sees the patterns"):
        bench.capture(tmp_path / "run.h5")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"second_channel": "reference"}, "two channels"),
        ({"detector": {"channels": 2}}, "`second_channel`"),
        ({"photons": {"dead_time_s": 1e-8}}, "`photons.gate_s`"),
    ],
)
def test_settings_that_do_not_fit_the_detector_are_refused(changes, words):
    with pytest.raises(ConfigError, match=words):
        cl.Bench.open("sim-spc", changes)


@pytest.mark.parametrize(
    "entry",
    [
        {"driver": "function", "simulated_values": 2},
        {"driver": "serial-text", "query": "R", "columns": ["light", "lamp"]},
        {"driver": "visa-meter", "columns": [3, 1]},
    ],
    ids=lambda entry: entry["driver"],
)
def test_an_instruments_second_value_is_the_reference(bench_with, outcome, tmp_path, entry):
    with bench_with(
        size=4, preset="sim-reference", detector=entry | {"simulated": True}, timing={"samples": 1}
    ) as bench:
        assert outcome(bench.capture(tmp_path / "run.h5"))[0] < 0.1


def test_a_simulated_function_counts_whole_photons(bench_with, tmp_path):
    entry = {"driver": "function", "simulated": True}
    with bench_with({"counting_s": 2e-4}, size=4, detector=entry, photons=True, timing={"samples": 1}) as bench:
        readings = bench.capture(tmp_path / "run.h5").readings
    assert np.array_equal(readings, np.rint(readings))
    assert readings.max() > 100
