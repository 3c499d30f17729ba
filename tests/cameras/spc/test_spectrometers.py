"""A spectrometer behind the patterns gives a cube of reflectances."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import codedlight as cl
from codedlight.cameras.registry import load_bench
from codedlight.drivers.simulated.spectral_scenes import DISCS, LINES_NM, load_spectral_scene
from codedlight.errors import ClippingError, ConfigError, InputError
from codedlight.pictures.cubes import linear_light, true_colour
from codedlight.pipeline import reconstruct

SMALL = {"region": {"size": 8, "pitch": 4}, "patterns": {"ratio": 1}, "calibration": {"repeats": 1}}
EVERY_PIXEL = {"detector": {"binning": 1, "range_nm": None}}
RIGS = ["sim-spectral", "sim-projector-spectrometer"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """All 2,048 pixels under an LED, which leaves both ends of the spectrum dark. One block loses a trigger."""
    with cl.Bench.open("sim-spectral", SMALL | EVERY_PIXEL) as bench:
        calibration = bench.calibrate()
    with cl.Bench.open(
        "sim-spectral", SMALL | EVERY_PIXEL | {"simulation": {"flaws": {"lost_triggers": [6]}}}
    ) as bench:
        return bench.capture(tmp_path_factory.mktemp("spectra") / "run.h5", calibration)


def test_lit_bands_are_reflectances_and_the_others_are_zero(run):
    result = cl.reconstruct(run, solver="linear")
    truth = np.asarray(run.header.scene)
    wavelengths_nm = result.wavelengths_nm
    assert result.image.shape == truth.shape == (8, 8, 2048)
    assert not result.image[..., (wavelengths_nm < 400) | (wavelengths_nm > 740)].any()
    bright = (wavelengths_nm > 430) & (wavelengths_nm < 660)
    assert np.sqrt(np.mean((result.image - truth)[..., bright] ** 2)) < 0.03
    assert np.abs((result.image - truth)[..., bright].mean(2)).max() < 0.015
    assert np.abs(result.image - truth).max() < 1
    assert [finding.code for finding in result.findings] == ["retaken"]
    assert [finding.code for finding in run.header.calibration.findings] == ["unlit-bands"]
    assert_allclose(linear_light(result.preview), linear_light(true_colour(truth, wavelengths_nm)), atol=0.04)
    assert run.header.scene.nbytes < truth.nbytes / 8


def test_a_calibrated_cube_can_be_solved_in_parts(run, monkeypatch):
    whole = cl.reconstruct(run, solver="linear")
    monkeypatch.setattr(reconstruct, "_READINGS_AT_ONCE", 700 * len(run.readings))
    parts = cl.reconstruct(run, solver="linear")
    assert np.abs(parts.image - whole.image).mean() < 1e-3
    assert parts.findings == whole.findings


def test_the_memory_of_a_capture_does_not_grow_with_its_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("codedlight.drivers.alp._BLOCK", 51)
    peaks = []
    with cl.Bench.open("sim-spectral", SMALL | EVERY_PIXEL | {"region": {"size": 16, "pitch": 2}}) as bench:
        try:
            tracemalloc.start()
            bench.capture(tmp_path / "run.h5", progress=lambda *_: peaks.append(tracemalloc.get_traced_memory()[1]))
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert len(peaks) > 16
    assert peaks[-1] - peaks[3] < 3 * 51 * 2048 * 8


def test_a_projector_and_a_cube_from_a_file_through_the_commands(cli):
    wavelengths_nm = np.linspace(400, 700, 61)
    cube = np.zeros((8, 8, 61))
    cube[:4] = np.where(wavelengths_nm > 590, 0.9, 0.05)
    cube[4:] = np.where(wavelengths_nm < 490, 0.9, 0.05)
    np.savez("cube.npz", cube=cube, wavelengths_nm=wavelengths_nm)
    changes = SMALL | {"simulation": {"scene": "cube.npz"}}
    Path("bench.yaml").write_text(load_bench(RIGS[1], changes | {"patterns": {"pairs": False}}).text)
    assert "The bench is ready" in cli("check", "bench.yaml")
    printed = cli("run", "bench.yaml", "-o", "out", "--solver", "linear")
    assert float(printed.partition("PSNR ")[2].split()[0]) > 40
    assert "True colour" in Path("out/report.html").read_text("utf-8")
    picture = np.asarray(Image.open("out/image.png"))
    assert picture.argmax(2).tolist() == [[0] * 8] * 4 + [[2] * 8] * 4


@pytest.mark.parametrize("rig", RIGS)
def test_a_trace_replays(tmp_path, rig):
    runs = []
    for tap in ("trace", "replay"):
        with cl.Bench.open(
            rig, SMALL | {"region": {"size": 2, "pitch": 4}}, **{tap: tmp_path / "bench.trace"}
        ) as bench:
            runs.append(bench.capture(tmp_path / f"{tap}.h5"))
    assert_array_equal(runs[0].readings, runs[1].readings)


def test_a_clipped_peak_is_refused_though_its_band_is_not_full():
    changes = SMALL | {"detector": {"exposure_s": 0.015, "binning": 256}}
    with cl.Bench.open("sim-spectral", changes) as bench, pytest.raises(ClippingError, match="`exposure_s`"):
        bench.calibrate()


def test_an_exposure_that_beats_with_the_projector_is_named():
    with cl.Bench.open(RIGS[1], SMALL | {"detector": {"exposure_s": 0.013}}) as bench:
        flicker = next(finding for finding in bench.findings() if finding.code == "flicker")
    assert "`exposure_s` to a multiple of 0.016667" in flicker.remedy


def test_colour_need_not_be_spelled_out():
    bindings = []
    for colour in ({}, {"colour": "channels"}):
        with cl.Bench.open("sim-spectral", SMALL | colour) as bench:
            bindings.append(bench.camera.binding())
    assert bindings[0] == bindings[1]
    with pytest.raises(ConfigError, match="`colour: channels`"):
        cl.Bench.open("sim-spectral", SMALL | {"colour": "grey"})


def test_the_live_page_gets_the_spectrum_with_its_wavelengths(serve):
    served = serve(cl.Bench.open("sim-spectral", SMALL | EVERY_PIXEL, ask=None))
    served.session.ask({"mode": "align", "pattern": "on"})
    meter = served.until(lambda state: max((state.get("meter") or {}).get("line", [0])) > 5000)["meter"]
    assert len(meter["line"]) == len(meter["line_nm"]) == 512
    assert meter["line_nm"][np.argmax(meter["line"])] == pytest.approx(452, abs=5)  # the LED's blue peak


def test_a_pictures_spectra_keep_its_colours_and_hide_narrow_lines(tmp_path):
    colour = np.array([0.8, 0.5, 0.3])
    np.save(tmp_path / "even.npy", np.broadcast_to(colour, (20, 20, 3)))
    scene = load_spectral_scene(tmp_path / "even.npy", (20, 20))
    cube = scene.planes @ scene.spectra
    assert np.abs(true_colour(cube, scene.wavelengths_nm) - colour).max() < 0.08
    for line_nm, (row, column) in zip(LINES_NM, DISCS, strict=True):
        dip = cube[int(20 * row), int(20 * column)] / cube[-1, -1]
        assert scene.wavelengths_nm[dip < 0.5] == pytest.approx(line_nm, abs=4)
        assert dip.min() < 0.4
    assert true_colour(cube, scene.wavelengths_nm + 700) is None


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"image": np.ones((2, 2, 2))}, "`cube` and `wavelengths_nm`"),
        ({"cube": np.ones((2, 2, 2)), "wavelengths_nm": [500]}, "one wavelength for each band"),
        ({"cube": np.ones((2, 2, 2)), "wavelengths_nm": [600, 500]}, "do not rise"),
        ({"cube": np.full((2, 2, 2), np.nan), "wavelengths_nm": [500, 600]}, "outside 0 to 1"),
    ],
)
def test_a_wrong_cube_is_refused(tmp_path, arrays, words):
    np.savez(tmp_path / "cube.npz", **arrays)
    with pytest.raises(InputError, match=words):
        load_spectral_scene(tmp_path / "cube.npz", (2, 2))
