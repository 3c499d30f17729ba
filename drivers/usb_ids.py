"""The devices that can be told by their USB IDs, including those that have no driver."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import usb.core

from codedlight.errors import DeviceError

UsbId = tuple[int, int]
DLPC900: UsbId = (0x0451, 0xC900)
KEYSIGHT_VENDORS = (0x2A8D, 0x0957)
HID_ON_MACOS = "on macOS choose `driver: dlpc900-hid`, as libusb cannot claim the board there without privileges"
_DLPC350_LIMITS = "it takes no patterns over USB, and reads a DLPC900's commands differently"
_DLPC350_REMEDY = "use a DLPC900 or a ViALUX ALP-4"


class Unsupported(NamedTuple):
    """A device that is refused by name. `aliases` are what a bench file might call its driver."""

    name: str
    reason: str
    aliases: tuple[str, ...]

    def __str__(self) -> str:
        return f"The {self.name} is not supported: {self.reason}."


_DLPC350 = Unsupported(
    "DLPC350 (LightCrafter 4500)",
    f"{_DLPC350_LIMITS}; {_DLPC350_REMEDY}",
    ("dlpc350", "dlp4500", "lightcrafter4500", "lightcrafter-4500"),
)
UNSUPPORTED: dict[UsbId, Unsupported] = {
    (0x0451, 0x6401): _DLPC350,
}
METERS: dict[UsbId, tuple[str, str]] = {
    (0x1313, 0x8078): ("Thorlabs PM100D", "pm100"),
    (0x1313, 0x8072): ("Thorlabs PM100USB", "pm100"),
    (0x05E6, 0x2100): ("Keithley 2100", "keithley"),
}
"""The name and the driver of each meter that answers queries."""


def udev_remedy(vendor: int, product: int) -> str:
    """How to give the user at a Linux desktop access to a USB device."""
    rule = f'SUBSYSTEM=="usb", ATTRS{{idVendor}}=="{vendor:04x}", ATTRS{{idProduct}}=="{product:04x}", TAG+="uaccess"'
    return f"on Linux put {rule} in /etc/udev/rules.d/60-codedlight.rules and plug it in again"


def usb_devices() -> list[Any]:
    """Everything on USB, as pyusb describes it, in the order of the ports. Nothing is opened."""
    try:
        found = list(usb.core.find(find_all=True))
    except (usb.core.NoBackendError, usb.core.USBError) as error:
        raise DeviceError(
            "pyusb finds no working libusb",
            "on Linux install it: `apt install libusb-1.0-0`. "
            "On Windows and macOS choose `driver: dlpc900-hid`, which needs none",
        ) from error
    return sorted(found, key=lambda device: (device.bus or 0, device.port_numbers or ()))


def no_such_dlpc900(board: int, count: int, attached: Iterable[UsbId]) -> DeviceError:
    """Say why board number `board` is not among the `count` DLPC900s on a bus that holds the `attached` devices."""
    if count:
        return DeviceError(f"`board` is {board}, but DLPC900s count from 0 and USB has {count}", "lower it")
    if _DLPC350 in map(UNSUPPORTED.get, attached):
        return DeviceError(
            f"No DLPC900 is on USB, but another TI board is. The {_DLPC350.name} is not supported: {_DLPC350_LIMITS}",
            _DLPC350_REMEDY,
        )
    return DeviceError(
        "No DLPC900 is on USB (0451:c900)", "check its power and cable, or set `simulated: true` to work without"
    )
