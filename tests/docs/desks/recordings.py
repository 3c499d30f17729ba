"""Desks for the pages on imports, line sensors, lensless cameras and binary sensors."""

import json
from importlib.util import find_spec
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.signal
import skimage.data
import tifffile
from PIL import Image

import codedlight as cl
from codedlight.patterns import HadamardPatterns
from tests.docs.reader import ROOT, examples_of

SIDE = 32
SCENE = skimage.data.camera().reshape(SIDE, 16, SIDE, 16).mean((1, 3)) / 255
SYLVESTER = scipy.linalg.hadamard(SIDE**2)
WALSH = np.array(sorted(scipy.linalg.hadamard(SIDE), key=lambda row: np.count_nonzero(np.diff(row))))


def likeness(image, scene=SCENE):
    return np.corrcoef(np.ravel(image), np.ravel(scene))[0, 1]


def linear_image(run):
    return cl.reconstruct(run, solver="linear").image


def pairs_for(patterns, scene=SCENE):
    """The light behind each pattern of weights from -1 to 1, and behind its complement."""
    signed = np.reshape(patterns, (len(patterns), -1)) @ scene.ravel()
    return (scene.sum() + np.stack([signed, -signed], axis=1)) / 2


def zigzag_pairs():
    walk = sorted(np.ndindex(SIDE, SIDE), key=lambda at: (sum(at), at[0] if sum(at) % 2 else at[1]))
    return pairs_for([np.outer(WALSH[down], WALSH[across]) for down, across in walk])


def write_logs(rng):
    pairs = pairs_for(SYLVESTER)
    np.savetxt("readings.txt", rng.normal(zigzag_pairs().ravel(), 0.02))
    np.savetxt("single.txt", pairs[:, 0])
    rows = rng.permutation(SIDE**2)
    columns = np.column_stack([0.05 * np.arange(SIDE**2), rows, pairs[rows], rng.normal(21.5, 0.1, SIDE**2)])
    np.savetxt("log.csv", columns, "%g", ",", header="time_s,row,bright,dark,temperature", comments="")
    np.savetxt("scan.txt", SCENE.ravel())
    np.savetxt("table.txt", WALSH @ SCENE @ WALSH.T)
    np.savetxt("fringes.txt", pairs_for(cl.patterns.FourierPatterns.make(SCENE.shape, 0.3).matrix()))


def write_own_patterns(rng):
    masks = rng.random((300, SIDE, SIDE)) < 0.5
    readings = np.tensordot(masks, SCENE)
    np.savetxt("random.txt", readings)
    np.save("patterns.npy", masks.reshape(len(masks), -1))
    scipy.io.savemat("data.mat", {"y": readings, "Phi": masks.mT.reshape(len(masks), -1) * 1.0})
    Path("masks").mkdir()
    for number, mask in enumerate(masks):
        Image.fromarray(mask.repeat(2, 0).repeat(2, 1)).save(f"masks/mask{number}.png")
    weights = np.linalg.qr(rng.normal(size=(64, 64))).Q
    np.save("block_patterns.npy", weights)
    np.save("blocks.npy", SCENE.reshape(4, 8, 4, 8).swapaxes(1, 2).reshape(16, 64) @ weights.T)


def write_traces(rng):
    levels = pairs_for(SYLVESTER).ravel()
    time = np.arange(len(levels) * 12.5) / 12.5
    signal = rng.normal(levels[time.astype(int)], 0.05)
    np.save("daq.npy", signal)
    np.savetxt("scope.csv", np.column_stack([signal, time % 1 < 0.5]), "%g", ",", header="CH1,CH2", comments="")


def write_acquisitions():
    """A SPAS and a ONE-PIX folder, each of 4 x 4 pixels and 4 wavelengths. Returns their scene."""
    scene = SCENE[::8, ::8]
    walsh = WALSH[:4, ::8]
    spectra = np.outer(pairs_for(np.kron(walsh, walsh), scene), np.ones(4))
    wavelengths = [500, 510, 520, 530]

    about = {"class_description": "Metadata", "pattern_prefix": "Walsh_4x4"}
    parameters = {
        "class_description": "Acquisition parameters",
        "pattern_dimension_x": 4,
        "pattern_dimension_y": 4,
        "patterns": str(list(range(32))),
        "wavelengths": str(wavelengths),
    }
    (spas := Path("cat_acquisition")).mkdir()
    (spas / "cat_metadata.json").write_text(json.dumps([about, parameters]))
    np.savez(spas / "cat_spectraldata.npz", spectral_data=spectra)

    stamp = "05_03_2024_10-20-30"
    names = [f"{half}({down},{across})" for down, across in np.ndindex(4, 4) for half in ("Hpos", "Hneg")]
    (one_pix := Path(f"ONE-PIX_raw_acquisition_{stamp}")).mkdir()
    (one_pix / f"raw_acquisition_parameters_{stamp}.txt").write_text("Imaging method: HadamardWalshSplit\n")
    for name, array in {"spectra": spectra, "wavelengths": wavelengths, "patterns_order": names}.items():
        np.save(one_pix / f"{name}_{stamp}.npy", array)
    return scene


