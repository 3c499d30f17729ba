"""Plain functions as devices. They are a few lines of NumPy here, which share nothing with the simulator."""

from pathlib import Path

import numpy as np
import pytest

import codedlight as cl
from codedlight.cameras.catalogue import MODULATORS
from codedlight.drivers import functions, screen
from codedlight.drivers.contracts import SYSTEM_CLOCK, Placement
from codedlight.drivers.simulated import Dlpc900Emulator, Flaws, VirtualBench, VirtualClock, load_scene
from codedlight.drivers.simulated.projector import ProjectorEmulator
from codedlight.errors import CalibrationError, CaptureError, ConfigError, DeviceError, InputError

SIDE = 8
SCENE = load_scene("camera", (SIDE, SIDE), 1).reshape(SIDE, SIDE)
BENCH = {"region": {"size": SIDE}, "calibration": {"repeats": 1}}


@pytest.fixture(autouse=True)
def clock(monkeypatch, tmp_path):
    """Real devices, on a time that does not have to be waited for."""
    clock = VirtualClock()
    monkeypatch.setattr(SYSTEM_CLOCK, "now", clock.now)
    monkeypatch.setattr(SYSTEM_CLOCK, "sleep", clock.sleep)
    monkeypatch.chdir(tmp_path)
    yield clock
    functions.FUNCTIONS.clear()


class Toy:
    """A converter with a step of 0.001, whose noise is too small to smooth it out."""

    def __init__(self, scale=1.0, late_s=0.0):
        self.scale = scale
        self.late_s = late_s
        self.target = SCENE
        self.frames = [(-np.inf, np.zeros((SIDE, SIDE)))]
        self.given = []
        self.rng = np.random.default_rng(0)

    def show(self, frame):
        stretched = np.kron(frame, np.ones(SIDE // np.array(frame.shape)))
        self.frames.append((SYSTEM_CLOCK.now() + self.late_s, stretched))

    def read(self):
        SYSTEM_CLOCK.sleep(1e-3)
        frame = next(frame for time_s, frame in reversed(self.frames) if time_s <= SYSTEM_CLOCK.now())
        light = 0.02 + np.mean(frame * self.target * np.linspace(0.6, 1, SIDE)) + self.rng.normal(0, 1e-4)
        self.given.append(round(light, 3) * self.scale)
        return self.given[-1]

    def ask(self, request):
        self.target = 1 if request.startswith("Put the white") else SCENE

    def open(self, read=None, **more):
        return cl.Bench.open(BENCH, ask=self.ask, detector=read or self.read, modulator=self.show, **more)


def error_of(run):
    image = cl.reconstruct(run, solver="linear").image * (SIDE**2 if run.header.calibration is None else 1)
    wanted = SCENE * (np.linspace(0.6, 1, SIDE) if run.header.calibration is None else 1)
    return np.sqrt(np.mean((image - wanted) ** 2))


def test_the_unit_changes_nothing_and_readings_stay_as_they_came():
    found = []
    for scale in (1e-12, 1000):
        toy = Toy(scale)
        with toy.open() as bench:
            assert [finding for finding in bench.findings() if not finding.sound] == []
            calibration = bench.calibrate()
            run = bench.capture("run.h5", calibration, overwrite=True)
        assert not toy.frames[-1][1].any()
        assert set(run.readings) <= set(toy.given)
        assert run.header.metadata.step == pytest.approx(1e-3 * scale)
        assert error_of(run) < 0.01
        assert cl.pose(run).findings == ()
        found.append([calibration.quality["noise_floor"] / scale, cl.pose(run).noise.item() / scale])
    np.testing.assert_allclose(found[0], found[1], rtol=1e-6)
    np.testing.assert_allclose(found[0], np.sqrt(2 * (1e-3**2 / 12 + 1e-4**2)), rtol=0.35)


def test_a_calibration_is_reused_only_with_frames_of_its_size():
    toy = Toy()
    with toy.open() as bench:
        calibration = bench.calibrate()
    toy.target = SCENE
    with toy.open(changes={"region": {"size": 4, "pitch": 2}, "timing": {"samples": 2}}) as bench:
        image = cl.reconstruct(bench.capture("run.h5", calibration), solver="linear").image
    np.testing.assert_allclose(image, SCENE.reshape(4, 2, 4, 2).mean((1, 3)), atol=0.03)
    with toy.open(changes={"region": {"size": 4}}) as bench, pytest.raises(CalibrationError, match=r"frame.*8x8"):
        bench.capture("stretched.h5", calibration)


def test_volts_that_are_declared_photons_are_named():
    with Toy(1e-3).open(changes={"photons": True}) as bench, pytest.raises(CaptureError, match="counts_per_photon"):
        bench.capture("run.h5")


def test_a_spectrum_in_a_buffer_that_is_used_again():
    toy = Toy()
    buffer = np.zeros(5)

    def read():
        return np.multiply(toy.read(), np.arange(1, 6), out=buffer)

    with toy.open(read, changes={"detector": {"wavelengths_nm": np.arange(400, 900, 100)}}) as bench:
        result = cl.reconstruct(bench.capture("run.h5"), solver="linear")
    assert list(result.wavelengths_nm) == [400, 500, 600, 700, 800]
    np.testing.assert_allclose(result.image[..., 4] * SIDE**2 / 5, SCENE * np.linspace(0.6, 1, SIDE), atol=0.02)


def test_a_late_display_is_waited_for_and_a_prompt_one_is_not():
    for late_s, least_s, most_s in ((0.0, 0.0, 0.0), (0.15, 0.15, 0.35)):
        with Toy(late_s=late_s).open() as bench:
            assert error_of(bench.capture("run.h5", overwrite=True)) < 0.01
            assert least_s <= bench.modulator.latency_s <= most_s


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda: 1 / 0, r"`read` raised ZeroDivisionError.* in line \d+ of test_functions.py"),
        (lambda: np.nan, "`read` returned nan"),
        (lambda: None, "`read` returned None"),
        (lambda: [1.0, 2.0], "values was 1 and is now 2"),
    ],
)
def test_a_function_that_fails_loses_no_block(fault, words):
    toy = Toy()
    broken = []

    def read():
        return fault() if broken else toy.read()

    def break_it(done, total):
        broken.extend([True] * done)

    changes = {"patterns": {"file": "masks.npy"}}
    np.save("masks.npy", np.random.default_rng(0).random((128, SIDE, SIDE)) < 0.5)
    with toy.open(read, changes=changes) as bench, pytest.raises((DeviceError, CaptureError), match=words):
        bench.capture("run.h5", progress=break_it)
    first = cl.Run.open("run.h5").readings
    broken.clear()
    with toy.open(read, changes=changes) as bench:
        run = bench.capture("run.h5", resume=True)
    assert run.complete
    assert 0 < len(first) < len(run.readings)
    np.testing.assert_array_equal(run.readings[: len(first)], first)
    assert error_of(run) < 0.02


