"""A pattern set from one file outside the package is shown, stored, resumed and solved."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image

import codedlight as cl
from codedlight.errors import ConfigError, InputError

pytestmark = pytest.mark.usefixtures("installed", "cli")
SPECKLE = {"region": {"size": 12, "pitch": 16}, "patterns": {"order": "speckle", "ratio": 2}}


def error_of(run, **options):
    return np.abs(cl.reconstruct(run, **options).image - run.header.scene).mean()


@pytest.mark.parametrize("pairs", [True, False])
def test_a_fixed_set(interrupt, pairs):
    changes = SPECKLE | {"patterns": {"order": "speckle", "ratio": 2, "pairs": pairs}}
    with cl.Bench.open("sim-spc", changes) as bench:
        with pytest.raises(KeyboardInterrupt):
            bench.capture("run.h5", bench.calibrate(), progress=interrupt)
        bench.capture("run.h5", resume=True)
    run = cl.Run.open("run.h5")
    assert (run.header.patterns.kind, len(run.header.patterns)) == ("speckle", 288)
    assert max(error_of(run, solver=solver) for solver in ("linear", "tv", "learned")) < 0.02


def test_it_serves_a_line_sensor_the_report_and_the_live_page(serve):
    changes = SPECKLE | {"region": {"size": 16, "pitch": 8}}
    served = serve(cl.Bench.open("sim-lisens", changes, ask=None), calibrate=True)
    served.session.ask({"mode": "capture"})
    served.until(lambda state: "finished" in state.get("picture", {}).get("caption", ""))
    assert error_of(cl.Run.open("run-001.h5")) < 0.02
    cl.report("run-001.h5", solvers=["linear"], error_bars=False)
    assert "32 speckle" in Path("report.html").read_text("utf-8")


def test_without_its_code_the_set_is_named(installed):
    with cl.Bench.open("sim-spc", SPECKLE) as bench:
        bench.capture("run.h5")
    with pytest.raises(ConfigError, match="did you mean `speckle`"):
        cl.Bench.open("sim-spc", {"patterns": {"order": "speckel"}})
    installed()
    with pytest.raises(InputError, match="pattern set `speckle` is not known"):
        cl.reconstruct("run.h5")
    assert len(scipy.io.loadmat(cl.export("run.h5", "run.mat"), simplify_cells=True)["patterns"]["seeds"]) == 288


def test_the_bench_file_gives_it_a_seed_and_options():
    with cl.Bench.open(
        "sim-spc", SPECKLE | {"patterns": {"order": "speckle", "seed": 1, "options": {"fill": 0.2}}}
    ) as bench:
        stored = bench.capture("run.h5").header.patterns
    assert (stored.seeds[0], stored.fill) == (1 << 16, 0.2)
    with (
        cl.Bench.open("sim-spc", {"patterns": {"order": "speckle", "options": {"fil": 0.2}}}) as bench,
        pytest.raises(ConfigError, match="no option `fil`; it takes: seed, fill"),
    ):
        bench.dry_run()


def test_a_set_of_zeros_and_ones_is_shown_without_pairs(monkeypatch):
    monkeypatch.setattr("own_patterns.Speckle.signed", False)
    with cl.Bench.open("sim-spc", SPECKLE) as bench:
        run = bench.capture("run.h5", bench.calibrate())
    assert run.header.settings["meaning"] == "values"
    assert error_of(run, solver="linear") < 0.02


@pytest.mark.parametrize(
    ("method", "mistake", "message"),
    [
        ("Adaptive.frames", lambda *given: np.zeros((1, 8, 8), np.uint8), "make them booleans"),
        ("AlongTheStrongerAxis.next_blocks", lambda *given: [cl.patterns.Selection([])], "must choose 1 to"),
        ("AlongTheStrongerAxis.next_blocks", lambda *given: [cl.patterns.Selection([-1])], "must choose 1 to"),
        ("AlongTheStrongerAxis.next_blocks", lambda *given: [cl.patterns.Selection([0])] * 10, "room for 9"),
        ("AlongTheStrongerAxis.next_blocks", lambda *given: [cl.patterns.Selection([0])], "all of the 3 colours"),
    ],
)
def test_a_mistake_in_a_set_is_named(monkeypatch, method, mistake, message):
    monkeypatch.setattr(f"own_patterns.{method}", mistake)
    changes = {"region": {"size": 8, "pitch": 8}, "colour": "leds", "patterns": {"order": "adaptive-stripes"}}
    with cl.Bench.open("sim-spc", changes) as bench, pytest.raises(InputError, match=message):
        bench.capture("run.h5")


@pytest.mark.parametrize(("kind", "message"), [("My_set", "a-z, 0-9"), ("zigzag", "an order"), ("raster", "already")])
def test_a_name_that_could_not_be_chosen_is_refused(kind, message):
    with pytest.raises(InputError, match=message):
        cl.register(type("Own", (cl.patterns.RasterPatterns,), {"kind": kind}))


@pytest.mark.parametrize(("turns", "colour"), [(0, "grey"), (1, "leds")])
def test_an_adaptive_set_follows_the_scene_resumes_and_ends_early(interrupt, turns, colour):
    stripes = np.tile(np.random.default_rng(0).integers(0, 256, 16, np.uint8), (16, 1))
    Image.fromarray(np.rot90(stripes, turns)).save("stripes.png")
    simulation = {"scene": "stripes.png", "flaws": {"vignetting": 0, "unevenness": 0}}
    changes = {"region": {"size": 16, "pitch": 8}, "patterns": {"order": "adaptive-stripes", "ratio": 1}}
    with cl.Bench.open("sim-spc", changes | {"simulation": simulation, "colour": colour}) as bench:
        with pytest.raises(KeyboardInterrupt):
            bench.capture("run.h5", bench.calibrate(), progress=interrupt)
        run = bench.capture("run.h5", resume=True)
    assert (run.complete, run.header.blocks) == (True, 2 if colour == "grey" else 6)
    assert len(cl.pose(run).readings) == 16 + 12
    assert error_of(run, solver="linear") < 0.01
