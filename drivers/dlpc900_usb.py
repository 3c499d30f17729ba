"""The USB pipe to a real DLPC900, through pyusb."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import usb.core
import usb.util

from codedlight.drivers.dlpc900_protocol import REPORT_BYTES
from codedlight.errors import DeviceError

_VENDOR, _PRODUCT = 0x0451, 0xC900
_INTERFACE, _OUT, _IN = 0, 0x01, 0x81
_UDEV_RULE = 'SUBSYSTEM=="usb", ATTRS{idVendor}=="0451", ATTRS{idProduct}=="c900", TAG+="uaccess"'
_REMEDIES = {
    errno.EACCES: (
        f"on Linux put {_UDEV_RULE} in /etc/udev/rules.d/60-dlpc900.rules and plug it in again; "
        "on Windows close TI's GUI"
    ),
    errno.EBUSY: "close TI's GUI and any other program that uses it",
    errno.ENODEV: "check its power and its USB cable",
    errno.ETIMEDOUT: "check its USB cable, then press its reset button",
}


@contextmanager
def _as_device_error(doing: str) -> Iterator[None]:
    try:
        yield
    except usb.core.NoBackendError as error:
        raise DeviceError(
            "pyusb finds no libusb, so it cannot reach a DLPC900; install it: `apt install libusb-1.0-0`, "
            "`brew install libusb`, or on Windows put libusb-1.0.dll on the PATH."
        ) from error
    except NotImplementedError as error:
        raise DeviceError(
            f"Cannot {doing} the DLPC900 with its present USB driver; bind WinUSB to its interface 0 with Zadig."
        ) from error
    except usb.core.USBError as error:
        remedy = _REMEDIES.get(error.errno, "plug it in again")
        raise DeviceError(f"Cannot {doing} the DLPC900 ({error.strerror}); {remedy}.") from error


class UsbTransport:
    """Claims the command interface of the `board`-th DLPC900, in the order of the USB ports."""

    def __init__(self, board: int, timeout_s: float) -> None:
        self._timeout_ms = max(1, round(timeout_s * 1000))
        with _as_device_error("look for"):
            found = list(usb.core.find(find_all=True, idVendor=_VENDOR, idProduct=_PRODUCT))
        if not found:
            raise DeviceError(
                "No DLPC900 is on USB (0451:c900); check its power and cable, or set `simulated: true` to work without."
            )
        if board >= len(found):
            raise DeviceError(f"`board` is {board}, but DLPC900s count from 0 and USB has {len(found)}; lower it.")
        self._device = sorted(found, key=lambda device: (device.bus or 0, device.port_numbers or ()))[board]
        try:
            with _as_device_error("open"):
                if self._held_by_kernel():
                    self._device.detach_kernel_driver(_INTERFACE)
                usb.util.claim_interface(self._device, _INTERFACE)
        except DeviceError:
            self.close()
            raise

    def _held_by_kernel(self) -> bool:
        try:
            return bool(self._device.is_kernel_driver_active(_INTERFACE))
        except NotImplementedError:  # Windows has no such notion
            return False

    def write(self, reports: bytes) -> None:
        with _as_device_error("write to"):
            for offset in range(0, len(reports), REPORT_BYTES):
                if self._device.write(_OUT, reports[offset : offset + REPORT_BYTES], self._timeout_ms) != REPORT_BYTES:
                    raise DeviceError(f"The DLPC900 took only part of a report; {_REMEDIES[errno.ETIMEDOUT]}.")

    def read(self) -> bytes:
        with _as_device_error("read from"):
            return bytes(self._device.read(_IN, REPORT_BYTES, self._timeout_ms))

    def close(self) -> None:
        with _as_device_error("release"):
            usb.util.dispose_resources(self._device)
