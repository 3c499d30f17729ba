import time

import numpy as np
from scipy.linalg import hadamard

from codedlight.drivers.dlpc900 import Dlpc900, Dlpc900Settings
from codedlight.drivers.photodiode import PhotodiodeSettings, SerialPhotodiode
from codedlight.drivers.simulated import Dlpc900Emulator, Flaws, PhotodiodeEmulator, VirtualBench, load_scene


def test_neither_driver_nor_bench_works_mirror_by_mirror():
    rng, images = np.random.default_rng(0), 16
    rows, columns = hadamard(128)[rng.integers(128, size=(2, 24 * images))]
    frames = rows[:, :, None] == columns[:, None, :]
    bench = VirtualBench(load_scene("camera", (128, 128)), Flaws(), 0, None, (128, 128))
    times_s = []
    with (
        Dlpc900(Dlpc900Emulator(bench), Dlpc900Settings(), clock=bench.clock) as dmd,
        SerialPhotodiode(PhotodiodeEmulator(bench), PhotodiodeSettings(), clock=bench.clock) as diode,
    ):
        for _ in range(3):
            began_s = time.thread_time()
            block = dmd.prepare(frames)
            encoded_s = time.thread_time()
            dmd.load(block, diode.dwell_for(500e-6, 16))
            diode.arm(len(frames), 500e-6, 16)
            dmd.start()
            diode.collect()
            dmd.wait()
            times_s.append([encoded_s - began_s, time.thread_time() - encoded_s])
    encode_ms, simulate_ms = np.min(times_s, axis=0) / images * 1e3
    print(f"\n{block.nbytes // images} bytes an image: encode {encode_ms:.1f} ms, simulate {simulate_ms:.1f} ms")
    # Ten times the usual figures, to pass on a slow machine.
    assert encode_ms < 10
    assert simulate_ms < 25
