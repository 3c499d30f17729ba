"""Asks the operating system how many pixels lie under a full-screen window.

SDL gives the sizes of a window and of its display in the same unit: points on macOS, and scaled pixels in a Windows
program that is not DPI-aware. So their being equal proves nothing.
"""

import ctypes
import struct
from collections.abc import Callable
from ctypes import c_int, c_long, c_size_t, c_uint32, c_void_p
from typing import Any

from codedlight.errors import DeviceError

Size = tuple[int, int]
"""Width and height, in SDL's order."""

_CORE_GRAPHICS = "/System/Library/Frameworks/CoreGraphics.framework/CoreGraphics"
_CORE_FOUNDATION = "/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation"
_NATIVE_MODE = 0x0200_0000  # kDisplayModeNativeFlag
_MOST_DISPLAYS = 32
_NEAREST_MONITOR = 2
_CURRENT_SETTINGS = 0xFFFF_FFFF
_MONITOR_INFO = struct.Struct("<I36x64s")  # MONITORINFOEXW: cbSize and szDevice
_DEVICE_MODE = struct.Struct("<68xH102xII40x")  # DEVMODEW: dmSize, dmPelsWidth and dmPelsHeight


def require_pixel_exact(pygame: Any, display: int, window: Size) -> None:
    """Raise unless the full-screen window of this size has one element for each pixel of its display."""
    system = pygame.display.get_driver()
    if system == "cocoa":
        pixels = _pixels_on_macos(display)
        remedy = "in System Settings > Displays, turn on Show all resolutions and choose the display's native size"
    elif system == "windows":
        pixels = _pixels_on_windows(pygame.display.get_wm_info()["window"])
        remedy = "in Settings > Display, set its scale to 100 %, or start from a plain terminal and not from an IDE"
    else:
        return
    if pixels != window:
        raise DeviceError(
            f"Display {display} stretches a window of {window[1]} x {window[0]} over {pixels[1]} x {pixels[0]} "
            "pixels, which would blur the patterns",
            remedy,
        )


def _function(library: str, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    function = getattr(ctypes.CDLL(library), name)
    function.restype = result
    function.argtypes = arguments
    return function


def _pixels_on_macos(display: int) -> Size:
    """Return the size that macOS draws, or the panel's if that is larger. A scaled mode is resampled to the panel."""

    def graphics(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        return _function(_CORE_GRAPHICS, name, result, *arguments)

    def size_of(mode: int) -> Size:
        width = graphics("CGDisplayModeGetPixelWidth", c_size_t, c_void_p)(mode)
        height = graphics("CGDisplayModeGetPixelHeight", c_size_t, c_void_p)(mode)
        return width, height

    online = (c_uint32 * _MOST_DISPLAYS)()
    count = (c_uint32 * 1)()
    graphics("CGGetOnlineDisplayList", c_int, c_uint32, c_void_p, c_void_p)(_MOST_DISPLAYS, online, count)
    mirrored = graphics("CGDisplayMirrorsDisplay", c_uint32, c_uint32)
    is_main = graphics("CGDisplayIsMain", c_int, c_uint32)
    # SDL numbers the main display first, and leaves out those that mirror another.
    displays = sorted((each for each in online[: count[0]] if not mirrored(each)), key=lambda each: not is_main(each))
    current = graphics("CGDisplayCopyDisplayMode", c_void_p, c_uint32)(displays[display])
    modes = graphics("CGDisplayCopyAllDisplayModes", c_void_p, c_uint32, c_void_p)(displays[display], None)
    if not (current and modes):
        raise DeviceError(f"macOS does not report the modes of display {display}", "check the display and its cable")
    sizes = [size_of(current)]
    for index in range(_function(_CORE_FOUNDATION, "CFArrayGetCount", c_long, c_void_p)(modes)):
        mode = _function(_CORE_FOUNDATION, "CFArrayGetValueAtIndex", c_void_p, c_void_p, c_long)(modes, index)
        if graphics("CGDisplayModeGetIOFlags", c_uint32, c_void_p)(mode) & _NATIVE_MODE:
            sizes.append(size_of(mode))
    for copied in (current, modes):
        _function(_CORE_FOUNDATION, "CFRelease", None, c_void_p)(copied)
    return max(sizes, key=lambda size: size[0] * size[1])


def _pixels_on_windows(window: int) -> Size:
    """Return the video mode of the window's monitor, which Windows never scales for a program."""
    monitor = _function("user32", "MonitorFromWindow", c_void_p, c_void_p, c_uint32)(window, _NEAREST_MONITOR)
    info = ctypes.create_string_buffer(_MONITOR_INFO.pack(_MONITOR_INFO.size, b""))
    mode = ctypes.create_string_buffer(_DEVICE_MODE.pack(_DEVICE_MODE.size, 0, 0))
    found = _function("user32", "GetMonitorInfoW", c_int, c_void_p, c_void_p)(monitor, info)
    _, name = _MONITOR_INFO.unpack_from(info)
    read_mode = _function("user32", "EnumDisplaySettingsW", c_int, c_void_p, c_uint32, c_void_p)
    if not (found and read_mode(name, _CURRENT_SETTINGS, mode)):
        raise DeviceError("Windows does not report the display's video mode", "check the display and its cable")
    _, width, height = _DEVICE_MODE.unpack_from(mode)
    return width, height
