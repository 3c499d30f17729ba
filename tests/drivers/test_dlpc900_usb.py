"""The pyusb transport, with pyusb's entry points replaced so that no real bus is searched."""

import errno
from array import array
from types import SimpleNamespace

import pytest
import usb.core

from codedlight.drivers import dlpc900_usb
from codedlight.drivers.dlpc900 import Dlpc900, Dlpc900Settings, open_transport
from codedlight.errors import DeviceError


class FakeUsb:
    """The `usb` package and its only device. `failures` maps a call's name to what it raises."""

    bus, port_numbers = 1, (2,)

    def __init__(self, board):
        self.board, self.calls, self.failures, self.devices = board, [], {}, [self]
        self.core = SimpleNamespace(find=self.find, USBError=usb.core.USBError, NoBackendError=usb.core.NoBackendError)
        self.util = SimpleNamespace(
            claim_interface=lambda device, interface: self._call("claim"),
            dispose_resources=lambda device: self._call("dispose"),
        )

    def _call(self, name):
        self.calls.append(name)
        if name in self.failures:
            raise self.failures[name]

    def find(self, find_all, **ids):
        self._call("find")
        assert ids == {"idVendor": 0x0451, "idProduct": 0xC900}
        return iter(self.devices)

    def is_kernel_driver_active(self, interface):
        self._call("ask")
        return interface == 0

    def detach_kernel_driver(self, interface):
        self._call("detach")

    def write(self, endpoint, data, timeout):
        self._call("write")
        assert (endpoint, len(data), timeout) == (0x01, 64, 5000)
        self.board.write(data)
        return len(data)

    def read(self, endpoint, size, timeout):
        self._call("read")
        assert (endpoint, size) == (0x81, 64)
        return array("B", self.board.read())


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.fixture
def fake(rig, monkeypatch):
    fake = FakeUsb(rig.board)
    monkeypatch.setattr(dlpc900_usb, "usb", fake)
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
def test_each_usb_failure_gives_its_remedy(fake, call, error, remedy):
    fake.failures = {call: error}
    with pytest.raises(DeviceError, match=remedy):
        Dlpc900(open_transport(Dlpc900Settings()), Dlpc900Settings())
    assert fake.calls[-1] == ("find" if call == "find" else "dispose")


def test_a_missing_board_is_named(fake):
    with pytest.raises(DeviceError, match="USB has 1"):
        open_transport(Dlpc900Settings(board=1))
    fake.devices = []
    with pytest.raises(DeviceError, match="No DLPC900"):
        open_transport(Dlpc900Settings())
