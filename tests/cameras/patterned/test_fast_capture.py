import importlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import codedlight as cl
from codedlight.drivers.contracts import centred
from codedlight.drivers.dlpc900_image import encode_image
from codedlight.drivers.simulated.dlpc900_decoder import HEADER_BYTES, decode_image
from codedlight.patterns import HadamardPatterns


def test_the_preset_sends_two_thirds_of_the_bytes_and_the_dry_run_predicts_it(tmp_path):
    with cl.Bench.open("sim-spc") as bench:
        predicted, started_s = bench.dry_run(), bench.virtual.clock.now()
        assert bench.virtual.faults.sequences == 0
        run = bench.capture(tmp_path / "run.h5")
        sent = bench.modulator._transport.bytes_received
        assert predicted.duration_s == pytest.approx(bench.virtual.clock.now() - started_s, rel=0.05)
    assert sent < 4.04e6 * 2 / 3  # of those with the complements uploaded
    assert predicted.upload_bytes == pytest.approx(sent, rel=0.05)
    assert predicted.file_bytes == pytest.approx(run.path.stat().st_size, rel=0.15)


def test_inverting_loses_nothing_though_the_border_is_lit(bench_with, outcome, tmp_path):
    errors = {}
    for complements in ("auto", "uploaded"):
        with bench_with({"outside_light": 0.35}, size=32, complements=complements) as bench:
            run = bench.capture(tmp_path / f"{complements}.h5")
        assert run.column("inverted").mean() == (0.5 if complements == "auto" else 0)
        errors[complements] = outcome(run)[0]
    assert errors["auto"] < 1.15 * errors["uploaded"]


@pytest.mark.parametrize(("dwell_s", "pays"), [(None, True), (0.05, False)])
def test_the_default_inverts_only_where_that_is_faster(tmp_path, monkeypatch, dwell_s, pays):
    def capture():
        with cl.Bench.open("sim-spc", {"region": {"size": 32}, "timing": {"dwell_s": dwell_s}}) as bench:
            started_s = bench.virtual.clock.now()
            run = bench.capture(tmp_path / "run.h5", overwrite=True)
            assert bench.modulator._transport.broken_rules == []
            return run.column("inverted").any(), bench.virtual.clock.now() - started_s

    inverted, chosen_s = capture()
    monkeypatch.setattr("codedlight.cameras.patterned.stream.inversion_pays", lambda rig, blocks: not pays)
    otherwise, other_s = capture()
    assert (inverted, otherwise) == (pays, not pays)
    assert chosen_s < other_s


@pytest.mark.parametrize(
    "flaws",
    [{"invert_ignored": True}, {"outside_light": 2}, {"drift": 0.05, "drift_period_s": 10}, {"light_level": 1.7}],
    ids=str,
)
def test_complements_are_uploaded_where_inverting_is_not_sound(bench_with, outcome, tmp_path, flaws):
    with bench_with(flaws) as bench:
        run = bench.capture(tmp_path / "run.h5")
    assert not run.column("inverted").any()
    assert outcome(run)[0] < 0.02


@pytest.mark.parametrize("order", cl.patterns.ORDERS)
def test_grouping_shows_each_pattern_once_and_all_on_first(order):
    patterns = HadamardPatterns.make((12, 40), 0.7, order)
    numbers = patterns.display_order()
    assert numbers[0] == 0
    assert_array_equal(np.sort(numbers), np.arange(len(patterns)))


@pytest.mark.parametrize("preset", ["sim-lisens", "sim-flatcam", "sim-binary"])
def test_a_dry_run_writes_nothing(cli, preset):
    assert "MB" in cli("capture", preset, "--dry-run")
    assert not list(Path().iterdir())


def test_the_benchmarks_baseline_encodes_the_same_picture(monkeypatch):
    frames, placement = np.random.default_rng(0).random((24, 8, 8)) < 0.5, centred((8, 8), (1080, 1920), 20)
    ours = encode_image(frames, placement, (1080, 1920))
    plain = ours[:HEADER_BYTES] + importlib.import_module("benchmarks.capture").plain_encoder(frames, placement)
    assert_array_equal(decode_image(plain).expanded(), decode_image(ours).expanded())
