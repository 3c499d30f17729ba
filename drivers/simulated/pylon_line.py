"""An emulator of a Basler line-scan camera. It needs no vendor library."""

from typing import Any

import numpy as np

from codedlight.drivers.pylon_device import Feature, Grab
from codedlight.drivers.simulated.line_bench import LineBench
from codedlight.drivers.simulated.pylon_features import FeatureStore
from codedlight.errors import CaptureError

_PIXELS = 2048
_READOUT_S = 80e-6
_BUFFER_S = 300e-6
_CHOICES = {
    "PixelFormat": ("Mono8", "Mono10", "Mono12"),
    "TriggerSelector": ("FrameStart", "LineStart"),
    "TriggerMode": ("On", "Off"),
    "TriggerSource": ("Software", "Line1", "Line2"),
    "TriggerActivation": ("RisingEdge",),
    "TriggerDelaySource": ("LineTrigger", "Time_us"),
}
_NUMBERS = {
    "Height": (1, 4096, 1),
    "ExposureTime": (1, 1e6, 100.0),
    "TriggerDelay": (0, 1e6, 0.0),
    "Gain": (0, 24, 0.0),
}


class PylonLineEmulator(FeatureStore):
    """The transport of a simulated line-scan camera, with the trigger wired to Line1.

    It starts as another program might have left it: with an sRGB curve, and waiting for line triggers. A trigger that
    comes while a buffer is being filled is ignored.

    Attributes
    ----------
    incomplete : set of int
        The buffers, counted from 0 since opening, that arrive incomplete.
    """

    def __init__(self, bench: LineBench) -> None:
        self.identity = {"model": "virtual line-scan", "serial": "0"}
        self.incomplete = set[int]()
        self._bench = bench
        self._clock = bench.clock
        super().__init__(_CHOICES, _NUMBERS)
        self.features["Width"] = _PIXELS
        self._modes = {"FrameStart": "Off", "LineStart": "On"}
        self._software_s: list[float] = []
        self._free_at_s = 0.0
        self._buffers = 0
        bench.mount(_PIXELS, 4095)

    def set(self, name: str, value: Feature) -> None:
        super().set(name, value)
        if name == "TriggerMode":
            self._modes[self.features["TriggerSelector"]] = str(value)

    def start(self, buffers: int = 10) -> None:
        self.grabbing = True
        self._free_at_s = self._clock.now() - 1e-9

    def trigger(self, timeout_s: float) -> None:
        self._software_s.append(self._clock.now())

    def retrieve(self, timeout_s: float) -> Grab | None:
        features = self.features
        exposure_s = self.features["ExposureTime"] / 1e6
        sources: dict[str, Any] = {"Software": self._software_s, "Line1": self._bench.triggers_after(self._free_at_s)}
        listening = self.grabbing and self._modes == {"FrameStart": "On", "LineStart": "Off"}
        waiting = [time_s for time_s in sources.get(features["TriggerSource"], []) if time_s > self._free_at_s]
        trigger_s = waiting[0] if waiting and listening and features["TriggerDelaySource"] == "Time_us" else np.inf
        first_line_s = trigger_s + features["TriggerDelay"] / 1e6
        starts_s = first_line_s + np.arange(features["Height"]) * (exposure_s + _READOUT_S)
        done_s = starts_s[-1] + exposure_s + _BUFFER_S
        if done_s > self._clock.now() + timeout_s:
            self._clock.sleep(timeout_s)
            return None
        self._clock.sleep(done_s - self._clock.now())
        self._free_at_s = done_s
        self._buffers = self._buffers + 1
        if self._buffers - 1 in self.incomplete:
            raise CaptureError("A frame arrived incomplete", "use a shorter cable")
        signal = self._processed(np.clip(self._bench.expose(starts_s, exposure_s), 0, 1))
        bits = int(features["PixelFormat"].removeprefix("Mono"))
        counts = np.rint(signal * (2**bits - 1)).astype(np.uint16)
        return Grab(counts, self._buffers, round(trigger_s * 125e6))

    def stop(self) -> None:
        self.grabbing = False
        self._software_s = []


def emulate(bench: LineBench, settings: object) -> PylonLineEmulator:
    return PylonLineEmulator(bench)
