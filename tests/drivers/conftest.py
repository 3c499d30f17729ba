import json
from typing import NamedTuple

import numpy as np
import pytest

from codedlight.drivers.contracts import Placement
from codedlight.drivers.dlpc900 import Dlpc900, Dlpc900Settings
from codedlight.drivers.photodiode import PhotodiodeSettings, SerialPhotodiode
from codedlight.drivers.simulated import Dlpc900Emulator, Flaws, PhotodiodeEmulator, VirtualBench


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


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.fixture
def random_frames():
    rng = np.random.default_rng(0)
    return lambda count: rng.random((count, 6, 8)) < 0.5


@pytest.fixture(scope="session")
def vectors(data):
    """Bytes recorded from TI's library and from two public drivers."""
    return json.loads((data.parent / "hardware" / "dlpc900_vectors.json").read_text(encoding="utf-8"))
