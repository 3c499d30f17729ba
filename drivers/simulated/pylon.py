"""A Basler area camera on the virtual FlatCam bench, with no vendor library."""

from collections import deque
from typing import Any

from codedlight.drivers.pylon_device import Feature, Grab
from codedlight.drivers.simulated.flatcam import VirtualFlatCam
from codedlight.errors import CaptureError, DeviceError

_READOUT_S = 0.015
_AUTOMATIC = ("ExposureAuto", "GainAuto", "BalanceWhiteAuto")
_CHOICES = {
    "PixelFormat": ("BayerBG8", "BayerBG10", "BayerBG12"),
    "TriggerSelector": ("FrameStart",),
    "TriggerMode": ("Off", "On"),
    "TriggerSource": ("Line1", "Software"),
    **dict.fromkeys(_AUTOMATIC, ("Continuous", "Off")),
}
_LOCKED_WHILE_GRABBING = ("PixelFormat", "Height", "Width")


class PylonEmulator:
    """The transport of a BGGR camera. It wakes up free-running and automatic, which it refuses to model."""

    def __init__(self, bench: VirtualFlatCam) -> None:
        self._bench, (height, width) = bench, bench.sensor_shape
        self.identity = {"model": "virtual Bayer camera", "serial": "0"}
        self._ranges = {"Height": (2, height), "Width": (2, width), "ExposureTime": (20, 1e7), "Gain": (0, 24)}
        self.features: dict[str, Any] = {name: choices[0] for name, choices in _CHOICES.items()}
        self.features |= {"Height": height, "Width": width, "HeightMax": height, "WidthMax": width}
        self.features |= {"ExposureTime": 1e4, "Gain": 0.0}
        self.grabbing = self.closed = False
        self._buffers, self._count = deque[Grab](), 0

    def writable(self, name: str) -> bool:
        return (name in _CHOICES or name in self._ranges) and not (self.grabbing and name in _LOCKED_WHILE_GRABBING)

    def get(self, name: str) -> Any:
        if name not in self.features:
            raise DeviceError(f"The virtual camera has no {name}; it has {', '.join(self.features)}.")
        return self.features[name]

    def set(self, name: str, value: Feature) -> None:
        if not self.writable(name):
            raise DeviceError(f"The virtual camera does not let {name} be set now; stop grabbing, or check the name.")
        if name in _CHOICES and value not in _CHOICES[name]:
            raise DeviceError(f"The virtual camera has no {name} {value}; choose from {', '.join(_CHOICES[name])}.")
        if name in self._ranges and not self._ranges[name][0] <= float(value) <= self._ranges[name][1]:
            raise DeviceError("The virtual camera's {} is {} to {}, not {}.".format(name, *self._ranges[name], value))
        self.features[name] = value

    def start(self, buffers: int = 10) -> None:
        if self.features["TriggerMode"] == "Off" or any(self.features[name] != "Off" for name in _AUTOMATIC):
            raise DeviceError("The virtual camera takes only triggered frames with fixed exposure, gain and balance.")
        self.grabbing = True

    def trigger(self, timeout_s: float) -> None:
        features = self.features
        if self.grabbing and features["TriggerSource"] == "Software":
            bits = int(features["PixelFormat"].removeprefix("BayerBG"))
            counts = self._bench.expose(features["ExposureTime"] / 1e6, 10 ** (features["Gain"] / 20), bits)
            self._buffers.append(Grab(counts[: features["Height"], : features["Width"]], self._count))
            self._count += 1

    def retrieve(self, timeout_s: float) -> Grab | None:
        self._bench.clock.sleep(_READOUT_S if self._buffers else timeout_s)
        grabbed = self._buffers.popleft() if self._buffers else None
        if grabbed and grabbed.number in self._bench.actual.incomplete_frames:
            raise CaptureError("A frame arrived incomplete; use a shorter cable, or lower the camera's bandwidth.")
        return grabbed

    def stop(self) -> None:
        self.grabbing = False
        self._buffers.clear()

    def close(self) -> None:
        self.closed = True
