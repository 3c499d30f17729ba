"""Recordings in each format, written here jot by jot from the formats' descriptions."""

import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import codedlight as cl
from codedlight.drivers import binary_sensor
from codedlight.drivers.spad_files import Recording
from codedlight.formats import runs


def random_bits(*shape, share=0.3):
    return np.random.default_rng(0).random(shape) < share


def swissspad2_full(bits):
    groups = [
        bits[:, row, start : start + 128]
        for record in range(256)
        for start in range(0, 512, 128)
        for row in (record, 511 - record)
    ]
    return np.packbits(np.concatenate(groups, 1), bitorder="little").tobytes()


@pytest.mark.parametrize(
    ("format", "rows", "encode"),
    [
        ("swissspad2-half", 256, lambda bits: np.packbits(bits, bitorder="little").tobytes()),
        ("swissspad2-full", 512, swissspad2_full),
        ("spad512", 512, lambda bits: np.packbits(bits).tobytes()),
        ("spad512", 512, lambda bits: np.packbits(bits).tobytes() + b"DONE"),
    ],
)
def test_every_jot_of_a_folder_arrives_in_order(cli, format, rows, encode):
    bits = random_bits(4, rows, 512)
    for name, frames in {"b/filename2": bits[:1], "b/filename9": bits[1:3], "a/filename10": bits[3:]}.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", f"{name}.bin").write_bytes(encode(frames))
    cli("import", "in", "--format", format, "-o", "run.h5")
    assert_array_equal(cl.Run.open("run.h5").readings, np.packbits(bits, axis=2))


@pytest.mark.parametrize(("format", "column"), [("swissspad2-half", 0), ("spad512", 7)])
def test_the_lowest_bit_of_the_first_byte(tmp_path, format, column):
    (tmp_path / "a.bin").write_bytes(b"\x01".ljust(32_768, b"\0"))
    assert np.argwhere(np.unpackbits(Recording(tmp_path / "a.bin", format).read(0, 1), axis=2)).tolist() == [
        [0, 0, column]
    ]


@given(st.integers(1, 600), st.integers(1, 20), st.sampled_from([0.3, 1]))
def test_packed_frames_are_counted_exactly(frames, columns, share):
    bits = random_bits(frames, 2, columns, share=share)
    assert_array_equal(binary_sensor.count_ones(np.packbits(bits, axis=2), columns), bits.sum(0))


@pytest.mark.parametrize(
    "stored", [lambda bits: np.packbits(bits, axis=2), lambda bits: np.packbits(bits, axis=2)[..., None], np.asarray]
)
def test_a_photon_cube_gives_its_flux(cli, stored):
    bits = random_bits(40, 6, 16)
    np.save("cube.npy", stored(bits))
    cli("import", "cube.npy", "--format", "photon-cube", "--turn", "90", "-o", "run.h5")
    cli("reconstruct", "run.h5", "--solver", "ml", "-o", "image.tif")
    assert_allclose(tifffile.imread("image.tif"), np.rot90(-np.log1p(-bits.mean(0))), rtol=1e-3)


@pytest.mark.parametrize("frames", [1, 7, 10, 23])
def test_a_series_is_cut_the_same_whatever_the_pieces(tmp_path, monkeypatch, frames):
    monkeypatch.setattr(runs, "_STREAM_BYTES", 5 * 6 * 2)
    bits = random_bits(23, 6, 16)
    np.save(tmp_path / "cube.npy", bits)
    run = cl.import_file(tmp_path / "cube.npy", tmp_path / "run.h5", format="photon-cube", frames_per_image=frames)
    series, expected = cl.pose(run).readings, np.split(bits, range(frames, 23, frames))
    assert series.length == len(expected)
    for counts, part in zip(series.counts(), expected, strict=True):
        assert counts.frames == len(part)
        assert_array_equal(counts.ones, part.sum(0))


def test_a_series_with_its_own_thresholds(cli):
    sensor = cl.operators.Jots((8, 10), 3, [[1, 2], [4, 7]], 1)
    bits = np.concatenate([sensor.forward(np.full((8, 10), level), 8) for level in (1.0, 5.0)])
    np.save("cube.npy", np.packbits(bits, axis=2))
    Path("tile.txt").write_text("1 2\n4 7\n")
    options = ("--oversampling", 3, "--psf-sigma", 1, "--thresholds", "tile.txt", "--frames-per-image", 8)
    cli("import", "cube.npy", "--format", "photon-cube", *options, "-o", "run.h5")
    assert "first 24 x 30 jots" in cli("reconstruct", "run.h5", "-o", "series.npy")
    assert_allclose(np.load("series.npy").mean((1, 2)), [1, 5], rtol=0.06)
    cli("reconstruct", "run.h5", "-o", "series.png")
    assert len(list(Path().glob("series-*.png"))) == 2
    assert "--ratio" in cli.fails("reconstruct", "run.h5", "--ratio", 0.5, "-o", "part.npy")


