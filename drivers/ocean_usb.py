"""An Ocean spectrometer on USB, through the pure-Python half of seabreeze.

The library's own `list_devices` sends a multicast to the network and resets every spectrometer, so it is never called.
A device is found by its USB IDs and handed to the library. That uses its inner classes, so its version is pinned.
"""

import struct
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from codedlight.drivers import usb_ids
from codedlight.errors import DeviceError
from codedlight.extras import import_extra
from codedlight.readings import Values

_FREE_RUNNING = 0  # the only trigger mode that has the same number on every model
_CABLE = "check its USB cable, and close any other program that uses it"


@dataclass(frozen=True)
class OceanFacts:
    """What a spectrometer says of itself.

    Attributes
    ----------
    covered : list of int
        The pixels that are shielded from light.
    linearity : list of float
        The polynomial, from the constant up, by which counts above the dark level are divided. Empty if it has none.
    """

    model: str
    serial: str
    wavelengths_nm: Values
    adc_top: float
    covered: list[int]
    linearity: list[float]
    exposure_limits_us: tuple[int, int]


def _attached(known: Container[usb_ids.UsbId]) -> list[Any]:
    """The devices on USB that have one of the `known` IDs, as pyusb describes them. Nothing is opened."""
    try:
        devices = usb_ids.usb_devices()
    except DeviceError as error:
        remedy = "install libusb 1.0, and run `seabreeze_os_setup` for the spectrometer's own driver"
        raise DeviceError(error.seen, remedy) from error
    return [device for device in devices if (device.idVendor, device.idProduct) in known]


class OceanUsb:
    """Opens the spectrometer with this `serial` number, or else the first that is free."""

    def __init__(self, serial: str | None) -> None:
        self._library = import_extra("seabreeze.pyseabreeze")
        others = []
        for found in _attached(self._library.transport.USBTransport.vendor_product_ids):
            self._device = self._library.SeaBreezeDevice(self._library.transport.USBTransportHandle(found))
            try:
                with self._explained(usb_ids.udev_remedy(found.idVendor, found.idProduct)):
                    self._device.open()
            except DeviceError as error:
                others.append(f"one that cannot be opened ({str(error).rstrip('.')})")
            else:
                if serial in (None, self._device.serial_number):
                    self._sensor = self._device.f.spectrometer
                    return
                others.append(self._device.serial_number)
            self.close()
        if not others:
            raise DeviceError(
                "No Ocean spectrometer is on USB", "check its cable, or set `simulated: true` to work without"
            )
        wanted = f"has the `serial` {serial}" if serial else "is free"
        raise DeviceError(f"No Ocean spectrometer {wanted}; USB has {', '.join(others)}", _CABLE)

    @contextmanager
    def _explained(self, remedy: str = _CABLE) -> Iterator[None]:
        """A reply that is cut short reaches us as a `ValueError` or a `struct.error`."""
        transport = self._library.transport
        own = (self._library.SeaBreezeError, transport.USBTransportError, transport.USBTransportDeviceInUse)
        try:
            yield
        except (*own, OSError, ValueError, struct.error) as error:
            raise DeviceError(f"The Ocean spectrometer failed: {error}", remedy) from error

    def facts(self) -> OceanFacts:
        with self._explained():
            return OceanFacts(
                self._device.model,
                self._device.serial_number,
                self._sensor.get_wavelengths(),
                self._sensor.get_maximum_intensity(),
                self._sensor.get_electric_dark_pixel_indices(),
                self._linearity(),
                self._sensor.get_integration_time_micros_limits(),
            )

    def _linearity(self) -> list[float]:
        stored = self._device.f.nonlinearity_coefficients
        try:
            return stored.get_nonlinearity_coefficients() if stored else []
        except (self._library.SeaBreezeError, ValueError):  # the model refuses, or its memory is blank there
            return []

    def run_freely(self, exposure_us: int) -> None:
        with self._explained():
            self._sensor.set_trigger_mode(_FREE_RUNNING)
            self._sensor.set_integration_time_micros(exposure_us)

    def spectrum(self) -> Values:
        with self._explained():
            return np.asarray(self._sensor.get_intensities(), np.float64)

    def close(self) -> None:
        with self._explained():
            self._device.close()