def drawn_patterns(order):
    """The lines with which the page draws the first five patterns of an order."""
    frames = np.where(HadamardPatterns.make((4, 4), order=order).frames(slice(5)), "#", ".")
    rows = ["  ".join("".join(frame[row]) for frame in frames) for row in range(4)]
    return f"{order:16}" + f"\n{'':16}".join(rows)


def single_pixel_recordings(reader):
    rng = np.random.default_rng(0)
    write_logs(rng)
    write_own_patterns(rng)
    write_traces(rng)
    coarse_scene = write_acquisitions()
    reader.shortcuts = {"cake.h5 -o image.png": "cake.h5 -o image.png --solver linear"}
    yield
    assert likeness(reader.names["image"]) > 0.99
    for name in ("run", "single", "columns", "raster", "table", "scope", "daq"):
        assert likeness(linear_image(f"{name}.h5")) > 0.99, name
    assert likeness(linear_image("fourier.h5")) > 0.95
    assert likeness(linear_image("blocks.h5")) > 0.99
    for name in ("own", "matlab", "pictures"):  # too few patterns for a linear image, so test the model itself
        problem = cl.pose(f"{name}.h5")
        assert likeness(problem.operator.forward(SCENE), problem.readings) > 0.999, name
    for name in ("spas", "one-pix"):
        assert likeness(linear_image(f"{name}.h5")[..., 0], coarse_scene) > 0.99, name
    for name in ("natural", "sequency", "cake"):
        assert likeness(Image.open(f"{name}-image.png")) < likeness(Image.open("image.png"))
    assert "Doubtful (wrong-model)" in reader.printed
    page = (ROOT / "docs/how-to/import.md").read_text("utf-8")
    for order in ("natural", "sequency", "zigzag", "cake-cutting"):
        assert drawn_patterns(order) in page


def lensless_captures(reader):
    rng = np.random.default_rng(0)
    scene = np.pad(SCENE[::2, ::2], 8)
    point = np.pad(rng.random((16, 16)) < 0.1, 8) * 4000.0
    capture = scipy.signal.fftconvolve(scene, point)[16:48, 16:48]
    tifffile.imwrite("point.tif", np.uint16(point))
    tifffile.imwrite("capture.tif", np.uint16(capture.clip(0) / 2))
    for name, light in {"raw": capture / 2 + 500, "raw_point": point, "room": np.full_like(point, 500)}.items():
        Image.fromarray(np.uint16(light.repeat(2, 0).repeat(2, 1))).save(f"{name}.png")

    lensless = {"frames": 1, "simulation": {"flaws": {"sensor": [96, 96], "room_light": 0}}}
    flatcam = {"region": {"size": 16}, "calibration": {"pictures": 0}}
    captured = {}
    for preset, changes, frame, calibration in (
        ("sim-lensless-pi", lensless, "frame.png", "calibration.h5"),
        ("sim-flatcam", flatcam, "flatcam.png", "calibdata.mat"),
    ):
        with cl.Bench.open(preset, changes) as bench:
            captured[preset] = bench.capture(f"{preset}.h5", bench.calibrate(calibration))
        Image.fromarray(captured[preset].readings[0]).save(frame)
    yield
    assert likeness(Image.open("image.png"), scene) > 0.95
    assert likeness(linear_image("colour.h5")[..., 1], scene[4:-4, 4:-4]) > 0.9
    assert likeness(linear_image("calibrated.h5"), linear_image(captured["sim-lensless-pi"])) > 0.99
    assert likeness(linear_image("flatcam.h5"), captured["sim-flatcam"].header.scene) > 0.9


def write_cubes(frames, **photons):
    rng = np.random.default_rng(0)
    for name, light in photons.items():
        np.save(f"{name}.npy", np.packbits(rng.poisson(light, (frames, SIDE, SIDE)) > 0, axis=2))


def spad_frames(reader):
    write_cubes(200, cube=SCENE)
    yield
    assert np.abs(tifffile.imread("image.tif") - SCENE).mean() < 0.05
    assert tifffile.imread("series.tif").shape == (2, SIDE, SIDE)
    assert cl.pose("joined.h5").operator.shape == (16, 16)


