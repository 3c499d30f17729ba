import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from scipy.signal import fftconvolve

import codedlight as cl
from codedlight.cameras.bare_sensor.frame_checks import dark_level, mosaic_findings
from codedlight.config.import_options import ImportOptions
from codedlight.config.lensless_options import Crop
from codedlight.drivers.simulated.scenes import load_scene
from codedlight.errors import CalibrationError, InputError
from codedlight.formats.images import read_image

ORDERS = ["rggb", "bggr", "grbg", "gbrg"]
RNG = np.random.default_rng(0)
SCENE = np.zeros((40, 48))
SCENE[12:20, 15:30] = 800
SCENE[22:27, 20:26] = 400
PSF = np.pad((RNG.random((20, 24)) < 0.1) * RNG.uniform(1000, 3000, (20, 24)), ((10, 10), (12, 12)))
PHOTOGRAPH = 800 * gaussian_filter(load_scene("astronaut", SCENE.shape), 1)  # its solver needs no trials
FRAME, PHOTOGRAPHED = (fftconvolve(scene, PSF / PSF.sum())[20:60, 24:72].clip(0) for scene in (SCENE, PHOTOGRAPH))
COLOUR = np.array([1, 0.6, 0.2])


def mosaic_of(colours, order):
    frame = np.empty((2 * len(colours), 2 * colours.shape[1]))
    for place, colour in enumerate(order):
        frame[place // 2 :: 2, place % 2 :: 2] = colours[..., "rgb".index(colour)]
    return frame


@pytest.fixture
def imported(tmp_path):
    """Imports arrays, which are saved first, or files."""

    def run(capture=FRAME, **options):
        given = {"path": capture, "psf": PSF, **options}
        for name, value in given.items():
            if isinstance(value, np.ndarray):
                given[name] = tmp_path / f"{name}.npy"
                np.save(given[name], value)
        return cl.import_file(output=tmp_path / "run.h5", overwrite=True, **given)

    return run


def assert_posed(run, scene=SCENE, frame=FRAME, atol=1e-2):
    """The readings are the scene's light, and the operator predicts them."""
    posed = cl.pose(run)
    assert_allclose(posed.readings, frame, atol=atol)
    assert_allclose(posed.operator.forward(scene), frame, atol=atol)
    assert not posed.findings


@pytest.mark.parametrize("dark", [None, 64])
def test_a_background_takes_the_dark_level_with_it(imported, dark):
    room = 64 + np.linspace(100, 900, 48) * np.ones((40, 1))
    run = imported(FRAME + room, psf=PSF + 64, background=room, dark=dark)
    assert_posed(run)
    assert_array_equal(run.readings[0], FRAME + room)


def test_the_dark_level_is_not_taken_from_a_computed_function(imported):
    assert_posed(imported(FRAME + 64, psf=PSF / PSF.sum(), dark=64))


def test_the_dark_level_is_not_lowered_by_noise():
    rng = np.random.default_rng(0)
    assert dark_level(rng.poisson(np.kron(PSF, np.ones((3, 3))) + 64)) == pytest.approx(64, abs=1)
    speckle = rng.exponential(1000, (120, 120)) + 64
    assert dark_level(speckle) == pytest.approx(np.percentile(speckle, 5))


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_a_finer_function_is_averaged_over_each_pixel(imported, factor):
    detail = np.arange(1.0, factor**2 + 1).reshape(factor, factor)
    assert_posed(imported(psf=np.kron(PSF, detail)))


def test_spare_axes_and_a_mask_of_two_levels_are_accepted(imported):
    assert_posed(imported(FRAME[None], psf=PSF[None, :, :, None]))
    assert_posed(imported(FRAME[..., None], psf=np.dstack([PSF] * 3)))
    assert imported(psf=np.uint8(255 * (PSF > 0))).complete


@pytest.mark.parametrize("order", ORDERS)
def test_a_mosaic_gives_colours_or_a_finding(imported, order):
    scene, frame = SCENE[..., None] * COLOUR, FRAME[..., None] * COLOUR
    psf = PSF[..., None] * (0.5, 1, 0.7)
    raw = mosaic_of(frame, order)
    for function in (mosaic_of(psf, order), psf, PSF, psf.repeat(2, 0).repeat(2, 1)):
        assert_posed(imported(raw + 64, psf=function + 64, bayer=order), scene, frame)
    odd = {"capture": np.pad(raw, (0, 1)), "psf": np.pad(mosaic_of(psf, order), (0, 1))}
    assert_posed(imported(**odd, bayer=order), scene, frame)
    (finding,) = imported(**odd).findings
    assert finding.code == "bayer-mosaic"
    assert order in finding.remedy
    assert not imported(**odd, bayer="none").findings


def test_a_dng_brings_its_order_and_black_levels(imported, write_dng, tmp_path):
    black = np.array([60, 64, 90])
    frame = FRAME[..., None] * COLOUR
    for name, light in (("capture", frame), ("psf", PSF[..., None])):
        write_dng(tmp_path / name, np.rint(mosaic_of(light + black, "grbg")), "GRBG", black[[1, 0, 2, 1]])
    assert_posed(imported(tmp_path / "capture", psf=tmp_path / "psf"), SCENE[..., None] * COLOUR, frame, atol=0.6)


def test_grey_frames_are_not_called_mosaics(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(300):
        side = rng.integers(8, 80)
        scene = gaussian_filter(1.0 * (rng.random((side, side)) < rng.choice([0.01, 0.5])), rng.choice([0, 1, 4]))
        scene[side // 2, side // 2] += 1
        frame = fftconvolve(scene, rng.random((side, side)) < 0.06, "same").clip(0) + 1e-3
        frame[::2] *= rng.choice([1, 1.01, 1.05])  # odd and even lines have their own amplifiers
        assert not mosaic_findings(rng.poisson(frame / frame.mean() * 10 ** rng.uniform(0, 4)) * 1.0, tmp_path)


def test_real_grey_frames_are_not_called_mosaics_until_they_are_filtered(data):
    for path in [*data.glob("real/diffusercam/*.tif"), *data.glob("real/contour_psf/*")]:
        for plane in np.moveaxis(np.atleast_3d(read_image(path)), 2, 0):
            assert not mosaic_findings(plane * 1.0, path)
            assert mosaic_findings(plane * np.tile([[0.8, 1], [1, 0.9]], np.array(plane.shape) // 2), path)
    path = data / "real/flatcam/fc_6.png"
    assert "bggr" in mosaic_findings(read_image(path) * 1.0, path)[0].remedy


@pytest.mark.parametrize(
    ("crop", "binning", "kept"),
    [
        ("20x24", 1, np.s_[10:30, 12:36]),
        (16, 1, np.s_[12:28, 16:32]),
        ((20, 24), 2, np.s_[5:15, 6:18]),
        ("8x15+12+15", 1, np.s_[12:20, 15:30]),
        ("1x48+39+0", 3, np.s_[12:, :]),
    ],
)
def test_a_crop_counts_the_captures_pixels(imported, crop, binning, kept):
    smooth = {"capture": gaussian_filter(FRAME, 1), "psf": gaussian_filter(PSF, 1)}  # or binning spoils the model
    whole = cl.reconstruct(imported(**smooth, binning=binning), solver="linear").image
    part = cl.reconstruct(imported(**smooth, binning=binning, crop=crop, turn=90), solver="linear").image
    assert_allclose(part, np.rot90(whole[kept]), atol=1e-3)


def test_a_crop_gets_finer_pixels_while_the_whole_stays_quick_to_solve(imported):
    large = {"capture": np.pad(FRAME, 200), "psf": np.pad(PSF, 200)}
    assert imported(**large).header.settings["binning"] == 3
    assert imported(**large, crop=100).header.settings["binning"] == 2


def test_a_cropped_colour_run_has_a_report(cli, imported):
    imported(mosaic_of(PHOTOGRAPHED[..., None] * COLOUR, "rggb"), bayer="rggb", crop="40x48")
    cli("report", "run.h5", "-o", "report.html")


@given(st.integers(1, 999), st.integers(1, 999), st.integers(0, 999), st.integers(0, 999))
def test_a_written_crop_is_understood(rows, columns, top, left):
    assert Crop.model_validate(f"{rows}x{columns}+{top}+{left}") == Crop(size=(rows, columns), corner=(top, left))


@pytest.mark.parametrize("crop", ["", "0x4", "4x4+1", "4x4+1+2+3", "4x4+-1+0", "4x4x4", "half", 2.5, (1, 2, 3)])
def test_a_wrong_crop_is_explained(crop):
    with pytest.raises(InputError, match="such as 140x140"):
        ImportOptions.checked({"psf": "psf.npy", "crop": crop})


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"crop": "41x10"}, InputError, "reaches outside"),
        ({"crop": "10x10+0+39"}, InputError, "reaches outside"),
        ({"background": FRAME[1:]}, InputError, "same settings"),
        ({"background": FRAME + 1}, InputError, "background leaves no light"),
        ({"capture": np.dstack([FRAME] * 3), "bayer": "rggb"}, InputError, "in colour already"),
        ({"capture": np.dstack([FRAME] * 3), "psf": PSF[..., None] * (1, 0, 0)}, InputError, "none in one colour"),
        ({"psf": np.kron(PSF, np.ones((2, 3)))}, CalibrationError, "whole multiple"),
        ({"psf": PSF[::2, ::2]}, CalibrationError, "whole multiple"),
        ({"psf": np.stack([PSF, PSF])}, InputError, "one grey or RGB frame"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(imported, options, error, message):
    with pytest.raises(error, match=message):
        imported(**options)


def test_tv_keeps_the_coarse_shapes_under_an_imperfect_function():
    rng = np.random.default_rng(0)
    scene = np.pad(np.ones((30, 30)), 33)
    hills = gaussian_filter(rng.normal(size=(60, 60)), 3)
    psf = np.pad(gaussian_filter(1.0 * (np.abs(hills) < 0.12 * hills.std()), 0.5), 18)
    frame = cl.operators.Convolution(psf * rng.normal(1, 0.3, psf.shape)).forward(scene)
    frame += rng.normal(0, 0.003 * frame.max(), frame.shape)
    image = cl.reconstruct(frame, cl.operators.Convolution(psf, error=0.02), "tv").image
    assert image[scene > 0].mean() == pytest.approx(1, abs=0.1)
