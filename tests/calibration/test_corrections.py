"""The engine of corrections on logs that were made with plain NumPy: sound ones stay as they are."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data, transform

import codedlight as cl
from benchmarks import corrections, recordings
from codedlight.calibration.corrections.coefficients import coefficients
from codedlight.patterns import FourierPatterns, HadamardPatterns, StoredPatterns, hadamard_patterns
from codedlight.readings import ReadingTable

SIDE = 32
DOWN, ACROSS = np.indices((SIDE, SIDE))
PHOTOGRAPH = transform.resize(data.coins() / 255, (SIDE, SIDE))
BEAM = np.exp(-((DOWN - 12) ** 2 + (ACROSS - 19) ** 2) / 70) * (ACROSS > DOWN - 2)


def pairs_of(scene, order="zigzag"):
    signed = cl.operators.Hadamard(scene.shape, order=order).forward(scene)
    return np.column_stack([scene.sum() + signed, scene.sum() - signed]).clip(0) / 2


@pytest.fixture
def imported(tmp_path):
    def run(readings, order="zigzag", **options):
        np.save(tmp_path / "log.npy", readings)
        options = (options if "meaning" in options else {"pairs": True} | options) | {"overwrite": True}
        return cl.import_file(
            tmp_path / "log.npy", tmp_path / "run.h5", patterns="walsh", order=order, size=SIDE, **options
        )

    return run


def codes(run, **options):
    return {finding.code: finding.severity for finding in cl.pose(run, **options).findings}


def error(run, scene, **options):
    image = cl.reconstruct(run, solver="linear", noise=0, **options).image
    return np.sqrt(max(0, 1 - (np.vdot(image, scene) / np.linalg.norm(image) / np.linalg.norm(scene)) ** 2))


def assert_untouched(run, pairs):
    posed = cl.pose(run)
    assert posed.findings == posed.corrections == ()
    assert_allclose(posed.readings, pairs[:, 0] - pairs[:, 1])


@pytest.mark.parametrize("order", recordings.ORDERS)
def test_sums_may_depend_on_the_pattern(imported, rng, order):
    masks = HadamardPatterns.make((SIDE, SIDE), order=order).frames(slice(None))
    edges = sum(np.diff(masks, axis=axis).mean((1, 2)) for axis in (1, 2)) / 2
    passed = (0.6 + 0.4 / (1 + 8 * edges)) * (1 + 0.1 * rng.exponential(size=len(edges)) * (edges > 0))
    pairs = 1.0 * rng.poisson(2e4 * passed[:, None] * pairs_of(BEAM, order) / BEAM.sum() + 10)
    assert_untouched(run := imported(pairs, order), pairs)
    noise = cl.pose(run).noise
    assert noise is None or noise < 1.5 * np.sqrt(2e4)  # the sums scatter ten times as much


def test_tv_does_not_go_flat_where_the_sums_scatter(imported, rng):
    pairs = pairs_of(PHOTOGRAPH, "natural")
    run = imported(pairs + rng.normal(0, 0.05, pairs.shape) + rng.exponential(20, (len(pairs), 1)), "natural")
    assert np.abs(cl.reconstruct(run, solver="tv").image - PHOTOGRAPH).mean() < 0.005


@pytest.mark.parametrize("order", recordings.ORDERS)
@pytest.mark.parametrize("photons", [100, 1e6])
def test_points_and_gratings_are_signal(imported, rng, order, photons):
    for scene in (
        1.0 * ((DOWN == 16) & (ACROSS == 16)),
        1.0 * (ACROSS == 16),
        1.0 * (ACROSS % 4 < 2),
        1.0 * (DOWN >= 0),
    ):
        pairs = 1.0 * rng.poisson(photons * pairs_of(scene, order) / scene.sum() + 0.2)
        assert_untouched(imported(pairs, order), pairs)
        assert codes(imported(pairs[:, 0], order, meaning="masks")) == {}


@pytest.mark.parametrize("order", recordings.ORDERS)
def test_signed_values_are_taken_as_given(imported, order):
    for scene in (PHOTOGRAPH - PHOTOGRAPH.mean(), -PHOTOGRAPH, np.gradient(BEAM, axis=1)):
        values = cl.operators.Hadamard(scene.shape, order=order).forward(scene)
        posed = cl.pose(imported(values, order, meaning="values"))
        assert posed.findings == ()
        assert_array_equal(posed.readings, values)


def test_signed_values_that_are_out_of_step_are_only_doubted(imported):
    values = np.roll(cl.operators.Hadamard((SIDE, SIDE), order="scrambled").forward(BEAM - BEAM.mean()), 2)
    run = imported(values, "scrambled", meaning="values")
    assert codes(run) == {"out-of-step": "doubtful"}
    assert_array_equal(cl.pose(run).readings, values)


def test_zeros_stand_for_pairs_that_were_not_measured(imported, rng):
    measured = np.max(HadamardPatterns.make((SIDE, SIDE), order="natural").sequencies(), axis=0) < 16
    pairs = rng.poisson(300 * pairs_of(BEAM, "natural") + 50) * measured[:, None] * 1.0
    assert_allclose(cl.pose(imported(pairs, "natural")).readings, (pairs[:, 0] - pairs[:, 1])[measured])


TIME = np.linspace(0, 1, SIDE * SIDE)
WITHOUT_PAIRS = {
    "sentinel": (lambda light: np.where(np.arange(len(light)) == 301, -9999, light), "rejected-readings"),
    "overload": (lambda light: np.where(np.arange(len(light)) == 301, 9.9e37, light), "rejected-readings"),
    "dropout": (lambda light: light * (np.abs(TIME - 0.6) > 0.004), "rejected-readings"),
    "long dropout": (lambda light: light * (np.abs(TIME - 0.7) > 0.015), "rejected-readings"),
    "gain step": (lambda light: light * np.where(TIME < 0.33, 1, 0.7), "drift"),
    "fading": (lambda light: light * (1 - 0.2 * TIME), "drift"),
    "AC coupling": (lambda light: light - np.median(light) * (1 - np.exp(-6 * TIME)), "drift"),
    "flicker": (lambda light: light * (1 + 0.03 * np.sin(700 * TIME)), "flicker"),
}


@pytest.mark.parametrize("fault", WITHOUT_PAIRS)
def test_a_fault_without_pairs_is_mended(imported, rng, fault):
    spoil, code = WITHOUT_PAIRS[fault]
    run = imported(spoil(pairs_of(PHOTOGRAPH)[:, 0]) + rng.normal(0, 0.02, SIDE * SIDE), meaning="masks")
    assert code in codes(run)
    assert (
        error(run, PHOTOGRAPH)
        < (0.08 if fault == "AC coupling" else 0.04)
        < 0.3
        < error(run, PHOTOGRAPH, corrections="none")
    )


@pytest.mark.parametrize("cycles", [0.03, 0.21, 0.4, 0.495])
def test_flicker_is_taken_out_of_pairs(imported, rng, cycles):
    light = pairs_of(PHOTOGRAPH).ravel() * (1 + 0.05 * np.sin(2 * np.pi * cycles * np.arange(2 * SIDE * SIDE)))
    run = imported(light + rng.normal(0, 0.02, light.shape))
    assert float(cl.pose(run).notes[0].split("once in ")[1].split()[0]) == pytest.approx(1 / cycles, rel=1e-3)
    assert error(run, PHOTOGRAPH) < error(run, PHOTOGRAPH, corrections="none") / 10


def test_a_lamp_that_dies_leaves_the_patterns_before_it(imported, rng):
    pairs = pairs_of(PHOTOGRAPH) * (TIME < 0.25)[:, None] + rng.normal(0, 0.02, (SIDE * SIDE, 2))
    run = imported(pairs)
    assert codes(run) == {"light-changed": "doubtful"}
    assert_allclose(cl.pose(run).readings, (pairs[:, 0] - pairs[:, 1])[:256])


@pytest.mark.parametrize("place", [0, 1, 2, 2047])
@pytest.mark.parametrize("value", [-99999, 9.9e37])
def test_a_marker_at_either_end_of_a_log_is_mended(imported, rng, place, value):
    readings = pairs_of(PHOTOGRAPH).ravel() + rng.normal(0, 0.02, 2 * SIDE * SIDE)
    readings[place] = value
    run = imported(readings)
    assert "rejected-readings" in codes(run)
    assert error(run, PHOTOGRAPH) < (0.12 if place == 2 else 0.01)  # pair 1 has a large coefficient


def test_a_dark_count_in_a_dropout_is_no_reading(imported, rng):
    pairs = 1.0 * rng.poisson(400 * pairs_of(PHOTOGRAPH))
    pairs[600:612] = 0
    pairs[[603, 611], 1] = 1
    assert len(cl.pose(imported(pairs)).readings) == SIDE * SIDE - 12


def test_dark_counts_after_the_lamp_dies_complete_no_pair(imported, rng):
    pairs = 1.0 * rng.poisson(4000 * pairs_of(PHOTOGRAPH))
    pairs[850:] = rng.poisson(0.15, pairs[850:].shape)
    assert error(imported(pairs), PHOTOGRAPH) < 0.2


def test_a_twentieth_of_the_readings_may_be_markers(imported, rng):
    readings = pairs_of(PHOTOGRAPH).ravel() + rng.normal(0, 0.02, 2 * SIDE * SIDE)
    readings[200 + rng.choice(1800, 100, replace=False)] = -9999
    assert error(imported(readings), PHOTOGRAPH) < 0.12  # a tenth of the fine coefficients are lost


def test_markers_are_left_out_of_a_scan(tmp_path, rng):
    readings = PHOTOGRAPH.ravel().copy()
    readings[[100, 400, 700]] = -9999, 9.9e37, 500  # the last may be a star
    np.save(tmp_path / "log.npy", readings)
    run = cl.import_file(tmp_path / "log.npy", tmp_path / "run.h5", patterns="raster", size=SIDE)
    assert cl.pose(run).notes[0].startswith("Readings 100, 400 were left out")


def test_one_inverted_channel_is_turned_over(imported, rng):
    readings = pairs_of(PHOTOGRAPH).reshape(-1, 1) * [1, 0.8, -0.5] + rng.normal(0, 0.02, (2 * SIDE * SIDE, 3))
    image = cl.reconstruct(imported(readings, channels=3), solver="linear").image
    assert_allclose(image, PHOTOGRAPH[..., None] * [1, 0.8, 0.5], atol=0.01)


def test_flicker_that_wanders_stays_doubtful(imported, rng):
    phase = 0.5 * np.arange(2 * SIDE * SIDE) + np.cumsum(rng.normal(0, 0.06, 2 * SIDE * SIDE))
    findings = cl.pose(imported(pairs_of(PHOTOGRAPH).ravel() * (1 + 0.08 * np.sin(phase)))).findings
    assert ("flicker", "doubtful") in {(finding.code, finding.severity) for finding in findings}


def test_repeated_dark_counts_of_zero_are_no_clipping(imported, rng):
    pairs = pairs_of(PHOTOGRAPH) * np.where(TIME > 0, 0.95, 1)[:, None]
    assert codes(imported(1.0 * rng.poisson(2000 * np.tile(pairs, (3, 1))), repetitions=3)) == {
        "repetitions": "corrected"
    }


def test_room_light_is_not_divided_out(imported, rng):
    pairs = pairs_of(PHOTOGRAPH) + 60 * TIME[:, None] + rng.normal(0, 0.02, (SIDE * SIDE, 2))
    run = imported(pairs)
    assert codes(run) == {"drift": "doubtful"}
    assert error(run, PHOTOGRAPH) < 0.01


@pytest.mark.parametrize("line", [5, 40, 200])
def test_a_lost_line_is_mended_where_it_was_lost(imported, rng, line):
    run = imported(np.delete(pairs_of(BEAM) + rng.normal(0, 0.002, (SIDE * SIDE, 2)), line, 0))
    (finding,) = cl.pose(run).findings
    assert finding.code == "lost-line"
    assert abs(int(finding.seen.split("reading ")[1].split(".")[0]) - 2 * line) <= 4


def test_a_log_that_is_one_line_short_is_always_named(imported):
    assert codes(imported(pairs_of(PHOTOGRAPH)[:-1])) == {"one-pattern-short": "doubtful"}


@pytest.mark.parametrize(("starts", "agree"), [((0, 0, 0), True), ((0, 2, 4), False), ((0, 300, 0), False)])
def test_repetitions_must_agree(imported, rng, starts, agree):
    passes = [np.roll(pairs_of(BEAM), -start, 0) for start in starts]
    run = imported(1.0 * rng.poisson(300 * np.vstack(passes) + 20), repetitions=3)
    assert ("repetitions-disagree" not in codes(run)) == agree


def test_an_offset_without_pairs_is_subtracted_and_said(imported, rng):
    run = imported(pairs_of(PHOTOGRAPH)[:, 0] + 25 + rng.normal(0, 0.01, SIDE * SIDE), meaning="masks")
    assert cl.pose(run).notes[0].startswith("A detector offset of 2")
    assert np.abs(cl.reconstruct(run, solver="linear").image - PHOTOGRAPH)[1:].max() < 0.01
    assert cl.reconstruct(run, solver="linear", corrections="none").image[0, 0] == pytest.approx(25.5, abs=0.5)


def test_light_in_the_corner_is_kept(imported, rng):
    scene = np.where(DOWN, 1.0, 4.0) * ((DOWN == ACROSS) & (DOWN % 16 == 0))
    run = imported(pairs_of(scene)[:, 0] + rng.normal(0, 1e-3, SIDE * SIDE), meaning="masks")
    assert codes(run) == {"offset": "doubtful"}
    assert_allclose(cl.reconstruct(run, solver="linear").image, scene, atol=0.01)


def test_corrections_are_chosen_by_name(imported, rng, cli, tmp_path):
    pairs = 900 - pairs_of(PHOTOGRAPH) * (1 - 0.3 * TIME[:, None]) + rng.normal(0, 0.02, (SIDE * SIDE, 2))
    run = imported(pairs)
    assert {step.name for step in cl.pose(run).corrections} == {"polarity", "drift"}
    assert codes(run, corrections=["polarity"]) == codes(run, corrections="Polarity, lag") == {"polarity": "corrected"}
    assert_allclose(cl.pose(run, corrections="none").readings, pairs[:, 0] - pairs[:, 1])
    cli("reconstruct", run.path, "--corrections", "none", "--solver", "linear", "-o", tmp_path / "plain.npy")
    assert np.load(tmp_path / "plain.npy").max() < 0
    with pytest.raises(cl.errors.InputError, match=r"no correction 'spikes'.*outliers, lag"):
        cl.reconstruct(run, corrections="spikes")


def test_a_capture_has_the_same_switch(tmp_path):
    changes = {"region": {"size": 16}, "simulation": {"flaws": {"inverted_polarity": True, "nonlinearity": 0.5}}}
    with cl.Bench.open("sim-spc", changes) as bench:
        run = bench.capture(tmp_path / "run.h5")
    assert {"polarity", "nonlinearity"} <= {step.name for step in cl.pose(run).corrections}
    assert cl.pose(run, corrections="none").corrections == ()
    assert cl.pose(run, corrections="none").readings[0] < 0 < cl.pose(run).readings[0]


def test_the_report_shows_each_correction(imported, rng, tmp_path):
    run = imported(900 - np.roll(pairs_of(PHOTOGRAPH).ravel(), 1) + rng.normal(0, 0.02, 2 * SIDE * SIDE))
    cl.report(run, page := tmp_path / "report.html", solvers=["linear"], figures=tmp_path / "figures", error_bars=False)
    for caption in ("lag: Before", "lag: After", "polarity: Before", "polarity: After"):
        assert f'alt="{caption}"' in page.read_text("utf-8")
    assert (tmp_path / "figures/corrections.png").exists()
    cl.report(run, page, solvers=["linear"], overwrite=True, corrections="none", error_bars=False)
    assert "None was made. These were switched off" in page.read_text("utf-8")


def test_seeded_sound_logs_are_left_alone(tmp_path):
    trials = [corrections.trial(seed, tmp_path) for seed in range(100)]
    assert not [trial.about for trial in trials if trial.worse]
    assert sum(trial.altered or bool(trial.findings) for trial in trials) <= 1


@pytest.mark.parametrize("fault", recordings.FAULTS)
def test_seeded_faults_are_mended_or_named(tmp_path, fault):
    for trial in (corrections.trial(seed, tmp_path, fault) for seed in (3, 4)):
        assert not trial.worse, trial.about
        assert not trial.silently_wrong, trial.about


NONSENSE = {
    "constant": lambda light, rng: np.full_like(light, 7),
    "zeros": lambda light, rng: 0 * light,
    "noise": lambda light, rng: rng.normal(size=light.shape),
    "half zeros": lambda light, rng: light * (rng.random(light.shape) < 0.5),
    "dark start": lambda light, rng: light * (np.arange(len(light)) > 0.9 * len(light))[:, None],
    "two levels": lambda light, rng: 1.0 * (light > np.median(light)),
    "ramp": lambda light, rng: np.arange(light.size, dtype=float).reshape(light.shape),
    "tiny": lambda light, rng: light * 1e-30,
    "huge": lambda light, rng: light * -1e25,
}


@pytest.mark.parametrize("kind", NONSENSE)
@pytest.mark.parametrize("meaning", ["pairs", "masks", "values"])
def test_no_readings_make_it_fail(rng, kind, meaning):
    sets = [HadamardPatterns.make((1, 32)), hadamard_patterns((5, 7)), FourierPatterns.make((12, 8), 0.5)]
    sets += [HadamardPatterns.make((2, 2))] + [StoredPatterns(rng.choice([-1, 1], (90, 6, 6)))] * (meaning != "masks")
    for patterns in sets:
        signs = [1, -1] if meaning == "pairs" else [1]
        signed = patterns.matrix() @ rng.random((patterns.pixels, 2))
        light = patterns.pixels + (signed[:, None] * np.array(signs)[:, None]).reshape(-1, 2)
        shown = np.arange(len(patterns)).repeat(len(signs))
        table = ReadingTable(NONSENSE[kind](light, rng), shown, np.resize(signs, len(shown)), 0 * shown)
        assert np.isfinite(coefficients(table, patterns, 1, meaning).values).all()
