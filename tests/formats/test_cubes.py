"""Cubes open in other programs' readers, with their wavelengths."""

import numpy as np
import pytest
import tifffile

import codedlight as cl
from codedlight.app.report.analysis import analyse
from codedlight.app.report.page import Page
from codedlight.app.report.spectra import distinct_places
from codedlight.corrections import ALL

WAVELENGTHS_NM = np.array([420.25, 470, 530, 590, 655.5])


def result_of(image, **fields):
    return cl.Result(image, "linear", 0.0, 0.0, wavelengths_nm=WAVELENGTHS_NM, **fields)


def test_spectral_python_reads_the_envi_file(rng, tmp_path):
    envi = pytest.importorskip("spectral.io.envi")
    cube = rng.normal(size=(6, 7, 5))
    assert cl.save_image(tmp_path / "cube.hdr", result_of(cube)) == [tmp_path / "cube.hdr", tmp_path / "cube.img"]
    opened = envi.open(str(tmp_path / "cube.hdr"))
    np.testing.assert_allclose(opened.read_subregion((0, 6), (0, 7)), cube, atol=1e-6)
    assert opened.bands.centers == WAVELENGTHS_NM.tolist()


def test_envi_keeps_another_file_and_takes_no_film(tmp_path):
    (tmp_path / "cube.img").write_text("mine")
    with pytest.raises(cl.errors.InputError, match=r"cube\.img"):
        cl.save_image(tmp_path / "cube.hdr", result_of(np.ones((2, 2, 5))))
    with pytest.raises(cl.errors.InputError, match="no time axis"):
        cl.save_image(tmp_path / "film.hdr", result_of(np.ones((2, 2, 2, 5)), series=True))


def test_ome_tiff_has_its_axes_wavelengths_and_times(rng, tmp_path):
    film = rng.normal(size=(2, 6, 7, 5)).astype(np.float32)
    cl.save_image(tmp_path / "film.OME.tif", result_of(film, series=True, times_s=np.array([10.0, 10.5])))
    with tifffile.TiffFile(tmp_path / "film.OME.tif") as file:
        assert file.series[0].axes == "TCYX"
        np.testing.assert_array_equal(np.moveaxis(file.asarray(), 1, 3), film)
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [each["EmissionWavelength"] for each in pixels["Channel"]] == WAVELENGTHS_NM.tolist()
    assert [each["DeltaT"] for each in pixels["Plane"]] == [0] * 5 + [0.5] * 5


def test_an_imported_cube_has_true_colours_and_its_report_has_spectra(tmp_path):
    cube = np.full((8, 8, 5), 20.0)
    cube[:4, :4, 4] = cube[5:, 5:, 0] = 900
    operator = cl.operators.Hadamard(cube.shape, order="zigzag")
    np.save(tmp_path / "log.npy", operator.forward(cube))
    np.savetxt(tmp_path / "nm.txt", WAVELENGTHS_NM)
    layout = {"patterns": "walsh", "size": "8x8", "order": "zigzag", "meaning": "values"}
    run = cl.import_file(tmp_path / "log.npy", tmp_path / "run.h5", wavelengths=tmp_path / "nm.txt", **layout)
    result = cl.reconstruct(run, solver="linear")
    preview = result.preview
    assert result.uncertainty().shape == cube.shape
    assert (preview[1, 1].argmax(), preview[6, 6].argmax()) == (0, 2)
    assert {cube[place].argmax() for place in distinct_places(cube)[:2]} == {0, 4}
    page = Page(run, analyse(run, result, ALL, solvers=["linear"], error_bars=False), ())
    assert 'id="spectra"' in page.html()
    assert "spectra" in dict(page.figures())
