"""A GenICam area camera, such as a Basler, on a virtual bench, with no vendor library."""

from collections import deque

import numpy as np

from codedlight.drivers.genicam_camera import FrameSettings, layout_of
from codedlight.drivers.pylon_device import Grab
from codedlight.drivers.simulated.pylon_features import PROCESSING, FeatureStore
from codedlight.drivers.simulated.sensor import VirtualSensor, colours_of, laid_out
from codedlight.errors import CaptureError, DeviceError

_READOUT_S = 0.015
_FORMATS = ("BayerBG8", "BayerBG10", "BayerBG12")
_CHOICES = {
    "TriggerSelector": ("FrameStart",),
    "TriggerMode": ("Off", "On"),
    "TriggerSource": ("Line1", "Software"),
    "LightSourcePreset": ("Daylight5000K", "Off"),  # which brings an sRGB curve with it
    **dict.fromkeys(("ExposureAuto", "GainAuto", "BalanceWhiteAuto"), ("Continuous", "Off")),
}


class PylonEmulator(FeatureStore):
    """It starts free-running, automatic and in sRGB, and will not grab like that.

    It is a BGGR camera that also offers `pixel_format`, so that any bench file can be tried on it.
    """

    def __init__(self, bench: VirtualSensor, pixel_format: str | None = None) -> None:
        self._bench = bench
        height, width = bench.sensor_shape
        self.identity = {"model": "virtual Bayer camera", "serial": "0"}
        sizes = {"Height": (2, height, height), "Width": (2, width, width)}
        formats = (*_FORMATS, pixel_format) if pixel_format else _FORMATS
        super().__init__(
            {**_CHOICES, "PixelFormat": formats}, {**sizes, "ExposureTime": (20, 1e7, 1e4), "Gain": (0, 24, 0.0)}
        )
        self.features |= {"HeightMax": height, "WidthMax": width}
        self._buffers: deque[Grab] = deque()
        self._count = 0

    def start(self, buffers: int = 10) -> None:
        if self.features["TriggerMode"] == "Off" or {"Continuous", "Daylight5000K"} & set(self.features.values()):
            raise DeviceError(
                "The virtual camera takes only triggered, linear frames with fixed exposure, gain and balance",
                "switch `TriggerMode` on, and the automatic features and `LightSourcePreset` off",
            )
        self.grabbing = True

    def trigger(self, timeout_s: float) -> None:
        features = self.features
        if self.grabbing and features["TriggerSource"] == "Software":
            layout = layout_of(features["PixelFormat"])
            assert layout is not None
            bits = layout.bits
            counts = self._bench.expose(features["ExposureTime"] / 1e6, 10 ** (features["Gain"] / 20), bits)
            if self._any_on(PROCESSING):
                counts = np.rint(self._processed(counts / (2**bits - 1)) * (2**bits - 1)).astype(np.uint16)
            if layout.colours:
                counts = colours_of(counts)[..., ["RGB".find(colour) for colour in layout.colours]]
            else:
                counts = laid_out(counts, layout.bayer)
            self._buffers.append(Grab(counts[: features["Height"], : features["Width"]], self._count))
            self._count += 1

    def retrieve(self, timeout_s: float) -> Grab | None:
        if not self._buffers:
            self._bench.clock.sleep(timeout_s)
            return None
        self._bench.clock.sleep(_READOUT_S)
        grabbed = self._buffers.popleft()
        if grabbed.number in self._bench.incomplete_frames:
            raise CaptureError("A frame arrived incomplete", "use a shorter cable, or lower the camera's bandwidth")
        return grabbed

    def stop(self) -> None:
        self.grabbing = False
        self._buffers.clear()


def emulate(bench: VirtualSensor, settings: FrameSettings) -> PylonEmulator:
    return PylonEmulator(bench, settings.pixel_format)
