"""A bench file cannot load a library that came with it. No file here is a library, and none is loaded."""

from pathlib import Path

import pytest

import codedlight as cl
from codedlight.drivers.vendor_files import require_installed
from codedlight.drivers.visa_meter import VisaMeterSettings
from codedlight.errors import ConfigError


@pytest.mark.parametrize(
    ("role", "driver", "key"),
    [
        ("modulator", "alp4", "library"),
        ("detector", "avantes", "library"),
        ("detector", "keysight-dmm", "visa_library"),
        ("detector", "pm100", "visa_library"),
        ("detector", "genicam", "producer"),
        ("detector", "micro-manager", "configuration"),
        ("detector", "micro-manager", "adapters"),
    ],
)
def test_a_file_beside_the_bench_file_is_refused(tmp_path, monkeypatch, role, driver, key):
    monkeypatch.chdir(tmp_path)
    Path("brought").touch()
    entry = {role: {"driver": driver, key: "brought"}}
    other = {"modulator": lambda frame: None} if role == "detector" else {"detector": lambda: 1.0}
    with pytest.raises(ConfigError, match=f"`{role}.{key}` is brought.*full path"):
        cl.Bench.open(entry, **other)


def test_only_full_local_paths_and_the_systems_own_names_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("brought").touch()
    for name in ("", "@py", "visa64.dll", "visa64.dll@ivi", str(tmp_path / "brought"), f"{tmp_path / 'a.yaml'}@sim"):
        require_installed(VisaMeterSettings(visa_library=name), "detector")
    for name in ("./absent", "lib/absent@ivi", "brought@ivi", "a@b/absent", ".", "..", "//localhost/share/absent"):
        with pytest.raises(ConfigError, match="full path"):
            require_installed(VisaMeterSettings(visa_library=name), "detector")
