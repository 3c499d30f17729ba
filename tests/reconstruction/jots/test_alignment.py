"""The frames of a moving scene are aligned before they are summed."""

import numpy as np
import pytest
from scipy.ndimage import shift
from skimage import data, transform

import codedlight as cl

SIDE = 96
FRAMES = 512
WIDE = 0.03 + transform.resize(data.camera(), (SIDE + 32, SIDE + 32), anti_aliasing=True)
FIELD = np.s_[16:-16, 16:-16]


def recorded(rng, scene_at):
    scenes = np.repeat([scene_at(time) for time in np.linspace(-0.5, 0.5, 64)], FRAMES // 64, axis=0)
    return rng.random(scenes.shape, np.float32) < -np.expm1(-scenes)


def panned(time):
    return shift(WIDE, (8 * time, -20 * time), order=1)[FIELD]


def psnr(result, scene):
    return -10 * np.log10(np.mean((result.image - scene)[12:-12, 12:-12] ** 2))


def solved(bits, **options):
    return cl.reconstruct(bits, cl.operators.Jots((SIDE, SIDE)), "ml", **options)


def test_a_panned_scene_is_sharp_from_an_array_and_from_a_run(rng, tmp_path):
    bits = recorded(rng, panned)
    aligned = solved(bits)
    assert psnr(aligned, panned(0)) > psnr(solved(bits, together=False), panned(0)) + 4
    assert [finding.code for finding in aligned.findings] == ["motion"]
    np.save(tmp_path / "cube.npy", np.packbits(bits, axis=2))
    run = cl.import_file(tmp_path / "cube.npy", tmp_path / "run.h5", format="photon-cube")
    np.testing.assert_allclose(cl.reconstruct(run, solver="ml").image, aligned.image, atol=1e-4)
    np.testing.assert_array_equal(cl.pose(run, corrections="none").readings.ones, bits.sum(0))


def test_the_background_of_a_moving_object_stays_as_recorded(rng):
    def scene_at(time):
        patch = shift(np.pad(WIDE[30:62, 50:82], ((8, 56), (32, 32))), (0, 14 * time), order=1)
        return np.where(patch > 0, patch, 0.3 * WIDE[FIELD].T)

    bits = recorded(rng, scene_at)
    aligned, plain = solved(bits), solved(bits, together=False)
    assert psnr(aligned, scene_at(0)) > psnr(plain, scene_at(0)) + 1
    np.testing.assert_allclose(aligned.image[-16:], plain.image[-16:], atol=1e-3)


@pytest.mark.parametrize(
    "scene_at",
    [
        lambda time: WIDE[FIELD],
        lambda time: 0.01 * WIDE[FIELD],
        lambda time: WIDE[FIELD] * (1 + 0.5 * np.sin(30 * time)),
        lambda time: WIDE[FIELD] * (1 + (time > 0) * (np.arange(SIDE) > 40)),
    ],
    ids=["still", "dim", "flickering", "half lit later"],
)
def test_a_scene_that_does_not_move_is_left_alone(rng, scene_at):
    assert "motion" not in [finding.code for finding in solved(recorded(rng, scene_at)).findings]
