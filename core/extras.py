"""Libraries that are optional extras, and are imported on use."""

import importlib
from typing import Any

from codedlight.errors import CodedlightError, DeviceError

_EXTRAS = {
    "cv2": "webcam",
    "genicam": "genicam",
    "harvesters": "genicam",
    "hid": "hid",
    "nidaqmx": "ni",
    "OpenEXR": "exr",
    "picamera2": "pi",
    "pygame": "screen",
    "pymmcore": "micro-manager",
    "pypylon": "basler",
    "pyvisa": "visa",
    "rawpy": "dng",
    "seabreeze": "ocean",
}


def import_extra(module: str, failure: type[CodedlightError] = DeviceError) -> Any:
    """Import an optional library, or raise `failure` with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise failure(
            f"The library `{package}` is missing", f'run `pip install ".[{_EXTRAS[package]}]"` in codedlight\'s folder'
        ) from error
