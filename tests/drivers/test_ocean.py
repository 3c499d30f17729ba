"""The Ocean driver through the real seabreeze, over a fake USB2000+ that answers as Ocean's data sheet says."""

import socket
import struct
from array import array

import numpy as np
import pytest
import usb.core
from numpy.testing import assert_allclose

from codedlight.drivers.ocean import Ocean, OceanSettings, open_transport
from codedlight.errors import ConfigError, DeviceError, InputError

SATURATION = 28_000  # the library scales this count to 65535
POLYNOMIAL = (339.5, 0.38, -1.6e-5, -2e-9)
LINEARITY = (0.93, 3e-6, -3e-11)


class FakeUsb2000:
    """A pyusb device. `spectra` are handed out in turn, and the last again and again."""

    idVendor, idProduct, bus, backend, default_timeout = 0x2457, 0x101E, 1, None, 1000

    def __init__(self, serial, address):
        self.address, self.port_numbers = address, (address,)
        self.slots = dict(enumerate([serial, *POLYNOMIAL, 0, *LINEARITY])) | {14: len(LINEARITY) - 1}
        self.spectra = [np.full(2048, 1000)]
        self.commands, self.replies = [], {0x81: [], 0x82: []}
        self.busy = self.unplugged = False
        self.resets = 0

    def is_kernel_driver_active(self, interface):
        return False

    def set_configuration(self):
        if self.busy:
            raise usb.core.USBError("Resource busy", errno=16)

    def get_active_configuration(self):
        return []

    def reset(self):
        self.resets += 1

    def write(self, endpoint, data, timeout):
        if self.unplugged:
            raise usb.core.USBError("No such device", errno=19)
        assert endpoint == 0x01
        self.commands.append(bytes(data))
        match [*data]:
            case [0x6B, 0x04]:
                self.replies[0x81].append(struct.pack("<BH", 4, 0x2000))
            case [0xFE]:
                self.replies[0x81].append(struct.pack("<HI8xBx", 2048, 1000, 0x80))
            case [0x05, 17]:
                self.replies[0x81].append(struct.pack("<BB4xH9x", 5, 17, SATURATION))
            case [0x05, slot]:
                self.replies[0x81].append(struct.pack("<BB15s", 5, slot, str(self.slots[slot]).encode()))
            case [0x09]:
                counts = self.spectra.pop(0) if len(self.spectra) > 1 else self.spectra[0]
                self.replies[0x82].append(counts.astype("<u2").tobytes() + b"\x69")
            case _:
                assert data[0] in (0x01, 0x02, 0x0A)
        return len(data)

    def read(self, endpoint, size, timeout):
        return array("B", self.replies[endpoint].pop(0))


@pytest.fixture
def bus(monkeypatch):
    """Two spectrometers on USB. Opening a socket fails the test before anything is sent."""
    pytest.importorskip("seabreeze.pyseabreeze")
    devices = [FakeUsb2000("USB2+H1", 1), FakeUsb2000("USB2+H2", 2)]
    monkeypatch.setattr(usb.core, "find", lambda find_all: devices)
    monkeypatch.setattr(socket, "socket", lambda *arguments: pytest.fail("The driver opened a socket."))
    monkeypatch.setattr("seabreeze.pyseabreeze.protocol.time.sleep", lambda seconds: None)
    return devices


def opened(**settings):
    checked = OceanSettings(**settings)
    return Ocean(open_transport(checked), checked)


def test_it_sets_the_device_up_and_gives_fresh_bands(bus):
    first, other = bus
    first.spectra = [np.full(2048, count) for count in (9000, 9000, 1400, 4200, 0)]
    with opened(exposure_s=0.02, binning=4, range_nm=(400, 700), linearise=False) as ocean:
        assert ocean.identity == {"model": "USB2000PLUS", "serial": "USB2+H1", "pixels": "2048"}
        assert first.commands[-2:] == [b"\x0a\x00\x00", b"\x02\x20\x4e\x00\x00"]
        bands_nm = np.polyval(POLYNOMIAL[::-1], np.arange(2048)).reshape(-1, 4).mean(1)
        assert_allclose(ocean.channels.wavelengths_nm, bands_nm[(bands_nm > 400) & (bands_nm < 700)])
        assert_allclose(ocean.read(2), 6553.5)
    assert first.resets
    assert (other.commands, other.resets) == ([], 0)


def test_its_linearity_correction_is_the_librarys(bus, monkeypatch, rng):
    from seabreeze import pyseabreeze, spectrometers

    bus[0].spectra = [np.append(rng.integers(990, 1010, 21), rng.integers(1000, 25_000, 2027))]
    with opened() as ocean:
        ours = ocean.read()
    monkeypatch.setattr(spectrometers.Spectrometer.__dict__["_backend"], "_backend", pyseabreeze)
    theirs = spectrometers.Spectrometer(pyseabreeze.SeaBreezeDevice(pyseabreeze.transport.USBTransportHandle(bus[0])))
    assert_allclose(ours, theirs.intensities(correct_nonlinearity=True)[21:])


def test_one_clipped_pixel_of_one_spectrum_marks_its_band(bus):
    bus[0].slots[6] = 1.1  # the correction now lowers every count
    clipped = np.full(2048, 1000)
    clipped[[1, 100]] = SATURATION  # no light reaches the first
    bus[0].spectra = [clipped, np.full(2048, 1000)]
    with opened(binning=32, discard=0) as ocean:
        taken = ocean.take(8)
    assert np.flatnonzero(taken.clipped).tolist() == np.flatnonzero(taken.values == 65535).tolist() == [2]


def test_it_finds_its_device_or_says_why_not(bus):
    with opened(serial="USB2+H2") as ocean:
        assert ocean.identity["serial"] == "USB2+H2"
        bus[1].unplugged = True
        with pytest.raises(DeviceError, match=r"No such device.*USB cable"):
            ocean.take()
    bus[1].unplugged = False
    bus[0].busy = True
    with opened() as ocean:
        assert ocean.identity["serial"] == "USB2+H2"
    with pytest.raises(DeviceError, match=r"`serial` X; USB has one that cannot be opened.*USB2\+H2"):
        opened(serial="X")
    bus.clear()
    with pytest.raises(DeviceError, match="No Ocean spectrometer is on USB"):
        opened()


@pytest.mark.parametrize(
    ("settings", "slots", "error", "words"),
    [
        ({"exposure_s": 1e-4}, {}, InputError, "`exposure_s` is 0.0001; the USB2000PLUS needs 0.001"),
        ({"range_nm": (0.4, 0.7)}, {}, ConfigError, "bands from 347.5 to"),
        ({"binning": 2048}, {}, ConfigError, "no whole band in 2027 pixels"),
        ({}, dict.fromkeys(range(1, 5), 0), DeviceError, "wavelength calibration"),
        ({}, {6: -3}, DeviceError, "`linearise: false`"),
    ],
)
def test_what_cannot_work_is_refused(bus, settings, slots, error, words):
    bus[0].slots |= slots
    with pytest.raises(error, match=words):
        opened(**settings)
    assert bus[0].resets
