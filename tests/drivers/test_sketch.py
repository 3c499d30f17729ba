"""The real driver against the real sketch, compiled for this PC."""

import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from codedlight.drivers.photodiode import PhotodiodeSettings, SerialPhotodiode
from codedlight.drivers.simulated import VirtualClock
from codedlight.errors import TriggerError


class SketchPort:
    baud = 115_200

    def __init__(self, process):
        self.process, self.unread = process, b""

    def write(self, data):
        for line in data.splitlines(keepends=True):
            self.process.stdin.write(line)
            self.unread += b"".join(iter(lambda: self.process.stdout.read(1).strip(b"\0"), b""))

    def read(self, timeout_s):
        data, self.unread = self.unread, b""
        return data

    def close(self):
        self.process.stdin.close()

    def trigger(self, count, period_s):
        self.write(b"!%d %d\n" % (count, round(period_s * 1e6)))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++ to build the sketch")
    program = tmp_path_factory.mktemp("sketch") / "sketch"
    sketch = files("codedlight.drivers") / "firmware" / "photodiode"
    subprocess.run(["g++", "-I", str(sketch), Path(__file__).with_name("sketch_host.cpp"), "-o", program], check=True)
    return program


@pytest.fixture
def port(program):
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        yield SketchPort(process)


@pytest.fixture
def diode(port):
    with SerialPhotodiode(port, PhotodiodeSettings(channels=3), clock=VirtualClock()) as diode:
        yield diode


def test_sketch_and_emulator_have_one_identity(diode, make_rig):
    assert diode.identity == make_rig(channels=3).diode.identity | {"adc_bits": "10"}


def test_sketch_reads_with_and_without_triggers(port, diode):
    assert diode.read(5).tolist() == [1023, 300, 0]
    taken = diode.take(5)
    assert (taken.clipped.tolist(), taken.floored.tolist()) == ([[True, False, False]], [[False, False, True]])
    dwell_s = diode.dwell_for(200e-6, 8)
    diode.arm(30, 200e-6, 8)
    port.trigger(30, dwell_s)
    readings = diode.collect()
    assert readings.values.tolist() == [[1023, 300, 0]] * 30
    assert readings.clipped.tolist() == [[True, False, False]] * 30
    assert readings.floored.tolist() == [[False, False, True]] * 30
    assert readings.times_s == pytest.approx(np.arange(30) * dwell_s, abs=5e-6)


@pytest.mark.parametrize(
    ("triggers", "period_s", "message"),
    [(9, 5e-3, "9 triggers"), (12, 5e-3, "12 triggers"), (10, 2e-3, "changed during")],
)
def test_sketch_reports_bad_triggers(port, diode, triggers, period_s, message):
    diode.arm(10, 0, 8)
    port.trigger(triggers, period_s)
    with pytest.raises(TriggerError, match=message):
        diode.collect()


@pytest.mark.parametrize(
    "command", [b"HELLO,5", b"ID,5,1", b"ARM,5,0,0,1,1", b"ARM,5,1,0,1001,1", b"READ,5,1,4", b"ID"]
)
def test_sketch_and_emulator_refuse_alike(port, make_rig, command):
    emulator = make_rig(channels=3).port
    for board in (port, emulator):
        board.write(command + b"\n")
    refusal = port.read(1)
    assert refusal.startswith(b"ERR,")
    assert emulator.read(1) == refusal
