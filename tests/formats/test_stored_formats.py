"""Files of each format version, as they were written then. They must open, whole, for ever: never write them again."""

from pathlib import Path

import numpy as np
import pytest

import codedlight as cl

HERE = Path(__file__).parent


def test_a_run_of_version_1_opens_whole():
    run = cl.Run.open(HERE / "run-1.h5")
    assert run.header.sample == "format 1"
    assert run.readings.shape == (294,)
    assert run.readings.sum() == pytest.approx(76937.59375, rel=1e-12)
    assert np.abs(cl.reconstruct(run, solver="linear").image - run.header.scene).max() < 0.02


def test_a_calibration_of_version_1_opens_whole_and_fits_its_run():
    calibration, run = cl.Calibration.open(HERE / "calibration-1.h5"), cl.Run.open(HERE / "run-1.h5")
    assert calibration.quality["gain"] == pytest.approx(811.372, abs=1e-3)
    own, given = (cl.reconstruct(run, solver="linear", calibration=each).image for each in (None, calibration))
    assert np.array_equal(own, given)
