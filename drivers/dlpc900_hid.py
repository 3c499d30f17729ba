"""The DLPC900 through hidapi, which works with the driver that Windows and macOS give the board."""

from typing import Any, Literal

from codedlight.drivers import usb_ids
from codedlight.drivers.dlpc900 import BoardSettings, Dlpc900Settings
from codedlight.drivers.dlpc900 import Dlpc900 as Dlpc900
from codedlight.drivers.dlpc900_protocol import REPORT_BYTES, ReportTransport
from codedlight.drivers.fault_switches import FaultSwitches
from codedlight.errors import DeviceError
from codedlight.extras import import_extra

_REPORT_ID = b"\0"
_LOST = "check its power and its USB cable"


class Dlpc900HidSettings(Dlpc900Settings, FaultSwitches):
    """The bench file's entry for a DLPC900 that is reached through hidapi."""

    driver: Literal["dlpc900-hid"] = "dlpc900-hid"  # type: ignore[assignment]


def open_transport(settings: Dlpc900HidSettings) -> ReportTransport:
    """Open the HID pipe to a real board."""
    return HidTransport(import_extra("hid"), settings)


def board_paths(hid: Any, controller: usb_ids.UsbId = usb_ids.DLPC900) -> list[bytes]:
    """The command interface of each `controller`. A board has several interfaces, and only the first takes commands."""
    return sorted({found["path"] for found in hid.enumerate(*controller) if found["interface_number"] == 0})


class HidTransport:
    """Opens a board through `hid`, which is the hidapi module or an emulator of it."""

    def __init__(self, hid: Any, settings: BoardSettings, controller: usb_ids.UsbId = usb_ids.DLPC900) -> None:
        self._name = usb_ids.CONTROLLERS[controller]
        self._timeout_ms = max(1, round(settings.timeout_s * 1000))  # 0 would wait for ever
        paths = board_paths(hid, controller)
        if settings.board >= len(paths):
            attached = [(found["vendor_id"], found["product_id"]) for found in hid.enumerate()]
            raise usb_ids.no_such_board(controller, settings.board, len(paths), attached)
        self._device = hid.device()
        try:
            self._device.open_path(paths[settings.board])
        except OSError as error:
            raise DeviceError(
                f"Cannot open the {self._name} ({error})",
                f"close TI's GUI and any other program that uses it; {usb_ids.udev_remedy(*controller)}",
            ) from error

    def write(self, reports: bytes) -> None:
        for offset in range(0, len(reports), REPORT_BYTES):
            if self._device.write(_REPORT_ID + reports[offset : offset + REPORT_BYTES]) < REPORT_BYTES:
                raise DeviceError(f"Cannot write to the {self._name}", _LOST)  # hidapi only returns -1

    def read(self) -> bytes:
        try:
            report = bytes(self._device.read(REPORT_BYTES, self._timeout_ms))
        except OSError as error:
            raise DeviceError(f"Cannot read from the {self._name} ({error})", _LOST) from error
        if not report:
            raise DeviceError(
                f"The {self._name} is on USB but does not answer", "close TI's GUI, then press its reset button"
            )
        return report

    def close(self) -> None:
        self._device.close()
