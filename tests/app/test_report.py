import json
import re
from dataclasses import replace
from pathlib import Path
from typing import get_args
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from skimage import transform

import codedlight as cl
from codedlight.app.facts import describe, describe_quality
from codedlight.app.report import charts, glossary
from codedlight.app.report.analysis import analyse
from codedlight.app.report.comparison import compare
from codedlight.app.report.reference import registered
from codedlight.cameras.registry import camera_kind
from codedlight.cameras.spc import problem as spc_problem
from codedlight.config.schema import View
from codedlight.corrections import ALL
from codedlight.errors import CalibrationError, CaptureError
from codedlight.formats.journal import Journal
from codedlight.formats.runs import write_file
from codedlight.progress import quietly
from codedlight.reconstruction import trials
from codedlight.reconstruction.names import SolverName
from codedlight.reconstruction.validation import HeldOutTest

SMALL = {
    "spc": {"region": {"size": 32, "pitch": 4}, "sample": "<b>$x_$</b> =1+1", "view": {"pixel_size_um": 10}},
    "lisens": {"region": {"size": 32, "pitch": 8}},
    "flatcam": {"region": {"size": 16}, "calibration": {"pictures": 8}},
    "binary": {"detector": {"rows": 160, "columns": 160}},
}
QUICK = ("--solver", "linear", "--no-error-bars")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    taken = {}
    for camera, changes in SMALL.items():
        with cl.Bench.open(f"sim-{camera}", changes) as bench:
            taken[camera] = bench.capture(tmp_path_factory.mktemp(camera) / "run.h5", bench.calibrate())
    return taken


def text_of(path):
    return " ".join(re.sub(r"<[^>]*>", " ", Path(path).read_text("utf-8")).split())


def first_prediction(run, *solvers):
    return compare(run, cl.pose(run), ALL, solvers, None, (), quietly).predictions[0]


@pytest.mark.parametrize("camera", ["spc", "lisens", "flatcam"])
def test_a_prior_predicts_what_least_squares_cannot(runs, camera):
    found = first_prediction(runs[camera], "linear", "tv")
    assert found.errors["linear"] == pytest.approx(1, abs=0.15)
    assert found.noise < found.errors["tv"] < 0.9


def test_overfitted_jots_predict_worse(runs):
    found = first_prediction(runs["binary"], "ml", "learned")
    assert 0.97 * found.noise < found.errors["learned"] < found.errors["ml"] < 1


def test_the_solver_never_sees_the_jots_that_are_kept_back(runs):
    whole = cl.pose(runs["binary"])
    given = trials.random_jots(whole.operator, whole.readings).given
    spoilt = replace(whole.readings, ones=np.where(given.operator.usable.numpy(), whole.readings.ones, 0))
    honest, same = (cl.reconstruct(each, given.operator, "mlnet") for each in (whole.readings, spoilt))
    changed = cl.reconstruct(spoilt, whole.operator, "mlnet")
    assert np.abs(same.image - honest.image).max() < 0.02 * np.abs(changed.image - honest.image).max()


@pytest.mark.parametrize("camera", ["spc", "lisens", "flatcam"])
def test_the_last_row_is_the_test_that_every_reconstruction_gets(runs, camera):
    posed = cl.pose(runs[camera])
    row = compare(runs[camera], posed, ALL, ["tv"], None, (), quietly).predictions[-1]
    assert row.errors == {"tv": HeldOutTest(posed.readings, posed.operator, posed.noise).error_of("tv")}


