import numpy as np
import pytest

import codedlight as cl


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