def test_one_bad_value_is_taken_again():
    toy = Toy()
    with toy.open(lambda: np.nan if (value := toy.read()) and len(toy.given) == 300 else value) as bench:
        run = bench.capture("run.h5")
    assert [finding.code for finding in run.findings] == ["reconnected"]
    assert error_of(run) < 0.01


@pytest.mark.parametrize(
    ("read", "error", "words"),
    [
        (lambda: "0.5", DeviceError, "returned '0.5'"),
        (lambda: [], DeviceError, r"returned \[\]"),
        (lambda: [1, [2, 3]], DeviceError, "1-D array"),
        (lambda: 1j, DeviceError, "returned 1j"),
        (lambda: np.ma.masked, DeviceError, "returned nan"),
        (lambda: np.ones((4, 6)), DeviceError, r"shape \(4, 6\)"),
        (lambda frame: 1, DeviceError, r"called as `<lambda>\(\)`"),
        (0.5, InputError, "no brackets"),
        (lambda: 0, CaptureError, "does not see the patterns"),
    ],
)
def test_mistakes_are_named(read, error, words):
    with pytest.raises(error, match=words), Toy().open(read) as bench:
        bench.capture("run.h5")


@pytest.mark.parametrize("call_s", [2e-3, 1 / 60])
def test_a_function_beside_a_screen_that_flickers(monkeypatch, call_s):
    """The slow function would always meet the same phase of the flicker."""
    virtual = VirtualBench(SCENE, Flaws.none(), 0, None, (SIDE, SIDE), array_shape=(64, 64))
    monkeypatch.setattr(SYSTEM_CLOCK, "now", virtual.clock.now)
    monkeypatch.setattr(SYSTEM_CLOCK, "sleep", virtual.clock.sleep)
    monkeypatch.setattr(screen, "Window", lambda display: ProjectorEmulator(virtual))

    def read():
        virtual.clock.sleep(call_s)
        return virtual.sample(np.array([virtual.clock.now()]))[0] * 1e-9

    with cl.Bench.open(BENCH | {"modulator": {"driver": "screen"}}, detector=read) as bench:
        image = cl.reconstruct(bench.capture("run.h5"), solver="linear").image
    np.testing.assert_allclose(image / image.mean(), SCENE / SCENE.mean(), atol=0.02)


