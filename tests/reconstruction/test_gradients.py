"""Gradients reach the readings and an operator's own parameters, through the solvers."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from skimage import data, transform

import codedlight as cl

ops = cl.operators
SHAPE = (12, 12)
SCENE = torch.tensor(transform.resize(data.camera(), SHAPE, anti_aliasing=True))


def custom(phi):
    return ops.Custom(lambda x: phi.float() @ x.flatten(), lambda y: (y @ phi.float()).reshape(SHAPE), SHAPE, True)


CAMERAS = {
    "matrix": (lambda rng: rng.normal(size=(50, 144)), lambda phi: ops.Matrix(phi, SHAPE)),
    "orthogonal": (lambda rng: np.linalg.qr(rng.normal(size=(144, 50)))[0].T, lambda phi: ops.Matrix(phi, SHAPE)),
    "tall": (lambda rng: rng.normal(size=(200, 144)), lambda phi: ops.Matrix(phi, SHAPE)),
    "separable": (lambda rng: rng.normal(size=(2, 8, 12)), lambda both: ops.Separable(both[0], both[1], SHAPE)),
    "convolution": (lambda rng: rng.normal(size=(8, 8)), lambda psf: ops.Convolution(psf, SHAPE)),
    "custom": (lambda rng: rng.normal(size=(50, 144)), custom),
    "product": (lambda rng: rng.normal(size=(50, 144)), lambda phi: 2 * ops.Stack([ops.Matrix(phi, SHAPE)])),
}


def loss_of(operator, solver, disturbance, **options):
    readings = operator(SCENE)
    readings = readings + disturbance * torch.sin(torch.arange(readings.numel()) ** 2.0).reshape(readings.shape)
    return (cl.reconstruct(readings, operator, solver, noise=0, **options).image - SCENE).square().sum()


@pytest.mark.parametrize(
    ("camera", "solver"), [*((each, "linear") for each in CAMERAS), ("matrix", "tv"), ("separable", "tv")]
)
def test_the_gradient_is_the_slope_of_the_loss(rng, camera, solver):
    draw, build = CAMERAS[camera]
    parameter = torch.tensor(draw(rng), requires_grad=True)
    disturbance = 0.5 * (camera == "tall")
    loss_of(build(parameter), solver, disturbance).backward()
    step = 2e-3 * parameter.detach().norm() * parameter.grad / parameter.grad.norm()
    above, below = (loss_of(build(parameter.detach() + each), solver, disturbance) for each in (step, -step))
    assert float(above - below) / 2 == pytest.approx(float((parameter.grad * step).sum()), rel=0.1)


@pytest.mark.parametrize(("camera", "noise"), [("matrix", 0), ("matrix", 0.1), ("convolution", 0.1)])
def test_one_operator_is_trained_through_the_default_solver(rng, camera, noise):
    draw, build = CAMERAS[camera]
    parameter = torch.tensor(draw(rng), requires_grad=True)
    operator = build(parameter)
    optimiser = torch.optim.Adam([parameter], 0.03)
    losses = []
    for _ in range(3):
        optimiser.zero_grad()
        loss = (cl.reconstruct(operator(SCENE), operator, noise=noise).image - SCENE).square().sum()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < 0.9 * losses[0]


@pytest.mark.parametrize("solver", ["linear", "tv", "learned"])
@pytest.mark.parametrize("nonnegative", [None, True])
def test_the_gradient_of_the_readings_scales_the_image(solver, nonnegative):
    operator = ops.Hadamard((16, 16), 0.7, "zigzag")
    scene = torch.tensor(transform.resize(data.camera(), (16, 16), anti_aliasing=True))
    readings = operator(scene).requires_grad_()
    total = cl.reconstruct(readings, operator, solver, noise=0.05, nonnegative=nonnegative).image.sum()
    total.backward()
    assert (readings.grad @ readings).item() == pytest.approx(total.item(), rel=0.02)


@pytest.mark.parametrize(("solver", "noise"), [("linear", 0), ("tv", 0.1), ("learned", 0), ("learned", 0.1)])
def test_blank_and_plain_scenes_give_finite_gradients(rng, solver, noise):
    phi = torch.tensor(rng.choice([-1.0, 1.0], (50, 144)), requires_grad=True)
    scenes = torch.stack([0 * SCENE, 1 + 0 * SCENE, (SCENE > 0.5).double()])
    operator = ops.Matrix(phi, SHAPE)
    (cl.reconstruct(operator(scenes), operator, solver, noise=noise).image - scenes).square().sum().backward()
    assert phi.grad.isfinite().all()
    assert phi.grad.any()


def test_gradients_pass_through_a_spectrum(rng):
    phi = torch.tensor(rng.normal(size=(50, 144)), requires_grad=True)
    cube = SCENE[..., None] * torch.linspace(0.5, 1, 6)
    operator = ops.Matrix(phi, cube.shape)
    for solving in (operator, ops.Matrix(phi.detach(), cube.shape)):
        error = cl.reconstruct(operator(cube), solving, "tv", noise=0.1, steps=10).image - cube
        (gradient,) = torch.autograd.grad(error.square().sum(), phi)
        assert 0 < gradient.norm() < np.inf


def test_where_gradients_cannot_pass_that_is_said():
    readings = torch.ones(4, 4, requires_grad=True)
    with pytest.raises(cl.errors.InputError, match="do not pass through the solver 'pixelcnn'"):
        cl.reconstruct(readings.flatten(), ops.Hadamard((4, 4)), "pixelcnn")
    with pytest.raises(cl.errors.InputError, match="cannot pass through NumPy"):
        ops.Custom(np.flipud, np.flipud, (4, 4))(readings)


def test_the_example_learns_patterns_and_shows_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("camera", "coins"):
        cl.save_image(f"{name}.png", getattr(data, name)())
    runpy.run_path(str(Path(__file__).parents[2] / "examples/learn_patterns.py"))["main"](tmp_path, 3)
    assert "learned: " in capsys.readouterr().out
    shown = cl.Run.open("learned.h5").header.patterns.frames(slice(None))
    assert np.array_equal(shown, np.load("patterns.npy"))
