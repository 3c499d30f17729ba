"""The virtual bench, and the emulators that put it behind the wires of the real drivers."""

from codedlight.drivers.simulated.bench import ARRAY_SHAPE, VirtualBench
from codedlight.drivers.simulated.clock import VirtualClock
from codedlight.drivers.simulated.dlpc900 import Dlpc900Emulator
from codedlight.drivers.simulated.flaws import Flaws
from codedlight.drivers.simulated.photodiode import PhotodiodeEmulator
from codedlight.drivers.simulated.scenes import SCENES, load_scene

__all__ = [
    "ARRAY_SHAPE",
    "SCENES",
    "Dlpc900Emulator",
    "Flaws",
    "PhotodiodeEmulator",
    "VirtualBench",
    "VirtualClock",
    "load_scene",
]
