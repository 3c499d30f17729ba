"""What Basler's area and line-scan cameras share: a small transport over pypylon."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray
from pydantic import Field

from codedlight.config.base import Settings
from codedlight.errors import CaptureError, DeviceError
from codedlight.extras import import_extra

EMULATOR_SERIAL = "0815-0000"
"""The serial number of the camera emulator that comes with pypylon."""

Feature = bool | int | float | str
LINEAR: dict[str, Feature] = {
    "ExposureMode": "Timed",
    "ExposureAuto": "Off",
    "GainAuto": "Off",
    "BalanceWhiteAuto": "Off",
    "Gamma": 1.0,
    # Each family of cameras has its own switch for an sRGB curve, which `Gamma` does not show.
    "GammaEnable": False,
    "LightSourcePreset": "Off",
    "BslLightSourcePreset": "Off",
    "LightSourceSelector": "Off",
    "BslColorSpace": "Off",
    "BslColorSpaceMode": "RGB",
    "ColorSpace": "RGB",
    # Tone and colour controls, which come after the presets because a preset may change them.
    "LUTEnable": False,
    "ColorAdjustmentEnable": False,
    "BslContrastMode": "Linear",
    "BslContrast": 0,
    "BslBrightness": 0,
    "BslHue": 0,
    "BslSaturation": 1,
    "ProcessedRawEnable": False,
}
"""Switches off every feature that would rescale a camera's counts or make them nonlinear."""


class PylonAddress(Settings):
    """Which camera to open. The network is used only when `address` is given."""

    simulated: bool = False
    serial: str | None = Field(
        None, description="A USB camera's serial number. By default the only one that is plugged in."
    )
    address: str | None = Field(None, description="The IP address of a GigE camera. Only this uses the network.")


@dataclass(frozen=True, eq=False)
class Grab:
    """One buffer: its right-aligned pixels, the camera's count of buffers, and its time stamp in ticks."""

    pixels: NDArray[Any]
    number: int
    ticks: int = 0


class PylonTransport(Protocol):
    """A GenICam camera. Failures are raised as `DeviceError`."""

    identity: dict[str, str]

    def writable(self, name: str, /) -> bool:
        """Whether the camera has this feature, and lets it be set now."""

    def get(self, name: str, /) -> Any: ...

    def choices(self, name: str, /) -> list[str]:
        """The values that an enumeration offers now."""

    def set(self, name: str, value: Feature, /) -> None: ...

    def start(self, buffers: int = ..., /) -> None:
        """Begin to grab, oldest buffer first. The size and the pixel format are locked until `stop`."""

    def trigger(self, timeout_s: float, /) -> None:
        """Send a software trigger as soon as the camera is ready for one."""

    def retrieve(self, timeout_s: float, /) -> Grab | None:
        """The next buffer, or None after a time-out. Raises `CaptureError` for one that arrived incomplete."""

    def stop(self) -> None:
        """Stop grabbing and drop the waiting buffers. Safe to repeat."""

    def close(self) -> None: ...


def set_where_offered(transport: PylonTransport, features: Mapping[str, Feature]) -> None:
    """Set, in order, those of the features that this camera has."""
    for name, value in features.items():
        if transport.writable(name):
            transport.set(name, value)


def set_exposure(transport: PylonTransport, exposure_s: float) -> float:
    """Set the exposure under its present or its older name, and return the one that the camera took."""
    name = "ExposureTime" if transport.writable("ExposureTime") else "ExposureTimeAbs"
    transport.set(name, exposure_s * 1e6)
    return float(transport.get(name)) / 1e6


