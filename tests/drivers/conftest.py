import inspect
import json
import os
import shutil
import struct
import subprocess

import numpy as np
import pytest


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.fixture
def random_frames():
    rng = np.random.default_rng(0)
    return lambda count: rng.random((count, 6, 8)) < 0.5


@pytest.fixture
def compare_members():
    """Asserts that a real class has an emulated one's members and parameters. Gives its members that are no methods."""

    def compare(ours, theirs):
        attributes = []
        for name, member in vars(ours).items():
            if not name.startswith("_"):
                real = getattr(theirs, name)
                if inspect.isfunction(member):
                    names, real_names = (list(inspect.signature(each).parameters) for each in (member, real))
                    assert names == [each for each in real_names if each in names]
                else:
                    attributes.append(real)
        return attributes

    return compare


@pytest.fixture(scope="session")
def vectors(data):
    """Bytes recorded from TI's library and from two public drivers."""
    return json.loads((data.parent / "hardware" / "dlpc900_vectors.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def x_server(tmp_path_factory, request):
    """A private Xvfb of the module's `SHAPE`. Gives its display's name, and the file that holds its frame buffer."""
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    pytest.importorskip("pygame")
    folder, (reader, writer) = tmp_path_factory.mktemp("xvfb"), os.pipe()
    rows, columns = request.module.SHAPE
    options = f"-displayfd {writer} -nolisten tcp -noreset -screen 0 {columns}x{rows}x24 -fbdir".split()
    with subprocess.Popen(["Xvfb", *options, folder], pass_fds=[writer], stderr=subprocess.DEVNULL) as server:
        os.close(writer)
        try:
            with os.fdopen(reader) as pipe:
                number = int(pipe.readline())
            yield f":{number}", folder / "Xvfb_screen0"
        finally:
            server.terminate()


@pytest.fixture
def read_display(x_server, monkeypatch, request):
    """Sends windows to the private X server, and gives a function that reads its pixels as red, green and blue."""
    monkeypatch.setenv("DISPLAY", x_server[0])
    monkeypatch.setenv("SDL_VIDEODRIVER", "x11")

    def read():
        dump = x_server[1].read_bytes()
        header = struct.unpack(">25I", dump[:100])
        pixels = np.frombuffer(dump, np.uint8, offset=header[0] + 12 * header[19])
        return pixels.reshape(*request.module.SHAPE, 4)[..., 2::-1]

    return read
