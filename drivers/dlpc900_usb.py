"""The USB pipe to a real DLPC900 or DLPC350, through pyusb."""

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
    errno.EBUSY: "close TI's GUI and any other program that uses it",
    errno.ENODEV: "check its power and its USB cable",
    errno.ETIMEDOUT: "check its USB cable, then press its reset button",
}


@contextmanager
def _as_device_error(doing: str, controller: usb_ids.UsbId) -> Iterator[None]:
    name = usb_ids.CONTROLLERS[controller]
    try:
        yield
    except NotImplementedError as error:
        raise DeviceError(
            f"Cannot {doing} the {name} with its present USB driver",
            f"{usb_ids.USE_HID}. Or bind WinUSB to its interface 0 with Zadig, after which TI's GUI no longer finds it",
        ) from error
    except usb.core.USBError as error:
        remedy = _REMEDIES.get(error.errno, "plug it in again")
        if error.errno == errno.EACCES:
            remedy = f"{usb_ids.udev_remedy(*controller)}; on Windows close TI's GUI"
        if doing == "open" and sys.platform == "darwin":
            remedy = usb_ids.HID_ON_MACOS
        raise DeviceError(f"Cannot {doing} the {name} ({error.strerror})", remedy) from error


class UsbTransport:
    """Claims the command interface of the `board`-th `controller`, in the order of the USB ports."""

    def __init__(self, board: int, timeout_s: float, controller: usb_ids.UsbId = usb_ids.DLPC900) -> None:
        self._controller = controller
        self._timeout_ms = max(1, round(timeout_s * 1000))
        attached = usb_ids.usb_devices()
        ids = [(device.idVendor, device.idProduct) for device in attached]
        boards = [device for device, each in zip(attached, ids, strict=True) if each == controller]
        if board >= len(boards):
            raise usb_ids.no_such_board(controller, board, len(boards), ids)
        self._device = boards[board]
        try:
            with _as_device_error("open", self._controller):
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
        with _as_device_error("write to", self._controller):
            for offset in range(0, len(reports), REPORT_BYTES):
                if self._device.write(_OUT, reports[offset : offset + REPORT_BYTES], self._timeout_ms) != REPORT_BYTES:
                    raise DeviceError("The board took only part of a report", _REMEDIES[errno.ETIMEDOUT])

    def read(self) -> bytes:
        with _as_device_error("read from", self._controller):
            return bytes(self._device.read(_IN, REPORT_BYTES, self._timeout_ms))

    def close(self) -> None:
        with _as_device_error("release", self._controller):
            usb.util.dispose_resources(self._device)
