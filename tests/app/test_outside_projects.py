"""The examples of the docs run as written: two scripts, a lab's driver, and a lab's tests."""

import re
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import codedlight as cl
from codedlight.drivers import alp, dlpc900, dlpc900_hid, keysight, nidaq, photodiode, pylon, screen
from codedlight.drivers.contracts import SYSTEM_CLOCK
from codedlight.drivers.simulated import Flaws
from codedlight.errors import ConfigError, DeviceError, InputError, TriggerError
from codedlight.pipeline import discovery

SMALL = {"region": {"size": 4, "pitch": 16}, "patterns": {"ratio": 1}, "timing": {"samples": 4}}
METER = {"detector": {"driver": "lightmeter", "simulated": True}}


@pytest.fixture(params=["this manual", "the release's"])
def examples(request, release):
    def of(page, language):
        path = Path(__file__).parents[2] / "docs" / page
        if request.param != "this manual":
            path = release / "programs" / path.name
        return re.findall(rf"```{language}\n(.*?)```", path.read_text("utf-8"), re.DOTALL)

    return of


def run_script(examples, page):
    names = {}
    exec(examples(page, "python")[0], names)
    return names


def test_the_simulator_script(examples):
    names = run_script(examples, "explanation/simulator.md")
    assert 0 < names["sample"] < names["white"] < 1023


def test_the_hardware_script(examples, make_rig, monkeypatch):
    rig = make_rig(Flaws())
    monkeypatch.setattr(dlpc900, "open_transport", lambda settings: rig.board)
    monkeypatch.setattr(photodiode, "open_transport", lambda settings: rig.port)
    monkeypatch.setattr(SYSTEM_CLOCK, "now", rig.bench.clock.now)
    monkeypatch.setattr(SYSTEM_CLOCK, "sleep", rig.bench.clock.sleep)
    assert run_script(examples, "how-to/drivers.md")["readings"].values.shape == (100,)
    assert rig.board.safe


@pytest.fixture
def install(examples, tmp_path, monkeypatch):
    """Leave what pip would for the page's package, with its text changed as asked."""

    def install(old="", new="", name="lightmeter"):
        project = tomllib.loads(examples("how-to/own-device.md", "toml")[0].replace(old, new))["project"]
        (tmp_path / "lightmeter.py").write_text(examples("how-to/own-device.md", "python")[0].replace(old, new))
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        ((group, points),) = project["entry-points"].items()
        (info / "entry_points.txt").write_text(f"[{group}]\nlightmeter = {points['lightmeter']}\n")
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    sys.modules.pop("lightmeter", None)


def write_bench(examples, folder):
    head = "camera: spc\nregion: {size: 4, pitch: 16}\nmodulator: {driver: dlpc900, simulated: true}\n"
    (folder / "bench.yaml").write_text(head + examples("how-to/own-device.md", "yaml")[0])


def test_the_example_driver_is_listed_passes_the_suite_and_makes_an_image(examples, install, cli, tmp_path):
    install()
    write_bench(examples, tmp_path)
    assert list(discovery._added()) == [("Meter (detector)", "driver: lightmeter")]
    assert "9 checks passed" in cli("verify", "bench.yaml")
    with cl.Bench.open("sim-spc", SMALL | METER) as bench:
        run = bench.capture("run.h5")
    assert np.corrcoef(cl.reconstruct(run, solver="linear").image.ravel(), run.header.scene.ravel())[0, 1] > 0.95


def test_the_suite_tells_a_driver_that_gives_volts(examples, install, cli, tmp_path):
    install("65_535.0", "5.0")
    write_bench(examples, tmp_path)
    assert "checks failed" in cli.fails("verify", "bench.yaml")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (", emulate=Emulator", "", "has no emulator"),
        ("import serial", "import no_such_library", "cannot be loaded.*no_such_library"),
        (":DRIVER", ":Meter", "must be a `codedlight.Driver`"),
        ("class Meter(Detector)", "class Meter", "is no Detector"),
    ],
)
def test_a_faulty_package_is_named_and_harms_no_other_bench(install, old, new, words):
    install(old, new)
    with pytest.raises(ConfigError, match=words):
        cl.Bench.open("sim-spc", SMALL | METER)
    cl.Bench.open("sim-spc", SMALL).close()


