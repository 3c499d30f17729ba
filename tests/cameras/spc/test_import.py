"""Readings made with plain matrix algebra come back as their scene."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.linalg
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import codedlight as cl
from codedlight.drivers.simulated import load_scene
from codedlight.errors import InputError
from codedlight.patterns import HadamardPatterns

WALSH = ("--patterns", "walsh", "--size", "4x4", "--order", "zigzag")


def image(run):
    return cl.reconstruct(run, solver="linear", noise=1e-6).image


def in_pairs(masks, scene):
    return np.stack([masks @ scene, (1 - masks) @ scene], axis=1)


@pytest.mark.parametrize("order", ["natural", "zigzag", "scrambled"])
@pytest.mark.parametrize("meaning", ["pairs", "masks", "values"])
def test_named_sets(imported, rng, order, meaning):
    scene = 1 + np.add.outer(np.sin(np.arange(8)), np.cos(np.arange(16) / 2)) / 4 + rng.random((8, 16)) / 50
    seed = 5 if order == "scrambled" else None
    masks = HadamardPatterns.make((8, 16), order=order, seed=5).frames(slice(None)).reshape(128, -1)
    pairs = in_pairs(masks, scene.ravel()) + 3
    readings = {"pairs": pairs.ravel(), "masks": pairs[:, 0], "values": pairs[:, 0] - pairs[:, 1]}[meaning]
    run = imported(readings, patterns="walsh", size="8x16", order=order, seed=seed, pairs=meaning == "pairs")
    assert run.header.settings["meaning"] == meaning
    assert_array_equal(run.readings, readings)
    assert_allclose(image(run), scene, atol=0.3 if meaning == "masks" else 1e-3)


def test_fewer_readings_are_a_prefix_and_keep_their_type(imported, rng):
    run = imported(
        rng.integers(999, size=(5, 2), dtype=np.uint16), patterns="walsh", size=4, order="zigzag", pairs=True
    )
    assert_array_equal(run.header.patterns.rows, HadamardPatterns.make((4, 4)).rows[:, :5])
    assert [column.dtype for column in map(run.column, ("readings", "pattern", "sign", "channel"))] == [
        "u2",
        "i4",
        "i1",
        "i2",
    ]


@pytest.mark.parametrize("layout", ["in turn", "side by side", "3-D"])
def test_colour_pairs_and_the_view(imported, rng, layout):
    scene = rng.random((4, 4, 3))
    pairs = in_pairs(scipy.linalg.hadamard(16) > 0, scene.reshape(16, 3))
    readings = {"in turn": pairs.reshape(32, 3), "side by side": pairs.mT.reshape(16, 6), "3-D": pairs}[layout]
    options = {"patterns": "hadamard", "size": 4, "pairs": True, "turn": 90, "flip_vertical": True}
    assert_allclose(image(imported(readings, channels=3, **options)), np.rot90(scene[::-1]), atol=1e-3)
    with pytest.raises(InputError, match="`channels="):
        imported(readings, **options)


@pytest.mark.parametrize(
    ("form", "kind"),
    [("rows", kind) for kind in ("real", "masks", "signs for masks", "pairs", "pairs listed")]
    + [(form, "real") for form in ("columns", "column-major", "stack", "stack last")],
)
def test_stored_matrices(imported, rng, form, kind):
    scene, masks = rng.random((5, 3)), rng.random((40, 15)) < 0.5
    phi = {
        "real": rng.normal(size=(40, 15)),
        "signs for masks": 2 * masks - 1,
        "pairs listed": np.stack([masks, ~masks], 1).reshape(80, 15),
    }.get(kind, masks)
    pairs = kind.startswith("pairs")
    readings = in_pairs(masks, scene.ravel()) if pairs else (phi if kind == "real" else masks) @ scene.ravel()
    stack = phi.reshape(-1, 5, 3)
    matrix = {
        "rows": phi,
        "columns": phi.T,
        "column-major": stack.mT.reshape(-1, 15),
        "stack": stack,
        "stack last": np.moveaxis(stack, 0, 2),
    }[form]
    run = imported(readings, matrix=matrix, size="5x3", pairs=pairs, column_major=form == "column-major")
    assert_allclose(image(run), scene, atol=2e-3)


@pytest.mark.parametrize("places", ["size", "files", "columns", "colour"])
def test_blocks(imported, rng, tmp_path, places):
    scene, phi = rng.random((4, 9, 3)), rng.normal(size=(8, 6))
    scene = scene if places == "colour" else scene[..., 0]
    rows, columns = np.divmod(rng.permutation(6) if places in ("files", "columns") else np.arange(6), 3)
    tiles = [scene[2 * r : 2 * r + 2, 3 * c : 3 * c + 3] for r, c in zip(rows, columns, strict=True)]
    readings, options = np.stack([phi @ tile.reshape(6, -1) for tile in tiles]), {"size": "4x9"}
    if places == "files":
        options = {"block_rows": 2 - rows, "block_columns": columns + 1, "rows_upward": True, "only_columns": "2-3"}
        readings, scene = readings.T, scene[:, 3:]
    if places == "columns":
        table, header = np.column_stack([rows, columns, readings[..., 0]]), "y,x," + ",".join("abcdefgh")
        np.savetxt(readings := tmp_path / "blocks.csv", table, delimiter=",", header=header)
        options = {"block_rows": "y", "block_columns": 2}
    assert_allclose(image(imported(readings, matrix=phi, block="2x3", **options)), scene, atol=2e-3)


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_mat_files_need_a_name_only_where_several_arrays_fit(imported, rng, tmp_path, version):
    path, arrays = tmp_path / "lab.MAT", {"A": rng.normal(size=(12, 6)), "y": rng.normal(size=(1, 12))}

    def save():
        if version == "5":
            return scipy.io.savemat(path, arrays | {"gain": 2.0, "note": "wing"})
        with h5py.File(path, "w", userblock_size=512) as file:
            return file.update({name: array.T for name, array in arrays.items()})

    save()
    run = imported(path, matrix=path, size="2x3")
    assert_array_equal(run.readings, arrays["y"][0])
    assert_array_equal(run.header.patterns.weights.reshape(12, 6), arrays["A"])
    arrays["dark"] = np.zeros((12, 1))
    save()
    with pytest.raises(InputError, match=r"dark \(12.*`variable="):
        imported(path, matrix=path, size="2x3")
    assert_array_equal(imported(path, matrix=f"{path}:A", size="2x3", variable="y").readings, arrays["y"][0])


@pytest.mark.parametrize("name", ["bad.npy", "bad.npz", "bad.mat"])
@pytest.mark.parametrize("content", [b"", b"PK\3\4 and no more", b"MATLAB 5.0" * 20])
def test_damaged_arrays_give_a_message(imported, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="cannot be read"):
        imported(tmp_path / name, patterns="hadamard", size=4)


@pytest.mark.parametrize(
    ("readings", "options", "message"),
    [
        ([1.5, 2, np.nan, 4], (*WALSH, "--pairs"), "line 3: 'nan' is not a finite number"),
        ([1.5, 2, 3], (*WALSH, "--pairs"), "3 readings, an odd number"),
        ([1.5, 2] * 17, (*WALSH, "--pairs"), "34 readings, more than the 32 that 16 patterns give"),
        ([1.5, 2] * 16, WALSH, "Pass --pairs if"),
        ([9, 0, 4, 5, 6, 3, 2, 7] * 2, WALSH, "as pairs do"),
        ([1.5, 2], WALSH, "--meaning"),
        ([1.5, 2], (), "--patterns or --matrix"),
        ([1.5, 2], WALSH[:4], "--order"),
        ([1.5, 2], (*WALSH, "--size", "4by4"), "--size 4by4"),
        ([1.5, 2], (*WALSH, "--turn", "45"), "--turn 45"),
        ([1.5, 2], (*WALSH, "--seed", "0"), "--order scrambled"),
        ([1.5, 2], (*WALSH, "--dark", "0"), "--dark does not apply"),
        ([1.5, 2], ("--psf", "psf.png", "--pairs"), "--pairs does not apply to an import with --psf"),
        ([1.5, 2], ("--matrix", "readings.txt", "--size", "3x3"), "9 pixels"),
        ([1.5, 2], (*WALSH, "--pairs", "-o", "readings.txt", "--overwrite"), "one of the files to import"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_file(cli, tmp_path, readings, options, message):
    np.savetxt("readings.txt", readings, "%g")
    assert message in cli.fails("import", "readings.txt", *options)
    assert [path.name for path in tmp_path.iterdir()] == ["readings.txt"]


def test_nothing_is_overwritten_unasked(cli):
    np.savetxt("readings.txt", [1.5, 2])
    command = ("import", "readings.txt", *WALSH, "--pairs", "-o", "run.h5")
    cli(*command, "--sample", "wing")
    assert "--overwrite" in cli.fails(*command)
    assert cl.Run.open("run.h5").header.sample == "wing"
    cli(*command, "--overwrite")
    assert cl.Run.open("run.h5").header.sample == ""


def test_import_does_not_load_torch(tmp_path):
    np.savetxt(tmp_path / "readings.txt", [1.5, 2])
    script = "import sys; sys.modules['torch'] = None; from codedlight.app.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", script, "import", "readings.txt", *WALSH, "--pairs"], cwd=tmp_path, check=True
    )
    assert (tmp_path / "run.h5").exists()


@pytest.mark.parametrize("column_major", [False, True])
@pytest.mark.parametrize("kind", ["masks", "gaussian", "pairs", "walsh"])
def test_a_square_matrix_with_its_patterns_in_columns_is_named(imported, rng, kind, column_major):
    scene = np.ones((16, 32))
    scene[3:11, 5:20] = 3
    pixels = scene.ravel("F" if column_major else "C")
    matrix = rng.normal(size=(512, 512))
    if kind == "walsh":
        matrix = scipy.linalg.hadamard(512)[rng.permutation(512)]
    elif kind != "gaussian":
        matrix = 1.0 * (matrix > 0)
    readings = np.column_stack([matrix @ pixels, (1 - matrix) @ pixels]) if kind == "pairs" else matrix @ pixels
    options = {"pairs": True} if kind == "pairs" else {"meaning": "values"}
    for stored, codes in ((matrix, []), (matrix.T, ["transposed-matrix"])):
        run = imported(readings, matrix=stored, size=scene.shape, column_major=column_major, **options)
        assert [finding.code for finding in run.findings] == codes


@pytest.mark.parametrize("column_major", [False, True])
def test_oblong_patterns_that_were_flattened_the_other_way_are_named(imported, rng, column_major):
    scene = load_scene("coffee", (24, 40))
    matrix = rng.normal(size=(700, scene.size))
    readings = matrix @ scene.ravel("F" if column_major else "C")
    for stated, codes in ((column_major, []), (not column_major, ["sheared-matrix"])):
        run = imported(readings, matrix=matrix, size=scene.shape, column_major=stated, meaning="values")
        assert [finding.code for finding in run.findings] == codes


@pytest.mark.parametrize(("order", "doubted"), [("natural", True), ("zigzag", False), ("scrambled", False)])
def test_a_ratio_that_cuts_off_the_coarsest_patterns_is_doubted(imported, order, doubted):
    readings = cl.operators.Hadamard((16, 16), order=order).forward(load_scene("camera", (16, 16)))
    run = imported(readings, patterns="walsh", order=order, size=16, meaning="values")
    assert [finding.code for finding in cl.pose(run, ratio=0.25).findings] == ["coarse-patterns-unused"] * doubted
    assert not cl.pose(run, ratio=1).findings


def test_columns_that_differ_only_in_a_sign_before_their_unit(tmp_path):
    (tmp_path / "log.csv").write_text("U- [mV];U+ [mV]\n1;9\n4;6\n3;7\n5;5\n")
    for columns in (None, "U+ [mV],U- [mV]"):
        options = {"patterns": "hadamard", "size": 2, "pairs": True, "columns": columns}
        run = cl.import_file(tmp_path / "log.csv", tmp_path / "run.h5", overwrite=True, **options)
        assert cl.pose(run, corrections="none").readings.tolist() == [8, 2, 4, 0]


@pytest.mark.parametrize(("all_on", "codes"), [(255, []), (0, ["black-pattern"])])
def test_an_all_on_pattern_that_was_saved_black_is_named(imported, rng, tmp_path, all_on, codes):
    masks = scipy.linalg.hadamard(64) > 0
    pictures = np.uint8(255) * masks.reshape(-1, 8, 8)
    pictures[0] = all_on
    tifffile.imwrite(tmp_path / "masks.tif", pictures)
    run = imported(masks @ rng.random(64), matrix=tmp_path / "masks.tif")
    assert [finding.code for finding in run.findings] == codes
