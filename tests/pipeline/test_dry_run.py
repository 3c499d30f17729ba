"""A dry run predicts the virtual clock, and needs no device."""

import json
import sys
from pathlib import Path

import pytest

import codedlight as cl
from codedlight.cameras.catalogue import DETECTORS
from codedlight.cameras.registry import load_bench
from codedlight.drivers.simulated.keysight import KeysightEmulator

SMALL = {"region": {"size": [4, 16], "pitch": 2}, "patterns": {"ratio": 1}}
SEVEN_BLOCKS = {"region": {"size": 36, "pitch": 2}, "patterns": {"ratio": 1}}
FLATCAM = {"region": {"size": 16}, "frames": 5}
FAST_SCREEN = {"modulator": {"driver": "screen", "simulated": False, "latency_s": 0.02, "refresh_hz": 144}}
STREAM = {"mode": "stream", "terminals": "rse", "trigger_input": "ai1"}
SECOND_BOARD = {"modulator": {"driver": "dlpc900-hid", "simulated": False, "board": 1}}
LIBRARIES = ("hid", "nidaqmx", "pygame", "pypylon", "pypylon.pylon", "pyvisa")


def on(modulator, detector, simulated=True, **settings):
    return {
        "modulator": {"driver": modulator, "simulated": simulated},
        "detector": {"driver": detector, "simulated": simulated, **settings},
    }


BENCHES = [
    ("sim-spc", SEVEN_BLOCKS | on("dlpc900", "serial-photodiode")),
    ("sim-spc", SMALL | on("dlpc900-hid", "keysight-dmm")),
    ("sim-spc", SMALL | on("alp4", "ni-daqmx") | {"colour": "filters", "patterns": {"ratio": 1, "pairs": False}}),
    ("sim-spc", SMALL | on("alp4", "ni-daqmx", simulated_faults=["usb-6008"], **STREAM)),
    ("sim-spc", SMALL | on("screen", "serial-photodiode")),
    ("sim-lisens", SMALL | on("dlpc900", "tcd1304")),
    ("sim-lisens", SMALL | on("alp4", "pylon-line")),
    ("sim-lisens", SMALL | on("screen", "pylon-line")),
    ("sim-flatcam", FLATCAM | on("screen", "pylon")),
]


def named(value):
    return "+".join(value[role]["driver"] for role in ("modulator", "detector")) if isinstance(value, dict) else value


@pytest.fixture
def no_libraries(monkeypatch):
    for name in LIBRARIES:
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize(("preset", "changes"), BENCHES, ids=named)
def test_the_duration_is_within_15_percent_of_the_virtual_clock(tmp_path, preset, changes):
    with cl.Bench.open(preset, changes) as bench:
        started_s = bench.virtual.clock.now()
        predicted = bench.dry_run()
        assert bench.virtual.clock.now() == started_s
        bench.capture(tmp_path / "run.h5")
        assert predicted.duration_s == pytest.approx(bench.virtual.clock.now() - started_s, rel=0.15)
    assert not predicted.caveats


@pytest.mark.parametrize("model", ["34460A", "34465A"])
def test_an_open_bench_is_timed_at_the_speed_of_its_own_meter(tmp_path, monkeypatch, model):
    with monkeypatch.context() as patch:
        patch.setattr(
            DETECTORS["keysight-dmm"], "emulate", lambda virtual, settings: KeysightEmulator(virtual, model=model)
        )
        bench = cl.Bench.open("sim-spc", SMALL | on("alp4", "keysight-dmm"))
    with bench:
        started_s = bench.virtual.clock.now()
        bench.capture(tmp_path / "run.h5")
        assert bench.dry_run().duration_s == pytest.approx(bench.virtual.clock.now() - started_s, rel=0.05)


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("sim-spc", SMALL | on("screen", "ni-daqmx", False, device="Dev7", trigger_input="PFI3") | FAST_SCREEN),
        ("sim-spc", on("alp4", "keysight-dmm", False) | {"region": {"size": 8, "pitch": 2, "left": 2400}}),
        ("sim-spc", SMALL | on("dlpc900-hid", "keysight-dmm", False, overhead_s=3e-4) | SECOND_BOARD),
        ("sim-lisens", SMALL | on("dlpc900-hid", "pylon-line", False, exposure_s=0.2, trigger_input="Line3")),
        ("sim-flatcam", FLATCAM | on("screen", "pylon", False, pixel_format="BayerRG12", size=[64, 96], exposure_s=2)),
    ],
    ids=named,
)
def test_at_a_desk_no_device_is_opened_and_no_library_needed(virtual_lab, no_libraries, preset, changes):
    forecast = cl.Bench.forecast(preset, changes)
    assert forecast.duration_s > 0
    assert [caveat[:20] for caveat in forecast.caveats] == ["No device was opened"]