def test_memory_does_not_grow_with_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(binary_sensor, "_BLOCK_BYTES", 1 << 19)
    (tmp_path / "long.bin").write_bytes(bytes(1 << 25))
    tracemalloc.start()
    run = cl.import_file(tmp_path / "long.bin", tmp_path / "run.h5", format="swissspad2-full")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert run.shape_of("readings") == (1024, 512, 64)
    assert peak < 1 << 23


def test_import_and_capture_do_not_load_torch():
    modules = "codedlight.cameras.binary.importing, codedlight.cameras.binary.camera, codedlight.drivers.simulated.jots"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("short.bin", ("--format", "spad512"), "1 frames of 32,768 bytes and 7,232 over"),
        ("empty.bin", ("--format", "swissspad2-half"), "cut short"),
        ("missing.bin", ("--format", "spad512"), "no recording"),
        ("nothing", ("--format", "spad512"), "no .bin files"),
        ("short.npy", (), "cut short"),
        ("short.npy", (), "of its"),
        ("short.bin", (), "no .npy file"),
        ("empty.bin", (), "no .npy file"),
        ("floats.npy", (), "A photon cube is uint8"),
        ("unpacked.npy", (), "np.packbits"),
        ("cube.npy", ("--thresholds", "floats.npy"), "threshold 0.5 at row 0, column 0 is impossible"),
        ("cube.npy", ("--oversampling", 9), "exceeds"),
        ("cube.npy", ("--psf-sigma", 100), "psf_sigma"),
        ("cube.npy", ("--frames-per-image", 11), "has 10 frames"),
        ("long.bin", ("--format", "spad512", "--frames-per-image", 1), "take 2 frames or more"),
    ],
)
def test_bad_recordings_are_refused_and_leave_nothing(cli, name, options, message):
    bits = random_bits(10, 8, 16)
    arrays = {"cube": np.packbits(bits, axis=2), "unpacked": bits.astype(np.uint8), "floats": np.full((2, 2), 0.5)}
    for stem, array in arrays.items():
        np.save(stem, array)
    Path("short.npy").write_bytes(Path("cube.npy").read_bytes()[:-1])
    Path("nothing").mkdir()
    for stem, size in {"short": 40_000, "empty": 0, "long": 513 * 32_768}.items():
        with Path(f"{stem}.bin").open("wb") as file:
            file.truncate(size)
    format = () if "--format" in options else ("--format", "photon-cube")
    assert message in " ".join(cli.fails("import", name, *format, *options, "-o", "run.h5").split())
    assert not list(Path().glob("*run*"))


@pytest.mark.parametrize(("last", "cause"), [("dark", "more than one recording"), ("RAW5", "number 3 is missing")])
def test_a_stray_or_a_missing_file_is_named(cli, tmp_path, last, cause):
    for name in ("RAW0", "RAW1", "RAW2", last):
        (tmp_path / f"{name}.bin").write_bytes(bytes(512 * 64))
    assert cause in cli.fails("import", tmp_path, "--format", "spad512", "-o", "run.h5")


def test_hot_pixels_do_not_wash_out_the_preview(tmp_path):
    rng = np.random.default_rng(0)
    rates = np.where(rng.random((32, 32)) < 0.02, 0.5, np.linspace(0, 0.02, 32))
    np.save(tmp_path / "cube.npy", np.packbits(rng.random((4000, 32, 32)) < rates, axis=2))
    preview = cl.reconstruct(cl.import_file(tmp_path / "cube.npy", tmp_path / "run.h5", format="photon-cube")).preview
    assert np.median(preview[:, -3:]) > 0.7


ENCODERS = {
    "swissspad2-half": lambda bits: np.packbits(bits[:, :256], bitorder="little").tobytes(),
    "swissspad2-full": swissspad2_full,
    "spad512": lambda bits: np.packbits(bits).tobytes(),
}


@pytest.fixture(scope="module")
def scene_bits():
    rng = np.random.default_rng(0)
    blobs = gaussian_filter(rng.normal(size=(512, 512)), 6)
    return rng.random((32, 512, 512), np.float32) < np.where(blobs > 0, 0.6, 0.1)


@pytest.mark.parametrize("written", ENCODERS)
def test_a_wrong_format_is_named_with_the_right_one(tmp_path, scene_bits, written):
    (tmp_path / "a.bin").write_bytes(ENCODERS[written](scene_bits))
    for format in ENCODERS:
        findings = cl.import_file(tmp_path / "a.bin", tmp_path / f"{format}.h5", format=format).findings
        assert [finding.code for finding in findings] == ["wrong-format"] * (format != written)
        assert all(written in finding.remedy for finding in findings)


@pytest.mark.parametrize(("order", "codes"), [("big", []), ("little", ["wrong-format"])])
def test_a_cube_with_the_lowest_bit_first_is_named(tmp_path, scene_bits, order, codes):
    np.save(tmp_path / "a.npy", np.packbits(scene_bits, axis=2, bitorder=order))
    run = cl.import_file(tmp_path / "a.npy", tmp_path / "run.h5", format="photon-cube")
    assert [finding.code for finding in run.findings] == codes
