"""`patterns.until` ends a capture early, and the run is finished."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import codedlight as cl
from codedlight.app.facts import describe
from codedlight.cameras.patterned import rig
from codedlight.errors import ConfigError

pytestmark = pytest.mark.usefixtures("cli")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    build = rig.Rig.__init__

    def with_small_blocks(self, *arguments):
        build(self, *arguments)
        self.capacity = 128 + rig.REFERENCES

    monkeypatch.setattr(rig.Rig, "__init__", with_small_blocks)


def opened(until, order="zigzag", colour="grey", scene="camera"):
    changes = {"region": {"size": 32, "pitch": 8}, "colour": colour, "simulation": {"scene": scene}}
    return cl.Bench.open("sim-spc", changes | {"patterns": {"order": order, "ratio": 1, "until": until}})


def shown(run, channel=0):
    table = run.table()
    return np.unique(table.pattern[(table.pattern >= 0) & (table.channel == channel)])


@pytest.mark.parametrize(("order", "colour"), [("scrambled", "grey"), ("adaptive", "leds"), ("zigzag", "filters")])
def test_a_time_budget_holds_across_a_resume(order, colour):
    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with opened({"seconds": 24}, order, colour) as bench:
        clock = bench.camera.clock
        forecast = bench.dry_run()
        started_s = clock.now()
        with pytest.raises(KeyboardInterrupt):
            bench.capture("run.h5", progress=stop)
        clock.sleep(100)
        run = bench.capture("run.h5", resume=True)
        assert 17 < clock.now() - started_s - 100 < 25
    assert 17 < forecast.duration_s <= 24
    assert abs(forecast.blocks - run.header.blocks) <= 4
    assert (run.complete, run.findings, run.header.ending.cause) == (True, (), "seconds")
    assert "time budget of 24 s" in str(describe(cl.Run.open("run.h5")))
    for channel in range(run.header.metadata.passes):
        assert np.array_equal(shown(run, channel), shown(run))
    assert len(cl.pose(run).readings) == len(shown(run)) < 1024


@pytest.mark.parametrize(("colour", "lost"), [("grey", 0), ("filters", 1)])
def test_a_lost_block_is_taken_again_although_the_budget_is_spent(colour, lost):
    def stop(done, total):
        if done == total:
            raise KeyboardInterrupt

    with opened({"seconds": 14}, "adaptive", colour) as bench:
        with pytest.raises(KeyboardInterrupt):
            bench.capture("run.h5", progress=stop)
        whole = shown(cl.Run.open("run.h5"))
        next(Path("run.h5.partial").glob(f"{lost:08d}*")).write_bytes(b"")  # as a power cut leaves it
        run = bench.capture("run.h5", resume=True)
    for channel in range(run.header.metadata.passes):
        assert np.array_equal(shown(run, channel), whole)


def test_a_resume_tests_the_image_before_it_takes_a_block():
    def stop(done, total):
        if done == 1:
            raise KeyboardInterrupt

    with opened({"error": 0.5}) as bench:
        with pytest.raises(KeyboardInterrupt):
            bench.capture("run.h5", progress=stop)
        assert bench.capture("run.h5", resume=True).header.blocks == 1


def test_a_budget_that_is_overrun_says_so():
    steps = []
    with opened({"seconds": 0.5}) as bench:
        assert "may overrun" in " ".join(bench.dry_run().caveats)
        started_s = bench.camera.clock.now()
        run = bench.capture("run.h5", progress=lambda *step: steps.append(step))
        spent_s = bench.camera.clock.now() - started_s
    assert str(run.header.ending) == f"ended after {spent_s:.1f} s, for its time budget of 0.5 s"
    assert steps[-1] == (1, 1)
    assert "Upright" not in str(describe(run))  # which only a film measures


def test_a_budget_that_suffices_changes_nothing():
    with opened({"seconds": 600}) as bench:
        run = bench.capture("run.h5")
    assert (run.header.ending, len(shown(run))) == (None, 1024)


def test_a_smooth_scene_ends_within_the_error_and_grain_does_not(rng):
    rows, columns = np.indices((32, 32))
    Image.fromarray(np.uint8(128 + 100 * np.sin(rows / 5) * np.cos(columns / 7))).save("smooth.png")
    Image.fromarray(rng.integers(0, 256, (32, 32), np.uint8)).save("grain.png")
    with opened({"error": 0.05}, scene="smooth.png") as bench:
        assert "may end it sooner" in bench.dry_run().caveats[-1]
        run = bench.capture("smooth.h5")
        lit = run.header.scene * bench.virtual.true_response()
    assert run.complete
    assert run.header.ending.error <= 0.05
    assert np.array_equal(shown(run), np.arange(len(shown(run))))  # the start of the zigzag
    assert len(shown(run)) <= 256
    image = cl.reconstruct(run).image
    assert np.linalg.norm(image / image.mean() - lit / lit.mean()) < 0.05 * np.linalg.norm(lit / lit.mean())
    assert "error was at most" in str(describe(run))
    with opened({"error": 0.05, "seconds": 4}, scene="grain.png") as bench:
        assert bench.capture("grain.h5").header.ending.cause == "seconds"


def test_detail_that_the_first_patterns_cannot_see_counts_as_error():
    Image.fromarray(np.tile(np.uint8([40, 220]), (32, 16))).save("grating.png")
    with opened({"error": 0.1, "seconds": 6}, scene="grating.png") as bench:
        assert bench.capture("run.h5").header.ending.cause == "seconds"


def test_a_slow_detector_gets_blocks_that_fit_the_budget():
    changes = {"region": {"size": 16}, "patterns": {"ratio": 1, "until": {"seconds": 70}}}
    with cl.Bench.open("sim-counter", changes) as bench:
        assert 45 < bench.capture("run.h5").header.ending.spent_s <= 70


def test_a_calibrated_line_sensor_ends_within_the_error():
    changes = {"region": {"size": "32x16", "pitch": 8}, "patterns": {"ratio": 1, "until": {"error": 0.5}}}
    with cl.Bench.open("sim-lisens", changes) as bench:
        assert bench.capture("run.h5", bench.calibrate()).header.ending.cause == "error"


@pytest.mark.parametrize(
    ("until", "order", "colour", "message"),
    [
        ({"error": 0.1}, "raster", "grey", "rest of the field"),
        ({"error": 0.1}, "zigzag", "filters", "one colour before the next"),
        ({"error": 5}, "zigzag", "grey", "patterns.until.error"),
        (60, "zigzag", "grey", "is a section; give some of its settings: seconds, error"),
        ({"minutes": 5}, "zigzag", "grey", "choose from seconds, error"),
        ({"seconds": 0}, "zigzag", "grey", "patterns.until.seconds"),
    ],
)
def test_what_cannot_be_judged_is_refused(until, order, colour, message):
    with pytest.raises(ConfigError, match=message), opened(until, order, colour) as bench:
        bench.capture("run.h5")
