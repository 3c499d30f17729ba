import ctypes
import os
import signal
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import tifffile
from hypothesis import settings

import codedlight as cl
from codedlight.app.cli import main
from codedlight.app.live.server import serving
from codedlight.app.live.session import Session
from codedlight.drivers.contracts import Placement
from codedlight.drivers.dlpc900 import Dlpc900, Dlpc900Settings
from codedlight.drivers.photodiode import PhotodiodeSettings, SerialPhotodiode
from codedlight.drivers.simulated import Dlpc900Emulator, Flaws, PhotodiodeEmulator, VirtualBench

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores Ctrl-C, which tests send
os.environ.setdefault("OMP_NUM_THREADS", "1")  # for the workers of pytest-xdist, each of which has one core

UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
if UNDER_WINE:
    # Wine lacks a call that pyserial needs to list ports. The tests bring their own list.
    sys.modules["serial.tools.list_ports_windows"] = SimpleNamespace(comports=list)


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data."""
    if "CODEDLIGHT_DATA" not in os.environ:
        pytest.skip("CODEDLIGHT_DATA does not name the folder of third-party test data")
    return Path(os.environ["CODEDLIGHT_DATA"]).resolve()


@pytest.fixture(scope="session")
def distributed():
    if UNDER_WINE:
        pytest.skip("Dask waits for the coarse ticks of Windows' clock, which wine's lacks")
    return pytest.importorskip("distributed")


class Commands:
    """Runs the command line in this process. A traceback fails the test."""

    def __init__(self, capsys):
        self._capsys = capsys

    def _run(self, arguments):
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code or 0, self._capsys.readouterr()

    def __call__(self, *arguments):
        """Return what a command that succeeds prints."""
        code, printed = self._run(arguments)
        assert code == 0, printed.err
        return printed.out + printed.err

    def fails(self, *arguments):
        """Return the one message of a command that fails."""
        code, printed = self._run(arguments)
        assert code != 0, printed.out
        assert printed.err.count("Error: ") == 1, printed.err
        return printed.err.partition("Error: ")[2].strip()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """The command line, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return Commands(capsys)


@pytest.fixture
def bench_with():
    """Opens a small bench with an even light. In a capture with pairs, sequence 7 is the first of the blocks."""

    def open_bench(flaws=None, scene="camera", seed=0, size=16, pairs=True, preset="sim-spc", **sections):
        simulation = {"scene": scene, "seed": seed, "flaws": {"vignetting": 0, "unevenness": 0, **(flaws or {})}}
        patterns = {"ratio": 1, "pairs": pairs, **sections.pop("patterns", {})}
        changes = {"region": {"size": size, "pitch": 2}, "patterns": patterns, "simulation": simulation, **sections}
        return cl.Bench.open(preset, changes)

    return open_bench


@pytest.fixture
def outcome():
    """Gives the error of a run's image after the best gain, as a share of the scene, and its notes as one text."""

    def error_and_notes(run, scene=None):
        result = cl.reconstruct(run, solver="linear")
        image, scene = result.image.astype(float), run.header.scene if scene is None else scene
        gain = max(0, np.vdot(image, scene) / np.vdot(image, image))
        return np.linalg.norm(gain * image - scene) / np.linalg.norm(scene), " ".join(result.notes)

    return error_and_notes


class Rig(NamedTuple):
    """Both real drivers, each on its emulator, around one bench."""

    bench: VirtualBench
    board: Dlpc900Emulator
    dmd: Dlpc900
    port: PhotodiodeEmulator
    diode: SerialPhotodiode

    def measure(self, frames, settle_s=1e-3, samples=4, led=None, dwell_s=None):
        dwell_s = dwell_s or self.diode.dwell_for(settle_s, samples)
        self.dmd.load(self.dmd.prepare(frames, self.bench.placement), dwell_s, led)
        self.diode.arm(len(frames), settle_s, samples, dwell_s)
        self.dmd.start()
        readings = self.diode.collect()
        self.dmd.wait()
        return readings


@pytest.fixture
def make_rig():
    devices = []

    def make(flaws=None, scene=None, *, seed=0, channels=1, array_shape=(1080, 1920), placement=None, **dmd_settings):
        scene = np.random.default_rng(1).random((6, 8)) if scene is None else scene
        placement = placement or Placement(500, 900, (3, 5))
        bench = VirtualBench(scene, flaws or Flaws.none(), seed, placement, (6, 8), array_shape=array_shape)
        board, port = Dlpc900Emulator(bench, record=True), PhotodiodeEmulator(bench, channels)
        dmd = Dlpc900(board, Dlpc900Settings(**dmd_settings), clock=bench.clock)
        diode = SerialPhotodiode(port, PhotodiodeSettings(channels=channels), clock=bench.clock)
        devices.extend([dmd, diode])
        return Rig(bench, board, dmd, port, diode)

    yield make
    for device in devices:
        device.close()


class Served:
    """A running session and its server."""

    def __init__(self, bench, session, address):
        self.bench, self.session, self.address = bench, session, address

    def until(self, condition):
        """Return the board once it meets the condition."""
        timer = threading.Timer(60, lambda: None)
        timer.start()
        try:
            state = self.session.board.since()
            while not condition(state):
                assert timer.is_alive(), {name: state.get(name) for name in ("order", "capture", "fault")}
                state |= self.session.board.since(state["version"], 1)
            return state
        finally:
            timer.cancel()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts a live session on an open bench, whose simulated time is not waited out. Captures go to `tmp_path`."""
    monkeypatch.setattr("codedlight.app.live.pace._LONGEST_SIMULATED_S", 0.02)
    with ExitStack() as stack:

        def start(bench, calibrate=False):
            stack.enter_context(bench)
            session = Session(bench, tmp_path, bench.calibrate() if calibrate else None)
            running = stack.enter_context(ThreadPoolExecutor(1)).submit(session.run)
            stack.callback(running.result)
            stack.callback(session.close)
            return Served(bench, session, stack.enter_context(serving(session)))

        yield start


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The folder of what `release/pin.py` recorded of release 0.1.0."""
    folder = tmp_path_factory.mktemp("release")
    with zipfile.ZipFile(Path(__file__).parent / "release" / "0.1.0.zip") as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture
def write_dng():
    """Writes raw counts as a DNG. `black` is one level, or one for each pixel of the 2 x 2 cell."""
    pytest.importorskip("rawpy")

    def write(path, counts, bayer="RGGB", black=0, white=4095):
        tags = [
            (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
            (50708, "s", 0, "Test camera"),  # UniqueCameraModel
            (50713, "H", 2, (2, 2)),  # BlackLevelRepeatDim
            (50714, "H", 4, np.broadcast_to(black, 4).tolist()),  # BlackLevel
            (50717, "H", 1, white),  # WhiteLevel
            (33421, "H", 2, (2, 2)),  # CFARepeatPatternDim
            (33422, "B", 4, ["RGB".index(colour) for colour in bayer]),  # CFAPattern
        ]
        tifffile.imwrite(path, np.uint16(counts), photometric="cfa", extratags=tags, metadata=None)

    return write


@pytest.fixture
def rng():
    return np.random.default_rng(0)
