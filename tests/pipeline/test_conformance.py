"""Every driver passes the suite of its kind, the suite catches broken ones, and each makes images."""

from dataclasses import replace

import numpy as np
import pytest

import codedlight as cl
from codedlight.cameras.registry import CAMERAS
from codedlight.drivers.alp import Alp
from codedlight.drivers.nidaq import NiDaq
from codedlight.drivers.voltmeter import Voltmeter
from codedlight.pipeline.conformance import verify

BENCHES = [
    ("spc", "dlpc900", "serial-photodiode"),
    ("spc", "dlpc900-hid", "keysight-dmm"),
    ("spc", "alp4", "ni-daqmx"),
    ("spc", "alp4", "ni-counter"),
    ("spc", "dlpc900-video", "ni-daqmx"),
    ("spc", "dlpc350", "ni-daqmx"),
    ("spc", "screen", "ocean"),
    ("spc", "dlpc900", "avantes"),
    ("spc", "function", "function"),
    ("spc", "screen", "serial-text"),
    ("spc", "function", "visa-meter"),
    ("spc", "function", "pm100"),
    ("spc", "function", "keithley"),
    ("scan", "serial-motor", "function"),
    ("lisens", "screen", "tcd1304"),
    ("lisens", "dlpc900", "pylon-line"),
    ("flatcam", "screen", "pylon"),
    ("spc", "screen", "webcam"),
    ("spc", "screen", "genicam"),
    ("spc", "screen", "micro-manager"),
    ("lisens", "screen", "pi-camera"),
    ("binary", None, "virtual-jots"),
]


def entry(driver, **settings):
    return {"driver": driver, "simulated": True, **settings}


def outcomes(camera, modulator, detector):
    role = "motor" if camera == "scan" else "modulator"
    changes = {"detector": entry(detector)} | ({role: entry(modulator)} if modulator else {})
    if camera in ("spc", "lisens"):
        changes |= {"region": {"size": 16, "pitch": 8}, "timing": {"samples": 1 if camera == "lisens" else 4}}
    if detector in ("ocean", "avantes"):
        changes |= {"colour": "channels", "timing": {"samples": 1}}
        changes["detector"] |= {"trigger": True} if detector == "avantes" else {}
    with cl.Bench.open(f"sim-{camera}", changes) as bench:
        return list(verify(bench))


@pytest.mark.parametrize(("camera", "modulator", "detector"), BENCHES)
def test_every_driver_keeps_its_contract(camera, modulator, detector):
    untriggered = ("screen", "function", "serial-motor", "dlpc900-video", "dlpc350")
    allowed = {"passed", "skipped"} if modulator in untriggered else {"passed"}
    assert [verdict for verdict in outcomes(camera, modulator, detector) if verdict.outcome not in allowed] == []


def test_no_driver_is_left_out():
    tables = [kind.camera_class().drivers for kind in CAMERAS.known.values()]
    offered = {name for table in tables for drivers in table.values() for name in drivers}
    assert offered - {name for bench in BENCHES for name in bench} == {"replay"}


def test_a_recording_keeps_the_sensors_contract(tmp_path):
    np.save(tmp_path / "frames.npy", np.random.default_rng(0).integers(0, 256, (4, 40, 5), np.uint8))
    detector = {"driver": "replay", "format": "photon-cube", "path": tmp_path / "frames.npy"}
    with cl.Bench.open("sim-binary", {"detector": detector}) as bench:
        assert {verdict.outcome for verdict in verify(bench)} == {"passed"}


def late(readings):
    return replace(readings, values=np.roll(readings.values, 1))


@pytest.mark.parametrize(
    ("owner", "name", "break_it", "promise"),
    [
        (Alp, "_encode", lambda good: lambda self, frames, at: good(self, frames[::-1], at), "in order"),
        (Alp, "wait", lambda good: lambda self: None, "waits"),
        (Voltmeter, "collect", lambda good: lambda self: late(good(self)), "each trigger"),
        (Voltmeter, "_require_triggers", lambda good: lambda *arguments: None, "too many"),
        (NiDaq, "_require_open", lambda good: lambda self: None, "refuses work"),
    ],
)
def test_the_suite_catches_a_broken_driver(monkeypatch, owner, name, break_it, promise):
    monkeypatch.setattr(owner, name, break_it(getattr(owner, name)))
    monkeypatch.setattr("codedlight.drivers.alp._BLOCK", 30)
    failed = [verdict.promise for verdict in outcomes("spc", "alp4", "ni-daqmx") if verdict.outcome == "failed"]
    assert any(promise in each for each in failed)


