"""The frames of a film are solved together."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter, shift
from skimage import data, transform

import codedlight as cl
from codedlight.patterns import hadamard_patterns
from codedlight.patterns.film import film_schedule
from codedlight.reconstruction.film.motion import optical_flow
from codedlight.reconstruction.film.solve import in_shots, windows

SIDE = 32
CAMERA, COINS = (transform.resize(each, (SIDE, SIDE), anti_aliasing=True) for each in (data.camera(), data.coins()))


def film_operators(frames, ratio=0.15, shape=(SIDE, SIDE)):
    whole = hadamard_patterns(shape[:2])
    schedule = film_schedule(whole, round(ratio * whole.pixels), frames)
    return [cl.operators.Hadamard.from_patterns(whole.take(numbers), *shape[2:]) for numbers in schedule]


def solved(film, operators, noise=0.1, **options):
    rng = np.random.default_rng(0)
    readings = [each.forward(frame) for each, frame in zip(operators, film, strict=True)]
    readings = [each + rng.normal(0, noise, each.shape) for each in readings]
    return cl.reconstruct_series(readings, operators, noise=noise, **options)


def psnrs(result, film):
    return -10 * np.log10(((result.image - film) ** 2).reshape(len(film), -1).mean(1))


def test_a_drifting_scene_gains_from_its_neighbours_and_a_cut_leaves_no_ghost():
    film = np.stack([shift(scene, (0, 0.4 * k), mode="nearest") for scene in (CAMERA, COINS) for k in range(5)])
    operators = film_operators(10)
    result = solved(film, operators)
    assert result.series
    assert (psnrs(result, film) - psnrs(solved(film, operators, together=False), film)).min() > 1
    for own, other in ((4, 5), (5, 4)):
        parts = np.stack([film[other].ravel(), film[own].ravel(), np.ones(SIDE**2)], 1)
        ghost = np.linalg.lstsq(parts, result.image[own].ravel())[0][0]
        assert abs(ghost) < 0.02


def test_particles_that_move_by_their_own_size_make_no_cut():
    spots = np.zeros((SIDE, SIDE))
    spots[[5, 12, 20, 26], [6, 15, 4, 12]] = 1
    film = torch.tensor(np.stack([np.roll(gaussian_filter(spots, 0.8), 2 * k, 1) for k in range(3)]))[:, None]
    shots = []
    in_shots(range(3), torch.ones(3), lambda shot: shots.append(shot) or film[list(shot)])
    assert shots == [range(3)]


@pytest.mark.parametrize(("frames", "shape"), [(1, (16, 16)), (3, (16, 16)), (2, (12, 20, 3))])
def test_any_length_size_and_colour_fit_their_readings(rng, frames, shape):
    film = np.stack([transform.resize(data.astronaut()[..., 0 if len(shape) == 2 else slice(3)], shape)] * frames)
    operators = [cl.operators.Hadamard(shape, 0.3 + 0.1 * k, seed=k) for k in range(frames)]
    result = solved(1e6 * film, operators, noise=0)
    for operator, image, frame in zip(operators, result.image, film, strict=True):
        np.testing.assert_allclose(operator.forward(image) / 1e6, operator.forward(frame), atol=0.03)


def test_three_channels_between_cuts_help_each_other():
    cube = np.dstack([CAMERA[::2, ::2]] * 3 + [20 * COINS[::2, ::2]])
    operator = cl.operators.Hadamard(cube.shape, 0.2, "scrambled")
    together, alone = (
        np.abs(cl.reconstruct(operator(cube), operator, noise=0.01, together=each).image - cube)[..., :3].mean()
        for each in (True, False)
    )
    assert together < 0.9 * alone


def test_frames_of_unrelated_grain_are_no_worse_than_the_plain_inverse(rng):
    film = rng.random((4, SIDE, SIDE))
    operators = film_operators(4, 0.4)
    ours, plain = (psnrs(solved(film, operators, solver=each), film).mean() for each in ("auto", "linear"))
    assert ours > plain - 0.3


@pytest.mark.parametrize(("level", "unit"), [(0, 1), (1e-3, 1e-12)])
def test_a_blank_or_dim_frame_is_no_worse_for_its_bright_neighbours(level, unit):
    film = unit * CAMERA[::2, ::2] * np.array([1, 1, level])[:, None, None]
    operators = film_operators(3, 0.3, (16, 16))
    images = solved(film, operators, noise=0).image
    alone = cl.reconstruct(operators[2](film[2]), operators[2], noise=0).image
    np.testing.assert_allclose(images[2], alone, atol=1e-3 * level * unit)
    assert np.abs(images[0] - film[0]).mean() < 0.03 * unit


def test_each_frame_has_its_own_sign():
    film = CAMERA[::2, ::2] - np.array([0.5, 0])[:, None, None]
    operator = cl.operators.Hadamard((16, 16), 0.5, "zigzag")
    operator.sees_light = True
    assert solved(film, [operator] * 2).image[0].min() < -0.3


def test_gradients_reach_the_readings_of_a_film():
    operator = cl.operators.Hadamard((8, 8), 0.5, "zigzag")
    readings = torch.tensor(operator(np.stack([CAMERA[::4, ::4]] * 2))).float().requires_grad_()
    cl.reconstruct_series(readings, operator, noise=0.1).image[0].square().sum().backward()
    assert readings.grad.isfinite().all()
    assert readings.grad[1].any()


def test_one_operator_and_tensors_will_do():
    operator = cl.operators.Hadamard((16, 16), 1.0)
    film = torch.rand(2, 16, 16, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(cl.reconstruct_series(operator.forward(film), operator).image, film, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("operators", "options", "message"),
    [
        (None, {}, "need their operators"),
        (film_operators(3), {}, "2 frames, and 3 operators"),
        (film_operators(2), {"noise": [1, 2, 3]}, "3 values"),
        (film_operators(1) + film_operators(1, shape=(8, 8)), {}, "one shape"),
        (film_operators(2, 0.2), {}, "needs readings of shape"),
        ("linear", {}, "`solver=`"),
    ],
)
def test_mistakes_are_named(operators, options, message):
    with pytest.raises(cl.errors.InputError, match=message):
        cl.reconstruct_series(np.ones((2, 154)), operators, **options)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(4, 150), st.sampled_from([1, 1 << 15, 1 << 22]))
def test_windows_count_each_frame_once_and_stay_short(frames, pixels):
    found = list(windows(range(frames), pixels))
    assert [frame for window, counted in found for frame in window[counted]] == list(range(frames))
    assert all(3 < len(window) <= 34 for window, _ in found)


def test_the_schedule_shows_coarse_patterns_always_and_the_others_in_turn():
    whole = hadamard_patterns((16, 12))
    schedule = film_schedule(whole, 40, 200)
    assert all(len(set(frame)) == 40 and {0, 1, 2} <= set(frame) for frame in schedule.tolist())
    assert len(np.unique(schedule)) == 192
    assert film_schedule(whole, 192, 2).tolist() == [list(range(192))] * 2


def test_motion_is_found_and_none_is_invented(rng):
    scene = transform.resize(data.camera(), (64, 64), anti_aliasing=True)
    sources = np.stack([shift(scene, (-1.5, 3), mode="nearest"), scene + rng.normal(0, 0.02, scene.shape)])
    flow = optical_flow(torch.tensor(np.stack([scene, scene])).float()[:, None], torch.tensor(sources).float()[:, None])
    assert flow[0, :, 12:-12, 12:-12].flatten(1).median(1).values.tolist() == pytest.approx([3, -1.5], abs=0.2)
    assert not flow[1].any()
