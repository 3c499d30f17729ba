"""What the reader brings to the pages on everyday jobs, and what those pages must leave behind."""

import csv
import sys
from pathlib import Path

import numpy as np
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import codedlight as cl
from codedlight.formats.runs import TakenBlocks
from codedlight.reconstruction.names import ADDED_SOLVERS


def _capture(path):
    with cl.Bench.open("sim-spc") as bench:
        bench.capture(path)


def _rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def _picture(path):
    with Image.open(path) as picture:
        return np.asarray(picture)


def _frames(path):
    with Image.open(path) as animation:
        return animation.n_frames


def check(reader):
    """The disk fills up during the capture, so that there is something to resume."""
    cli = reader.cli
    commit = TakenBlocks.commit

    def commit_and_fail(*arguments):
        commit(*arguments)
        raise OSError("No space left on device")

    def with_a_full_disk(*arguments):
        if arguments[0] != "capture" or {"--dry-run", "--resume"} & set(arguments):
            return cli(*arguments)
        with reader.monkeypatch.context() as patch:
            patch.setattr(TakenBlocks, "commit", commit_and_fail)
            message = cli.fails(*arguments)
        assert Path("run.h5.partial").exists()
        return message

    reader.cli = with_a_full_disk
    yield
    assert "The bench is ready." in reader.printed
    assert cl.Run.open("run.h5").complete
    assert not Path("run.h5.partial").exists()


def live(reader):
    reader.shortcuts = {"--port 8000": "--port 0"}
    yield
    assert reader.printed.count("The bench is at http://127.0.0.1:") == 2


def report(reader):
    _capture("run.h5")
    reader.shortcuts = {"--figures figures": "--figures figures --solver linear --ratio 0.25"}
    yield
    assert "Is the detail real?" in Path("report.html").read_text("utf-8")
    assert {"image.pdf", "image.png"} <= {file.name for file in Path("figures").iterdir()}


def units(reader):
    rows, columns = np.indices((128, 128))
    Image.fromarray(np.uint8(30 + 200 * (columns > 58 + 0.09 * rows))).save("blade.png")
    changes = {
        "region": {"size": 32},
        "patterns": {"ratio": 1},
        "simulation": {"scene": "blade.png", "flaws": {"defocus": 1}},
    }
    with cl.Bench.open("sim-spc", changes) as bench:
        bench.capture("blade.h5")
    reader.shortcuts = {"codedlight measure": "codedlight measure --solver tv"}
    yield
    assert [float(distance) for distance, *_ in map(dict.values, _rows("profile.csv"))] == list(12.5 * np.arange(32))
    assert tifffile.imread("sigma.tif").min() > 0


def compare(reader):
    yield
    assert Path("sweep/order=zigzag_ratio=0.2.h5").exists()
    assert len(_rows("table.csv")) == 8
    assert Path("table.pdf").exists()
    assert reader.names["scores"].psnr_db == reader.names["best"].psnr_db


def calibrate_once(reader):
    yield
    assert cl.Run.open("zoom.h5").findings[0].code == "calibration-adapted"


def video(reader):
    reader.shortcuts = {"--frames 20": "--frames 4"}
    yield
    assert (_frames("film.gif"), _frames("frames.gif")) == (4, 2)
    assert reader.names["result"].image.shape == (4, 16, 16)


def adaptive(reader):
    yield
    assert cl.Run.open("run.h5").header.patterns.kind == "adaptive"
    assert cl.Run.open("early.h5").complete


def inpaint(reader):
    ramp = np.tile(np.linspace(50, 200, 16, dtype=np.uint8), (16, 1))
    scratch = np.eye(16, dtype=bool)
    Image.fromarray(ramp * ~scratch).save("photo.png")
    Image.fromarray(scratch).save("scratches.png")
    tifffile.imwrite("frame.tif", np.where(scratch, np.nan, ramp))
    yield
    for mended in (_picture("mended.png"), tifffile.imread("mended.tif")):
        assert_array_equal(mended[~scratch], ramp[~scratch])
        assert_allclose(mended, ramp, atol=10)
    assert_allclose(reader.names["filled"][11], np.linspace(0, 1, 32), atol=0.05)


def own_method(reader):
    reader.monkeypatch.setattr(ADDED_SOLVERS, "known", dict(ADDED_SOLVERS.known))
    reader.monkeypatch.syspath_prepend(Path.cwd())
    reader.request.addfinalizer(lambda: sys.modules.pop("mine", None))
    yield
    names = reader.names
    assert names["result"].solver == "landweber"
    assert np.abs(names["sharp"] - names["scene"]).mean() < 0.02
    assert names["phi"].grad.any()


def train(reader):
    Path("pictures").mkdir()
    Image.fromarray(np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)).save("pictures/grain.png")
    _capture("run.h5")
    reader.shortcuts = {"--minutes 240": "--minutes 1e-6", "--minutes 30": "--minutes 1e-6"}
    yield
    assert Path("better.safetensors").read_bytes() != Path("weights.safetensors").read_bytes()


def together(reader):
    yield
    assert np.abs(reader.names["result"].image - reader.names["film"]).mean() < 0.02


def findings(reader):
    yield
    assert [(each.code, each.severity) for each in reader.names["result"].findings] == [("lag", "corrected")]


DESKS = {
    "how-to/adaptive.md": adaptive,
    "how-to/calibrate-once.md": calibrate_once,
    "how-to/check.md": check,
    "how-to/compare.md": compare,
    "how-to/inpaint.md": inpaint,
    "how-to/live.md": live,
    "how-to/own-method.md": own_method,
    "how-to/report.md": report,
    "how-to/train.md": train,
    "how-to/units.md": units,
    "how-to/video.md": video,
    "explanation/together.md": together,
    "reference/findings.md": findings,
}
