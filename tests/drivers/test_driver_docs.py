"""The scripts in the docs run as written."""

import re
from pathlib import Path

from codedlight.drivers import dlpc900, photodiode
from codedlight.drivers.contracts import SYSTEM_CLOCK
from codedlight.drivers.simulated import Flaws


def run_script(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    return names


def test_the_simulator_script():
    names = run_script("simulator.md")
    assert 0 < names["sample"] < names["white"] < 1023


def test_the_hardware_script(make_rig, monkeypatch):
    rig = make_rig(Flaws())
    monkeypatch.setattr(dlpc900, "open_transport", lambda settings: rig.board)
    monkeypatch.setattr(photodiode, "open_transport", lambda settings: rig.port)
    monkeypatch.setattr(SYSTEM_CLOCK, "now", rig.bench.clock.now)
    monkeypatch.setattr(SYSTEM_CLOCK, "sleep", rig.bench.clock.sleep)
    assert run_script("drivers.md")["readings"].values.shape == (100,)
    assert rig.board.safe
