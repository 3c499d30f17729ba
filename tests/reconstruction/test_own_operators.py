"""A user's own operator, and the algebra of operators."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.fft import dctn, idctn
from scipy.ndimage import gaussian_filter
from skimage import data, transform

import codedlight as cl
from codedlight.reconstruction.operators import probing

ops = cl.operators
SCENE = transform.resize(data.camera(), (24, 20), anti_aliasing=True)
COLOUR = transform.resize(data.coffee(), (16, 16), anti_aliasing=True)


def psnr(image, scene):
    return -10 * np.log10(np.mean((image - scene) ** 2))


def from_matrix(phi, shape):
    return ops.Custom(lambda image: phi @ image.ravel(), lambda readings: (readings @ phi).reshape(shape), shape)


@pytest.mark.parametrize("dense", [True, False], ids=["factorised", "iterative"])
@pytest.mark.parametrize(("scene", "count"), [(SCENE, 160), (SCENE, 700), (COLOUR, 300)], ids=["few", "many", "colour"])
def test_two_functions_do_as_well_as_their_matrix(rng, monkeypatch, dense, scene, count):
    monkeypatch.setattr(probing, "_MOST_DENSE_RANK", 2000 * dense)
    phi = 1e-3 * rng.integers(0, 2, (count, scene.size))
    readings = phi @ scene.ravel() + rng.normal(0, 1e-4, count)
    operators = from_matrix(phi, scene.shape), ops.Matrix(phi, scene.shape)
    for solver in ("linear", "learned"):
        ours, matrix = (psnr(cl.reconstruct(readings, each, solver, noise=1e-4).image, scene) for each in operators)
        assert ours > matrix - 0.7


def test_every_solver_takes_functions(rng):
    keep = rng.random(SCENE.shape) < 0.4
    keep[:5, :5] = True

    def adjoint(readings):
        spectrum = np.zeros(SCENE.shape)
        spectrum[keep] = readings
        return idctn(spectrum, norm="ortho")

    operator = ops.Custom(lambda image: dctn(image, norm="ortho")[keep], adjoint, SCENE.shape)
    options = {"pixelcnn": {"steps": 5}, "plug-and-play": {"denoiser": lambda image: gaussian_filter(image, 0.7)}}
    for solver in ("linear", "tv", "learned", "pixelcnn", "plug-and-play"):
        image = cl.reconstruct(operator(SCENE), operator, solver, **options.get(solver, {})).image
        assert psnr(image, SCENE) > 20, solver


@pytest.mark.parametrize(
    ("forward", "adjoint", "message"),
    [
        (lambda x: 2 * x, lambda y: y, "fails the dot test"),
        (lambda x: x + 1, lambda y: y, "fails the dot test"),
        (lambda x: np.roll(x, 1), lambda y: np.roll(y, 1), "fails the dot test"),
        (lambda x: x.ravel(), lambda y: y, r"adjoint function returned shape \(16,\)"),
        (np.fft.fft2, np.fft.ifft2, "real numbers"),
        (lambda x: x.permute(1, 0), lambda y: y, "if `tensors` is set"),
        (lambda x: 0 * x, lambda y: 0 * y, "measures nothing"),
    ],
)
def test_wrong_functions_are_named(forward, adjoint, message):
    with pytest.raises(cl.errors.InputError, match=message):
        ops.Custom(forward, adjoint, (4, 4))


def test_the_algebra_agrees_with_matrices(rng):
    a, b = rng.normal(size=(5, 12)), rng.normal(size=(12, 12))
    first = ops.Matrix(a, (3, 4))
    square = ops.Custom(lambda x: (b @ x.ravel()).reshape(3, 4), lambda y: (y.ravel() @ b).reshape(3, 4), (3, 4))
    x = rng.normal(size=(3, 4))
    for operator, matrix in [
        (first, a),
        (np.float64(-2) * first / 4, -a / 2),
        (first @ square, a @ b),
        (first.T @ first, a.T @ a),
        (ops.Stack([first, 3 * square]), np.vstack([a, 3 * b])),
    ]:
        y = operator @ x
        assert_allclose(y.ravel(), matrix @ x.ravel())
        assert_allclose((operator.T @ y).ravel(), matrix.T @ y.ravel())
        assert_allclose(operator(torch.tensor(np.stack([x, x])))[1], y)
        assert ops.dot_test(operator) < 1e-10
        assert operator.T.T is operator
        assert_allclose(operator(cl.reconstruct(y, operator, "linear", noise=0).image), y, atol=2e-3 * abs(y).max())
    assert_allclose((first @ first.T)(np.ones(5)), a @ a.T @ np.ones(5))
    with pytest.raises(cl.errors.InputError, match="right side of @"):
        first @ first


def test_a_stack_uses_both_cameras():
    coarse, fine = ops.Hadamard(COLOUR.shape, 0.2, "zigzag"), ops.Hadamard(COLOUR.shape, 0.2)
    both = ops.Stack([coarse, fine])
    scores = [psnr(cl.reconstruct(each(COLOUR), each, "tv").image, COLOUR) for each in (coarse, fine, both)]
    assert scores[2] > max(scores[:2]) + 1.5
