"""The devices that can be told by their USB IDs."""

from collections.abc import Iterable
from typing import Any

import usb.core

from codedlight.errors import DeviceError

UsbId = tuple[int, int]
DLPC900: UsbId = (0x0451, 0xC900)
DLPC350: UsbId = (0x0451, 0x6401)
CONTROLLERS = {DLPC900: "DLPC900", DLPC350: "DLPC350"}
KEYSIGHT_VENDORS = (0x2A8D, 0x0957)
USE_HID = "choose `driver: dlpc900-hid`, or `usb: hid` for a board that plays video"
HID_ON_MACOS = f"on macOS {USE_HID}, as libusb cannot claim the board there without privileges"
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
            f"on Linux install it: `apt install libusb-1.0-0`. On Windows and macOS {USE_HID}, which needs none",
        ) from error
    return sorted(found, key=lambda device: (device.bus or 0, device.port_numbers or ()))


def no_such_board(wanted: UsbId, board: int, count: int, attached: Iterable[UsbId]) -> DeviceError:
    """Say why board number `board` is not among the `count` `wanted` controllers, with these devices `attached`."""
    name = CONTROLLERS[wanted]
    if count:
        return DeviceError(f"`board` is {board}, but {name}s count from 0 and USB has {count}", "lower it")
    for other in CONTROLLERS.keys() & set(attached) - {wanted}:
        return DeviceError(
            f"No {name} is on USB, but a {CONTROLLERS[other]} is", f"choose `driver: {CONTROLLERS[other].lower()}`"
        )
    return DeviceError(
        f"No {name} is on USB ({wanted[0]:04x}:{wanted[1]:04x})",
        "check its power and cable, or set `simulated: true` to work without",
    )
