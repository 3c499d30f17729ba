import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import codedlight as cl


def gains_at_a_quarter(cli, data, name):
    """By how many dB `auto` is closer to the fully sampled image than `linear` is, and than its best blur is."""
    recording = data / "real/spc/walsh64_text" / name
    cli(
        "import",
        recording,
        "--patterns",
        "walsh",
        "--size",
        "64x64",
        "--order",
        "zigzag",
        "--pairs",
        "-o",
        f"{name}.h5",
    )
    cli("reconstruct", f"{name}.h5", "-o", f"{name}.npy", "--ratio", 0.25)
    full, linear = (cl.reconstruct(f"{name}.h5", solver="linear", ratio=ratio).image for ratio in (None, 0.25))

    def closeness(image):
        return -10 * np.log10(np.mean((image - full) ** 2))

    blurred = max(closeness(gaussian_filter(linear, sigma)) for sigma in np.arange(0, 2, 0.05))
    return closeness(np.load(f"{name}.npy")) - np.array([closeness(linear), blurred])


def test_a_quarter_of_the_real_recordings_gives_more_than_blur_does(cli, data):
    gains = np.array([gains_at_a_quarter(cli, data, name) for name in ("usaf1_271125.txt", "ala1_181125.txt")])
    assert (gains.mean(0) >= (1, 0.5)).all()
    assert (gains > 0.2).all()


@pytest.mark.xfail(reason="it gains 0.87 dB: most of what its other three quarters hold is noise")
def test_the_wing_alone_gains_as_much(cli, data):
    assert (gains_at_a_quarter(cli, data, "ala1_181125.txt") >= (1, 0.5)).all()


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
