"""Each operator against its formula written out in NumPy. A new operator joins `CASES` and inherits the checks."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import convolve2d

import codedlight as cl
from codedlight.errors import InputError
from codedlight.patterns import ORDERS

ops = cl.operators


def by_channel(formula, image):
    return formula(image, 0) if image.ndim == 2 else np.stack([formula(x, k) for k, x in enumerate(image.T.mT)], -1)


def hadamard(rng, shape):
    op = ops.Hadamard(shape, rng.uniform(0.3, 1), rng.choice(ORDERS), int(rng.integers(99)))
    return op, lambda x, k: ((2.0 * op.patterns.frames(slice(None), k) - 1) * x).sum((1, 2))


def matrices(rng, shape, columns):
    count = shape[2] if len(shape) == 3 and rng.random() < 0.5 else 1
    return list(rng.normal(size=(count, rng.integers(2, 2 * columns), columns)))


def matrix(rng, shape):
    phi = matrices(rng, shape, shape[0] * shape[1])
    return ops.Matrix(phi, shape), lambda x, k: phi[k % len(phi)] @ x.ravel()


def line(rng, shape):
    phi = matrices(rng, shape, shape[0])
    return ops.Line(phi, shape), lambda x, k: phi[k % len(phi)] @ x


def separable(rng, shape):
    left, right = matrices(rng, shape, shape[0]), matrices(rng, shape, shape[1])
    return ops.Separable(left, right, shape), lambda x, k: left[k % len(left)] @ x @ right[k % len(right)].T


def mask(rng, shape):
    keep = rng.random(shape[:2]) < 0.5
    keep[0, 0] = True
    return ops.Mask(keep, shape), lambda x, k: x[keep]


def blocks(rng, shape):
    phi, rows = rng.normal(size=(2, shape[1])), rng.permutation(shape[0])[1:]
    return ops.Blocks(phi, shape, (1, shape[1]), np.stack([rows, 0 * rows], 1)), lambda x, k: x[rows] @ phi.T


def convolution(rng, shape):
    psf = rng.random(rng.integers(2, 12, 2))
    top, left = shape[0] // 2, shape[1] // 2
    return ops.Convolution(psf, shape), lambda x, k: convolve2d(x, psf)[top:, left:][: len(psf), : psf.shape[1]]


def illuminated(rng, shape):
    (op, formula), response = line(rng, shape), rng.uniform(0.5, 2, shape)
    return ops.Illuminated(op, response), lambda x, k: formula(x * np.atleast_3d(response)[..., k], k)


CASES = [hadamard, matrix, line, separable, mask, blocks, convolution, illuminated]
SIDES = st.sampled_from([2, 3, 4, 7, 8])
SHAPES = st.tuples(SIDES, SIDES) | st.tuples(SIDES, SIDES, st.sampled_from([1, 3, 4]))


@pytest.mark.parametrize("case", CASES)
@given(shape=SHAPES, seed=st.integers(0, 999))
def test_forward_follows_the_formula_and_adjoint_is_its_transpose(case, shape, seed):
    rng = np.random.default_rng(seed)
    (op, formula), image = case(rng, shape), rng.random(shape)
    weights = rng.normal(size=op.reading_shape)
    assert_allclose(op.forward(image), by_channel(formula, image), atol=1e-9)
    assert np.vdot(op.forward(image), weights) == pytest.approx(np.vdot(image, op.adjoint(weights)))


@pytest.mark.parametrize("case", CASES[:-1])
@given(shape=SHAPES, seed=st.integers(0, 999))
def test_the_regularised_inverse_solves_the_normal_equations(case, shape, seed):
    rng = np.random.default_rng(seed)
    op, _ = case(rng, shape)
    readings, system = rng.normal(size=op.reading_shape), op.system(torch.device("cpu"))
    coefficients = system.rotate(op.reading_planes(readings)[0].float()) / system.norm
    image = op.image_from(system.solve(coefficients, torch.full((1, op.channels, 1), 0.1)), ()).double().numpy()
    target = op.adjoint(readings)
    normal = op.adjoint(op.forward(image)) + 0.1 * system.norm**2 * image
    assert_allclose(normal, target, atol=5e-3 * np.abs(target).max())


def test_a_matrix_or_a_mask_may_mix_the_channels():
    rng = np.random.default_rng(0)
    image, phi, keep = rng.random((4, 5, 3)), rng.normal(size=(70, 60)), rng.random((4, 5, 3)) < 0.5
    assert_allclose(ops.Matrix(phi, image.shape).forward(image), phi @ image.ravel())
    assert_allclose(cl.reconstruct(phi @ image.ravel(), ops.Matrix(phi, image.shape), "linear").image, image, atol=1e-3)
    assert_allclose(ops.Mask(keep).forward(image), image[keep])
    assert_allclose(ops.Mask(keep).adjoint(image[keep]), image * keep)


def test_large_transforms_are_split_without_changing_the_result():
    op, image = ops.Hadamard((256, 512), 1e-4), np.random.default_rng(0).random((256, 512))
    assert_allclose(op.forward(image), ((2.0 * op.patterns.frames(slice(None)) - 1) * image).sum((1, 2)))


def test_tensors_stay_tensors_and_leading_axes_are_a_batch():
    op, images = ops.Hadamard((8, 8, 3), 0.5), torch.rand(2, 8, 8, 3, requires_grad=True)
    readings = op.forward(images)
    assert readings.shape == (2, 32, 3)
    assert readings.requires_grad
    assert_allclose(op.forward(images[1].detach().numpy()), readings[1].detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: ops.Matrix(np.ones((3, 10)), (3, 3)), "10 columns"),
        (lambda: ops.Matrix(np.zeros((3, 9)), (3, 3)), "only zeros"),
        (lambda: ops.Line([np.ones((2, 4))] * 2, (4, 4, 3)), "each of 3 channels"),
        (lambda: ops.Separable(np.ones((2, 4)), np.full((2, 4), np.nan), (4, 4)), "NaN"),
        (lambda: ops.Mask(np.ones((3, 4)), (4, 3)), "does not fit"),
        (lambda: ops.Mask(np.zeros((3, 4))), "at least one"),
        (lambda: ops.Blocks(np.ones((1, 4)), (4, 4), (2, 2), [[0, 0], [2, 0]]), "positions"),
        (lambda: ops.Hadamard((8, 8)).forward(np.ones((8, 9))), r"\(8, 8\), not \(8, 9\)"),
    ],
)
def test_mismatches_are_named(mistake, cause):
    with pytest.raises(InputError, match=cause):
        mistake()
