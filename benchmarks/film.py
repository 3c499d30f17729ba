"""How much of the bench's time a film spends on its patterns: python -m benchmarks.film."""

import tempfile
import time
from pathlib import Path

import numpy as np

import codedlight as cl
from benchmarks.common import table
from codedlight.formats.parts import frame_times_s, repetitions

ALP = {"driver": "alp4", "simulated": True}
DLPC900 = {"driver": "dlpc900", "simulated": True}
NI = {"driver": "ni-daqmx", "simulated": True}
USUAL = {"modulator": ALP, "detector": NI, "region": {"size": 64}, "patterns": {"ratio": 0.1}}
QUICK = USUAL | {
    "detector": NI | {"rate_hz": 200_000},
    "timing": {"settle_s": 1e-4},
    "simulation": {"flaws": {"settling_s": 10e-6}},
}
SMALL = USUAL | {"modulator": DLPC900, "region": {"size": 32}, "patterns": {"ratio": 0.15}}
STREAMED = USUAL | {"modulator": DLPC900 | {"driver": "dlpc900-video"}, "timing": {"settle_s": 4e-4, "samples": 10}}
CASES = (
    ("ALP, separate runs", USUAL, "runs", 3),
    ("ALP", USUAL, "film.h5", 200),
    ("ALP, quick detector", QUICK, "film.h5", 1000),
    ("DLPC900, 32 x 32 at 15 %", SMALL, "film.h5", 60),
    ("DLPC900", USUAL | {"modulator": DLPC900}, "film.h5", 4),
    ("DLPC900, streamed", STREAMED, "film.h5", 64),
)


def row(title, sections, name, frames):
    """The references do not count as patterns."""
    with tempfile.TemporaryDirectory() as folder, cl.Bench.open(sections) as bench:
        started_s = bench.camera.clock.now()
        runs = [cl.Run.open(path) for path in cl.record(bench, Path(folder) / name, frames)]
        whole_s = bench.camera.clock.now() - started_s
        shown_s = sum(np.count_nonzero(run.column("pattern") >= 0) for run in runs) * bench.camera.rig.timing.dwell_s
        film = runs[0].header.film
        step_s = np.ptp(frame_times_s(runs[0])) / (frames - 1) if film else whole_s / frames
        if sections is USUAL and film:
            print(f"`pose` takes {1e3 * pose_s(runs[0]):.1f} ms of CPU time for a frame\n")
    shares = f"{shown_s / whole_s:.0%}", f"{shown_s / frames / step_s:.0%}"
    return title, frames, film.cycle if film else 1, f"{1 / step_s:.2f}", *shares


def pose_s(film):
    cl.pose(repetitions(film)[0])  # loads torch
    started = time.process_time()
    count = len([cl.pose(frame) for frame in repetitions(film)])
    return (time.process_time() - started) / count


if __name__ == "__main__":
    heads = "Bench", "Frames", "Cycle", "Frames a second", "Patterns' share of all the time", "From the first frame on"
    table(heads, [row(*case) for case in CASES])