def test_invented_detail_is_a_finding(runs, tmp_path, monkeypatch):
    solve = cl.InverseProblem.solve

    def inventing(problem, solver, *arguments):
        """Adds a texture that none of the given readings contradicts."""
        result = solve(problem, solver, *arguments)
        texture = np.random.default_rng(0).normal(0, 0.2, problem.operator.shape)
        texture -= solve(replace(problem, readings=problem.operator.forward(texture), noise=0), "linear").image
        return replace(result, image=result.image + texture)

    monkeypatch.setattr(cl.InverseProblem, "solve", inventing)
    (finding,) = cl.report(runs["spc"], tmp_path / "report.html", solvers=["tv"], ratios=[0.25], error_bars=False)
    assert "not in the scene" in finding
    assert re.search("about the image of another solver.*not in the scene", opening_of(tmp_path / "report.html"))
    cl.report(runs["spc"], tmp_path / "main.html", solvers=["learned"], ratios=[0.25], error_bars=False)
    assert re.match("The image may be wrong.*not in the scene", opening_of(tmp_path / "main.html"))


def test_a_report_corrects_the_readings_and_solves_them_only_once(runs, monkeypatch):
    fit = Mock(wraps=spc_problem.coefficients)
    monkeypatch.setattr(spc_problem, "coefficients", fit)
    run = runs["spc"].keeping_fits()
    result = cl.reconstruct(run, solver="tv")
    analysis = analyse(run, result, ALL, solvers=["tv"], ratios=[0.125], error_bars=False)
    assert [call.args[6] for call in fit.call_args_list].count(ALL) == 1
    assert analysis.comparison.grid[0].results[0].seconds == result.seconds


def test_the_command_with_a_reference_and_figures(cli, runs):
    run = runs["spc"]
    photo = np.roll(transform.resize(run.header.scene, (64, 64), order=0), (4, -6), (0, 1))[:, ::-1]
    Image.fromarray(np.uint8(255 * 0.5 * photo)).convert("RGBA").save("photo.png")
    cli("report", run.path, "--reference", "photo.png", "--figures", "out", "--solver", "tv", "--ratio", 0.1)
    page, text = Path("report.html").read_text("utf-8"), text_of("report.html")
    assert re.search(
        r"mirrored left to right Shift (1\.9|2\.0)\d pixels up, (2\.9|3\.0)\d pixels right Gain (1\.9|2)", text
    )
    assert float(re.search(r"PSNR ([\d.]+) dB", text)[1]) > 27
    assert len(re.findall(r"dB, SSIM 0\.\d+", text)) == 2
    assert all(words in text for words in ("Ratio 0.1 ", "Held-out error", "Raw readings", "The last 26 of 256"))
    assert "&lt;b&gt;$x_$&lt;/b&gt; =1+1" in page
    assert "<b>" not in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    for words in ("100 \N{MICRO SIGN}m</div>", "share of the calibration", "Uncertainty (90 %)", "Line profile"):
        assert words in page
    for name in ("image", "uncertainty", "resolution", "grid", "held-out", "readings", "calibration"):
        assert Path(f"out/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert Path(f"out/{name}.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in cli.fails("report", run.path)
    assert "--overwrite" in cli.fails("report", run.path, "-o", "other.html", "--figures", "out")


def test_a_white_balance_does_not_clip_the_score_of_a_perfect_image(runs):
    scene = np.random.default_rng(0).random((16, 16, 3))
    header = replace(runs["spc"].header, scene=scene, view=View(white_balance=(2, 1, 0.8)))
    image = scene * (2, 1, 0.8)
    assert registered(image, None, header).scores(image).psnr > 100


def test_mistakes_are_named_and_leave_no_file(cli, runs):
    np.save("blank.npy", np.ones((32, 32)))
    np.save("row.npy", np.arange(32))
    for options, cause in [
        (["-o", "report.pdf"], "must end in .html"),
        (["--ratio", 0.9], "give a ratio from"),
        (["--solver", "magic"], "no solver 'magic'"),
        (["--reference", "missing.png"], "cannot be read"),
        (["--reference", "blank.npy"], "is blank"),
        (["--reference", "row.npy"], "one picture"),
    ]:
        assert cause in cli.fails("report", runs["spc"].path, *options)
    assert "no ratio" in cli.fails("report", runs["binary"].path, "--ratio", 0.5)
    assert not list(Path().glob("report.*"))


def test_a_reference_of_something_else_gives_no_score(cli, runs):
    np.save("other.npy", np.random.default_rng(0).random((16, 16)))
    assert "does not match" in cli("report", runs["lisens"].path, "--reference", "other.npy", *QUICK)
    assert " dB" not in text_of("report.html")


def test_an_unfinished_run_without_a_calibration(cli, monkeypatch):
    commit = Journal.commit

    def commit_once(journal, name, arrays):
        commit(journal, name, arrays)
        raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "commit", commit_once)
    with cl.Bench.open("sim-spc", SMALL["spc"]) as bench, pytest.raises(KeyboardInterrupt):
        bench.capture("run.h5")
    assert "unfinished" in cli("report", "run.h5", *QUICK)
    assert "no calibration" in text_of("report.html")


