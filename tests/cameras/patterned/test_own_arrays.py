"""The user's own patterns, binary or grey, given as an array."""

import numpy as np
import pytest
import torch
from scipy.fft import dct

import codedlight as cl
from codedlight.errors import CaptureError, ConfigError, InputError
from codedlight.patterns.own import own_patterns
from codedlight.pipeline.reconstruct import pose

SIDE = 8
SCREEN = {"driver": "screen", "simulated": True}
QUIET = {"adc_bits": 16, "read_noise": 0, "shot_noise": 0, "drift": 0, "screen_flicker": 0}


def cosines(side=SIDE):
    waves = dct(np.eye(side), axis=0)
    patterns = np.einsum("ai,bj->abij", waves, waves).reshape(-1, side, side)
    return patterns / np.abs(patterns).max((1, 2), keepdims=True)


@pytest.mark.parametrize("pairs", [True, False])
@pytest.mark.parametrize(
    ("sections", "kind"),
    [
        ({}, "dithered"),
        ({"modulator": SCREEN}, "screen-levels"),
        ({"modulator": SCREEN, "patterns": {"grey": "dithered"}}, "dithered"),
    ],
    ids=["mirrors", "screen", "dithering screen"],
)
def test_the_operator_is_what_was_shown(bench_with, tmp_path, sections, kind, pairs):
    patterns = cosines()[::3]
    with bench_with({**QUIET, "screen_gamma": 2.8}, size=SIDE, pairs=pairs, **sections) as bench:
        run = bench.capture(tmp_path / "run.h5", patterns=patterns)
        lit = bench.virtual.true_response() * run.header.scene
    problem = pose(cl.Run.open(run.path))
    asked = (patterns if pairs else (1 + patterns) / 2).reshape(len(patterns), -1)
    assert (run.header.patterns.kind, problem.findings) == (kind, ())
    assert run.header.patterns.matrix() == pytest.approx(asked, abs=0.26 if kind == "dithered" else 0.015)
    assert problem.readings == pytest.approx(problem.operator.forward(lit), abs=1e-3 * lit.sum())


def test_a_camera_as_the_bucket_sees_a_screens_grey_levels(bench_with, outcome, tmp_path):
    devices = {"modulator": SCREEN | {"latency_s": 0.2}, "detector": {"driver": "genicam", "simulated": True}}
    with bench_with(size=4, region={"size": 4}, timing={"samples": 1}, **devices) as bench:
        run = bench.capture(tmp_path / "run.h5", patterns=cosines(4))
    assert run.header.patterns.kind == "screen-levels"
    assert outcome(run) == (pytest.approx(0, abs=0.03), "")


def test_a_run_of_a_tensor_resumes_without_it_and_refuses_another(bench_with, outcome, tmp_path):
    def interrupt(done, total):
        if done == 1:
            raise KeyboardInterrupt

    path = tmp_path / "run.h5"
    patterns = torch.tensor(cosines(16), requires_grad=True)
    with bench_with() as bench:
        assert bench.dry_run(patterns=patterns[:10]).blocks == 1
        with pytest.raises(KeyboardInterrupt):
            bench.capture(path, progress=interrupt, patterns=patterns)
        with pytest.raises(InputError, match="not started with these patterns"):
            bench.capture(path, resume=True, patterns=-patterns)
        run = bench.capture(path, resume=True)
        assert bench.capture(path, resume=True, patterns=patterns).complete
        assert bench.capture(tmp_path / "next.h5").header.patterns.kind == "hadamard"
    assert outcome(run) == (pytest.approx(0, abs=0.03), "")


def test_a_file_may_hold_grey_levels(bench_with, tmp_path):
    np.save(tmp_path / "grey.npy", np.rint(127.5 * (1 + cosines())).astype(np.uint8))
    np.save(tmp_path / "wide.npy", 3 * cosines())
    with bench_with(size=SIDE, patterns={"file": str(tmp_path / "grey.npy"), "ratio": 0.5}) as bench:
        assert repr(bench.capture(tmp_path / "run.h5").header.patterns) == "<32 dithered patterns of 8 x 8>"
    with (
        bench_with(size=SIDE, patterns={"file": str(tmp_path / "wide.npy")}) as bench,
        pytest.raises(ConfigError, match=r"wide\.npy: The patterns run from -3 to 3"),
    ):
        bench.capture(tmp_path / "wide.h5")


def test_every_convention_of_binary_patterns_gives_the_same_set(rng):
    on = rng.random((5, 4, 6)) < 0.5
    for given in (on, on * 1.0, on * 255, on * np.uint8(255), 2 * on - 1, on.reshape(5, -1), on.tolist()):
        patterns = own_patterns(given, (4, 6))
        assert patterns.kind == "stored"
        assert np.array_equal(patterns.frames(slice(None)), on)


@pytest.mark.parametrize(
    ("patterns", "words"),
    [
        (cosines()[0], r"give \(count, 8, 8\)"),
        (cosines()[:0], "shape"),
        (cosines() * 100, "from -100 to 100"),
        (np.where(np.arange(64).reshape(1, 8, 8) == 10, np.nan, 0), "Pattern 0 holds nan at row 1, column 2"),
        (cosines() * 1j, "real numbers"),
        (cosines() * 0, "black"),
        ([[1], [1, 0]], "one size"),
        ("masks.npy", "`patterns.file`"),
    ],
)
def test_a_bad_array_is_named(patterns, words):
    with pytest.raises(InputError, match=words):
        own_patterns(patterns, (SIDE, SIDE))


def test_a_bench_that_cannot_show_the_levels_says_so_and_leaves_no_run(bench_with, tmp_path):
    path = tmp_path / "run.h5"
    with bench_with(region={"size": SIDE, "pitch": 1}) as bench, pytest.raises(InputError, match=r"`region\.pitch`"):
        bench.capture(path, patterns=cosines())
    with (
        bench_with({"light_level": 0.004}, size=SIDE, modulator=SCREEN) as bench,
        pytest.raises(CaptureError, match=r"`patterns\.grey: dithered`"),
    ):
        bench.capture(path, patterns=cosines())
    with cl.Bench.open("sim-binary") as bench, pytest.raises(InputError, match="shows no patterns"):
        bench.capture(path, patterns=cosines())
    assert not list(tmp_path.iterdir())
