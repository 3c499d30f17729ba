"""The pyusb transport, with pyusb's entry points replaced so that no real bus is searched."""

import errno
from array import array
from types import SimpleNamespace

import pytest
import usb.core
import usb.util

from codedlight.drivers import dlpc900_usb
from codedlight.drivers.dlpc900 import Dlpc900, Dlpc900Settings, open_transport
from codedlight.errors import DeviceError
from codedlight.pipeline import discovery


class FakeUsb:
    """The bus and its only device. `failures` maps a call's name to what it raises."""

    idVendor, idProduct, bus, port_numbers = 0x0451, 0xC900, 1, (2,)

    def __init__(self, board):
        self.board, self.calls, self.failures, self.devices = board, [], {}, [self]

    def call(self, name):
        self.calls.append(name)
        if name in self.failures:
            raise self.failures[name]

    def find(self, find_all):
        self.call("find")
        return iter(self.devices)

    def is_kernel_driver_active(self, interface):
        self.call("ask")
        return interface == 0

    def detach_kernel_driver(self, interface):
        self.call("detach")

    def write(self, endpoint, data, timeout):
        self.call("write")
        assert (endpoint, len(data), timeout) == (0x01, 64, 5000)
        self.board.write(data)
        return len(data)

    def read(self, endpoint, size, timeout):
        self.call("read")
        assert (endpoint, size) == (0x81, 64)
        return array("B", self.board.read())


@pytest.fixture
def fake(rig, monkeypatch):
    fake = FakeUsb(rig.board)
    monkeypatch.setattr(usb.core, "find", fake.find)
    monkeypatch.setattr(usb.util, "claim_interface", lambda device, interface: fake.call("claim"))
    monkeypatch.setattr(usb.util, "dispose_resources", lambda device: fake.call("dispose"))
    return fake


@pytest.mark.parametrize("windows", [False, True])
def test_plays_through_pyusb(rig, fake, random_frames, windows):
    fake.failures = {"ask": NotImplementedError()} if windows else {}
    with Dlpc900(open_transport(Dlpc900Settings()), Dlpc900Settings(), clock=rig.bench.clock) as dmd:
        dmd.play(random_frames(25), 1e-3)
    assert fake.calls[: fake.calls.index("write")] == ["find", "ask", *([] if windows else ["detach"]), "claim"]
    assert fake.calls[-1] == "dispose"
    assert len(rig.board.played[0].planes) == 25
    assert rig.board.safe


@pytest.mark.parametrize(
    ("call", "error", "remedy"),
    [
        ("find", usb.core.NoBackendError(), "libusb"),
        ("ask", usb.core.USBError("Access denied", errno=errno.EACCES), "udev"),
        ("claim", usb.core.USBError("Resource busy", errno=errno.EBUSY), "other program"),
        ("claim", NotImplementedError(), "Zadig"),
        ("write", usb.core.USBError("No such device", errno=errno.ENODEV), "cable"),
        ("read", usb.core.USBTimeoutError("Operation timed out", errno=errno.ETIMEDOUT), "reset button"),
    ],
)
def test_each_usb_failure_gives_its_remedy(fake, monkeypatch, call, error, remedy):
    monkeypatch.setattr(dlpc900_usb, "sys", SimpleNamespace(platform="linux"))
    fake.failures = {call: error}
    with pytest.raises(DeviceError, match=remedy):
        Dlpc900(open_transport(Dlpc900Settings()), Dlpc900Settings())
    assert fake.calls[-1] == ("find" if call == "find" else "dispose")


@pytest.mark.parametrize(
    "failure",
    [{"find": usb.core.NoBackendError()}, {"detach": usb.core.USBError("Access denied", errno=errno.EACCES)}],
    ids=["no libusb", "no privileges"],
)
def test_macos_is_sent_to_hidapi(fake, monkeypatch, failure):
    for module in (dlpc900_usb, discovery):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="darwin"))
    fake.address = 0
    assert [found[1] for found in discovery._usb()] == ["driver: dlpc900-hid, board: 0"]
    fake.failures = failure
    with pytest.raises(DeviceError, match="macOS choose `driver: dlpc900-hid`"):
        open_transport(Dlpc900Settings())


def test_a_missing_board_is_named(fake):
    with pytest.raises(DeviceError, match="USB has 1"):
        open_transport(Dlpc900Settings(board=1))
    fake.devices = []
    with pytest.raises(DeviceError, match="No DLPC900"):
        open_transport(Dlpc900Settings())
