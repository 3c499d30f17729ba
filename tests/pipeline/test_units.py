"""Pixel sizes, profiles, resolutions and error bars."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tifffile
import torch
from scipy import ndimage, special

import codedlight as cl
from codedlight.drivers.simulated.scenes import load_scene
from codedlight.errors import InputError
from codedlight.pictures.lengths import scale_bar
from codedlight.reconstruction import learned
from codedlight.reconstruction.halves import THRESHOLD

SCENE = load_scene("camera", (32, 32))


def edge(sigma, slope=0.1, side=40):
    """A blurred edge, as pixels that gather their whole area see it."""
    down, across = (np.indices((8 * side, 8 * side)) + 0.5) / 8 - side / 2
    fine = special.ndtr((across + slope * down) / np.hypot(1, slope) / sigma)
    return 0.2 + 0.6 * fine.reshape(side, 8, side, 8).mean((1, 3))


def solved(rng, scene, solver, order, ratio, noise):
    operator = cl.operators.Hadamard(scene.shape, ratio, order)
    readings = operator.forward(scene)
    return cl.reconstruct(readings + rng.normal(0, noise, readings.shape), operator, solver, noise=noise)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("units")
    np.save(folder / "edge.npy", edge(0.01, side=128))
    changes = {
        "region": {"size": "32x16", "pitch": 4},
        "patterns": {"ratio": 1},
        "view": {"pixel_size_um": "10x25", "turn_degrees": 90},
        "simulation": {"scene": str(folder / "edge.npy"), "flaws": {"defocus": 1.2}},
        "sample": "<b>$x$",
    }
    with cl.Bench.open("sim-spc", changes) as bench:
        return bench.capture(folder / "run.h5", bench.calibrate())


def test_the_pixel_size_turns_with_the_image_and_reaches_every_file(run, tmp_path):
    result = cl.reconstruct(run.path, solver="linear")
    assert (result.image.shape, result.pixel_size_um) == ((16, 32), (25, 10))
    for name in ("a.tif", "a.ome.tif", "a.hdr", "a.mat"):
        cl.save_image(tmp_path / name, result)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.pages[0].resolution, file.pages[0].resolutionunit.name) == ((1000, 400), "CENTIMETER")
    ome = tifffile.xml2dict(tifffile.tiffcomment(tmp_path / "a.ome.tif"))["OME"]["Image"]["Pixels"]
    assert (ome["PhysicalSizeY"], ome["PhysicalSizeX"]) == (25, 10)
    assert "pixel size = {1e-05, 2.5e-05, units=Meters}" in (tmp_path / "a.hdr").read_text()
    assert scipy.io.loadmat(tmp_path / "a.mat")["pixel_size_um"].ravel().tolist() == [25, 10]


def test_an_import_takes_a_pixel_size_and_a_series_has_only_one(cli, rng):
    np.savetxt("y.txt", rng.random(64))
    cli("import", "y.txt", "-o", "a.h5", "--patterns", "raster", "--size", 8, "--pixel-size-um", 2.5)
    plain = cl.import_file("y.txt", "b.h5", patterns="raster", size=8)
    assert "pixel_size_um" not in plain.header.settings["view"]  # so that an older version opens it
    assert cl.reconstruct_series(["a.h5", "a.h5"], solver="linear").pixel_size_um == (2.5, 2.5)
    with pytest.raises(InputError, match="another pixel size"):
        cl.reconstruct_series(["a.h5", "b.h5"], solver="linear")
    with pytest.raises(InputError, match="micrometres"):
        cl.import_file("y.txt", "c.h5", patterns="raster", size=8, pixel_size_um=0)


def test_a_pixel_size_of_your_own_is_read_as_in_the_bench_file():
    plain = cl.Result(SCENE, "none", 0, 0)
    for given, meant in [(12.5, (12.5, 12.5)), ("2x3", (2, 3)), (np.array([2, 3]), (2, 3))]:
        assert replace(plain, pixel_size_um=given).pixel_size_um == meant
    for given in (0, (-1, 2), (np.nan, 1), (1, 2, 3), "wide"):
        with pytest.raises(InputError, match="not the size of a pixel"):
            replace(plain, pixel_size_um=given)


def test_a_batch_of_tensors_is_saved_image_by_image(tmp_path):
    operator = cl.operators.Hadamard((4, 8))
    result = cl.reconstruct(operator.forward(torch.rand(2, 4, 8, requires_grad=True)), operator, "linear")
    assert [each.name for each in cl.save_image(tmp_path / "a.png", result)] == ["a-0000.png", "a-0001.png"]
    for name in ("a.tif", "a.ome.tif"):
        cl.save_image(tmp_path / name, result)
        with tifffile.TiffFile(tmp_path / name) as file:
            np.testing.assert_array_equal([page.asarray() for page in file.pages], result.values)
    for wrong in (np.ones(5), np.ones((4, 4), complex), np.ones((0, 4))):
        with pytest.raises(InputError, match="rows and columns"):
            cl.save_image(tmp_path / "b.tif", wrong)


def test_a_frame_of_a_film_is_measured(cli):
    changes = {"region": {"size": 8}, "view": {"pixel_size_um": 20}, "film": {"frames": 3}}
    with cl.Bench.open("sim-film", changes) as bench:
        film = cl.reconstruct(bench.capture("film.h5"), solver="linear")
    options = ["measure", "film.h5", "--solver", "linear", "--line", "1,0,1,7"]
    assert "--frame" in cli.fails(*options)
    assert "from 0 to 2" in cli.fails(*options, "--frame", 3)
    assert "still image" in cli.fails(*options, "--frame", 2, "--halves")
    cli(*options, "--frame", 2)
    profile = np.genfromtxt("profile.csv", delimiter=",", names=True)
    np.testing.assert_allclose(profile["value"], film.image[2, 1], rtol=1e-5)
    assert profile["distance_um"][-1] == 140


def test_a_scale_bar_has_a_round_length():
    assert scale_bar(64, (1, 12.5)) == (0.25, "200 \N{MICRO SIGN}m")
    assert scale_bar(100, (0.02, 0.02)) == (0.25, "500 nm")
    assert scale_bar(40, (100, 100)) == (0.25, "1 mm")


def test_the_command_measures_the_benchs_defocus(cli, run):
    options = ["--edge", "--line", "0,3,15,3", "--uncertainty", "u.tif", "--solver", "linear", "--json"]
    found = json.loads(cli("measure", run.path, *options))
    assert found["edge"]["blur_sigma"] == pytest.approx(1.2 * 25, rel=0.1)
    profile = np.genfromtxt("profile.csv", delimiter=",", names=True)
    assert profile["distance_um"][-1] == 15 * 25
    np.testing.assert_allclose(profile["uncertainty"], tifffile.imread("u.tif")[:, 3], rtol=1e-5)
    assert "Edge FWHM" in cli("measure", run.path, "--box", "0,4,16,28", "--solver", "linear")
    assert "--edge" in cli.fails("measure", run.path)
    assert "four numbers" in cli.fails("measure", run.path, "--box", "1,2")
    assert "--overwrite" in cli.fails("measure", run.path, "--line", "0,0,1,1")


@pytest.mark.parametrize(("sigma", "slope"), [(0.5, 0.1), (1.5, -0.2), (3, 8)])
def test_an_edge_gives_its_blur(rng, sigma, slope):
    found = cl.edge_resolution(edge(sigma, slope) + rng.normal(0, 0.005, (40, 40)))
    assert found.blur_sigma == pytest.approx(sigma, rel=0.05)
    assert found.mtf50 == pytest.approx(0.1874 / np.sqrt(sigma**2 + 1 / 12), rel=0.08)


def test_what_is_no_slanted_edge_is_refused(rng):
    for picture in (rng.random((24, 24)), np.ones((24, 24)), edge(0.3, 0, 24)):
        with pytest.raises(InputError, match="no straight, slanted edge"):
            cl.edge_resolution(picture)
    with pytest.raises(InputError, match="within the image"):
        cl.edge_resolution(edge(1), (0, 0, 41, 20))


def test_a_profile_follows_a_ramp_in_micrometres():
    ramp = replace(cl.Result(np.indices((8, 8)).sum(0), "none", 0, 0), pixel_size_um=(3, 4))
    profile = cl.line_profile(ramp, (1, 1), (6, 6))
    np.testing.assert_allclose(profile.values, 2 + 2 * profile.distances / 5)
    with pytest.raises(InputError, match="does not fit"):
        cl.line_profile(ramp, (0, 0), (8, 0))


def test_a_wide_profile_averages_across_the_line_in_the_scene_and_within_the_image():
    rows, columns = np.indices((21, 21))
    assert cl.line_profile(rows, (0, 0), (0, 20), width=5).values == pytest.approx(1)
    assert np.isfinite(cl.line_profile(rows, (0, 0), (20, 20), width=2).values).all()
    along = cl.Result((rows + 9 * columns) ** 2, "none", 0, 0, pixel_size_um=(1, 3))  # even at right angles to the line
    narrow, wide = (cl.line_profile(along, (5, 5), (15, 15), width).values for width in (1, 7))
    np.testing.assert_allclose(wide, narrow, rtol=0.01)


def test_halves_measure_in_the_pixels_of_the_image_that_is_presented(rng):
    result = solved(rng, ndimage.gaussian_filter(SCENE, 2), "tv", "scrambled", 0.6, 0.1)
    (problem,) = result.origin.problems()
    binned = replace(problem, finish=lambda image: image.reshape(16, 2, 32).mean(1).T)
    origin = replace(result.origin, problems=lambda: [binned])
    shown = replace(result, image=binned.finish(result.image), origin=origin, pixel_size_um=(5, 6))
    same = replace(result, pixel_size_um=(3, 5))
    assert cl.halves_resolution(shown).period == pytest.approx(cl.halves_resolution(same).period)
    with pytest.raises(InputError, match="guesses no reading"):
        cl.halves_resolution(solved(rng, SCENE, "linear", "zigzag", 0.5, 0.1))


def test_halves_do_not_believe_detail_that_a_solver_puts_into_both(rng):
    grain = rng.normal(0, 0.02, SCENE.shape)

    def inventing(readings, operator, noise):
        return cl.reconstruct(readings, operator, "tv", noise=noise).image + grain

    blurred = cl.halves_resolution(solved(rng, ndimage.gaussian_filter(SCENE, 2), inventing, "scrambled", 0.6, 0.1))
    sharp = cl.halves_resolution(solved(rng, SCENE, "tv", "scrambled", 0.6, 0.1))
    assert blurred.correlation.min() > THRESHOLD
    assert blurred.period > 4 > sharp.period


def back_projection(readings, operator):
    return operator.adjoint(readings) / SCENE.size


@pytest.mark.parametrize(
    ("solver", "order", "ratio", "noise"),
    [("tv", "scrambled", 0.4, 0.1), ("linear", "zigzag", 1, 2), (back_projection, "zigzag", 0.5, 1)],
)
def test_the_intervals_hold_nine_in_ten(rng, solver, order, ratio, noise):
    held = []
    for scene in (SCENE, load_scene("astronaut", SCENE.shape), load_scene("chelsea", SCENE.shape)):
        low, high = solved(rng, scene, solver, order, ratio, noise).interval()
        held.append((low <= scene) & (scene <= high))
    assert 0.85 <= np.mean(held) <= 0.95


def test_the_map_marks_what_a_low_ratio_gets_wrong(rng):
    result = solved(rng, SCENE, "tv", "zigzag", 0.15, 0.05)
    error = np.abs(result.image - SCENE)
    marked = result.uncertainty() > np.median(result.uncertainty())
    assert error[marked].mean() > 2 * error[~marked].mean()


def test_an_interval_is_open_where_the_sensor_saturates_and_is_for_the_image_as_it_was_solved(rng):
    result = replace(solved(rng, SCENE, "linear", "zigzag", 0.5, 0.1), saturated=SCENE > 0.8)
    np.testing.assert_array_equal(np.isinf(result.interval()[1]), result.saturated)
    with pytest.raises(InputError, match="before you change the image"):
        replace(result, image=result.image[:16]).interval()


def test_a_result_solves_again_only_on_demand_and_pickles_without_its_solver():
    calls = []
    operator = cl.operators.Hadamard(SCENE.shape, 0.5, "zigzag")
    readings = operator.forward(torch.tensor(np.stack([SCENE, 2 * SCENE])))
    result = cl.reconstruct(readings, operator, lambda y, op: calls.append(1) or back_projection(y, op))
    assert len(calls) == 2
    readings.zero_()
    first, second = result.uncertainty()
    np.testing.assert_allclose(second, 2 * first, rtol=0.01)
    assert first.min() > 0
    with pytest.raises(InputError, match="before it is pickled"):
        pickle.loads(pickle.dumps(result)).uncertainty()
    assert 'src="data:image/png' in result._repr_html_()


def test_a_notebook_shows_a_picture_or_a_table_and_text_stays_text(run):
    result = replace(cl.reconstruct(run, solver="linear"), findings=(cl.Finding("own", "corrected", "<b>"),))
    assert result._repr_png_().startswith(b"\x89PNG")
    for page in (result._repr_html_(), run._repr_html_()):
        assert "&lt;b&gt;" in page
        assert "<b>" not in page
        assert "25 \N{MICRO SIGN}m high" in page
    assert "held_out_error" in run.header.calibration._repr_html_()


def test_an_image_is_saved_as_a_figure_with_a_pixel_size_that_is_given_later(cli):
    np.save("scan.npy", np.tri(16).ravel())
    cli("import", "scan.npy", "--patterns", "raster", "--size", 16, "-o", "run.h5")
    cli("reconstruct", "run.h5", "--solver", "linear", "--pixel-size-um", 25, "-o", "image.svg")
    assert "<!--   100 \N{MICRO SIGN}m -->" in Path("image.svg").read_text("utf-8")
    assert "not the size of a pixel" in cli.fails("reconstruct", "run.h5", "--pixel-size-um", "wide")
    with pytest.raises(InputError, match="one image"):
        cl.save_image("film.pdf", np.zeros((2, 4, 4, 3)))


def test_an_image_that_needed_no_trial_is_solved_again_without_one(monkeypatch, rng):
    operator = cl.operators.Hadamard((32, 32), 0.3, "zigzag")
    readings = operator.forward(ndimage.gaussian_filter(load_scene("astronaut", (32, 32)), 1))
    result = cl.reconstruct(readings, operator)
    monkeypatch.setattr(learned, "_blend_by_trial", None)
    assert result.uncertainty().min() > 0
    with pytest.raises(TypeError):
        cl.reconstruct(operator.forward(rng.random((32, 32))), operator)
