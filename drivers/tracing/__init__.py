"""Records every exchange with the devices in a trace, and plays a trace back in their place."""

from codedlight.drivers.tracing.player import Player
from codedlight.drivers.tracing.recorder import Recorder
from codedlight.drivers.tracing.tap import Tap

__all__ = ["Player", "Recorder", "Tap"]