def test_a_function_beside_a_dmd(monkeypatch):
    virtual = VirtualBench(SCENE, Flaws.none(), 0, Placement(0, 0, (2, 2)), (SIDE, SIDE))
    monkeypatch.setattr(SYSTEM_CLOCK, "now", virtual.clock.now)
    monkeypatch.setattr(SYSTEM_CLOCK, "sleep", virtual.clock.sleep)
    monkeypatch.setattr(MODULATORS["dlpc900"], "open_transport", lambda settings: Dlpc900Emulator(virtual))
    file = {"modulator": {"driver": "dlpc900"}, "region": {"size": SIDE, "pitch": 2, "top": 0, "left": 0}}
    with cl.Bench.open(file, detector=lambda: virtual.sample(np.array([virtual.clock.now()]))) as bench:
        image = cl.reconstruct(bench.capture("run.h5"), solver="linear").image
    np.testing.assert_allclose(image / image.mean(), SCENE / SCENE.mean(), atol=0.01)


def test_a_simulated_function_is_a_line_sensor_for_lisens(outcome):
    entry = {"driver": "function", "simulated": True}
    devices = {"modulator": entry, "detector": entry | {"simulated_values": 64}}
    with cl.Bench.open({"camera": "lisens", "region": {"size": (4, 16)}, **devices}) as bench:
        assert outcome(bench.capture("run.h5", bench.calibrate()))[0] < 0.1


def test_a_trace_replays_without_calling_the_functions():
    with Toy().open(trace="run.trace") as bench:
        run = bench.capture("run.h5")
    unused = Toy()
    with unused.open(replay="run.trace") as bench:
        np.testing.assert_array_equal(bench.capture("again.h5").readings, run.readings)
    assert (unused.given, len(unused.frames)) == ([], 1)


def test_the_virtual_lab_never_calls_a_function(virtual_lab):
    toy = Toy()
    with pytest.raises(pytest.fail.Exception, match="real hardware"):
        toy.open()
    virtual_lab.simulate("camera")
    with toy.open() as bench:
        image = cl.reconstruct(bench.capture("run.h5"), solver="linear").image
    assert np.corrcoef(image.ravel(), virtual_lab.ground_truth.ravel())[0, 1] > 0.95
    assert (toy.given, len(toy.frames)) == ([], 1)


PLUGIN = """
import numpy as np
from os import getcwd
import codedlight as cl

shown = []
show = shown.append
def read(): return 1e-6 * (shown[-1][2:5, 1:3] * np.sqrt([2, 3])).sum()
def twice(): return 2 * read()
cl.register(twice)
"""


def test_a_plugin_brings_functions_to_the_commands_and_a_bench_file_runs_nothing(cli):
    text = "camera: spc\nregion: {size: 8}\nmodulator: {driver: function}\ndetector: {driver: function%s}\n"
    Path("rig.py").write_text(PLUGIN)
    for name, entry in {"": "", "twice": ", name: twice", "other": ", name: getcwd", "given": ", given: x"}.items():
        Path(f"bench{name}.yaml").write_text(text % entry)
    assert "--plugin FILE.py" in cli.fails("capture", "bench.yaml")
    assert "`getcwd`, which nothing has offered" in cli.fails("capture", "benchother.yaml", "--plugin", "rig.py")
    assert "detector.given" in cli.fails("capture", "benchgiven.yaml", "--plugin", "rig.py")
    assert "Duration" in cli("capture", "bench.yaml", "--dry-run", "--plugin", "rig.py")
    assert "0 checks" not in cli("verify", "bench.yaml", "--plugin", "rig.py")
    cli("capture", "benchtwice.yaml", "--plugin", "rig.py")
    cli("reconstruct", "run.h5", "-o", "image.npy", "--solver", "linear", "--plugin", "rig.py")
    np.testing.assert_allclose(np.load("image.npy"), np.pad([2e-6 * np.sqrt([2, 3])] * 3, ((2, 3), (1, 5))), atol=3e-9)


@pytest.mark.parametrize(("text", "words"), [("x = 1\n1 / 0", "ZeroDivisionError in line 2"), ("def", "SyntaxError")])
def test_a_faulty_plugin_gives_one_message(cli, text, words):
    assert "no Python file" in cli.fails("init", "--plugin", "rig.py")
    Path("rig.py").write_text(text)
    assert words in cli.fails("init", "--plugin", "rig.py")


@pytest.mark.parametrize(("name", "words"), [("pm100d", "did you mean `pm100`"), ("dataq", "docs/rigs/instruments.md")])
def test_an_unknown_driver_points_to_all_this(name, words):
    with pytest.raises(ConfigError, match=words):
        cl.Bench.open("sim-spc", {"detector": {"driver": name}})