def test_two_packages_cannot_share_a_name(install):
    install()
    install(":DRIVER", ":OTHER", name="rival")
    with pytest.raises(ConfigError, match="both offer"):
        cl.Bench.open("sim-spc", SMALL | METER)


def test_the_example_tests_pass_in_a_project_of_their_own(examples, tmp_path):
    script, tests = examples("how-to/testing.md", "python")
    (tmp_path / "nightly.py").write_text(script)
    (tmp_path / "bench.yaml").write_text(examples("how-to/testing.md", "yaml")[0])
    (tmp_path / "test_nightly.py").write_text(tests)
    (tmp_path / "conftest.py").write_text("import sys\nassert 'codedlight.pipeline' not in sys.modules\n")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", "--basetemp", "temporary"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert f"{tests.count('def test_')} passed" in result.stdout, result.stdout + result.stderr


NEEDING_AN_EXTRA = {
    ("hid", "hid"): lambda: dlpc900_hid.open_transport(dlpc900_hid.Dlpc900HidSettings()),
    ("pyvisa", "visa"): lambda: keysight.open_transport(keysight.KeysightSettings(address="nonsense")),
    ("nidaqmx", "ni"): lambda: nidaq.open_transport(nidaq.NiDaqSettings()),
    ("pygame", "screen"): lambda: screen.open_transport(screen.ScreenSettings(display=99)),
    ("pypylon.pylon", "basler"): lambda: pylon.open_transport(pylon.PylonSettings(serial="0815-0000")),
}


@pytest.mark.parametrize(("library", "extra"), NEEDING_AN_EXTRA)
def test_a_missing_extra_gives_its_install_command(monkeypatch, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(DeviceError, match=rf'pip install "\.\[{extra}\]"'):
        NEEDING_AN_EXTRA[library, extra]()


@pytest.mark.parametrize(
    "door",
    [
        lambda: cl.Bench.open("sim-spc", {"modulator": {"simulated": False}, "detector": {"simulated": False}}),
        lambda: alp.open_transport(alp.AlpSettings()),
        lambda: dlpc900.open_transport(dlpc900.Dlpc900Settings()),
        lambda: photodiode.open_transport(photodiode.PhotodiodeSettings(port="nonsense")),
        *NEEDING_AN_EXTRA.values(),
    ],
)
def test_the_fixture_refuses_real_transports_even_to_a_script_that_catches_errors(virtual_lab, door):
    with pytest.raises(pytest.fail.Exception, match="real hardware"), suppress(Exception):
        door()


def test_the_fixture_takes_an_array_a_seed_and_a_devices_faults(virtual_lab):
    scene, changes = np.linspace(0, 1, 16).reshape(4, 4), SMALL | {"detector": {"driver": "ni-daqmx"}}
    with pytest.raises(InputError, match="No bench"):
        virtual_lab.advance(1)
    readings = []
    for seed in (1, 1, 2):
        virtual_lab.simulate(scene, seed, {"offset": 0.5})
        readings.append(cl.Bench.open("sim-spc", changes).detector.read(8))
    assert virtual_lab.ground_truth == pytest.approx(scene, abs=1e-6)
    assert 3.9e6 < readings[0] == readings[1] != readings[2]
    virtual_lab.simulate(faults={"detector": ["fifo-overflow"]})
    with pytest.raises(TriggerError, match="overflowed"):
        cl.Bench.open("sim-spc", changes).detector.read()
    with pytest.raises(InputError, match="0 to 1"):
        virtual_lab.simulate(scene * 255)
