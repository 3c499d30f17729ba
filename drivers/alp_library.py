"""ViALUX's closed ALP-4 library: where it lies, how it is called, and what its status codes mean."""

import ctypes
import sys
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from codedlight.errors import DeviceError

DLLS = {"4.1": "alpD41.dll", "4.2": "alpV42.dll", "4.3": "alp4395.dll", "4.4": "Alp44.dll"}
BAD_PARAMETER = 1005
_HELD = "close any program that uses it, and power-cycle it if one ended without freeing it"
_CABLE = "check its power and its USB cable"
_REINSTALL = "install the ALP software that came with this board, and check `version`"
_STATUSES = {  # what each means, and the remedy
    1001: ("no such ALP is ready", f"{_CABLE}, check `serial`, {_HELD}"),
    1002: ("it is not idle", "power-cycle it"),
    1003: ("it does not know this device or sequence", "open it again"),
    1004: ("it is in use", _HELD),
    BAD_PARAMETER: ("a parameter is out of its range", "check the timing settings and `version`"),
    1006: ("it cannot reach the data", "check that the library and Python are both 64-bit"),
    1007: ("its memory is full", "power-cycle it"),
    1008: ("the sequence is on display", "stop it first"),
    1009: ("it was halted during the upload", "try again"),
    1010: ("it failed to start", _CABLE),
    1011: ("a USB transfer failed", _CABLE),
    1012: ("it has been unplugged", _CABLE),
    1013: ("its FPGA is not configured", "power-cycle it"),
    1014: ("its loader is of another version", _REINSTALL),
    1018: ("the DMD did not wake", "check its power supply"),
    1019: ("its USB driver is of another version", _REINSTALL),
    1020: ("its memory module failed to start", "power-cycle it"),
    1021: ("it is not configured for this call", "power-cycle it, and check `version`"),
}


class Code(IntEnum):
    """The constants of ``alp.h`` that the driver uses."""

    DEVICE_NUMBER = 2000
    VERSION = 2001
    AVAIL_MEMORY = 2003
    SYNCH_POLARITY = 2004
    TRIGGER_EDGE = 2005
    LEVEL_HIGH = 2006
    EDGE_FALLING = 2008
    EDGE_RISING = 2009
    DMD_TYPE = 2021
    DISPLAY_HEIGHT = 2057
    DISPLAY_WIDTH = 2058
    DMD_MODE = 2064
    SEQ_REPEAT = 2100
    BIN_MODE = 2104
    BIN_UNINTERRUPTED = 2106
    DATA_FORMAT = 2110
    MIN_PICTURE_TIME = 2211
    PROJ_MODE = 2300
    MASTER = 2301
    SLAVE = 2302
    PROJ_STATE = 2400
    PROJ_IDLE = 1201


def load_library(version: str, path: str | None = None) -> ctypes.CDLL:
    """Load the library at `path`, or else the one that ViALUX's installer registered for this version."""
    name = path or _installed(version)
    try:
        library = ctypes.CDLL(name)
    except OSError as error:
        raise DeviceError(
            f"Cannot load the ALP library {name}",
            f"install ViALUX's ALP software, and set `version` ({', '.join(DLLS)}) or give the file as `library`. "
            "64-bit Python needs the one in the folder x64",
        ) from error
    if not hasattr(library, "AlpDevAlloc"):
        raise DeviceError(f"{name} is not the ALP-4 high-speed library", f"set `library` to {DLLS[version]}")
    return library


def _installed(version: str) -> str:
    if sys.platform != "win32":
        return f"libalp{version.replace('.', '')}.so"
    import winreg

    with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"SOFTWARE\ViALUX\ALP-{version}") as key:
        for found in Path(winreg.QueryValueEx(key, "Path")[0]).glob(f"**/x64/{DLLS[version]}"):
            return str(found)
    return DLLS[version]


class AlpLink:
    """Calls the library for one allocated device. Integers go as 32 bits, which `long` is not on Linux."""

    def __init__(self, library: Any, serial: int | None) -> None:
        self._library = library
        self._device = ctypes.c_uint32()
        status = library.AlpDevAlloc(ctypes.c_int32(serial or 0), ctypes.c_int32(0), ctypes.pointer(self._device))
        _check("AlpDevAlloc", status)

    def call(self, function: str, *arguments: Any, tolerate: int = 0) -> None:
        """Call a function that takes the device first. `tolerate` is a status that is no failure here."""
        typed = [ctypes.c_int32(each) if isinstance(each, int) else each for each in arguments]
        status = getattr(self._library, function)(self._device, *typed)
        if status != tolerate:
            _check(function, status)

    def inquire(self, function: str, *arguments: Any) -> int:
        value = ctypes.c_int32()
        self.call(function, *arguments, ctypes.pointer(value))
        return value.value

    def allocate(self, pictures: int) -> ctypes.c_uint32:
        """Reserve a sequence of binary pictures."""
        sequence = ctypes.c_uint32()
        self.call("AlpSeqAlloc", 1, pictures, ctypes.pointer(sequence))
        return sequence

    def put(self, sequence: ctypes.c_uint32, first: int, pictures: ArrayLike) -> None:
        """Upload pictures (count, rows, bytes of a row) to their places from `first` on."""
        data = np.ascontiguousarray(pictures, np.uint8)
        self.call("AlpSeqPut", sequence, first, len(data), data.ctypes.data_as(ctypes.c_void_p))


def _check(function: str, status: int) -> None:
    if status in _STATUSES:
        meaning, remedy = _STATUSES[status]
        raise DeviceError(f"The ALP refused {function} with code {status}: {meaning}", remedy)
    if status:
        raise DeviceError(f"The ALP refused {function} with code {status}", "look the code up in alp.h")
