"""A camera from one file outside the package gets everything, with no shared file changed."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage.restoration import denoise_tv_chambolle

import codedlight as cl
from codedlight.cameras.registry import CAMERAS
from codedlight.errors import InputError
from codedlight.reconstruction.names import LINEAR

BENCH = "camera: slit\ndetector: {driver: slit, simulated: true}\nsimulation: {scene: camera}\n"


@pytest.fixture
def bench_file(installed, cli):
    Path("bench.yaml").write_text(BENCH)
    return Path("bench.yaml")


def error_of(run, **options):
    return np.abs(cl.reconstruct(run, **options).image - run.header.scene).mean()


def test_the_commands(cli, bench_file):
    assert "Contrast: a line reads" in cli("check", bench_file)
    assert "32 in 4 blocks" in cli("capture", bench_file, "--dry-run")
    assert float(cli("run", bench_file, "-o", "out").partition("PSNR ")[2].split()[0]) > 40
    assert json.loads(cli("info", "out/run.h5", "--json"))["metadata"] == {"side": 32}
    cli("export", "out/run.h5", "-o", "run.csv")
    cli("report", "out/run.h5", "--figures", "figures")
    assert "Slit scanner" in Path("report.html").read_text("utf-8")
    figures = {"image", "uncertainty", "resolution", "grid", "held-out", "readings", "calibration"}
    assert {path.stem for path in Path("figures").iterdir()} == figures


def test_an_interrupted_capture_gives_an_image_and_resumes(bench_file, interrupt):
    with cl.Bench.open(bench_file) as bench, pytest.raises(KeyboardInterrupt):
        bench.capture("run.h5", bench.calibrate(), progress=interrupt)
    begun = cl.Run.open("run.h5")
    first_block = begun.readings
    assert [each.code for each in cl.reconstruct(begun, solver="linear").findings][:2] == ["unfinished", "interrupted"]
    with cl.Bench.open(bench_file) as bench:
        run = bench.capture("run.h5", resume=True)
    assert_array_equal(run.readings[:8], first_block)
    assert error_of(run, solver="linear") < 0.005


@pytest.mark.parametrize("solver", LINEAR.names)
def test_every_solver(bench_file, solver):
    with cl.Bench.open(bench_file, {"side": 16}) as bench:
        run = bench.capture("run.h5", bench.calibrate())
    options = {"denoiser": denoise_tv_chambolle} if solver == "plug-and-play" else {}
    assert error_of(run, solver=solver, **options) < 0.01


def test_the_live_page(bench_file, serve):
    served = serve(cl.Bench.open(bench_file, ask=None), calibrate=True)
    state = served.until(lambda state: state.get("meter") and state.get("picture"))
    assert (state["bench"]["camera"], state["picture"]["caption"]) == ("Slit scanner", "The raw lines")
    served.session.ask({"mode": "preview", "solver": "tv"})
    served.until(lambda state: "Preview" in state["picture"]["caption"])
    served.session.ask({"mode": "capture"})
    served.until(lambda state: "finished" in state["picture"]["caption"])
    assert error_of(cl.Run.open("run-001.h5")) < 0.005


def test_its_runs_open_without_it_and_say_what_an_image_needs(cli, bench_file, installed):
    cli("capture", bench_file)
    installed()
    assert "slit, simulated" in cli("info", "run.h5")
    assert "no camera 'slit'" in cli.fails("reconstruct", "run.h5")


def test_a_script_registers_it_without_a_package(bench_file, installed, monkeypatch):
    import slit_camera

    installed()
    monkeypatch.setattr(CAMERAS, "known", dict(CAMERAS.known))
    cl.register(slit_camera.KIND)
    with cl.Bench.open(bench_file) as bench:
        assert repr(bench) == "<Bench slit: Slit, simulated>"
    with pytest.raises(InputError, match="already"):
        cl.register(slit_camera.SlitKind())
    with pytest.raises(InputError, match="cannot be registered"):
        cl.register(slit_camera.SlitKind)


def test_its_check_after_the_last_block_is_heeded(bench_file, monkeypatch):
    import slit_camera

    capture = slit_camera.SlitCamera.capture

    def checked_at_the_end(*arguments):
        yield from capture(*arguments)
        raise cl.errors.CaptureError("The slit did not come home", "free it", code="stuck")

    monkeypatch.setattr(slit_camera.SlitCamera, "capture", checked_at_the_end)
    with cl.Bench.open(bench_file) as bench, pytest.raises(cl.errors.CaptureError):
        bench.capture("run.h5")
    assert [finding.code for finding in cl.Run.open("run.h5").findings] == ["stuck"]
