"""The USB pipe to a real DLPC900, through pyusb."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import usb.core
import usb.util

from codedlight.drivers import usb_ids
from codedlight.drivers.dlpc900_protocol import REPORT_BYTES
from codedlight.errors import DeviceError

_INTERFACE = 0
_OUT = 0x01
_IN = 0x81
_REMEDIES = {
    errno.EACCES: f"{usb_ids.udev_remedy(*usb_ids.DLPC900)}; on Windows close TI's GUI",
    errno.EBUSY: "close TI's GUI and any other program that uses it",
    errno.ENODEV: "check its power and its USB cable",
    errno.ETIMEDOUT: "check its USB cable, then press its reset button",
}


@contextmanager
def _as_device_error(doing: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise DeviceError(
            f"Cannot {doing} the DLPC900 with its present USB driver",
            "choose `driver: dlpc900-hid`, or bind WinUSB to its interface 0 with Zadig, after which TI's GUI no "
            "longer finds it",
        ) from error
    except usb.core.USBError as error:
        remedy = _REMEDIES.get(error.errno, "plug it in again")
        if doing == "open" and sys.platform == "darwin":
            remedy = usb_ids.HID_ON_MACOS
        raise DeviceError(f"Cannot {doing} the DLPC900 ({error.strerror})", remedy) from error


class UsbTransport:
    """Claims the command interface of the `board`-th DLPC900, in the order of the USB ports."""

    def __init__(self, board: int, timeout_s: float) -> None:
        self._timeout_ms = max(1, round(timeout_s * 1000))
        attached = usb_ids.usb_devices()
        ids = [(device.idVendor, device.idProduct) for device in attached]
        boards = [device for device, each in zip(attached, ids, strict=True) if each == usb_ids.DLPC900]
        if board >= len(boards):
            raise usb_ids.no_such_dlpc900(board, len(boards), ids)
        self._device = boards[board]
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
                    raise DeviceError("The DLPC900 took only part of a report", _REMEDIES[errno.ETIMEDOUT])

    def read(self) -> bytes:
        with _as_device_error("read from"):
            return bytes(self._device.read(_IN, REPORT_BYTES, self._timeout_ms))

    def close(self) -> None:
        with _as_device_error("release"):
            usb.util.dispose_resources(self._device)
