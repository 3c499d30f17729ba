"""A trace of a bench replays to the same run, or to the same failure."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import codedlight as cl
from codedlight.cameras import Driver
from codedlight.cameras.registry import load_bench
from codedlight.errors import CodedlightError, ReplayError

SMALL = {"region": {"size": [4, 16], "pitch": 2}, "patterns": {"ratio": 0.25}}


def on(modulator, detector, simulated=True, **settings):
    return SMALL | {
        "modulator": {"driver": modulator, "simulated": simulated},
        "detector": {"driver": detector, "simulated": simulated, **settings},
    }


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def captured(preset, changes, **tap):
    with cl.Bench.open(preset, changes, **tap) as bench:
        return bench.capture(f"{next(iter(tap), 'plain')}.h5", overwrite=True)


def without_transports(monkeypatch):
    monkeypatch.setattr(Driver, "connect", lambda *arguments: pytest.fail("A replay opened a transport."))
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("A replay slept."))


def assert_same_run(first, second):
    assert_array_equal(first.readings, second.readings)
    assert (first.header.devices, first.findings) == (second.header.devices, second.findings)


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("sim-spc", SMALL),
        ("sim-spc", on("dlpc900-hid", "keysight-dmm")),
        ("sim-spc", on("alp4", "ni-daqmx")),
        ("sim-spc", on("alp4", "ni-daqmx", mode="stream", trigger_input="ai1", simulated_faults=["usb-6008"])),
        ("sim-spc", on("screen", "serial-photodiode")),
        ("sim-spc", SMALL | {"simulation": {"flaws": {"usb_unplugs": [7], "lost_triggers": [2]}}}),
        ("sim-lisens", on("dlpc900", "tcd1304")),
        ("sim-lisens", on("alp4", "pylon-line")),
        ("sim-flatcam", {"region": {"size": 16}}),
        ("sim-lensless-webcam", {"frames": 2, "simulation": {"flaws": {"sensor": [48, 64]}}}),
        ("sim-binary", {"detector": {"rows": 32, "columns": 32}, "frames": 8}),
    ],
)
def test_a_capture_replays_to_the_same_run(monkeypatch, preset, changes):
    recorded = captured(preset, changes, trace="t")
    without_transports(monkeypatch)
    assert_same_run(recorded, captured(preset, changes, replay="t"))


def test_the_idle_alarm_replays_from_within_a_wait_and_from_another_thread():
    def work(ring_elsewhere, **tap):
        with cl.Bench.open("sim-spc", SMALL, **tap) as bench:
            bench.modulator.show([[1]], duration_s=1)
            bench.camera.clock.sleep(60)
            bench.modulator.show([[1]], duration_s=1)
            if ring_elsewhere:  # as the real clock does, while the program is at a prompt
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(bench.virtual.clock.sleep, 60).result()
            bench.modulator.show([[1]], duration_s=1)
            return bench.detector.read()

    assert work(True, trace="t") == work(False, replay="t")
    assert Path("t").read_text().count("clock rings") == 2


def test_tracing_changes_nothing():
    assert_same_run(captured("sim-spc", SMALL), captured("sim-spc", SMALL, trace="t"))


def test_a_users_trace_becomes_a_test_with_the_fixture(virtual_lab):
    """The bench file names real devices, which the fixture would refuse to open."""
    real = on("alp4", "ni-daqmx", simulated=False)
    virtual_lab.simulate()
    recorded = captured("sim-spc", real, trace="t")
    virtual_lab.replay("t")
    replayed = captured("sim-spc", real)
    assert not replayed.header.simulated
    assert_same_run(recorded, replayed)


@pytest.mark.parametrize(
    "changes",
    [
        on("dlpc900", "ni-daqmx", simulated_faults=["held"]),
        on("dlpc900", "ni-daqmx", simulated_faults=["no-driver"]),
        on("dlpc900", "ni-daqmx", simulated_faults=["fifo-overflow"]),
        on("alp4", "keysight-dmm", simulated_faults=["unplugged"]),
        SMALL | {"simulation": {"flaws": {"trigger_unplugged": True}}},
    ],
)
def test_a_failure_replays_as_the_same_failure(monkeypatch, changes):
    with pytest.raises(CodedlightError) as recorded:
        captured("sim-spc", changes, trace="t")
    without_transports(monkeypatch)
    with pytest.raises(type(recorded.value)) as replayed:
        captured("sim-spc", changes, replay="t")
    assert replayed.value.finding == recorded.value.finding


def test_a_changed_command_is_caught_with_its_place_and_both_versions():
    captured("sim-spc", SMALL | {"timing": {"settle_s": 0x200 / 1e6, "dwell_s": 0.01}}, trace="t")
    with pytest.raises(ReplayError, match=r"has `.*ARM.*,200,.*`, but the driver now sends `.*ARM.*,300,") as caught:
        captured("sim-spc", SMALL | {"timing": {"settle_s": 0x300 / 1e6, "dwell_s": 0.01}}, replay="t")
    number = int(re.match(r"Line (\d+)", str(caught.value))[1])
    assert "ARM" in Path("t").read_text().splitlines()[number - 1]
    assert not hasattr(caught.value, "__notes__")


def test_a_replay_that_is_refused_for_another_reason_gives_that_reason(cli):
    Path("b.yaml").write_text(load_bench("sim-spc", SMALL).text)
    cli("capture", "b.yaml", "--trace", "t")
    message = cli.fails("capture", "b.yaml", "--replay", "t")
    assert "run.h5 exists" in message
    assert "trace" not in message


def test_a_changed_closing_is_caught_after_a_recorded_failure(monkeypatch):
    changes = on("alp4", "ni-daqmx", simulated_faults=["held"])
    with pytest.raises(cl.errors.DeviceError, match="in use"):
        captured("sim-spc", changes, trace="t")
    monkeypatch.setattr("codedlight.drivers.alp._POWER_FLOAT", 7)
    with pytest.raises(ReplayError, match="AlpDevControl"):
        captured("sim-spc", changes, replay="t")


def test_a_changed_upload_is_caught_behind_a_c_pointer():
    def show(corner, **tap):
        with cl.Bench.open("sim-spc", on("alp4", "ni-daqmx"), **tap) as bench:
            bench.modulator.show([[1, 0], [0, corner]])

    show(1, trace="t")
    show(1, replay="t")
    with pytest.raises(ReplayError, match=r"AlpSeqPut call .*sha256"):
        show(0, replay="t")


def test_a_killed_program_leaves_a_trace_that_replays_up_to_its_end():
    program = "import os, codedlight as cl; cl.Bench.open('sim-spc', trace='t').detector.read(); os._exit(9)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    bench = cl.Bench.open("sim-spc", replay="t")
    assert bench.detector.read() > 0
    with pytest.raises(ReplayError, match="ends before"), bench:
        bench.detector.read()


def test_the_commands(cli):
    Path("b.yaml").write_text(load_bench("sim-spc", SMALL).text)
    for command in (["calibrate", "--overwrite"], ["check"], ["shutdown"]):
        trace = f"{command[0]}.trace"
        assert (
            cli(*command, "b.yaml", "--trace", trace).split()[-9:]
            == cli(*command, "b.yaml", "--replay", trace).split()[-9:]
        )
    assert "# camera: spc" in Path("check.trace").read_text()
    assert "--trace" in cli.fails("check", "b.yaml", "--trace", "b.yaml")
    assert "is no trace" in cli.fails("check", "b.yaml", "--replay", "b.yaml")
    assert "nothing to trace" in cli.fails("check", "b.yaml", "--trace", "new", "--replay", "check.trace")
