"""`devices` and `shutdown`. Every library is a fake, so no bus and no network is searched."""

import sys
from types import SimpleNamespace as Fake

import pytest
import usb.core

from codedlight.cameras.catalogue import MODULATORS
from codedlight.drivers import alp_library
from codedlight.drivers.contracts import SYSTEM_CLOCK
from codedlight.drivers.simulated.alp import AlpEmulator
from codedlight.drivers.simulated.hid import HidEmulator
from codedlight.drivers.simulated.nidaq import NiDaqEmulator
from codedlight.errors import DeviceError
from codedlight.pipeline import discovery


def on_usb(vendor, product, address):
    return Fake(
        idVendor=vendor, idProduct=product, bus=1, address=address, port_numbers=(address,), serial_number="MY1"
    )


def raising(error):
    def call(*arguments, **named):
        raise error

    return call


@pytest.fixture
def searches(monkeypatch, tmp_path, make_rig):
    """A computer with one of everything. Returns the list of searches that would have used the network."""
    searches = []

    def list_resources(query):
        searches.append("VISA")
        return ["ASRL1::INSTR", "TCPIP::meter.invalid::INSTR"]

    def layer(kind):
        searches.extend([kind] if kind != "BaslerUsb" else [])
        camera = Fake(GetModelName=lambda: kind, GetSerialNumber=lambda: "4711", GetIpAddress=lambda: "camera.invalid")
        return Fake(EnumerateDevices=lambda: [camera])

    def load_library(version):
        if version != "4.3":
            raise DeviceError("absent")

    daq = Fake(devices=[Fake(name="Dev3", product_type="USB-6341")])
    libraries = {
        "hid": HidEmulator(make_rig().bench),
        "pyvisa": Fake(ResourceManager=lambda library: Fake(list_resources=list_resources)),
        "nidaqmx": Fake(errors=NiDaqEmulator.errors, system=Fake(System=Fake(local=lambda: daq))),
        "pypylon.pylon": Fake(TlFactory=Fake(GetInstance=lambda: Fake(CreateTl=layer))),
        "pygame": Fake(),
    }
    for name, library in libraries.items():
        monkeypatch.setitem(sys.modules, name, library)
    bus = [on_usb(0x0451, 0xC900, 2), on_usb(0x0451, 0x6401, 3), on_usb(0x2A8D, 0x1301, 4), on_usb(1, 1, 5)]
    bus += [on_usb(0x2457, 0x101E, 6), on_usb(0x1992, 0x0669, 7), on_usb(0x1313, 0x8078, 8)]
    monkeypatch.setattr(usb.core, "find", lambda find_all: bus)
    port = Fake(device=str(tmp_path / "ttyACM0"), description="Arduino Uno", vid=0x2341)
    monkeypatch.setattr(discovery.list_ports, "comports", lambda: [port])
    monkeypatch.setattr(discovery, "USB_NODES", tmp_path)
    monkeypatch.setattr(alp_library, "load_library", load_library)
    return searches


def test_what_is_attached_is_listed_with_its_entry(cli, searches):
    printed = cli("devices")
    for words in (
        "{driver: dlpc900, board: 0}",
        "{driver: dlpc900-hid, board: 0}",
        "{driver: ocean}",
        "{driver: avantes}",
        "DLPC350 (LightCrafter 4500)  {driver: dlpc350, board: 0}",
        "driver: pm100, address: USB0::0x1313::0x8078::MY1::INSTR",
        "address: USB0::0x2A8D::0x1301::MY1::INSTR",
        "Arduino Uno",
        "{driver: alp4, version: 4.3}",
        "USB-6341  {driver: ni-daqmx or ni-counter, device: Dev3}",
        "serial: 4711",
    ):
        assert words in printed
    assert "permission" not in printed
    assert searches == []


def test_the_network_is_searched_when_asked(cli, searches):
    printed = cli("devices", "--network")
    assert searches == ["VISA", "BaslerGigE"]
    assert "TCPIP::meter.invalid::INSTR" in printed
    assert "address: camera.invalid" in printed


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no device files")
def test_a_missing_permission_gives_the_rule_or_the_group(cli, searches, tmp_path, monkeypatch):
    (tmp_path / "001").mkdir()
    for node in ("001/002", "ttyACM0"):
        (tmp_path / node).touch()
    monkeypatch.setattr(discovery.os, "access", lambda *arguments: False)
    printed = cli("devices")
    assert 'ATTRS{idVendor}=="0451", ATTRS{idProduct}=="c900"' in printed
    assert "dialout" in printed


def test_each_missing_library_is_named(cli, searches, monkeypatch):
    for name in ("hid", "pyvisa", "nidaqmx", "pypylon.pylon", "pygame"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setattr(usb.core, "find", raising(usb.core.NoBackendError()))
    monkeypatch.setattr(alp_library, "load_library", raising(DeviceError()))
    monkeypatch.setattr(discovery.list_ports, "comports", raising(RuntimeError("broken")))
    printed = cli("devices")
    for words in (
        "libusb",
        "No ALP library",
        "broken",
        *(f'".[{x}]"' for x in ("hid", "visa", "ni", "basler", "screen")),
    ):
        assert words in printed


@pytest.mark.parametrize("driver", ["dlpc900", "alp4"])
def test_shutdown_parks_a_real_board_without_its_detector(cli, tmp_path, make_rig, monkeypatch, driver):
    rig = make_rig()
    rig.dmd.close()
    board = rig.board if driver == "dlpc900" else AlpEmulator(rig.bench)
    monkeypatch.setattr(MODULATORS[driver], "open_transport", lambda settings: board)
    monkeypatch.setattr(SYSTEM_CLOCK, "sleep", rig.bench.clock.sleep)
    (tmp_path / "b.yaml").write_text(
        f"camera: spc\nmodulator: {{driver: {driver}}}\ndetector: {{driver: switched-off}}"
    )
    printed = cli("shutdown", "b.yaml")
    assert board.parked
    assert "ready for power-off" in printed
    assert ("123 s" in printed) == (rig.bench.clock.now() > 123) == (driver == "dlpc900")


def test_shutdown_of_simulated_benches(cli):
    assert "ready for power-off" in cli("shutdown", "sim-spc")
    assert "nothing to park" in cli.fails("shutdown", "sim-binary")
