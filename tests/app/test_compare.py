import csv
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import codedlight as cl
from codedlight.drivers.simulated import load_scene
from codedlight.errors import InputError
from codedlight.formats.parts import one_frame

EXAMPLE = Path(__file__).parents[2] / "examples" / "paper_table.py"
FORMULA = "=1+$\\frac$,-2"


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    changes = {"region.size": 32, "region.pitch": 8, "patterns.ratio": 0.5}
    return cl.sweep("sim-spc", {"sample": ["plain", FORMULA]}, tmp_path_factory.mktemp("sweep"), changes=changes)


def test_the_example_goes_from_a_sweep_to_the_table_and_the_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = runpy.run_path(str(EXAMPLE))["table"]
    assert len(EXAMPLE.read_text("utf-8").splitlines()) < 30
    rows = read("table.csv")
    assert len(rows) == 2 * 2 * 2 * 3
    assert list(rows[0])[1:4] == ["patterns.order", "patterns.ratio", "timing.samples"]
    for linear, learned, own in zip(*[iter(table)] * 3, strict=True):
        assert learned.psnr_db > linear.psnr_db
        assert learned.held_out_error < own.held_out_error != linear.held_out_error
    assert table.rows[0].capture_s < table.rows[3].capture_s  # more samples
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")
    assert [len(axes.lines) for axes in table.figure().axes] == [6, 6]


def test_imports_that_differ_only_in_their_ratio_are_named(tmp_path, rng):
    np.save(tmp_path / "half.npy", rng.normal(size=32))
    np.save(tmp_path / "whole.npy", rng.normal(size=64))
    for name in ("half", "whole"):
        cl.import_file(tmp_path / f"{name}.npy", tmp_path / f"{name}.h5", patterns="hadamard", size=8)
    table = cl.compare(tmp_path, ["linear"])
    assert [line.split()[0] for line in str(table).splitlines()] == ["run", "half.h5", "whole.h5"]


def test_the_command_scores_a_plugin_at_each_ratio_and_keeps_text_as_text(cli, runs):
    Path("mine.py").write_text("def back(readings, operator):\n    return operator.adjoint(readings)\n")
    options = ["--plugin", "mine.py", "--solver", "linear", "--solver", "back", "--ratio", 0.5, "--ratio", 0.25]
    cli("compare", runs[0].parent, *options, "--pictures", "pictures.pdf")
    rows = read("comparison.csv")
    assert [(row["patterns"], row["solver"]) for row in rows[:4]] == [
        (count, solver) for count in ("256", "512") for solver in ("linear", "back")
    ]
    assert rows[0]["sample"] == "'=1+$\\frac$,'-2"
    assert float(rows[0]["capture_s"]) == pytest.approx(float(rows[2]["capture_s"]) / 2)
    scores = cl.metrics(cl.reconstruct(runs[1], solver="linear", ratio=0.25), cl.Run.open(runs[1]))
    assert (float(rows[0]["psnr_db"]), float(rows[0]["ssim"])) == pytest.approx((scores.psnr_db, scores.ssim))
    assert Path("comparison.pdf").exists()
    assert "exists already" in cli.fails("compare", runs[0])
    for mistake, cause in [("--ratio=0.9", "No run has"), ("--solver=tw", "no solver"), ("--score=snr", "no score")]:
        assert cause in cli.fails("compare", runs[0], mistake, "--overwrite")


def test_a_reference_is_registered_as_in_metrics(runs, tmp_path):
    photo = np.rot90(load_scene("camera", (96, 96)))
    table = cl.compare(runs, "linear", reference=photo)
    scores = cl.metrics(table.rows[1].result, photo)
    assert scores.registration.turn_degrees == 270
    table.save(tmp_path / "table.json")
    stored = json.loads((tmp_path / "table.json").read_text("utf-8"))[1]
    assert (stored["sample"], stored["psnr_db"]) == (FORMULA, pytest.approx(scores.psnr_db))
    assert cl.metrics(photo + 0.01, photo, register=False).psnr_db == pytest.approx(40, abs=0.1)


def test_a_reference_with_only_the_same_broad_shape_is_refused_everywhere(cli, runs):
    other = ndimage.gaussian_filter(load_scene("camera", (32, 32)), 6) + 0.2 * load_scene("chelsea", (32, 32))
    np.save("other.npy", other)
    cause = "share no more detail"  # which is said only of one that correlates 0.5 or more
    with pytest.raises(InputError, match=cause):
        cl.metrics(cl.reconstruct(runs[0], solver="linear"), other)
    assert cause in cli.fails("compare", runs[0], "--solver", "linear", "--reference", "other.npy")
    assert cause in cli("report", runs[0], "--solver", "linear", "--no-error-bars", "--reference", "other.npy")


def test_a_film_is_scored_by_its_first_frame(tmp_path):
    path = tmp_path / "film.h5"
    with cl.Bench.open("sim-film", {"region": {"size": 16, "pitch": 4}}) as bench:
        cl.record(bench, path, frames=2)
    (row,) = cl.compare(path, "linear")
    first = cl.reconstruct(path, solver="linear").image[0]
    np.testing.assert_allclose(row.result.image, first)
    assert row.patterns == len(cl.pose(one_frame(cl.Run.open(path), 0)).readings)
    assert row.psnr_db > 15
    with pytest.raises(InputError, match="each frame"):
        cl.metrics(first, cl.Run.open(path))
