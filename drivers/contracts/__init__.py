"""What every modulator and every detector promises, whatever its make."""

from codedlight.drivers.contracts.clock import SYSTEM_CLOCK, Clock, SystemClock, epoch_of
from codedlight.drivers.contracts.detector import Detector, Readings
from codedlight.drivers.contracts.device import Device, check_range, microseconds
from codedlight.drivers.contracts.modulator import MAX_SHOW_S, Led, Modulator
from codedlight.drivers.contracts.placement import DLP4500_SHAPE, Placement, centred, square_pitch

__all__ = [
    "DLP4500_SHAPE",
    "MAX_SHOW_S",
    "SYSTEM_CLOCK",
    "Clock",
    "Detector",
    "Device",
    "Led",
    "Modulator",
    "Placement",
    "Readings",
    "SystemClock",
    "centred",
    "check_range",
    "epoch_of",
    "microseconds",
    "square_pitch",
]
