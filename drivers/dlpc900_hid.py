"""The DLPC900 through hidapi, which works with the driver that Windows and macOS give the board."""

from typing import Any, Literal

from codedlight.drivers import usb_ids
from codedlight.drivers.dlpc900 import Dlpc900 as Dlpc900
from codedlight.drivers.dlpc900 import Dlpc900Settings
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


def board_paths(hid: Any) -> list[bytes]:
    """The command interface of each DLPC900. A board has several interfaces, and only the first takes commands."""
    return sorted({found["path"] for found in hid.enumerate(*usb_ids.DLPC900) if found["interface_number"] == 0})


class HidTransport:
    """Opens a board through `hid`, which is the hidapi module or an emulator of it."""

    def __init__(self, hid: Any, settings: Dlpc900Settings) -> None:
        self._timeout_ms = max(1, round(settings.timeout_s * 1000))  # 0 would wait for ever
        paths = board_paths(hid)
        if settings.board >= len(paths):
            attached = [(found["vendor_id"], found["product_id"]) for found in hid.enumerate()]
            raise usb_ids.no_such_dlpc900(settings.board, len(paths), attached)
        self._device = hid.device()
        try:
            self._device.open_path(paths[settings.board])
        except OSError as error:
            raise DeviceError(
                f"Cannot open the DLPC900 ({error})",
                f"close TI's GUI and any other program that uses it; {usb_ids.udev_remedy(*usb_ids.DLPC900)}",
            ) from error

    def write(self, reports: bytes) -> None:
        for offset in range(0, len(reports), REPORT_BYTES):
            if self._device.write(_REPORT_ID + reports[offset : offset + REPORT_BYTES]) < REPORT_BYTES:
                raise DeviceError("Cannot write to the DLPC900", _LOST)  # hidapi returns -1 and raises nothing

    def read(self) -> bytes:
        try:
            report = bytes(self._device.read(REPORT_BYTES, self._timeout_ms))
        except OSError as error:
            raise DeviceError(f"Cannot read from the DLPC900 ({error})", _LOST) from error
        if not report:
            raise DeviceError(
                "The DLPC900 is on USB but does not answer", "close TI's GUI, then press its reset button"
            )
        return report

    def close(self) -> None:
        self._device.close()