def test_the_command_says_what_passed_and_fails_in_the_dark(cli, tmp_path):
    text = "camera: spc\nregion: {size: 8, pitch: 4}\nmodulator: {driver: dlpc900, simulated: true}\n"
    text += "detector: {driver: ni-daqmx, simulated: true}\n"
    (tmp_path / "good.yaml").write_text(text)
    (tmp_path / "dark.yaml").write_text(text + "simulation: {flaws: {light_level: 0}}\n")
    assert "14 checks passed" in cli("verify", "good.yaml")
    assert "of 14 checks failed" in cli.fails("verify", "dark.yaml")


@pytest.mark.parametrize(
    ("modulator", "detector", "more"),
    [
        (entry("dlpc900-hid"), entry("keysight-dmm", range_v=0.1, nplc=0.2), {"timing": {"samples": 4}}),
        (entry("alp4"), entry("ni-daqmx", inputs=["ai0", "ai1", "ai2"], saturation_v=4), {"colour": "channels"}),
        (entry("alp4", trigger="follower"), entry("serial-photodiode"), {}),
    ],
    ids=["hid and meter", "alp and daq", "following alp"],
)
def test_the_devices_calibrate_capture_and_reconstruct(tmp_path, modulator, detector, more):
    changes = {"modulator": modulator, "detector": detector, "region": {"size": 8, "pitch": 16}, **more}
    with cl.Bench.open("sim-spc", changes | {"patterns": {"ratio": 1}}) as bench:
        calibration = bench.calibrate()
        run = bench.capture(tmp_path / "run.h5", calibration)
    assert calibration.quality["held_out_error"] < calibration.quality["uncalibrated_error"] / 10
    assert np.sqrt(np.mean((cl.reconstruct(run, solver="linear").image - run.header.scene) ** 2)) < 0.015


def errors_after(folder, modulator, detector, *faults):
    """Capture once, and again with each list of faults in the last block. Yields the image's error and the notes."""

    def captured(name, flaws):
        changes = {"modulator": entry(modulator), "detector": entry(detector), "simulation": {"flaws": flaws}}
        changes |= {"region": {"size": 8, "pitch": 16}, "patterns": {"ratio": 1}, "timing": {"samples": 4}}
        with cl.Bench.open("sim-spc", changes) as bench:
            return cl.reconstruct(bench.capture(folder / name), solver="linear").image, bench

    healthy, bench = captured("healthy.h5", {})
    for names in faults:
        image, faulty = captured(f"{names[0]}.h5", dict.fromkeys(names, (bench.virtual.faults.sequences - 1,)))
        yield np.abs(image - healthy).max() / healthy.max(), " ".join(map(str, faulty.camera.findings))


@pytest.mark.parametrize(("modulator", "detector"), [("alp4", "keysight-dmm"), ("dlpc900-hid", "ni-daqmx")])
def test_a_capture_outlives_pulled_cables(tmp_path, modulator, detector):
    for error, notes in errors_after(tmp_path, modulator, detector, ["usb_unplugs"], ["serial_unplugs"]):
        assert error < 0.06
        assert "opened again" in notes


@pytest.mark.parametrize("detector", ["ni-daqmx", "keysight-dmm"])
def test_a_lost_and_a_false_trigger_are_noticed_without_time_stamps(tmp_path, detector):
    ((error, _),) = errors_after(tmp_path, "alp4", detector, ["lost_triggers", "extra_triggers"])
    assert error < 0.06


def test_a_slip_in_a_raster_without_time_stamps_is_retaken(tmp_path):
    def notes(**flaws):
        changes = {
            "detector": {"driver": "keysight-dmm", "simulated": True},
            "region": {"size": 16},
            "patterns": {"order": "raster", "ratio": 1},
            "simulation": {"flaws": {"adc_bits": 16, **flaws}},
        }
        with cl.Bench.open("sim-spc", changes) as bench:
            return bench.capture(tmp_path / "run.h5", overwrite=True).header.settings["notes"]

    assert not notes()
    assert "taken again" in notes(lost_triggers=[8], extra_triggers=[8])[0]
