"""The raster scanner, on functions of a few lines and on the virtual bench."""

from itertools import islice

import numpy as np
import pytest

import codedlight as cl
from codedlight.app.facts import describe
from codedlight.calibration.likelihood import MARGIN
from codedlight.calibration.row_shift import row_shift
from codedlight.drivers.contracts import SYSTEM_CLOCK
from codedlight.drivers.simulated import VirtualClock, load_scene
from codedlight.errors import ConfigError, DeviceError, UnsteadyError
from codedlight.pipeline.conformance import verify

SCENE = load_scene("astronaut", (20, 24), 1).reshape(20, 24)
BENCH = {"region": {"size": SCENE.shape}, "scan": {"x": {"start": 500, "step": -10}, "y": {"step": 0.5}}}


class PanTilt:
    """Reads nanowatts. Its gears have `play` pixels of play along the rows."""

    def __init__(self, play=0):
        self.play = play
        self.places = []
        self.column = 0
        self.lamp = lambda: 1.0
        self.rng = np.random.default_rng(0)

    def move(self, x, y):
        assert isinstance(x, int)
        self.places.append((round(2 * y), (500 - x) // 10))
        self.column = np.clip(self.column, self.places[-1][1] - self.play // 2, self.places[-1][1] + self.play // 2)

    def read(self):
        return 1e-9 * (self.lamp() * SCENE[self.places[-1][0], self.column] + self.rng.normal(0, 1e-3))

    def open(self):
        self.places.append((0, 0))
        return cl.Bench.open(BENCH, detector=self.read, motor=self.move)


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch, tmp_path):
    clock = VirtualClock()
    monkeypatch.setattr(SYSTEM_CLOCK, "now", clock.now)
    monkeypatch.setattr(SYSTEM_CLOCK, "sleep", clock.sleep)
    monkeypatch.chdir(tmp_path)


def error_and_codes(run, **options):
    result = cl.reconstruct(run, solver="linear", **options)
    return np.abs(1e9 * result.image - SCENE)[:, 2:-2].max(), [finding.code for finding in result.findings]


def test_the_image_is_right_and_the_travel_short():
    rig = PanTilt()
    with rig.open() as bench:
        error, codes = error_and_codes(bench.capture("run.h5"))
    assert (error < 0.005, codes) == (True, [])
    assert np.abs(np.diff(rig.places, axis=0)).max(1).sum() < 1.4 * SCENE.size
    assert (np.min(rig.places), *np.max(rig.places, 0)) == (0, 19, 23)


def test_backlash_is_found_by_the_check_and_undone():
    with PanTilt(play=2).open() as bench:
        assert [finding.code for finding in bench.findings() if not finding.sound] == ["backlash"]
        run = bench.capture("run.h5")
    error, codes = error_and_codes(run)
    assert (error < 0.03, codes) == (True, ["backlash"])
    assert error_and_codes(run, corrections="none")[0] > 0.3


def test_slanted_stripes_are_no_backlash():
    rows, columns = np.indices((32, 32))
    assert row_shift(np.sin(0.4 * (columns + 1.5 * rows)), rows[:, 0] % 2 == 1).evidence < MARGIN


def test_a_fading_lamp_is_divided_out():
    rig = PanTilt()
    rig.lamp = lambda: 1.1 - 0.2 * len(rig.places) / 540
    with rig.open() as bench:
        run = bench.capture("run.h5")
    error, codes = error_and_codes(run)
    assert (error < 0.02, codes) == (True, ["drift"])
    assert error_and_codes(run, corrections="none")[0] > 0.05


def test_a_scan_that_stops_has_its_first_rows_and_resumes_only_in_the_same_light():
    rig = PanTilt()
    rig.lamp = lambda: 1.0 if len(rig.places) < 300 else None
    with rig.open() as bench, pytest.raises(DeviceError, match="`read` raised TypeError"):
        bench.capture("run.h5")
    np.testing.assert_allclose(1e9 * cl.reconstruct("run.h5", solver="linear").image[:8], SCENE[:8], atol=0.005)
    rig.lamp = lambda: 0.3
    with rig.open() as bench, pytest.raises(UnsteadyError, match="lost their place"):
        bench.capture("run.h5", resume=True)
    with PanTilt().open() as bench:
        assert error_and_codes(bench.capture("run.h5", resume=True))[0] < 0.005


NO_MOVE = {"move": None, "arrived": None}


@pytest.mark.parametrize(
    ("changes", "flaws", "codes"),
    [
        ({"detector": {"columns": [3, 4, 5]}, "colour": "channels"}, {"inverted_polarity": True}, []),
        ({"detector": NO_MOVE | {"query": "MOVE,{x},{y}"}}, {}, ["settling"]),
        (
            {"detector": NO_MOVE, "motor": {"driver": "serial-motor", "simulated": True}},
            {"pixel_s": 0.15},
            ["settling"],
        ),
    ],
    ids=["colours that read less", "one line moves and reads", "slow motors that do not answer"],
)
def test_boards_calibrate_and_scan_without_code(changes, flaws, codes):
    changes = changes | {"region": {"size": 10}, "simulation": {"flaws": {"backlash": 0, **flaws}}}
    with cl.Bench.open("sim-scan", changes | {"calibration": {"grid": 5}}) as bench:
        run = bench.capture("run.h5", bench.calibrate())
        view = bench.kind.live_view(bench.camera, None)
        assert next(view.aligning("on")).meter.level > 0
        assert list(islice(view.previewing(8), 3))[-1].picture.max() == 1
        assert {verdict.outcome for verdict in verify(bench)} <= {"passed", "skipped"}
    result = cl.reconstruct(run, solver="linear")
    assert np.sqrt(np.mean((result.image - run.header.scene) ** 2)) < 0.015
    assert [finding.code for finding in result.findings] == codes
    assert {fact.name for fact in describe(run) if not fact.meaning} <= {"Camera", "State", "Made", "Calibration"}


def test_something_has_to_move():
    with pytest.raises(ConfigError, match="Nothing moves"), cl.Bench.open("sim-scan", {"detector": NO_MOVE}) as bench:
        bench.capture("run.h5")
    with pytest.raises(ConfigError, match="Nothing moves"):
        cl.Bench.open({"camera": "scan"}, detector=lambda: 1)


@pytest.mark.parametrize("driver", ["ocean", "avantes"])
def test_a_spectrometer_cannot_be_simulated_and_says_so(driver):
    devices = {"motor": {"driver": "function", "simulated": True}, "detector": {"driver": driver, "simulated": True}}
    with pytest.raises(DeviceError, match="has spectra"):
        cl.Bench.open(devices)