@pytest.mark.parametrize("camera", ["flatcam", "binary"])
def test_run_leaves_a_report_with_the_score_that_it_prints(cli, runs, camera):
    Path("bench.yaml").write_text(runs[camera].header.bench)
    runs[camera].header.calibration.save("calibration.h5")
    printed = cli("run", "bench.yaml", "--calibration", "calibration.h5", "-o", "out")
    assert re.search(r"PSNR [\d.]+ dB", printed)[0] in text_of("out/report.html")


def opening_of(path):
    """The verdict and the findings: all that comes before the first other section."""
    page = Path(path).read_text("utf-8").partition("</header>")[2]
    assert page.lstrip().startswith('<section id="verdict"')
    return " ".join(re.sub(r"<[^>]*>", " ", re.split(r'<section id="(?!verdict)', page)[0]).split())


def stopped_by_the_lamp(**changes):
    changes |= {"simulation": {"flaws": {"lamp_deaths": [13]}}, "region": {"size": 32, "pitch": 2}}
    with cl.Bench.open("sim-spc", changes) as bench, pytest.raises(CaptureError, match="lamp is dead"):
        bench.capture("run.h5")
    return cl.Run.open("run.h5")


def test_a_dead_lamp_comes_first_and_the_run_has_one_ratio(cli):
    run = stopped_by_the_lamp(patterns={"ratio": 1})
    cli("report", "run.h5", *QUICK, "--ratio", 0.1)
    opening = opening_of("report.html")
    assert opening.startswith("The capture stopped early, so the image is incomplete")
    assert re.search(r"Failed .*lamp is dead.*What to do: Restore it.*Doubtful .*What to do: .*--resume", opening)
    text = text_of("report.html")
    taken = len(cl.pose(run).readings)
    ratio = f"{taken / 1024:.3g}"
    assert re.findall(r"Ratio (\d[\d.]*)", text) == [ratio, "0.1", ratio]
    assert f"1,024 hadamard, of which {taken} were taken" in text
    assert re.search(r"linear: It adds no detail\. So it scores 100.*patterns 100\.0 %", text)


def test_a_run_that_gives_no_image_yet_says_why(cli):
    stopped_by_the_lamp(colour="leds", complements="uploaded", patterns={"ratio": 1})
    for block in sorted(Path("run.h5.partial").glob("*.npz"))[1:]:
        block.unlink()
    cli("report", "run.h5", "--figures", "out")
    assert re.match(
        "The capture stopped early, and gives no image.*lamp is dead.*every colour", opening_of("report.html")
    )
    assert "of which 0 were taken" in text_of("report.html")


def test_a_run_without_readings(cli, runs):
    """A process that is killed in the first block leaves only the header."""
    Path("run.h5.partial").mkdir()
    write_file(Path("run.h5.partial/header.h5"), replace(runs["binary"].header, calibration=None), [])
    cli("report", "run.h5")
    assert re.search(
        "gives no image.*has none of 1.*was killed.*holds no readings.*--resume", opening_of("report.html")
    )
    assert re.search(r"Readings +none", cli("info", "run.h5"))
    assert json.loads(cli("info", "run.h5", "--json"))["readings_shape"] == [0]
    assert "holds no readings" in cli.fails("reconstruct", "run.h5")
    assert "before its first block" in cli.fails("report", "never.h5", "-o", "other.html")


