from itertools import permutations

import numpy as np
import pytest

import codedlight as cl
from benchmarks import recordings
from codedlight.calibration.walsh_order import likelier_order
from codedlight.drivers.simulated import load_scene
from codedlight.patterns import HadamardPatterns

ORDERS = ("natural", "sequency", "zigzag", "cake-cutting")


def recorded(scene, order):
    return cl.operators.Hadamard(scene.shape, order=order).forward(scene)


@pytest.mark.parametrize(("true", "stated"), [*permutations(ORDERS, 2)])
def test_the_true_order_of_a_photograph_is_named(true, stated):
    scene = load_scene("camera", (32, 64))
    coefficients = recorded(scene, true) + 100
    assert likelier_order(HadamardPatterns.make(scene.shape, order=stated), coefficients) == true
    assert likelier_order(HadamardPatterns.make(scene.shape, order=true), coefficients) is None


@pytest.mark.parametrize("make", [recordings.points, recordings.lines, recordings.grating, recordings.plain])
def test_scenes_of_a_few_coefficients_or_points_are_not_doubted(make, rng):
    for order in ORDERS * 3:
        coefficients = recorded(make(rng, 32), order) + rng.normal(0, 0.01, 1024)
        assert likelier_order(HadamardPatterns.make((32, 32), order=order), coefficients) is None


def test_an_import_is_told_the_order(cli):
    np.save("log.npy", recorded(load_scene("camera", (32, 32)), "zigzag"))
    cli("import", "log.npy", "--patterns", "walsh", "--order", "cake-cutting", "--size", 32, "-o", "run.h5")
    assert "--order zigzag" in cli("reconstruct", "run.h5", "--solver", "linear")
