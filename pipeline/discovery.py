"""Finds what is attached to this computer, and what stands in the way of using it. No device is opened."""

import itertools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from serial.tools import list_ports

from codedlight.cameras.devices import ADDED_DRIVERS
from codedlight.drivers import (
    alp_library,
    dlpc900_hid,
    gentl,
    micro_manager,
    nidaq,
    pi_camera,
    screen_window,
    serial_port,
    usb_ids,
    visa,
    webcam,
)
from codedlight.drivers.functions import FUNCTIONS
from codedlight.errors import CodedlightError, DeviceError
from codedlight.extras import import_extra

USB_NODES = Path("/dev/bus/usb")
_LIGHTCRAFTER = "DLPC350 (LightCrafter 4500)"
_SPECTROMETERS = {0x2457: "ocean", 0x0999: "ocean", 0x1992: "avantes"}  # by USB vendor


class Attached(NamedTuple):
    """A device and the bench file's `entry` for it, or what is missing."""

    where: str
    what: str = ""
    entry: str = ""
    problem: str = ""


_Found = Iterator[tuple[str, ...]]
"""For each device, the fields of `Attached` after `where`."""


def discover(network: bool = False) -> Iterator[Attached]:
    """Look in each place in turn. Only with `network` is anything sent to the network."""
    places: dict[str, Callable[[], _Found]] = {
        "USB": _usb,
        "HID": _hid,
        "Serial ports": _serial,
        "ViALUX": _alp,
        "VISA": partial(_visa, network),
        "NI-DAQmx": _ni,
        "Basler": partial(_basler, network),
        "Webcams": webcam.attached,
        "GenICam": gentl.attached,
        "Micro-Manager": micro_manager.attached,
        "Raspberry Pi": pi_camera.attached,
        "Screens": _screens,
        "Added drivers": _added,
    }
    for where, look in places.items():
        try:
            found = [Attached(where, *each) for each in look()]
        except CodedlightError as error:
            found = [Attached(where, problem=str(error))]
        except Exception as error:  # one vendor's broken library must not hide the other devices
            found = [Attached(where, problem=f"The search failed with {error!r}; reinstall the library.")]
        yield from found or [Attached(where, "none")]


def _access_problem(node: Path, remedy: str) -> str:
    forbidden = sys.platform != "win32" and node.exists() and not os.access(node, os.R_OK | os.W_OK)
    return f"No permission for {node}; {remedy}." if forbidden else ""


def _usb() -> _Found:
    lightcrafters = itertools.count()
    boards = 0
    for device in usb_ids.usb_devices():
        ids = device.idVendor, device.idProduct
        node = USB_NODES / f"{device.bus or 0:03d}" / f"{device.address or 0:03d}"
        problem = _access_problem(node, usb_ids.udev_remedy(*ids))
        if ids == usb_ids.DLPC350:
            pipe = ", usb: hid" if sys.platform == "darwin" else ""
            yield _LIGHTCRAFTER, f"driver: dlpc350, board: {next(lightcrafters)}{pipe}", problem
        elif ids == usb_ids.DLPC900:
            driver = "dlpc900-hid" if sys.platform == "darwin" else "dlpc900"  # there libusb cannot claim the board
            yield "DLPC900", f"driver: {driver}, board: {boards}", problem
            boards += 1
        elif ids in usb_ids.METERS:
            name, driver = usb_ids.METERS[ids]
            yield name, f"driver: {driver}, address: {_visa_name(device)}", problem
        elif ids[0] in usb_ids.KEYSIGHT_VENDORS:
            yield "Keysight instrument", f"driver: keysight-dmm, address: {_visa_name(device)}", problem
        elif ids[0] in _SPECTROMETERS:
            yield f"{_SPECTROMETERS[ids[0]].title()} spectrometer", f"driver: {_SPECTROMETERS[ids[0]]}", problem


def _visa_name(device: Any) -> str:
    serial = "<serial number>"
    with suppress(ValueError, OSError, NotImplementedError):  # reading it takes permission and a libusb driver
        serial = device.serial_number or serial
    return f"USB0::0x{device.idVendor:04X}::0x{device.idProduct:04X}::{serial}::INSTR"


def _hid() -> _Found:
    hid = import_extra("hid")
    for board, _ in enumerate(dlpc900_hid.board_paths(hid)):
        yield "DLPC900", f"driver: dlpc900-hid, board: {board}"
    for board, _ in enumerate(dlpc900_hid.board_paths(hid, usb_ids.DLPC350)):
        yield _LIGHTCRAFTER, f"driver: dlpc350, board: {board}, usb: hid"


def _serial() -> _Found:
    for port in sorted(list_ports.comports(), key=lambda port: port.device):
        if port.vid is not None:
            problem = _access_problem(Path(port.device), serial_port.NO_PERMISSION)
            yield port.description, f"port: {port.device}", problem


def _alp() -> _Found:
    """The library finds a board only by resetting it, so only libraries are listed."""
    missing = 0
    for version in alp_library.DLLS:
        try:
            alp_library.load_library(version)
            yield f"ALP-{version} library; `codedlight verify` tries the board", f"driver: alp4, version: {version}"
        except DeviceError:
            missing += 1
    if missing == len(alp_library.DLLS):
        raise DeviceError("No ALP library is installed", "install ViALUX's ALP software, or give the file as `library`")


def _visa(network: bool) -> _Found:
    """PyVISA-py broadcasts on the network whatever is asked for, so without `network` it is asked nothing."""
    manager = visa.resource_manager()
    if not network:
        yield ("ready; `network=True` lists its instruments",)
        return
    for name in manager.list_resources("?*::INSTR"):
        if not name.startswith("ASRL"):
            yield "instrument", f"address: {name}"


def _ni() -> _Found:
    daqmx = import_extra("nidaqmx")
    with nidaq.explained(daqmx):
        for device in daqmx.system.System.local().devices:
            yield device.product_type, f"driver: ni-daqmx or ni-counter, device: {device.name}"


def _basler(network: bool) -> _Found:
    """Each transport layer is asked by itself, as the factory's own search includes the network."""
    factory = import_extra("pypylon.pylon").TlFactory.GetInstance()
    for kind in ("BaslerUsb", "BaslerGigE") if network else ("BaslerUsb",):
        layer = factory.CreateTl(kind)
        for camera in layer.EnumerateDevices() if layer else ():
            if kind == "BaslerUsb":
                entry = f"serial: {camera.GetSerialNumber()}"
            else:
                entry = f"address: {camera.GetIpAddress()}"
            yield camera.GetModelName(), f"driver: pylon or pylon-line, {entry}"


def _screens() -> _Found:
    screen_window.import_pygame()
    yield "ready", "driver: screen"


def _added() -> _Found:
    for name in FUNCTIONS:
        yield "function", f"driver: function, name: {name}"
    for role, drivers in ADDED_DRIVERS.items():
        for name in drivers.names():
            try:
                driver = drivers.get(name)
                if driver:
                    yield f"{driver.device.__name__} ({role})", f"driver: {name}"
            except CodedlightError as error:
                yield name, "", str(error)
