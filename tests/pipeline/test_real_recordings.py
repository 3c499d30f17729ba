import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import codedlight as cl


@pytest.mark.parametrize("name", ["usaf1_271125.txt", "ala1_181125.txt"])
def test_a_quarter_of_a_real_recording_gives_more_than_blur_does(cli, data, name):
    recording = data / "real/spc/walsh64_text" / name
    cli("import", recording, "--patterns", "walsh", "--size", "64x64", "--order", "zigzag", "--pairs", "-o", "run.h5")
    cli("reconstruct", "run.h5", "-o", "auto.npy", "--ratio", 0.25)
    full, linear = (cl.reconstruct("run.h5", solver="linear", ratio=ratio).image for ratio in (None, 0.25))

    def closeness(image):
        return -10 * np.log10(np.mean((image - full) ** 2))

    blurred = max(closeness(gaussian_filter(linear, sigma)) for sigma in np.arange(0, 2, 0.05))
    assert closeness(np.load("auto.npy")) >= max(closeness(linear) + 1, blurred + 0.5)


@pytest.mark.parametrize(
    ("spoil", "doubtful"),
    [(lambda y: y, False), (lambda y: np.r_[y[0::2], y[1::2]], True), (lambda y: np.delete(y, [41, -1]), True)],
    ids=["as recorded", "complements last", "one reading lost"],
)
def test_readings_that_are_no_pairs_are_named(data, tmp_path, spoil, doubtful):
    text = (data / "real/spc/walsh64_text/usaf1_271125.txt").read_text()
    np.save(tmp_path / "y.npy", spoil(np.array(text.replace(",", ".").split(), float)))
    run = cl.import_file(tmp_path / "y.npy", tmp_path / "run.h5", patterns="walsh", size=64, order="zigzag", pairs=True)
    assert any("do not add up" in note or "check the log" in note for note in cl.pose(run).notes) == doubtful