def test_the_verdict_on_an_import_says_what_was_not_checked(cli, rng):
    np.save("noise.npy", rng.normal(size=256))
    cl.import_file("noise.npy", "run.h5", patterns="hadamard", size=16, meaning="values")
    cl.report("run.h5", solvers=["linear"], ratios=[1], corrections="lag", error_bars=False)
    expected = "The image may be wrong.*imported.*no calibration.*not looked for: drift.*wrong-model.*What to do: Check"
    assert re.match(expected, opening_of("report.html"))
    assert "counts" not in text_of("report.html")
    assert "Uncertainty" not in text_of("report.html")


def test_a_dark_recording_does_not_pass_for_lack_of_findings(cli):
    np.save("dark.npy", np.zeros(512))
    cl.import_file("dark.npy", "run.h5", patterns="hadamard", size=16, pairs=True)
    cl.report("run.h5", solvers=["linear"])
    assert opening_of("report.html").startswith("The image could not be tested")


def test_the_calibration_that_its_error_asks_for(cli, runs):
    calibration = runs["flatcam"].header.calibration
    calibration.save("calibration.h5")
    write_file(Path("run.h5"), replace(runs["flatcam"].header, calibration=None), [runs["flatcam"].table()])
    assert "--calibration" in cli.fails("report", "run.h5")
    with pytest.raises(CalibrationError, match="for a binary camera"):
        cl.report("run.h5", calibration=runs["binary"].header.calibration)
    cli("report", "run.h5", "--calibration", "calibration.h5", *QUICK)
    assert opening_of("report.html").startswith("The image passed the checks There are no findings.")
    assert f"Held-out error {100 * calibration.quality['held_out_error']:.4g} %" in text_of("report.html")
    assert cl.Run.open("run.h5").header.calibration is None


def require_explained(run):
    kind = camera_kind(run.header.camera)
    plain = {"Camera", "State", "Made", "Sample", "Calibration"}
    assert {fact.name for fact in describe(run) if not fact.meaning} <= plain
    titles = [charts.title_of(figure) for figure in charts.readings_chart(run, kind).apart()]
    assert {*titles, kind.calibration_map(run.header.calibration)[0]} <= kind.vocabulary.captions.keys()


@pytest.mark.parametrize("camera", SMALL)
def test_every_value_and_chart_of_a_camera_is_explained(runs, camera):
    require_explained(runs[camera])


@pytest.mark.parametrize("preset", ["spectral", "projector-webcam", "reference"])
def test_so_are_those_of_other_detectors(preset, tmp_path):
    with cl.Bench.open(f"sim-{preset}", {"region": {"size": 4}}) as bench:
        require_explained(bench.capture(tmp_path / "run.h5", bench.calibrate()))


def test_every_solver_and_correction_is_explained():
    assert glossary.SOLVERS.keys() == set(get_args(SolverName)) - {"auto"}
    assert glossary.CORRECTIONS.keys() == ALL


def test_values_have_their_names_and_units(runs):
    spc, binary = ({fact.name: fact.value for fact in describe(runs[camera])} for camera in ("spc", "binary"))
    assert spc["Detector"].startswith("serial-photodiode, firmware 1, 10-bit converter, 128 microseconds a sample")
    assert spc["Full scale"] == "1,023 counts"
    assert spc["Held-out error"].endswith(" counts")
    assert re.fullmatch(r"[\d.]+ microseconds", spc["Settling time"])
    assert binary["Readings"] == "4 frames of 160 x 160 jots"
    metered = replace(runs["spc"].header.calibration, binding={"detector": {"identity": {"unit": "microvolt"}}})
    assert describe_quality(metered)["offset"].value.endswith(" microvolts")