def public_recordings(reader):
    """The files are read where they lie, since Windows may refuse to link to them."""
    real = reader.request.getfixturevalue("data") / "real"
    commands = "".join(text for _, text in examples_of(ROOT / "docs/how-to/public-recordings.md"))
    named = [path for path in real.rglob("*") if f" {path.name}" in commands]
    reader.shortcuts = {f" {path.name}": f" '{path}'" for path in named} | {"usaf.png": "usaf.png --solver linear"}
    yield
    assert "Corrected (rejected-readings)" in reader.printed
    assert [finding.code for finding in cl.Run.open("one-pix.h5").findings] == ["black-level"]


def a_run(path="run.h5", readings=None):
    np.save("readings.npy", zigzag_pairs() if readings is None else readings)
    cl.import_file("readings.npy", path, patterns="walsh", size=SIDE, order="zigzag", pairs=True)


def other_tools(reader):
    """The cluster is the desk's own, on loopback. The example for deepinv runs only where that is installed."""
    distributed = reader.request.getfixturevalue("distributed")
    Path("monday").mkdir()
    for path in ("run.h5", "monday/first.h5", "monday/second.h5"):
        a_run(path)
    if not find_spec("deepinv"):
        examples = examples_of(ROOT / "docs/how-to/exchange.md")
        reader.shortcuts = {text: "" for _, text in examples if "as_deepinv" in text}
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        reader.shortcuts |= {"tcp://127.0.0.1:8786": cluster.scheduler_address, ".tif": ".tif --solver linear"}
        yield
    assert likeness(reader.names["least_squares"]) > 0.99
    assert likeness(reader.names["result"].image) > 0.99
    for image in ("images/run-image.tif", "images/first-image.tif", "cluster/second-image.tif"):
        assert likeness(tifffile.imread(image)) > 0.99


def inverted_readings(reader):
    a_run(readings=-zigzag_pairs())
    reader.shortcuts = {".png": ".npy --solver linear"}
    yield
    assert likeness(np.load("as-recorded.npy")) < -0.99
    assert likeness(np.load("some.npy")) > 0.99


def own_scene(reader):
    Image.fromarray(np.uint8(255 * SCENE)).save("sample.png")
    Path("radiance.hdr").write_bytes(imagecodecs.rgbe_encode(np.float32(np.dstack([10 ** (5 * SCENE)] * 3))))
    yield
    assert likeness(tifffile.imread("out/image.tif"), SCENE.reshape(16, 2, 16, 2).mean((1, 3))) > 0.95
    assert "Corrected (lag)" in reader.printed


def assert_a_rig_gave_its_image(reader, scene=None):
    scene = cl.Run.open("out/run.h5").header.scene if scene is None else scene
    assert "The bench is ready." in reader.printed
    assert "Doubtful" not in reader.printed
    assert likeness(tifffile.imread("out/image.tif"), scene) > 0.9
    assert Path("out/report.html").exists()


def simulated_rig(reader):
    """The page's bench file stays on its emulators."""
    reader.shortcuts = {"second.png": "second.png --solver linear"}
    yield
    assert_a_rig_gave_its_image(reader)


def lensless_rig(reader):
    reader.shortcuts = {
        "# bench.yaml\n": "# bench.yaml\nsimulation: {flaws: {sensor: [128, 128]}}\n",
        "second.png": "second.png --solver linear",
    }
    yield
    assert_a_rig_gave_its_image(reader)


def binary_rig(reader):
    """The driver `replay` has no emulator, and needs none: it only reads these files."""
    reader.monkeypatch.setattr("tests.docs.reader._DEVICES", ())
    write_cubes(1000, capped=0.001, dim=0.2, medium=0.7, bright=2)
    write_cubes(200, sample=SCENE, second=SCENE.T)
    yield
    assert_a_rig_gave_its_image(reader, SCENE)
    assert likeness(tifffile.imread("second.tif"), SCENE.T) > 0.9


def even_light(reader):
    yield
    assert reader.names["result"].image.mean() == pytest.approx(3, rel=0.05)


DESKS = {
    "how-to/import.md": single_pixel_recordings,
    "how-to/import-lensless.md": lensless_captures,
    "how-to/import-binary.md": spad_frames,
    "how-to/public-recordings.md": public_recordings,
    "how-to/exchange.md": other_tools,
    "how-to/simulate.md": own_scene,
    "rigs/lisens.md": simulated_rig,
    "rigs/flatcam.md": simulated_rig,
    "rigs/lensless.md": lensless_rig,
    "rigs/binary.md": binary_rig,
    "explanation/corrections.md": inverted_readings,
    "reference/binary.md": even_light,
}
