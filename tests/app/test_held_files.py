"""A viewer or a virus scanner holds a file. Windows refuses by itself, and elsewhere its refusals are imitated."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import codedlight as cl
from codedlight import files
from codedlight.cameras.registry import load_bench
from codedlight.errors import HeldError
from codedlight.formats import Journal


class Holder:
    """Keeps files open, as another program would."""

    def __init__(self):
        self.files = {}

    def __call__(self, path):
        self.files[Path(path).absolute()] = Path(path).open("rb")  # noqa: SIM115

    def release(self):
        while self.files:
            self.files.popitem()[1].close()

    def refusing(self, call):
        def refuse_or_call(*paths, **options):
            if any(held.is_relative_to(Path(path).absolute()) for held in self.files for path in paths):
                raise PermissionError(13, "The file is being used by another process", str(paths[0]))
            return call(*paths, **options)

        return refuse_or_call


@pytest.fixture
def hold(monkeypatch):
    holder = Holder()
    monkeypatch.setattr(files, "_PAUSES_S", (0, 0))
    if sys.platform != "win32":
        for name in ("replace", "rename", "unlink"):
            monkeypatch.setattr(os, name, holder.refusing(getattr(os, name)))
    yield holder
    holder.release()


def test_a_file_that_is_soon_let_go_is_replaced(tmp_path, hold, monkeypatch):
    path = tmp_path / "file.txt"
    path.write_bytes(b"old")
    hold(path)
    monkeypatch.setattr("time.sleep", lambda seconds: hold.release())
    files.write_atomically(path, b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]


def test_each_new_result_is_kept_beside_a_held_file(tmp_path, hold):
    path = tmp_path / "image.npy"
    np.save(path, np.zeros((2, 2)))
    hold(path)
    for level, name in enumerate(["image-new.npy", "image-new-2.npy"], 1):
        with pytest.raises(HeldError, match=f"saved as {name}"):
            cl.save_image(path, np.full((2, 2), level), overwrite=True)
    assert {each.name: np.load(each)[0, 0] for each in tmp_path.iterdir()} == {
        "image.npy": 0,
        "image-new.npy": 1,
        "image-new-2.npy": 2,
    }


def test_a_kept_result_is_named_also_when_a_later_file_fails(tmp_path, hold):
    path = tmp_path / "file.txt"
    path.write_bytes(b"old")
    hold(path)

    @files.writing_all()
    def write_both():
        files.write_atomically(path, b"new")
        files.write_atomically(path / "inside-a-file", b"new")

    with pytest.raises(cl.errors.WriteError, match=r"(?s)inside-a-file.*saved as file-new\.txt"):
        write_both()


def test_one_held_picture_does_not_stop_the_others(cli, hold):
    Path("out").mkdir()
    Path("out/image.png").write_bytes(b"old")
    hold("out/image.png")
    Path("b.yaml").write_text(load_bench("sim-spc", {"region": {"size": 16, "pitch": 2}}).text)
    assert "saved as image-new.png" in cli.fails("run", "b.yaml", "-o", "out", "--solver", "linear", "--overwrite")
    assert {"image-new.png", "image.tif", "comparison.png", "report.html"} <= set(os.listdir("out"))  # noqa: PTH208


def test_a_scanner_that_holds_every_new_file_does_not_stop_a_capture(tmp_path, hold, bench_with, monkeypatch):
    with bench_with() as bench:
        expected = bench.capture(tmp_path / "undisturbed.h5").readings
    settle = files._settle
    monkeypatch.setattr(files, "_settle", lambda path, sync: (settle(path, sync), hold(path)))
    with bench_with() as bench:
        assert_array_equal(bench.capture(tmp_path / "run.h5").readings, expected)


@pytest.mark.parametrize("name", ["00000000.npz", "header.h5"])
def test_a_held_file_of_the_journal_does_not_stop_a_capture(tmp_path, hold, bench_with, name):
    path = tmp_path / "run.h5"
    journal = Journal(path)
    with bench_with() as bench:
        run = bench.capture(path, progress=lambda done, total: done == 1 and hold(journal.folder / name))
        assert hold.files
        assert run.complete
        assert journal.finished
        assert_array_equal(bench.capture(path, resume=True).readings, run.readings)
        hold.release()
        assert bench.capture(path, overwrite=True).complete
    assert [each.name for each in tmp_path.iterdir()] == ["run.h5"]


def test_steps_that_could_not_be_removed_never_count_again(tmp_path, hold, monkeypatch):
    monkeypatch.setattr(os, "rename", hold.refusing(os.rename))  # unlike Windows, wine renames such a folder
    journal = Journal(tmp_path / "run.h5")
    for name in "ab":
        journal.commit(name, {"value": 1})
    hold(journal.folder / "a.npz")
    journal.clear()
    assert (journal.names(), "a" in journal) == ([], False)
    with pytest.raises(HeldError, match="open in another program"):
        journal.commit("b", {"value": 2})
    hold.release()
    journal.commit("b", {"value": 2})
    assert journal.names() == ["b"]


def test_a_capture_over_a_held_run_keeps_both(tmp_path, hold, bench_with):
    path = tmp_path / "run.h5"
    with bench_with() as bench:
        bench.capture(path)
        old = path.read_bytes()
        hold(path)
        with pytest.raises(HeldError, match=r"saved as run-new\.h5"):
            bench.capture(path, overwrite=True)
        assert path.read_bytes() == old
        hold.release()
        assert_array_equal(bench.capture(path, resume=True).readings, cl.Run.open(tmp_path / "run-new.h5").readings)
