import traceback

import numpy as np
import pytest

import codedlight as cl
from codedlight.abridging import abridged
from codedlight.errors import InputError, message_of
from codedlight.formats.header import PixelLayout

VALUES = np.random.default_rng(0).normal(size=(60, 60))
MISTAKES = [
    lambda value: cl.operators.Hadamard(value),
    lambda value: cl.import_file("a.txt", "a.h5", columns=[value]),
    lambda value: cl.Bench.forecast("sim-spc", {"sample": value}),
]


@pytest.mark.parametrize("value", [VALUES.tolist(), list(VALUES), list(VALUES.ravel())], ids=["lists", "rows", "flat"])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_an_error_never_prints_a_whole_array(mistake, value):
    with pytest.raises(InputError) as raised:
        mistake(value)
    assert len(str(raised.value)) < 400
    assert len("".join(traceback.format_exception(raised.value))) < 4000


def test_findings_settings_and_other_errors_are_short_too():
    numbers = list(range(10_000))
    assert cl.Finding("own", "ok", f"Got {numbers}.").seen == "Got [0, 1, 2, 3, ..., 9999]."
    assert len(repr(PixelLayout(shape=(100, 100), places=numbers))) < 100
    assert len(message_of(OSError("x" * 10**5))) <= 3000


def test_an_ordinary_message_is_untouched():
    text = f"Blocks {list(range(30))} of shape (64, 48) failed; check the cable."
    assert abridged(text) == text
