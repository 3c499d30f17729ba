"""Commands whose input or output is no terminal."""

import os
import subprocess
import sys

import numpy as np
import pytest


def test_output_in_a_narrow_encoding_survives_any_name(cli, rng):
    np.save("y.npy", rng.normal(100, 1, 64))
    cli("import", "y.npy", "--patterns", "hadamard", "--size", "8x8", "--sample", "λ = 532 nm", "-o", "run.h5")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}  # what Windows gives a pipe in Western Europe
    printed = subprocess.check_output([sys.executable, "-m", "codedlight", "info", "run.h5"], env=environment)
    assert rb"\u03bb = 532 nm" in printed


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows calls its null device a terminal")
def test_nobody_is_asked_at_the_null_device(monkeypatch):
    from codedlight.cameras.prompter import terminal_or_nobody

    with open(os.devnull) as null:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", null)
        assert null.isatty()
        assert terminal_or_nobody() is None
