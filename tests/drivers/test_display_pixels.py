"""The proof that a window is pixel-exact, against stand-ins for the libraries of macOS and Windows."""

import ctypes
from types import SimpleNamespace

import pytest

from codedlight.drivers.display_pixels import require_pixel_exact
from codedlight.errors import DeviceError

PROJECTOR, RETINA, MIRROR = 5, 9, 2
NATIVE = 0x0200_0003


def pygame_on(system):
    return SimpleNamespace(display=SimpleNamespace(get_driver=lambda: system, get_wm_info=lambda: {"window": 77}))


def use_macos(monkeypatch, drawn):
    """A Retina laptop that draws `drawn` pixels, a display that mirrors it, and a projector."""
    modes = {1: (*drawn, 3), 2: (2880, 1800, NATIVE), 3: (3840, 2400, 3), 4: (1280, 800, NATIVE), 5: (1920, 1080, 3)}
    released = []

    def list_displays(room, displays, count):
        displays[:3] = MIRROR, PROJECTOR, RETINA
        count[0] = 3

    library = SimpleNamespace(
        CGGetOnlineDisplayList=list_displays,
        CGDisplayMirrorsDisplay=lambda display: RETINA * (display == MIRROR),
        CGDisplayIsMain=lambda display: display == RETINA,
        CGDisplayCopyDisplayMode=lambda display: {RETINA: 1, PROJECTOR: 4}[display],
        CGDisplayCopyAllDisplayModes=lambda display, options: {RETINA: [1, 2, 3], PROJECTOR: [4, 5]}[display],
        CGDisplayModeGetPixelWidth=lambda mode: modes[mode][0],
        CGDisplayModeGetPixelHeight=lambda mode: modes[mode][1],
        CGDisplayModeGetIOFlags=lambda mode: modes[mode][2],
        CFArrayGetCount=lambda array: len(array),
        CFArrayGetValueAtIndex=lambda array, index: array[index],
        CFRelease=lambda copied: released.append(copied),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda name: library)
    return released


@pytest.mark.parametrize("drawn", [(2880, 1800), (1440, 900)], ids=["two pixels to a point", "a low resolution"])
def test_a_retina_window_in_points_is_refused(monkeypatch, drawn):
    use_macos(monkeypatch, drawn)
    with pytest.raises(DeviceError, match=r"900 x 1440 over 1800 x 2880 pixels.*Show all resolutions"):
        require_pixel_exact(pygame_on("cocoa"), 0, (1440, 900))


def test_native_sizes_pass_on_macos(monkeypatch):
    released = use_macos(monkeypatch, (2880, 1800))
    require_pixel_exact(pygame_on("cocoa"), 0, (2880, 1800))
    require_pixel_exact(pygame_on("cocoa"), 1, (1280, 800))
    assert len(released) == 4


def test_a_window_that_windows_scales_is_refused(monkeypatch):
    """The offsets are those of MONITORINFOEXW and DEVMODEW."""
    name = "\\\\.\\DISPLAY2".encode("utf-16-le")

    def describe(monitor, info):
        info[40 : 40 + len(name)] = name
        return monitor == 78 and info[:4] == (104).to_bytes(4, "little")

    def read_mode(device, which, mode):
        mode[172:180] = (1920).to_bytes(4, "little") + (1080).to_bytes(4, "little")
        return device.startswith(name) and mode[68:70] == (220).to_bytes(2, "little")

    user32 = SimpleNamespace(
        MonitorFromWindow=lambda window, flags: window + 1, GetMonitorInfoW=describe, EnumDisplaySettingsW=read_mode
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda name: user32)
    require_pixel_exact(pygame_on("windows"), 1, (1920, 1080))
    with pytest.raises(DeviceError, match=r"864 x 1536 over 1080 x 1920 pixels.*100 %"):
        require_pixel_exact(pygame_on("windows"), 1, (1536, 864))
