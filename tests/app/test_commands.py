import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

import codedlight as cl
from codedlight.cameras.registry import load_bench, presets


@pytest.fixture
def bench_file(cli):
    cli("init")
    path = Path("bench.yaml")
    path.write_text(path.read_text().replace("128x128", "16x24").replace("# pitch: 8", "pitch: 4"))
    return path


def edited(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path


def test_the_demo_makes_a_good_picture(cli):
    printed = cli("demo", "spc", "-o", "out")
    assert float(re.search(r"PSNR ([\d.]+) dB", printed)[1]) > 28.5
    assert {"run.h5", "calibration.h5", "image.png", "comparison.png"} <= {path.name for path in Path("out").iterdir()}
    assert "exists already" in cli.fails("demo", "spc", "-o", "out")


def test_help_and_a_wrong_name_list_the_presets(cli):
    cli("init", "sim-meter")
    for said in (cli("init", "--help"), cli.fails("init", "webcam")):
        assert presets().keys() <= set(re.findall(r"[\w-]+", said))


def test_step_by_step(cli, bench_file):
    assert "Held-out error" in cli("calibrate", bench_file, "-o", "cal.h5")
    cli("capture", bench_file, "-o", "run.h5", "--calibration", "cal.h5")
    for name in ("image.npy", "image.TIF", "image.png"):
        cli("reconstruct", "run.h5", "-o", name, "--solver", "tv", "--ratio", 0.2)
    values = cl.reconstruct("run.h5", solver="tv", ratio=0.2).image
    assert np.array_equal(np.load("image.npy"), values)
    assert np.allclose(tifffile.imread("image.TIF"), values)
    with Image.open("image.png") as picture:
        assert np.corrcoef(np.ravel(picture), values.ravel())[0, 1] > 0.99
    assert re.search(r"96 near-hadamard.*16 x 24.*Held-out error", cli("info", "run.h5"), re.DOTALL)
    assert "Calibration of" in cli("info", "cal.h5")


def test_a_calibration_can_follow_the_capture(cli, bench_file):
    cli("capture", bench_file)
    cli("calibrate", bench_file)
    cli("reconstruct", "run.h5", "-o", "image.npy", "--solver", "linear", "--calibration", "calibration.h5")
    assert np.load("image.npy").mean() == pytest.approx(cl.Run.open("run.h5").header.scene.mean(), rel=0.02)
    cli("calibrate", edited(bench_file, "samples: 32", "samples: 8"), "--overwrite")
    assert "samples was 8" in cli.fails("reconstruct", "run.h5", "--calibration", "calibration.h5")


@pytest.mark.parametrize("command", ["capture", "calibrate", "run"])
def test_resuming_a_failed_overwrite_never_passes_the_old_file_off_as_new(cli, bench_file, command):
    cli(command, edited(bench_file, "16x24", "32x32"), "-o", "made")  # with fewer readings, the solver runs trials
    path = Path("made/run.h5" if command == "run" else "made")
    old = path.read_bytes()
    cli.fails(command, edited(bench_file, "flaws: {}", "flaws: {trigger_unplugged: true}"), "-o", "made", "--overwrite")
    assert path.read_bytes() == old
    cli(command, edited(bench_file, "trigger_unplugged: true", "ambient: 0.02"), "-o", "made", "--resume")
    assert path.read_bytes() != old
    assert not list(path.parent.glob(".*"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("run --solver lerned", "no solver"), ("calibrate -o cal.mat", "FlatCam"), ("capture -o .", "is a folder")],
)
def test_refusals_come_before_the_measuring(cli, bench_file, arguments, cause):
    assert cause in cli.fails(*arguments.split(), bench_file)
    assert list(Path().iterdir()) == [bench_file]


def test_a_longer_time_out_keeps_the_calibration(cli, bench_file):
    cli("calibrate", bench_file)
    cli("capture", edited(bench_file, "  port:", "  timeout_s: 3\n  port:"), "--calibration", "calibration.h5")
    assert cl.Run.open("run.h5").header.calibration is not None


def test_a_flatcam_capture_leaves_the_screen_alone(tmp_path):
    with cl.Bench.open("sim-flatcam", {"region": {"size": 16}}) as bench:
        assert list(bench.capture(tmp_path / "run.h5").header.devices) == ["detector"]
        assert bench.modulator.shape


def test_the_view_orients_the_image(cli, bench_file):
    cli("capture", bench_file, "-o", "plain.h5")
    edited(edited(bench_file, "flip_vertical: false", "flip_vertical: true"), "turn_degrees: 0", "turn_degrees: 90")
    cli("capture", bench_file, "-o", "turned.h5")
    plain, turned = (cl.reconstruct(name, solver="linear").image for name in ("plain.h5", "turned.h5"))
    assert np.allclose(turned, np.rot90(plain[::-1]))


def test_one_bad_run_does_not_stop_the_others(cli, bench_file):
    cli("capture", bench_file, "-o", "a/run.h5")
    cli("capture", bench_file, "-o", "c/run.h5")
    assert "no run file" in cli.fails("reconstruct", "a/run.h5", "b/run.h5", "c/run.h5", "--solver", "linear")
    assert sorted(path.name for path in Path().glob("*.png")) == ["a-run-image.png", "c-run-image.png"]


def test_nothing_is_overwritten_unasked(cli, bench_file):
    commands = [["init"], ["calibrate", bench_file], ["capture", bench_file], ["reconstruct", "run.h5"]]
    for command in commands[1:]:
        cli(*command)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for command in commands:
        assert "--overwrite" in cli.fails(*command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    cli("capture", bench_file, "--overwrite")
    assert Path("run.h5").read_bytes() != before[Path("run.h5")]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("samples:", "sampels:", "`timing.sampels` is not a setting; did you mean `samples`?"),
        ("port:", "prot:", "`detector.prot` is not a setting; did you mean `port`?"),
        ("flaws: {}", "flaws: {vigneting: 0.1}", "did you mean `vignetting`?"),
        ("driver: dlpc900", "driver: dlp900", "did you mean `dlpc900`?"),
        ("order: zigzag", "order: spiral", "`patterns.order` is 'spiral'"),
        ("ratio: 0.25", "ratio: 25", "ratio of 25"),
        ("colour: grey", "colour: grey\ncolour: leds", "`colour` is given twice"),
        ("colour: grey", "colour: channels", "channels: 3"),
        ("  pairs:", "\tpairs:", "line 23"),
        ("pitch: 4", "pitch: 400", "lower the size or the pitch"),
        ("samples: 32", "samples: 32\n  dwell_s: 1e-4", "raise it"),
        ("camera: spc", "", "must name its camera"),
        ("simulated: true\n  port", "simulated: false\n  port", "same `simulated`"),
        ("flaws: {}", "flaws: {trigger_unplugged: true}", "triggers"),
        ("flaws: {}", "flaws: {offset: -0.15}", "below the detector's zero"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_file(cli, bench_file, old, new, cause):
    assert cause in cli.fails("capture", edited(bench_file, old, new))
    assert list(Path().iterdir()) == [bench_file]


def test_a_missing_device_is_named(cli, bench_file, monkeypatch):
    monkeypatch.setattr("usb.core.find", lambda **wanted: [])
    assert "DLPC900" in cli.fails("capture", edited(bench_file, "simulated: true", "simulated: false"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_bench_file_saved_on_windows_is_the_same_bench(bench_file, encoding):
    Path("saved.yaml").write_text(bench_file.read_text(), encoding, newline="\r\n")
    assert load_bench("saved.yaml").config == load_bench(bench_file).config


def test_wrong_files_are_named(cli, bench_file):
    cli("capture", bench_file)
    assert "a calibration file is needed" in cli.fails("capture", bench_file, "-o", "x.h5", "--calibration", "run.h5")
    assert "codedlight import" in cli.fails("reconstruct", bench_file)
    assert ".npy" in cli.fails("reconstruct", "run.h5", "-o", "image.jpg")
    Path("cut.h5").write_bytes(Path("run.h5").read_bytes()[:5000])
    assert "damaged" in cli.fails("info", "cut.h5")
    with h5py.File("run.h5", "r+") as file:
        file.attrs["format_version"] = 99
    assert "upgrade" in cli.fails("info", "run.h5")


def test_commands_load_only_what_they_need(bench_file):
    script = """
import contextlib, sys
from codedlight.app.cli import main
for command, unneeded in {
    "--help": "numpy",
    "import y.txt --patterns raster --size 4 -o imported.h5": "scipy.io",
    "info imported.h5": "scipy.ndimage",
    "calibrate bench.yaml": "matplotlib",
    "capture bench.yaml --calibration calibration.h5": "matplotlib",
    "info run.h5": "matplotlib",
}.items():
    with contextlib.suppress(SystemExit):
        main(command.split())
    assert not {"torch", unneeded} & sys.modules.keys(), command
"""
    np.savetxt("y.txt", np.arange(16) ** 2 % 7)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Wrote imported.h5" in done.stdout
    assert "Held-out error" in done.stdout.partition("Wrote run.h5")[2]