class PylonDevice:
    """One camera, found through the one transport layer that it needs."""

    def __init__(self, serial: str | None = None, address: str | None = None) -> None:
        if serial == EMULATOR_SERIAL:
            os.environ.setdefault("PYLON_CAMEMU", "1")
        self._pylon = import_extra("pypylon.pylon")
        self._genicam = import_extra("pypylon.genicam")
        kind = "BaslerCamEmu" if serial == EMULATOR_SERIAL else "BaslerUsb"
        if address:
            kind = "BaslerGigE"
        with self._as_device_error("be opened", "check its cable, and close the pylon Viewer"):
            self._layer = self._pylon.TlFactory.GetInstance().CreateTl(kind)
            self._camera = self._pylon.InstantCamera(self._layer.CreateDevice(self._find(serial, address)))
            self._camera.Open()
            found = self._camera.GetDeviceInfo()
            self.identity = {"model": found.GetModelName(), "serial": found.GetSerialNumber()}

    def _find(self, serial: str | None, address: str | None) -> Any:
        if address:
            wanted = self._layer.CreateDeviceInfo()
            wanted.SetIpAddress(address)
            return wanted
        present = {found.GetSerialNumber(): found for found in self._layer.EnumerateDevices()}
        if serial in present or (serial is None and len(present) == 1):
            return present[serial or next(iter(present))]
        if not present:
            raise DeviceError(
                "No Basler USB camera is plugged in", "check the cable, or give a GigE camera's `address`"
            )
        raise DeviceError(f"The Basler cameras here are {', '.join(present)}", "set `serial` to one of them")

    @contextmanager
    def _as_device_error(self, action: str, remedy: str = "check its cable and start again") -> Iterator[None]:
        try:
            yield
        except self._genicam.GenericException as error:
            reason = str(error).partition(" : ")[0].strip().rstrip(".")
            raise DeviceError(f"The camera could not {action} ({reason})", remedy) from error

    def writable(self, name: str) -> bool:
        with suppress(self._genicam.LogicalErrorException):  # how older versions say that there is no such feature
            return bool(self._genicam.IsWritable(self._camera.GetNodeMap().GetNode(name)))
        return False

    def get(self, name: str) -> Any:
        with self._as_device_error(f"give its {name}", "look the feature up in its manual"):
            return getattr(self._camera, name).GetValue()

    def choices(self, name: str) -> list[str]:
        with self._as_device_error(f"list its {name}", "look the feature up in its manual"):
            return list(getattr(self._camera, name).GetSymbolics())

    def set(self, name: str, value: Feature) -> None:
        if not self.writable(name):
            raise DeviceError(f"The camera does not let {name} be set", "look the feature up in its manual")
        with self._as_device_error(f"set {name} to {value}", "choose a value that its manual allows"):
            getattr(self._camera, name).SetValue(value)

    def start(self, buffers: int = 10) -> None:
        with self._as_device_error("start grabbing"):
            self._camera.MaxNumBuffer.SetValue(buffers)
            self._camera.StartGrabbing(self._pylon.GrabStrategy_OneByOne)

    def trigger(self, timeout_s: float) -> None:
        with self._as_device_error("be triggered"):
            if self._camera.CanWaitForFrameTriggerReady():
                throw = self._pylon.TimeoutHandling_ThrowException
                self._camera.WaitForFrameTriggerReady(round(1000 * timeout_s), throw)
            self._camera.ExecuteSoftwareTrigger()

    def retrieve(self, timeout_s: float) -> Grab | None:
        with self._as_device_error("deliver a frame"):
            result = self._camera.RetrieveResult(round(1000 * timeout_s), self._pylon.TimeoutHandling_Return)
            if not result.IsValid():
                return None
            try:
                if not result.GrabSucceeded():
                    raise CaptureError(
                        f"A frame arrived incomplete ({result.ErrorDescription.strip() or 'no reason given'})",
                        "use a shorter cable or a port of its own, or lower the camera's bandwidth",
                    )
                return Grab(result.Array, result.BlockID, result.TimeStamp)
            finally:
                result.Release()

    def stop(self) -> None:
        with self._as_device_error("stop grabbing"):
            self._camera.StopGrabbing()

    def close(self) -> None:
        with self._as_device_error("be closed"):
            self._camera.DestroyDevice()


def open_transport(settings: PylonAddress) -> PylonDevice:
    return PylonDevice(settings.serial, settings.address)
