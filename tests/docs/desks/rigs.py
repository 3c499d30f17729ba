"""Desks for the rigs with one detector, and for the pages on devices."""

import runpy
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tifffile

import codedlight as cl
from codedlight.drivers import dlpc900, functions, photodiode
from codedlight.drivers.contracts import SYSTEM_CLOCK
from codedlight.drivers.simulated import Flaws, VirtualClock, load_scene
from tests.docs.reader import ROOT, examples_of

SIDE = 8
SCENE = load_scene("camera", (SIDE, SIDE), 1).reshape(SIDE, SIDE)
QUICK = {
    "check bench.yaml": f"check bench.yaml --set region.size={SIDE}",
    "run bench.yaml -o out": f"run bench.yaml -o out --set region.size={SIDE} --solver linear",
}


def likeness(run, scene=None):
    image = cl.reconstruct(run, solver="linear").image
    scene = run.header.scene if scene is None else scene
    return np.corrcoef(image.ravel(), np.ravel(scene))[0, 1]


def use_clock(reader, clock):
    reader.monkeypatch.setattr(SYSTEM_CLOCK, "now", clock.now)
    reader.monkeypatch.setattr(SYSTEM_CLOCK, "sleep", clock.sleep)


def make_importable(reader, name):
    """Let the page import the file that it will write, and forget that module afterwards."""
    Path(f"{name}.py").touch()  # Python remembers what a folder holds
    reader.monkeypatch.syspath_prepend(Path.cwd())
    reader.request.addfinalizer(lambda: sys.modules.pop(name, None))


class Lab:
    """The reader's module `my_lab`: a display or a stage chooses the part of the scene that a meter sees."""

    def __init__(self, reader):
        self._seen = np.zeros_like(SCENE)
        self._rng = np.random.default_rng(0)
        use_clock(reader, VirtualClock())
        module = SimpleNamespace(meter=self, display=self, stage=self)
        reader.monkeypatch.setitem(sys.modules, "my_lab", module)
        reader.request.addfinalizer(functions.FUNCTIONS.clear)

    def draw(self, frame):
        self._seen = frame / 255

    def go(self, x, y):
        self._seen = np.zeros_like(SCENE)
        self._seen[round((100 - y) / 0.5), round((x - 70) / 0.5)] = 1

    def volts(self):
        SYSTEM_CLOCK.sleep(1e-3)
        return 0.02 + np.sum(self._seen * SCENE) + self._rng.normal(0, 1e-3)


def check_the_rig(reader):
    assert "The bench is ready." in reader.printed
    assert Path("out/image.png").exists()
    assert Path("out/report.html").exists()
    assert likeness(cl.Run.open("out/run.h5")) > 0.8


def rig(reader):
    reader.shortcuts |= QUICK
    yield
    check_the_rig(reader)


def single_pixel(reader):
    reader.shortcuts["-o image.png"] = "-o image.png --solver linear"
    yield from rig(reader)
    assert "ready for power-off" in reader.printed


def spectrometers(reader):
    reader.shortcuts |= {'"out/run.h5")': '"out/run.h5", solver="linear")', "[8, 8]": "[4, 4]", ": 48 ": ": 192 "}
    yield from rig(reader)
    result = reader.names["result"]
    assert tifffile.imread("out/image.tif").size == result.image.size == SIDE**2 * len(result.wavelengths_nm)


def instruments(reader):
    Lab(reader)
    make_importable(reader, "rig")
    reader.shortcuts |= {
        '"size": 32': f'"size": {SIDE}',
        "{size: 32}": f"{{size: {SIDE}}}",
        "--plugin rig.py": "--plugin rig.py --set modulator.simulated=false --set detector.simulated=false",
    }
    yield from rig(reader)
    assert likeness(reader.names["run"], SCENE) > 0.99
    assert reader.printed.count("The bench is ready.") == 2


def scanning(reader):
    Lab(reader)
    reader.shortcuts['"size": 32'] = f'"size": {SIDE}'
    yield from rig(reader)
    assert likeness(reader.names["run"], SCENE) > 0.99


def measuring(reader):
    reader.shortcuts["-o fringes.png"] = "-o fringes.png --solver linear"
    yield
    assert likeness(cl.Run.open("fringes.h5")) > 0.8
    assert likeness(cl.Run.open("raster.h5")) > 0.8
    assert reader.names["patterns"].frames(slice(4)).shape == (4, 540, 50)


def spectra(reader):
    with cl.Bench.open("sim-spc", {"region": {"size": 16}, "patterns": {"ratio": 1}}) as bench:
        patterns = bench.camera.plan(None).patterns
    cube = load_scene("camera", (16, 16), 1).reshape(16, 16, 1) * np.linspace(0.5, 1, 5)
    on = patterns.frames(slice(None)).astype(float)
    pairs = np.stack([on, 1 - on], 1).reshape(-1, 16 * 16)
    np.save("spectra.npy", pairs @ cube.reshape(-1, 5))
    np.savetxt("nm.txt", np.linspace(450, 650, 5))
    reader.shortcuts["-o cube.ome.tif"] = "-o cube.ome.tif --solver linear"
    yield
    bands = tifffile.imread("cube.ome.tif")
    assert np.corrcoef(np.moveaxis(bands, 0, -1).ravel(), cube.ravel())[0, 1] > 0.99


def own_patterns(reader):
    yield
    assert reader.names["shown"].shape == cl.Run.open("masks.h5").header.patterns.matrix().shape == (64, 256)
    assert likeness(reader.names["run"]) > 0.8


def drivers(reader):
    emulated = reader.request.getfixturevalue("make_rig")(Flaws())
    reader.monkeypatch.setattr(dlpc900, "open_transport", lambda settings: emulated.board)
    reader.monkeypatch.setattr(photodiode, "open_transport", lambda settings: emulated.port)
    use_clock(reader, emulated.bench.clock)
    yield
    assert reader.names["readings"].values.shape == (100,)


def own_device(reader):
    """Leave what pip would for the page's package."""
    project = tomllib.loads(dict(examples_of(ROOT / "docs/how-to/own-device.md"))["toml"])["project"]
    ((group, points),) = project["entry-points"].items()
    info = Path("lightmeter-1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Name: lightmeter\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nlightmeter = {points['lightmeter']}\n")
    make_importable(reader, "lightmeter")
    yield
    assert "checks passed" in reader.printed


def traces(reader):
    yield
    np.testing.assert_array_equal(cl.Run.open("replayed.h5").readings, cl.Run.open("run.h5").readings)
    Path("test").mkdir()
    test = runpy.run_path("test_fault.py")["test_the_reported_capture_finishes"]
    test(reader.request.getfixturevalue("virtual_lab"), Path("test"))


DESKS = {
    "rigs/single-pixel.md": single_pixel,
    "rigs/projector.md": rig,
    "rigs/instruments.md": instruments,
    "rigs/cameras.md": rig,
    "rigs/spectrometers.md": spectrometers,
    "rigs/counters.md": rig,
    "rigs/second-photodiode.md": rig,
    "rigs/streaming.md": rig,
    "rigs/scanning.md": scanning,
    "how-to/measuring.md": measuring,
    "how-to/spectra.md": spectra,
    "how-to/own-patterns.md": own_patterns,
    "how-to/drivers.md": drivers,
    "how-to/own-device.md": own_device,
    "how-to/traces.md": traces,
}
