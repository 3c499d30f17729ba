"""A GenICam camera of any make. Its features are those of the emulated Basler."""

from codedlight.drivers.gentl import GenTlSettings
from codedlight.drivers.pylon_device import LINEAR, set_exposure, set_where_offered
from codedlight.drivers.simulated.pylon import PylonEmulator
from codedlight.drivers.simulated.sensor import VirtualSensor


def emulate(bench: VirtualSensor, settings: GenTlSettings) -> PylonEmulator:
    camera = PylonEmulator(bench, settings.pixel_format)
    if settings.keep_settings:  # as the user's other program has left it
        set_where_offered(camera, LINEAR)
        set_exposure(camera, settings.exposure_s)
    return camera
