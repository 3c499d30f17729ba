"""The real driver against the sketch as it is built for an Uno, on simavr, which counts the processor's cycles."""

import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from codedlight.drivers.photodiode import PhotodiodeSettings, SerialPhotodiode
from codedlight.errors import TriggerError

ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
SIMAVR = Path("/usr/include/simavr")
CORE = ("main.cpp", "HardwareSerial.cpp", "HardwareSerial0.cpp", "Print.cpp", "abi.cpp")
CORE_C = ("wiring.c", "wiring_analog.c", "wiring_digital.c", "WInterrupts.c", "hooks.c")
pytestmark = pytest.mark.skipif(
    not (shutil.which("avr-g++") and shutil.which("gcc") and ARDUINO.exists() and SIMAVR.exists()),
    reason="needs Debian's gcc-avr, avr-libc, arduino-core-avr and libsimavr-dev",
)


def millivolts(counts):
    """simavr turns 5000 mV into 1023, and rounds down."""
    return " ".join(str(-(-5000 * count // 1023)) for count in counts)


class Uno:
    """The driver's port, and also its clock, so that time passes only on the simulated board."""

    baud = 115_200

    def __init__(self, process):
        self.process, self.unread, self.time_s = process, b"", 0.0

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def run(self, how, seconds):
        self.tell(f"{how} {max(1, round(seconds * 1e6))}")
        answer = next(line for line in self.process.stdout if line.startswith("="))  # simavr prints too
        _, time_us, *sent = answer.split()
        self.time_s = int(time_us) / 1e6
        self.unread += bytes.fromhex("".join(sent))

    def write(self, data):
        self.tell("\n".join(f"w {byte}" for byte in data))

    def read(self, timeout_s):
        if not self.unread:
            self.run("r", timeout_s)
        data, self.unread = self.unread, b""
        return data

    def close(self):
        self.process.stdin.close()

    def now(self):
        return self.time_s

    def sleep(self, seconds):
        self.run("s", seconds)

    def show(self, counts, dwell_s):
        self.tell("\n".join(f"t {round(dwell_s * 1e6)} {millivolts(row)}" for row in counts))


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    """Builds the sketch with the optimisation and the definitions of the Arduino IDE, and the simulator around it."""
    folder = tmp_path_factory.mktemp("avr")
    core = ARDUINO / "cores" / "arduino"
    sketch = files("codedlight.drivers") / "firmware" / "photodiode" / "photodiode.ino"
    chip = ["-mmcu=atmega328p", "-Os", "-flto", "-ffunction-sections", "-fdata-sections"]
    compiling = [*chip, "-c", "-DF_CPU=16000000L", "-DARDUINO=10807", f"-I{core}", f"-I{ARDUINO}/variants/standard"]
    cpp = ["-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics", "-include", "Arduino.h", "-x", "c++"]
    objects = [f"{Path(name).stem}.o" for name in (*CORE, *CORE_C, sketch.name)]
    for step in (
        ["avr-gcc", *compiling, "-std=gnu11", *(core / name for name in CORE_C)],
        ["avr-g++", *compiling, *cpp, *(core / name for name in CORE), sketch],
        ["avr-gcc", *chip, "-Wl,--gc-sections", *objects, "-o", "sketch.elf"],
        ["avr-objcopy", "-O", "ihex", "-R", ".eeprom", "sketch.elf", "sketch.hex"],
        ["gcc", f"-I{SIMAVR}", Path(__file__).with_name("sketch_avr.c"), "-lsimavr", "-o", "uno"],
    ):
        subprocess.run(step, cwd=folder, check=True)
    return [folder / "uno", folder / "sketch.hex"]


@pytest.fixture
def uno(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Uno(process)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("settle_s", "samples"), [(0, 1), (200e-6, 4), (1e-3, 16), (50e-6, 70)])
def test_every_reading_is_exact_at_the_shortest_dwell(uno, rng, channels, settle_s, samples):
    counts = rng.integers(1, 1023, (min(60, 400 // samples), 3))
    counts[1], counts[2] = (1023, 0, 1023), (0, 1023, 0)
    with SerialPhotodiode(uno, PhotodiodeSettings(channels=channels), clock=uno) as diode:
        dwell_s = diode.dwell_for(settle_s, samples)
        diode.arm(len(counts), settle_s, samples, dwell_s)
        uno.show(counts, dwell_s)
        readings = diode.collect()
    expected = counts if channels == 3 else counts[:, 0]
    assert_array_equal(readings.values, expected)
    assert_array_equal(readings.clipped, expected == 1023)
    assert_array_equal(readings.floored, expected == 0)
    assert readings.times_s == pytest.approx(np.arange(len(counts)) * dwell_s, abs=20e-6)


def test_it_reads_without_a_trigger(uno):
    uno.tell(f"a {millivolts([700, 3, 1022])}")
    with SerialPhotodiode(uno, PhotodiodeSettings(channels=3), clock=uno) as diode:
        assert diode.read(70).tolist() == [700, 3, 1022]


def test_patterns_that_come_too_fast_are_noticed(uno):
    with SerialPhotodiode(uno, PhotodiodeSettings(timeout_s=0.05), clock=uno) as diode:
        diode.arm(10, 0, 32)
        uno.show(np.full((10, 3), 500), 30 * diode.sample_s)
        with pytest.raises(TriggerError, match="changed during"):
            diode.collect()