def test_the_command_at_a_desk_agrees_with_the_simulated_bench(cli, virtual_lab):
    for name, simulated in (("real.yaml", False), ("virtual.yaml", True)):
        Path(name).write_text(load_bench("sim-spc", SMALL | on("dlpc900", "serial-photodiode", simulated)).text)
    real, virtual = (cli("capture", name, "--dry-run").splitlines() for name in ("real.yaml", "virtual.yaml"))
    assert [line.split() for line in real[:3]] == [line.split() for line in virtual[:3]]
    assert "no device" in cli.fails("capture", "real.yaml", "--dry-run", "--trace", "t")


def test_a_setting_that_no_emulator_takes_is_named(no_libraries):
    with pytest.raises(cl.errors.DeviceError, match="an emulator refuses"):
        cl.Bench.forecast("sim-spc", SMALL | on("screen", "ni-daqmx", False, rate_hz=5e6))


def test_a_bench_that_cannot_capture_still_gets_a_forecast_that_says_so():
    forecast = cl.Bench.forecast("sim-spc", SMALL | {"simulation": {"flaws": {"light_level": 5}}})
    assert forecast.duration_s > 0
    assert "clip" in forecast.caveats[0]


@pytest.mark.parametrize(
    ("preset", "devices", "libraries"),
    [
        ("sim-spc", on("dlpc900-hid", "ni-daqmx", False), ("hid", "nidaqmx")),
        ("sim-flatcam", on("screen", "pylon", False), ("pygame", "pypylon")),
    ],
    ids=["spc", "flatcam"],
)
def test_check_lists_everything_that_is_missing(cli, no_libraries, preset, devices, libraries):
    Path("b.yaml").write_text(load_bench(preset, devices).text)
    code, printed = cli._run(["check", "b.yaml"])
    assert code == 1
    assert printed.out.count("FAULT") == 2
    code, printed = cli._run(["check", "b.yaml", "--json"])
    outcome = json.loads(printed.out)
    assert (code, outcome["ready"]) == (1, False)
    assert [finding["seen"] for finding in outcome["findings"]] == [
        f"{role}: The library `{name}` is missing."
        for role, name in zip(("Modulator", "Detector"), libraries, strict=True)
    ]


def test_a_function_behind_a_screen_is_timed_with_the_latency_that_will_be_measured(tmp_path):
    devices = {
        "modulator": {"driver": "screen", "simulated": True},
        "detector": {"driver": "function", "simulated": True},
    }
    with cl.Bench.open(devices | {"region": {"size": 4}}) as bench:
        forecast = bench.dry_run()
        bench.capture(tmp_path / "run.h5")
        assert forecast.duration_s == pytest.approx(bench.virtual.clock.now(), rel=0.15)


def test_what_a_duration_leaves_out_is_said():
    assert "motors' travel" in cl.Bench.forecast("sim-scan", {"detector": {"simulated": False}}).caveats[-1]
    shown = {"modulator": {"driver": "function", "simulated": True}, "region": {"size": 4}}
    assert "leaves out" in cl.Bench.forecast("sim-spc", shown).caveats[-1]
