"""Avantes's closed AvaSpec library: where it lies, its structures, how it is called, and what its errors mean."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from codedlight.errors import DeviceError
from codedlight.readings import Values

NOT_SUPPORTED = -2
_FILES = {"win32": "avaspecx64.dll", "darwin": "libavs.0.dylib"}
_USB_ONLY = 0  # -1 and 256 would search the network
_AVAILABLE = 1
_NO_HANDLE = 1000
_MOST_PIXELS = 4096  # that the library writes to a buffer
_CABLE = "check its USB cable"
_HELD = "close any other program that uses it"
_ERRORS = {  # what each means, and the remedy
    -1: ("a parameter is out of its range", "check `exposure_s`, and try `trigger: false`"),
    NOT_SUPPORTED: ("this model cannot do that", "try `trigger: false`"),
    -3: ("it is not found", _CABLE),
    -4: ("it does not know this device", _CABLE),
    -5: ("it is still measuring", "plug it in again"),
    -6: ("it does not answer", _CABLE),
    -8: ("it has no spectrum", "plug it in again"),
    -11: ("its sensor cannot take this exposure", "change `exposure_s`"),
    -16: ("a transfer failed", _CABLE),
    -20: ("the library is not initialised", "open the bench again"),
    -24: ("there is no permission to use it", "on Linux install Avantes's udev rule, and plug it in again"),
}


class Identity(ctypes.Structure):
    """The library's ``AvsIdentityType``."""

    _layout_ = "ms"  # Python 3.14 wants it stated for packed structures
    _pack_ = 1
    _fields_ = (("serial", ctypes.c_char * 10), ("name", ctypes.c_char * 64), ("status", ctypes.c_uint8))


class Measurement(ctypes.Structure):
    """The library's ``MeasConfigType``, with its inner structures laid out flat."""

    _layout_ = "ms"
    _pack_ = 1
    _fields_ = (
        ("first_pixel", ctypes.c_uint16),
        ("last_pixel", ctypes.c_uint16),
        ("exposure_ms", ctypes.c_float),
        ("delay_cycles", ctypes.c_uint32),
        ("averages", ctypes.c_uint32),
        ("dark_correction", ctypes.c_uint8),
        ("dark_forgetting", ctypes.c_uint8),
        ("smoothing_pixels", ctypes.c_uint16),
        ("smoothing_model", ctypes.c_uint8),
        ("saturation_detection", ctypes.c_uint8),
        ("trigger_mode", ctypes.c_uint8),
        ("trigger_source", ctypes.c_uint8),
        ("trigger_type", ctypes.c_uint8),
        ("strobes", ctypes.c_uint16),
        ("laser_delay", ctypes.c_uint32),
        ("laser_width", ctypes.c_uint32),
        ("laser_nm", ctypes.c_float),
        ("scans_in_ram", ctypes.c_uint16),
    )


def load_library(path: str | None = None) -> ctypes.CDLL:
    """Load the library at `path`, or else the one that the system finds by its usual name."""
    name = path or _FILES.get(sys.platform, "libavs.so.0")
    try:
        library = ctypes.CDLL(name)
    except OSError as error:
        raise DeviceError(
            f"Cannot load the AvaSpec library {name}",
            "install Avantes's 64-bit library, and give the whole path of its file as `library`",
        ) from error
    if not hasattr(library, "AVS_Init"):
        raise DeviceError(f"{name} is not the AvaSpec library", "correct `library`")
    return library


class AvantesLink:
    """Calls the library for one spectrometer on USB: that with this `serial`, or else the first that is free."""

    def __init__(self, library: Any, serial: str | None) -> None:
        self._library = library
        with self._done_on_failure():
            self._checked("AVS_Init", ctypes.c_int16(_USB_ONLY))
            identity = _chosen(self._listed(), serial)
            self.serial = _serial_of(identity)
            self._handle = ctypes.c_int32(self._checked("AVS_Activate", ctypes.pointer(identity)))
            if self._handle.value == _NO_HANDLE:
                raise DeviceError(f"The Avantes spectrometer {self.serial} cannot be opened", _HELD)

    @contextmanager
    def _done_on_failure(self) -> Iterator[None]:
        try:
            yield
        except DeviceError:
            self._library.AVS_Done()
            raise

    def _listed(self) -> list[Identity]:
        count = self._checked("AVS_UpdateUSBDevices")
        if not count:
            raise DeviceError(
                "No Avantes spectrometer is on USB", "check its cable, or set `simulated: true` to work without"
            )
        found = (Identity * count)()
        size = ctypes.c_uint32(ctypes.sizeof(found))
        return found[: self._checked("AVS_GetList", size, ctypes.pointer(ctypes.c_uint32()), found)]

    def _checked(self, function: str, *arguments: Any, tolerate: int = 0) -> int:
        result = int(getattr(self._library, function)(*arguments))
        if result < 0 and result != tolerate:
            meaning, remedy = _ERRORS.get(result, ("an unusual error", "look the code up in the library's manual"))
            raise DeviceError(f"The Avantes spectrometer refused {function} with code {result}: {meaning}", remedy)
        return result

    def call(self, function: str, *arguments: Any, tolerate: int = 0) -> int:
        """Call a function that takes the handle first. `tolerate` is an error code that is no failure here."""
        return self._checked(function, self._handle, *arguments, tolerate=tolerate)

    def pixels(self) -> int:
        count = ctypes.c_uint16()
        self.call("AVS_GetNumPixels", ctypes.pointer(count))
        return count.value

    def doubles(self, function: str, *arguments: Any) -> Values:
        """Call a function whose last argument gets a number for each pixel."""
        values = np.zeros(_MOST_PIXELS)
        self.call(function, *arguments, values.ctypes.data_as(ctypes.POINTER(ctypes.c_double)))
        return values

    def deactivate(self) -> None:
        self._library.AVS_Deactivate(self._handle)  # it returns a bool, and no error code

    def done(self) -> None:
        self._checked("AVS_Done")


def _serial_of(identity: Identity) -> str:
    return str(identity.serial.decode("ascii", "replace"))


def _chosen(listed: list[Identity], serial: str | None) -> Identity:
    named = [each for each in listed if serial in (None, _serial_of(each))]
    if not named:
        found = ", ".join(map(_serial_of, listed))
        raise DeviceError(f"No Avantes spectrometer has the `serial` {serial}; USB has {found}", "correct it")
    free = [each for each in named if each.status == _AVAILABLE]
    if not free:
        raise DeviceError(f"The Avantes spectrometer {_serial_of(named[0])} is in use", _HELD)
    return free[0]
