"""Many channels keep their wavelengths, and are worked through a few at a time."""

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import codedlight as cl
from codedlight.errors import InputError
from codedlight.pipeline import reconstruct
from codedlight.reconstruction import learned, pieces, tv
from codedlight.reconstruction.solve import SOLVERS

CUBE = 1 + np.sin(np.add.outer(np.add.outer(np.arange(8) / 3, np.arange(8) / 4), np.arange(11)))
MASKS = (scipy.linalg.hadamard(64)[:, None] * np.array([[1], [-1]])).reshape(128, 64) > 0
OPTIONS = {"patterns": "hadamard", "size": 8, "pairs": True}
PHI = np.random.default_rng(0).normal(size=(11, 48, 64))


@given(st.integers(1, 40), st.integers(0, 9))
def test_spans_cover_the_channels_and_never_pass_for_colour(channels, most):
    spans = [range(channels)[span] for span in pieces.channel_spans(channels, most)]
    assert [k for span in spans for k in span] == list(range(channels))
    assert channels == 3 or all(len(span) != 3 and len(span) <= max(1, most) for span in spans)


@pytest.mark.parametrize(
    "op",
    [
        cl.operators.Hadamard(CUBE.shape, 0.75, "zigzag"),
        cl.operators.Hadamard(CUBE.shape, 0.75, "scrambled"),
        cl.operators.Hadamard((7, 8, 11), 0.75, "scrambled"),
        cl.operators.Matrix(list(PHI), CUBE.shape),
        cl.operators.Blocks(PHI[0, :12, :16], CUBE.shape, (4, 4)),
    ],
)
def test_pieces_give_the_image_of_the_whole(monkeypatch, op):
    readings = op.forward(np.stack([CUBE, CUBE[::-1]])[:, : op.height])
    whole = cl.reconstruct(readings, op, "linear", noise=0).image
    monkeypatch.setattr(pieces, "PIXELS_AT_ONCE", 4 * 64)
    assert_allclose(cl.reconstruct(readings, op, "linear", noise=0).image, whole, atol=0.02)


@pytest.mark.parametrize(("name", "module"), [("tv", tv), ("learned", learned)])
def test_solvers_see_only_a_few_channels_at_a_time(monkeypatch, name, module):
    seen, solve, op = [], module.solve, cl.operators.Fourier(CUBE.shape)
    monkeypatch.setattr(pieces, "PIXELS_AT_ONCE", 8 * 64)
    monkeypatch.setitem(SOLVERS, name, lambda problem: seen.append(problem.system.shape[0]) or solve(problem))
    assert_allclose(cl.reconstruct(op.forward(CUBE), op, name, noise=0, together=False).image, CUBE, atol=0.01)
    assert seen == [8, 2, 1]


def test_wavelengths_reach_the_image_files(cli, monkeypatch):
    np.save("y.npy", MASKS @ CUBE.reshape(64, -1))
    np.savetxt("nm.txt", wavelengths := np.linspace(400, 700, 11))
    run = cl.import_file("y.npy", "run.h5", wavelengths="nm.txt", turn=90, **OPTIONS)
    monkeypatch.setattr(reconstruct, "_READINGS_AT_ONCE", 128 * 4)
    result = cl.reconstruct(run, solver="linear", noise=np.zeros(11))
    assert_allclose(result.image, np.rot90(CUBE), atol=1e-4)
    assert_array_equal(result.wavelengths_nm, wavelengths)
    for name in ("cube.tif", "cube.mat"):
        cli("reconstruct", "run.h5", "-o", name, "--solver", "linear")
    with tifffile.TiffFile("cube.tif") as file:
        assert file.shaped_metadata[0]["wavelengths_nm"] == wavelengths.tolist()
        assert_allclose(file.asarray(), result.image, atol=1e-3)
    assert_array_equal(scipy.io.loadmat("cube.mat")["wavelengths_nm"][:, 0], wavelengths)
    with pytest.raises(InputError, match="11 wavelengths, which does not fit `channels=4`"):
        cl.import_file("y.npy", "other.h5", wavelengths="nm.txt", channels=4, **OPTIONS)


def test_a_header_gives_the_wavelengths(tmp_path):
    np.savetxt(tmp_path / "y.csv", MASKS @ CUBE.reshape(64, -1)[:, :2], delimiter=",", header="450.5 nm,600nm")
    run = cl.import_file(tmp_path / "y.csv", tmp_path / "run.h5", **OPTIONS)
    assert (run.header.settings["wavelengths_nm"], run.readings.shape) == ([450.5, 600], (128, 2))
