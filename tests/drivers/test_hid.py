"""The DLPC900 through hidapi. No real bus is searched."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import usb.core

from codedlight import Bench
from codedlight.drivers import dlpc900, dlpc900_hid
from codedlight.drivers.dlpc900_hid import Dlpc900HidSettings
from codedlight.drivers.simulated.hid import HidEmulator
from codedlight.errors import ConfigError, DeviceError


@pytest.fixture
def open_with(rig, monkeypatch):
    def open_with(hid, **named):
        monkeypatch.setitem(sys.modules, "hid", hid)
        settings = Dlpc900HidSettings(**named)
        return dlpc900.Dlpc900(dlpc900_hid.open_transport(settings), settings, clock=rig.bench.clock)

    return open_with


def test_the_board_gets_the_same_patterns_as_over_pyusb(rig, open_with, random_frames):
    hid, frames = HidEmulator(rig.bench, record=True), random_frames(25)
    rig.dmd.play(frames, 1e-3)
    with open_with(hid) as dmd:
        dmd.play(frames, 1e-3)
    for ours, theirs in zip(hid.board.played[0].pictures, rig.board.played[0].pictures, strict=True):
        assert np.array_equal(ours.expanded(), theirs.expanded())
    assert hid.board.safe
    assert not hid.is_open


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("absent", "No DLPC900 is on USB .0451:c900"),
        ("dlpc350", "but a DLPC350 is.*driver: dlpc350"),
        ("held", "TI's GUI.*udev"),
        ("unplugged", "Cannot write.*cable"),
        ("silent", "reset button"),
    ],
)
def test_each_fault_is_named(rig, open_with, fault, words):
    hid = HidEmulator(rig.bench, [fault])
    with pytest.raises(DeviceError, match=words):
        open_with(hid)
    assert not hid.is_open


def test_a_board_past_the_last_is_refused(rig, open_with):
    with pytest.raises(DeviceError, match="USB has 1"):
        open_with(HidEmulator(rig.bench), board=1)


def test_a_dlpc350_is_pointed_to_its_own_driver(monkeypatch):
    dlpc350 = SimpleNamespace(idVendor=0x0451, idProduct=0x6401, bus=1, port_numbers=())
    monkeypatch.setattr(usb.core, "find", lambda find_all: [dlpc350])
    with pytest.raises(DeviceError, match="driver: dlpc350"):
        dlpc900.open_transport(dlpc900.Dlpc900Settings())
    with pytest.raises(ConfigError, match="dlpc350"):
        Bench.open("sim-spc", {"modulator": {"driver": "DLPC350", "simulated": True}})


def test_the_real_package_has_the_calls_and_fails_alike(rig):
    hid = pytest.importorskip("hid")
    assert callable(hid.enumerate)
    for device in (hid.device(), HidEmulator(rig.bench).device()):
        assert callable(device.open_path)
        with pytest.raises(ValueError, match="not open"):
            device.write(bytes(65))
        with pytest.raises(ValueError, match="not open"):
            device.read(max_length=64, timeout_ms=1)
        device.close()
