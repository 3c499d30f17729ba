"""A user's function or torch module serves wherever one of our solvers does."""

import json

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from skimage import data, transform

import codedlight as cl
from codedlight.reconstruction.names import ADDED_SOLVERS
from codedlight.reconstruction.validation import HeldOutTest

SCENE = transform.resize(data.camera(), (32, 32), anti_aliasing=True)
OPERATOR = cl.operators.Hadamard(SCENE.shape, 0.5)


def back_projection(readings, operator, noise):
    return operator.T @ readings / SCENE.size


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.tensor(OPERATOR.patterns.matrix() / SCENE.size))
        self.dropout = torch.nn.Dropout()

    def forward(self, readings):
        return (self.dropout(readings) @ self.weights).reshape(1, 1, 32, 32)


@pytest.mark.parametrize("solver", [back_projection, Network()], ids=["function", "module"])
def test_it_gives_its_own_image_for_each_of_a_batch(solver):
    readings = OPERATOR(np.stack([SCENE, SCENE.T]))
    result = cl.reconstruct(readings, OPERATOR, solver)
    assert_allclose(result.image, cl.reconstruct(readings, OPERATOR, "linear").image, atol=1e-4)
    assert result.solver in ("back_projection", "Network")
    assert getattr(solver, "training", True)


@pytest.mark.parametrize("order", ["scrambled", "zigzag"])
def test_it_gets_the_same_held_out_test_and_never_sees_those_readings(order):
    operator = cl.operators.Illuminated(cl.operators.Hadamard(SCENE.shape, 0.5, order), 1 + SCENE.T)
    test = HeldOutTest(operator(SCENE), operator, 0.01)

    def ours_again(readings, operator, noise):
        return cl.reconstruct(readings, operator, "tv", noise=noise)

    assert test.error_of(ours_again) == pytest.approx(test.error_of("tv"), abs=0.02)
    assert test.error_of(lambda readings: SCENE) < 0.01
    assert test.error_of(lambda readings: cl.reconstruct(readings, operator, "linear")) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        (lambda readings: readings, r"`lambda` returned shape \(512,\)"),
        (lambda readings: SCENE * np.nan, "NaN"),
        (lambda readings: None, "real numbers"),
        (lambda readings: 1 / 0, "raised ZeroDivisionError"),
        (lambda a, b, c, d: a, r"take \(readings, operator, noise\)"),
        (Network, "give an instance"),
        ("mine", "no solver 'mine'"),
    ],
)
def test_a_faulty_solver_is_named(solver, message):
    with pytest.raises(cl.errors.InputError, match=message):
        cl.reconstruct(OPERATOR(SCENE), OPERATOR, solver)


def test_a_plugin_names_it_for_the_commands_and_the_report(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(ADDED_SOLVERS, "known", {})
    monkeypatch.chdir(tmp_path)
    with cl.Bench.open("sim-spc", {"region": {"size": 16}, "patterns": {"ratio": 0.6}}) as bench:
        run = bench.capture("run.h5")
    (tmp_path / "mine.py").write_text("def mine(y, op, noise):\n    return op.T @ y / 256\n")
    (found,) = json.loads(
        cli("reconstruct", "run.h5", "-o", "a.npy", "--plugin", "mine.py", "--solver", "mine", "--json")
    )
    assert found["solver"] == "mine"
    assert_allclose(np.load("a.npy"), cl.reconstruct(run, solver="linear").image, rtol=0.02, atol=0.05)
    cl.report(run, "report.html", solvers=["linear", "mine", back_projection], ratios=[0.6], error_bars=False)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert 'data-name="mine"' in page
    assert 'data-name="back_projection"' in page


@pytest.mark.parametrize("kind", [np.asarray, torch.tensor])
def test_the_noise_is_checked_and_is_of_the_kind_of_the_readings(kind):
    operator = cl.operators.Hadamard((4, 4, 3))
    readings = kind(np.ones(operator.reading_shape))

    def weighted(readings, operator, noise):
        assert type(noise) is type(readings)
        return operator.T @ (readings / noise**2)

    assert cl.reconstruct(readings, operator, weighted, noise=[1, 2, 3]).noise == 2
    with pytest.raises(cl.errors.InputError, match="one for each channel"):
        cl.reconstruct(readings, operator, weighted, noise=[-1, 2])
