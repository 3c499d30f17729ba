from pathlib import Path

import numpy as np
import pytest

import codedlight as cl
from codedlight.app.cli import app
from codedlight.config.changes import read_changes, read_grid
from codedlight.errors import CalibrationError, CaptureError, CodedlightError, ConfigError, InputError
from codedlight.pipeline.grid import points_of

SMALL = {"region.size": 8, "region.pitch": 2}
SET = ["--set", "region.size=8", "--set", "region.pitch=2"]


def test_values_are_read_as_in_a_bench_file():
    texts = ["a.b=007", "a.c=no", "a.d=true", "e=0.5", "f=[1, 2]", "g={h: 1}", "g.i=x=y", "j=C:\\new", "k='1: 2'"]
    expected = {"a": {"b": "007", "c": "no", "d": True}, "e": 0.5, "f": [1, 2], "g": {"h": 1, "i": "x=y"}}
    assert read_changes(texts) == expected | {"j": "C:\\new", "k": "1: 2"}
    grid = read_grid(["a=1,2", "b=[x, y]", "c=[1,2],[3,4]"])
    assert grid == {"a": [1, 2], "b": ["x", "y"], "c": [[1, 2], [3, 4]]}


@pytest.mark.parametrize(
    "texts", [["a"], ["=1"], ["a..b=1"], ["a=1", "a=2"], ["a=1", "a.b=2"], ["a=[1"], ["a=1\nb: 2"]]
)
def test_a_wrong_assignment_is_refused(texts):
    with pytest.raises(ConfigError):
        read_changes(texts)


def test_every_bench_command_takes_settings(cli):
    names = [each.name for each in app.registered_commands if "bench" in each.callback.__annotations__]
    assert {"run", "capture", "live", "shutdown", "sweep"} <= set(names)
    needed = {"record": ["--frames", 1], "sweep": ["--vary", "sample=a"]}
    for name in [*names, "demo"]:
        bench = "spc" if name == "demo" else "sim-spc"
        assert "`patterns.ratoi` is not" in cli.fails(name, bench, "--set", "patterns.ratoi=1", *needed.get(name, ()))


def test_the_run_records_what_was_set(cli):
    cli("capture", "sim-spc", *SET, "--set", "patterns.ratio=", "--set", "timing.samples=2", "--set", "sample=007")
    header = cl.Run.open("run.h5").header
    assert (len(header.patterns), header.setup["timing"]["samples"], header.sample) == (64, 2, "007")
    Path("stored.yaml").write_text(header.bench)
    cli("capture", "stored.yaml", "-o", "again.h5")
    assert np.array_equal(cl.Run.open("again.h5").readings, cl.Run.open("run.h5").readings)


def test_a_sweep_calibrates_once_goes_past_a_failure_and_resumes(cli, monkeypatch):
    command = ["sweep", "sim-spc", *SET, "--vary", "timing.samples=2,8,4"]
    capture = cl.Bench.capture
    taken = []

    def flaky(bench, path, *more, **named):
        taken.append(path.name)
        if len(taken) == 2:
            raise CaptureError("The lamp went out.")
        return capture(bench, path, *more, **named)

    monkeypatch.setattr(cl.Bench, "capture", flaky)
    message = cli.fails(*command)
    assert "1 of the sweep's 3 points failed" in message
    assert "samples=8.h5: The lamp went out." in message
    assert "--resume" in cli.fails(*command)
    assert "other settings" in cli.fails(*command, "--resume", "--set", "patterns.ratio=0.5")
    cli(*command, "--resume")
    assert taken == ["samples=2.h5", "samples=8.h5", "samples=4.h5", "samples=8.h5"]
    calibration = cl.Calibration.open("sweep/calibration.h5")
    assert calibration.binding["timing"]["samples"] == 8
    for samples in (2, 4, 8):
        header = cl.Run.open(f"sweep/samples={samples}.h5").header
        assert header.setup["timing"]["samples"] == samples
        assert header.calibration.comes_from(calibration)
    Path("sweep/calibration.h5").unlink()
    assert "begun with a calibration" in cli.fails(*command, "--resume")


@pytest.mark.parametrize(
    ("grid", "error"),
    [
        ({"patterns.order": ["zigzag", "zigzog"]}, ConfigError),
        ({"patterns.ratio": [0.5, 2]}, InputError),
        ({"timing.dwell_s": [0.1, 1e-6]}, CodedlightError),
        ({"colour": ["grey", "leds"]}, CalibrationError),
        ({"patterns.ratio": [0.5, 0.5]}, InputError),
        ({"patterns.order": "zigzag"}, InputError),
    ],
)
def test_a_wrong_grid_is_refused_before_anything_is_measured(tmp_path, grid, error):
    with pytest.raises(error):
        cl.sweep("sim-spc", grid, tmp_path, changes=SMALL)
    assert list(tmp_path.iterdir()) == []


def test_an_interrupted_overwrite_never_passes_old_runs_off_as_new(tmp_path):
    def sweep(**options):
        paths = cl.sweep(
            "sim-spc", {"patterns.seed": np.arange(2)}, tmp_path, changes=SMALL, uncalibrated=True, **options
        )
        return [cl.Run.open(path).header.identifier for path in paths]

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    old = sweep()
    with pytest.raises(KeyboardInterrupt):
        sweep(overwrite=True, progress=interrupt)
    assert not set(old) & set(sweep(resume=True))


def test_a_real_bench_asks_once_for_the_sample(tmp_path, rng):
    scene, shown, requests = np.ones((4, 4)), [np.zeros((4, 4))], []

    def ask(request):
        requests.append(request)
        scene[:2] = 0.3

    devices = {"modulator": shown.append, "detector": lambda: np.sum(shown[-1] * scene) + rng.normal(0, 1e-3)}
    bench = {"region": {"size": 4}, "timing": {"settle_s": 0, "samples": 1, "warm_up_s": 0}}
    with pytest.raises(CaptureError, match="Somebody has to swap"):
        cl.sweep(bench, {"patterns.ratio": [0.5, 1]}, tmp_path, ask=None, **devices)
    paths = cl.sweep(bench, {"patterns.ratio": [0.5, 1]}, tmp_path, ask=ask, **devices)
    assert sum("Put the sample" in request for request in requests) == 1
    assert len(paths) == 2


def test_any_value_gives_a_safe_name_of_its_own():
    values = ["a", "A", "../a", "..\\a", "a:b", "x" * 300, "x" * 301, "\N{MICRO SIGN}m"]
    paths = [point.path for point in points_of({"sample": values}, {}, Path("out"))]
    assert len({path.name.lower() for path in paths}) == len(values)
    assert all(path.parent == Path("out") and path.name.isascii() and len(path.name) < 120 for path in paths)
